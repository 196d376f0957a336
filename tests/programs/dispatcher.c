/* A server whose requests are far shorter than the time between samples. Each passes through dispatch() to
 * one command, and only requests 3,000 and 6,000 go to the slow ones. */
#include <judder.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile unsigned sink;

APART static void compute(int steps)
{
    while (steps--)
        sink = sink * 3 + 1;
}

APART static void visit_key(void)
{
    for (int i = 0; i < 2000; i++)
        sink = sink * 5 + 1;
}

static void get(void)
{
    for (int i = 0; i < 1000; i++)
        sink = sink * 7 + 1;
}

static void list_keys(void)
{
    for (int key = 0; key < 10000; key++)
        visit_key();
    sink++;
}

static void save(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 40000000}, NULL);
    sink++;
}

static void (*volatile commands[])(void) = {get, list_keys, save};

APART static void dispatch(int command)
{
    commands[command]();
    sink++;
}

APART static void serve(int request)
{
    JUDDER_FRAME();
    compute(5000);
    if (request >= 0)
        dispatch(request == 3000 ? 1 : request == 6000 ? 2 : 0);
    sink++;
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int request = 0; request < 30000; request++)
        serve(request * argc);
    return 0;
}
