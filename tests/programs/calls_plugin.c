/* Built twice, so that two functions come to have one address. */
static volatile int sink;

__attribute__((noinline)) static void INNER(void)
{
    sink++;
}

void run_plugin(void)
{
    INNER();
}
