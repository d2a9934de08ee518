/* counted_loop N: retires exactly N user instructions in a loop, besides those of starting a
 * program. N is even, because a turn is two instructions. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    INSTRUCTIONS_PER_TURN = 2
};

__attribute__((noinline)) static int counted_loop(uint64_t turns)
{
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(turns) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: subq $1, %0\n\tjnz 1b" : "+r"(turns) : : "cc");
#else
    fputs("counted_loop: there is no loop for this architecture\n", stderr);
#endif
    return turns == 0 ? 0 : 1;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long long count = argc == 2 ? strtoll(argv[1], &end, 10) : 0;
    if (count <= 0 || *end != '\0' || count % INSTRUCTIONS_PER_TURN != 0) {
        fputs("usage: counted_loop INSTRUCTIONS (an even number)\n", stderr);
        return 2;
    }
    return counted_loop((uint64_t)count / INSTRUCTIONS_PER_TURN);
}
