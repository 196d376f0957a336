/* The native library of Planted.cs. */
#include <judder.h>
#include <time.h>

static volatile unsigned sink;

double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void native_left(void)
{
    sink = sink * 3 + 1;
}

void native_right(void)
{
    sink = sink * 5 + 2;
}

void native_work(void)
{
    for (double end = cpu_seconds() + 0.04; cpu_seconds() < end;)
        for (unsigned i = 0; i < 100000; i++)
            sink += i;
}

void native_wait(void)
{
    for (struct timespec left = {0, 10000000}; nanosleep(&left, &left);)
        sink++;
}

void native_call_back(void (*callback)(void))
{
    callback();
    sink++;
}

void native_end_frame(void)
{
    judder_frame(NULL);
}
