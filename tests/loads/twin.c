/*
 * twin: spins in PLACEHOLDER_inner, called by PLACEHOLDER_outer, until it is killed. Tests copy it
 * with other names and build ids, so that the wrong copy has a function at every sampled offset.
 * twin NEXT...: spins for 0.3 s of CPU time, then executes NEXT.
 */
#include <time.h>
#include <unistd.h>

static volatile int rounds;

__attribute__((noinline)) static void PLACEHOLDER_inner(void)
{
    for (volatile int i = 0; i < 1000000; i++) {
    }
}

__attribute__((noinline)) static void PLACEHOLDER_outer(void)
{
    PLACEHOLDER_inner();
    rounds++;
}

int main(int argc, char **argv)
{
    while (argc == 1 || clock() < 0.3 * CLOCKS_PER_SEC)
        PLACEHOLDER_outer();
    execv(argv[1], argv + 1);
    return 1;
}
