/* Checks a capture through the kit, with the options and values that follow its path. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    struct judder_capture *capture;
    if (argc < 2 || judder_capture_open(&capture, argv[1]) < 0)
        return 2;
    struct judder_check *check = judder_check_new();
    for (int i = 2; i + 1 < argc; i += 2)
        if (judder_check_set(check, argv[i], argv[i + 1]) < 0)
            puts(judder_last_error());
    int verdict = judder_check_run(check, capture, NULL, stderr, NULL);
    for (size_t i = 0; i < judder_check_finding_count(check); i++) {
        const char *rule, *name, *detail;
        int own_verdict = judder_check_finding(check, i, &rule, &name, &detail);
        printf("%d %s %s\n", own_verdict, rule, name);
    }
    judder_check_free(check);
    judder_capture_close(capture);
    return verdict;
}
