#include "os/processors.h"

#include <unistd.h>

/* The kernel writes such a list as "2-5,8". */
static bool is_listed(const char *list, unsigned long number)
{
    for (char *end;; list = end + 1) {
        unsigned long first = strtoul(list, &end, 10);
        if (end == list)
            return false;
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (number >= first && number <= last)
            return true;
        if (*end != ',')
            return false;
    }
}

void processors_list(u32_array *numbers)
{
    char offline[4096] = "";
    FILE *file = fopen("/sys/devices/system/cpu/offline", "re");
    if (file && !fgets(offline, sizeof offline, file))
        offline[0] = 0;
    if (file)
        fclose(file);
    for (uint32_t number = 0, count = (uint32_t)sysconf(_SC_NPROCESSORS_CONF); number < count; number++)
        if (!is_listed(offline, number))
            array_push(numbers, number);
}
