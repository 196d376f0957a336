/* Says that it runs, and ends when its input does. It uses nothing that only glibc has. */
#include <stdio.h>

int main(void)
{
    puts("running");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 7;
}
