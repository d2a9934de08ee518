/*
 * chain [DEPTH]: runs until it is killed in main, outer, inner and a system call, without frame
 * pointers. With a depth, that many frames of 1 KB lie between main and outer.
 */
#include <stdlib.h>
#include <sys/random.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#pragma GCC optimize("omit-frame-pointer", "no-optimize-sibling-calls")
#define APART __attribute__((noipa))
#endif

APART static int inner(void)
{
    static char noise[1 << 16];
    return getrandom(noise, sizeof noise, 0) < 0;
}

APART static int outer(void)
{
    while (inner() == 0)
        continue;
    return 1;
}

// NOLINTNEXTLINE(misc-no-recursion): that is what it plants
APART static int descend(long depth)
{
    volatile char ballast[1024];
    ballast[0] = 0;
    return (depth > 1 ? descend(depth - 1) : outer()) + ballast[0];
}

int main(int argc, char **argv)
{
    return argc > 1 ? descend(strtol(argv[1], NULL, 10)) : outer();
}
