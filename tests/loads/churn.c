/*
 * churn RATE COUNT: starts COUNT copies of itself, RATE a second, each of which works for a
 * millisecond in short_lived_work and ends. Prints the rate that it reached.
 */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void short_lived_work(void)
{
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.001;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 20000; i++) {
        }
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        short_lived_work();
        return 0;
    }
    double rate = strtod(argv[1], NULL);
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (!(rate > 0) || count <= 0) {
        fputs("usage: churn RATE COUNT\n", stderr);
        return 2;
    }
    signal(SIGCHLD, SIG_IGN);
    double start = seconds_on(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++) {
        double early = start + (double)i / rate - seconds_on(CLOCK_MONOTONIC);
        if (early > 0)
            usleep((useconds_t)(early * 1e6));
        pid_t pid;
        if (posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){argv[0], NULL}, environ) != 0)
            return 1;
    }
    wait(NULL); /* for all of them, as SIGCHLD is ignored */
    printf("%.0f\n", (double)count / (seconds_on(CLOCK_MONOTONIC) - start));
    return 0;
}
