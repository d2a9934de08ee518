/*
 * stolen SECONDS: spins on the clock, under 64 KB of stack, and prints the share of that time which
 * interrupts took from it. A longer gap is another task's turn, and is left out altogether.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SHORTEST_INTERRUPT_NS = 500,
    LONGEST_INTERRUPT_NS = 100000,
    STACK_BYTES = 64 << 10,
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static double stolen_share(int64_t length_ns)
{
    int64_t own_ns = 0;
    int64_t stolen_ns = 0;
    for (int64_t last_ns = now_ns(); own_ns + stolen_ns < length_ns;) {
        int64_t gap_ns = now_ns() - last_ns;
        last_ns += gap_ns;
        if (gap_ns < SHORTEST_INTERRUPT_NS)
            own_ns += gap_ns;
        else if (gap_ns < LONGEST_INTERRUPT_NS)
            stolen_ns += gap_ns;
    }
    return (double)stolen_ns / (double)(own_ns + stolen_ns);
}

int main(int argc, char **argv)
{
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0)) {
        fputs("usage: stolen SECONDS\n", stderr);
        return 2;
    }
    /* The kernel's copy of a stack ends at the first page that was never touched. */
    char depth[STACK_BYTES];
    explicit_bzero(depth, sizeof depth);
    printf("%.6f\n", stolen_share((int64_t)(seconds * 1e9)));
    return 0;
}
