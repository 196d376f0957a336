/* Stands in for libFuzzer in builds without it: runs each file that is named, once. */
#include "fuzz.h"

#include <stdio.h>
#include <sys/resource.h>

enum {
    MAX_KILOBYTES = 1 << 20
};

int main(int count, char **paths)
{
    static uint8_t bytes[1 << 20];
    require(count > 1, "name some inputs");
    while (*++paths) {
        puts(*paths);
        fflush(stdout);
        FILE *file = fopen(*paths, "rb");
        require(file, "cannot open it");
        LLVMFuzzerTestOneInput(bytes, fread(bytes, 1, sizeof bytes, file));
        fclose(file);
        struct rusage usage;
        require(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < MAX_KILOBYTES,
                "it took too much memory");
    }
}
