/* Has the signs of a V8 that does not exist yet. */
#include <time.h>

int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        continue;
    return 0;
}
