/* Two builds of this differ only in NAME, so that one loads exactly where the other was. */
static volatile int calls;

__attribute__((noinline)) void NAME(void (*work)(void))
{
    work();
    calls++;
}

void run(void (*work)(void))
{
    NAME(work);
    calls++;
}
