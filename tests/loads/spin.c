/* spin SECONDS: keeps one CPU busy in the function spin_loop for that much wall time. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void spin_loop(void)
{
    for (volatile int i = 0; i < 200000; i++) {
    }
}

int main(int argc, char **argv)
{
    char *end = NULL;
    double seconds = argc == 2 ? strtod(argv[1], &end) : 0;
    if (!end || !(seconds > 0) || *end != '\0') {
        fputs("usage: spin SECONDS\n", stderr);
        return 2;
    }
    double deadline_seconds = now_seconds() + seconds;
    while (now_seconds() < deadline_seconds)
        spin_loop();
    return 0;
}
