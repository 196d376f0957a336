/* Records the command after the file's name through the library, and prints how it ended. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    int status = -1;
    struct judder_record_options options = {
        .size = sizeof options, .output = argv[1], .command = (const char *const *)argv + 2};
    if (argc < 3 || judder_record(&options, &status) < 0)
        return 2;
    printf("status %d\n", status);
    return 0;
}
