#include "probe/table.h"

__attribute__((constructor)) static void join_recording(void)
{
    judder_serving_table();
}
