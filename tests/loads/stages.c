/* stages ASSEMBLE SOLVE EXCHANGE [OTHER]: a fixed amount of work, for comparing runs. Each number
 * is how many millions of turns that function takes, in ten rounds; a million is 1 to 3 ms. The
 * three are bound by latency, throughput and the caches, which a busy neighbour slows unequally.
 * OTHER goes to assemble_v2, which is assemble under another name. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 10,
    CELLS = 1 << 17
};

static volatile uint64_t cells[CELLS];

__attribute__((always_inline)) static inline void iterate(long turns, double gain)
{
    double x = (double)cells[0];
    for (long i = 0; i < turns; i++)
        x = x * gain + 1;
    cells[0] = (uint64_t)x;
}

__attribute__((noinline)) static void assemble(long turns)
{
    iterate(turns, 0.3);
}

__attribute__((noinline)) static void assemble_v2(long turns)
{
    iterate(turns, 0.6);
}

__attribute__((noinline)) static void solve(long turns)
{
    uint64_t sums[3] = {1, 2, 3};
    for (uint64_t i = 0; i < (uint64_t)turns * 2; i++) {
        sums[0] += i ^ (i >> 3);
        sums[1] ^= i * 5;
        sums[2] += i | sums[1];
    }
    cells[1] = sums[0] + sums[1] + sums[2];
}

__attribute__((noinline)) static void exchange(long turns)
{
    for (uint64_t i = 0; i < (uint64_t)turns; i++)
        cells[i * 4099 % CELLS] += i;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 5) {
        fputs("usage: stages ASSEMBLE SOLVE EXCHANGE [OTHER]\n", stderr);
        return 2;
    }
    long turns[4] = {0};
    for (int i = 1; i < argc; i++)
        turns[i - 1] = strtol(argv[i], NULL, 10) * (1000000 / ROUNDS);
    for (int round = 0; round < ROUNDS; round++) {
        assemble(turns[0]);
        solve(turns[1]);
        exchange(turns[2]);
        assemble_v2(turns[3]);
    }
    return 0;
}
