/* A DLL whose builds differ only in the name of one function. */
static volatile unsigned long long sink;

__attribute__((noipa)) static void INNER(void)
{
    for (int step = 0; step < 2000000; step++)
        sink = sink * 3 + 1;
}

__declspec(dllexport) void work(void)
{
    INNER();
    sink++;
}
