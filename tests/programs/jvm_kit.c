/* Records the JVM that its arguments start through the kit, with frames from a method. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    struct judder_record_options options = {.size = sizeof options,
                                            .output = "capture.judder",
                                            .command = (const char *const *)argv + 1,
                                            .flags = JUDDER_RECORD_JVM,
                                            .frame_on = "Scenarios.drain"};
    return argc < 2 || judder_record(&options, NULL) < 0;
}
