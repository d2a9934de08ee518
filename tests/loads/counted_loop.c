/*
 * counted_loop N [BYTES]: retires exactly N user instructions in a loop, besides those of starting
 * a program. N is even, because a turn is two instructions. With BYTES, the kernel makes that many
 * random ones after each 50,000 instructions, which adds a few dozen for each call.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    INSTRUCTIONS_PER_TURN = 2,
    TURNS_PER_CALL = 25000,
    MAX_BYTES = 65536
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

static int loop_with_calls(uint64_t turns, size_t byte_count)
{
    static char bytes[MAX_BYTES];
    for (; turns > TURNS_PER_CALL; turns -= TURNS_PER_CALL)
        if (counted_loop(TURNS_PER_CALL) != 0 ||
            syscall(SYS_getrandom, bytes, byte_count, GRND_INSECURE) < 0)
            return 1;
    return counted_loop(turns);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long long count = argc == 2 || argc == 3 ? strtoll(argv[1], &end, 10) : 0;
    size_t byte_count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (count <= 0 || *end != '\0' || count % INSTRUCTIONS_PER_TURN != 0 ||
        byte_count > MAX_BYTES) {
        fputs("usage: counted_loop INSTRUCTIONS (an even number) [BYTES]\n", stderr);
        return 2;
    }
    uint64_t turns = (uint64_t)count / INSTRUCTIONS_PER_TURN;
    return byte_count ? loop_with_calls(turns, byte_count) : counted_loop(turns);
}
