/*
 * ping_pong ROUNDS FOLDER FOLDER [TURNS]
 *
 * Two processes on one CPU, each in its cgroup's folder, pass a byte there and back: two switches a
 * round. The second also turns a loop that often in each round, so that their shares differ. Prints
 * the seconds that the rounds took, and the CPU seconds of each side since it entered its folder.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "enter.h"

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus);
}

/* Returns every byte until a 0 comes, and then its CPU seconds. */
static int answer(const char *folder, int in, int out, long turns)
{
    if (cgroup_enter(folder) != 0)
        return -1;
    double before_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (char byte; read(in, &byte, 1) == 1 && byte != 0;) {
        for (volatile long i = 0; i < turns; i++) {
        }
        if (write(out, &byte, 1) != 1)
            return -1;
    }
    double cpu_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before_seconds;
    return write(out, &cpu_seconds, sizeof cpu_seconds) == sizeof cpu_seconds ? 0 : -1;
}

static int play(int in, int out, long rounds)
{
    char byte = 1;
    for (long i = 0; i < rounds; i++)
        if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
            return -1;
    return 0;
}

static int serve(const char *folder, int in, int out, long rounds)
{
    if (cgroup_enter(folder) != 0)
        return -1;
    double before_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    /* The other side may still be on its way into its folder. */
    if (play(in, out, 1) != 0)
        return -1;
    double start = seconds_on(CLOCK_MONOTONIC);
    if (play(in, out, rounds) != 0)
        return -1;
    double seconds = seconds_on(CLOCK_MONOTONIC) - start;
    double other_seconds;
    if (write(out, "", 1) != 1 || read(in, &other_seconds, sizeof other_seconds) <= 0)
        return -1;
    wait(NULL);
    printf("%.6f %.6f %.6f\n", seconds, seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before_seconds,
           other_seconds);
    return 0;
}

int main(int argc, char **argv)
{
    long rounds = argc == 4 || argc == 5 ? strtol(argv[1], NULL, 10) : 0;
    if (rounds <= 0) {
        fputs("usage: ping_pong ROUNDS FOLDER FOLDER [TURNS]\n", stderr);
        return 2;
    }
    int there[2], back[2];
    pid_t child = stay_on_this_cpu() == 0 && pipe(there) == 0 && pipe(back) == 0 ? fork() : -1;
    int result = -1;
    if (child == 0) {
        close(there[1]);
        result = answer(argv[3], there[0], back[1], argc == 5 ? strtol(argv[4], NULL, 10) : 0);
    } else if (child > 0) {
        close(back[1]);
        result = serve(argv[2], back[0], there[1], rounds);
    }
    if (result != 0)
        perror("ping_pong");
    return result != 0;
}
