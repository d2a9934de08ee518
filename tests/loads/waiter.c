/*
 * waiter MODE MICROSECONDS SECONDS: threads that wait in known ways. It is built with frame
 * pointers.
 *
 *   shares  One thread computes, waits for a mutex, reads a pipe and sleeps, for 1, 2, 3 and 4
 * times MICROSECONDS in turn. It prints the seconds that each took, as JSON. churn   Four threads
 * at a time, which sleep for MICROSECONDS and end. It prints their seconds. hang    A thread sleeps
 * just below a page that nobody can read without hanging. It takes root.
 *
 * Another thread waits in epoll_wait(), which any signal, stop or ptrace ends. The status is
 * then 3.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline)) static
#else
#define FRAME __attribute__((noipa)) static
#endif

enum {
    DISTURBED = 3,
    NO_USERFAULTFD = 4,
    CHURNING = 4,
    STACK_BYTES = 256 << 10,
};

static long unit_us;
static int requests[2];
static int replies[2];
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long lived_us;
static volatile long sink; /* also keeps calls from being tail calls */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME void compute(void)
{
    for (double end = now() + (double)unit_us / 1e6; now() < end;)
        sink++;
}

FRAME void wait_for_mutex(void)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    long end_ns = end.tv_nsec + 2000 * unit_us;
    end = (struct timespec){end.tv_sec + end_ns / 1000000000, end_ns % 1000000000};
    sink += pthread_mutex_timedlock(&held, &end);
}

FRAME void read_pipe(void)
{
    char byte = 0;
    if (write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1)
        exit(DISTURBED);
}

/* The seventh argument is pushed, so the frame is larger at this call than elsewhere. */
FRAME void take_a_nap(void)
{
    struct timespec length = {4 * unit_us / 1000000, 4 * unit_us % 1000000 * 1000};
    if (syscall(SYS_nanosleep, &length, 0, 0, 0, 0, 0) != 0)
        exit(DISTURBED);
}

FRAME void *answer(void *unused)
{
    pthread_mutex_lock(&held);
    char byte = 0;
    while (write(replies[1], &byte, 1) == 1 && read(requests[0], &byte, 1) == 1)
        usleep((useconds_t)(3 * unit_us));
    return unused;
}

FRAME void *watch_for_disturbance(__attribute__((unused)) void *unused)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    exit(DISTURBED);
}

FRAME void run_shares(double end)
{
    static void (*const steps[])(void) = {compute, wait_for_mutex, read_pipe, take_a_nap};
    double spent[4] = {0};
    pthread_t thread;
    char byte;
    if (pipe(requests) || pipe(replies) || pthread_create(&thread, NULL, answer, NULL) ||
        read(replies[0], &byte, 1) != 1)
        exit(1);
    for (int i = 0; now() < end; i = (i + 1) % 4) {
        double start = now();
        steps[i]();
        spent[i] += now() - start;
    }
    printf("{\"compute\": %f, \"wait_for_mutex\": %f, \"read_pipe\": %f, \"take_a_nap\": %f}\n",
           spent[0], spent[1], spent[2], spent[3]);
}

FRAME void *live_briefly(void *unused)
{
    double start = now();
    usleep((useconds_t)unit_us);
    lived_us += (long)((now() - start) * 1e6);
    return unused;
}

FRAME void run_churn(double end)
{
    while (now() < end) {
        pthread_t threads[CHURNING];
        for (int i = 0; i < CHURNING; i++)
            if (pthread_create(&threads[i], NULL, live_briefly, NULL))
                exit(1);
        for (int i = 0; i < CHURNING; i++)
            pthread_join(threads[i], NULL);
    }
    printf("{\"live_briefly\": %f}\n", (double)lived_us / 1e6);
}

FRAME void run_hang(void)
{
    char *stack = mmap(NULL, 2 * (size_t)STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
    struct uffdio_register trap = {.range = {(unsigned long)stack + STACK_BYTES, STACK_BYTES},
                                   .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &trap))
        exit(NO_USERFAULTFD);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, live_briefly, NULL))
        exit(1);
    puts("ready");
    fflush(stdout);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 4 || pthread_create(&thread, NULL, watch_for_disturbance, NULL))
        return 2;
    unit_us = strtol(argv[2], NULL, 10);
    double end = now() + strtod(argv[3], NULL);
    if (strcmp(argv[1], "shares") == 0)
        run_shares(end);
    else if (strcmp(argv[1], "churn") == 0)
        run_churn(end);
    else
        run_hang();
    return 0;
}
