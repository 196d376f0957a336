/* Has the symbols of a Python that does not exist yet. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy"; /* NOLINT(bugprone-reserved-identifier): Python's */

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int step = 0; step < 100000; step++)
            continue;
}

int main(void)
{
    PyEval_EvalFrameEx();
    return 0;
}
