/* Records the calls of its arguments through the kit, with every filter. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    struct judder_record_options options = {.size = sizeof options,
                                            .output = "capture.judder",
                                            .command = (const char *const *)argv + 1,
                                            .call_includes = (const char *const[]){"l*", "tick", NULL},
                                            .call_excludes = (const char *const[]){"leaf", NULL},
                                            .call_depth = 3,
                                            .call_min_ns = 50000000};
    return argc < 2 || judder_record(&options, NULL) < 0;
}
