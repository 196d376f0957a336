/* Replaces LD_PRELOAD and runs its arguments. Linked statically, it has no hooks that could put judder's
 * back. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 1 && !setenv("LD_PRELOAD", "libm.so.6", 1))
        execvp(argv[1], argv + 1);
    return 127;
}
