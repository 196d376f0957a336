/* Feeds the parser that JUDDER_FUZZ_FORMAT names, or with "any" whichever the content calls for. Without that
 * variable it lists the formats. An import must either name its file in a refusal or give a sound capture. */
#include "base/error.h"
#include "fuzz.h"
#include "import/core/import.h"
#include "import/core/importers.h"

#include <stdio.h>

static const char *format;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (!(format = getenv("JUDDER_FUZZ_FORMAT"))) {
        char *names = importer_names();
        puts(names);
        free(names);
        exit(0);
    }
    format = strcmp(format, "any") ? format : NULL;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    file_with(bytes, length);
    struct capture *capture;
    if (import_open(&capture, &(struct judder_open_options){.paths = (const char *[]){file_path(), NULL},
                                                            format}) < 0) {
        require(strstr(error_message(), file_path()), "the refusal does not name the file");
        return 0;
    }
    if (capture->format)
        require_sound(capture);
    capture_close(capture);
    return 0;
}
