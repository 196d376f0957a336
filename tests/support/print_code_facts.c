/* Prints what a capture knows of each function that has no name, as a line with tabs between the fields:
 * name, module, path, build id, own name, three strings and three calls. */
#include "base/error.h"
#include "capture/read/code_facts.h"

#include <err.h>

static void print_texts(const struct capture *capture, const uint32_t *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("\t%s", capture_text(capture, texts[i]));
}

int main(int argc, char **argv)
{
    struct capture *capture;
    if (argc != 2 || capture_open(&capture, argv[1]) < 0)
        errx(EXIT_FAILURE, "give one capture: %s", error_message());
    for (uint32_t site = FIRST_SITE; site < capture->sites.count; site++) {
        struct capture_module module = capture_module_of(capture, site);
        struct function_hints hints = capture_function_hints(capture, site);
        if (!module.name)
            continue;
        fputs(capture_text(capture, capture_site(capture, site).name), stdout);
        print_texts(capture, (uint32_t[]){module.name, module.path, module.build_id, hints.own_name}, 4);
        print_texts(capture, hints.strings, COUNT_OF(hints.strings));
        print_texts(capture, hints.calls, COUNT_OF(hints.calls));
        putchar('\n');
    }
    capture_close(capture);
    return 0;
}
