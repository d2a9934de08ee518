/*
 * languages [orphan]: runs until it is killed, in functions with the symbols that C++, gfortran and
 * Rust would give them, in the vDSO and in the kernel. With "orphan" that is the work of a thread
 * in a forked child, whose parent and whose own first thread have ended; it prints the child's pid.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define DEFINE_WORK(name, symbol)                                                                  \
    void name(void) __asm__(symbol);                                                               \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        for (volatile unsigned i = 0; i < 100000 + sizeof(symbol); i++) {                          \
        }                                                                                          \
    }

DEFINE_WORK(in_cxx, "_ZNSt6vectorIiSaIiEElsEi")
DEFINE_WORK(in_fortran, "__heat_MOD_diffuse")
DEFINE_WORK(in_rust, "_ZN6solver4grid5relax17h0123456789abcdefE")

static void *work(void *unused)
{
    static char noise[32768];
    for (;;) {
        in_cxx();
        in_fortran();
        in_rust();
        struct timespec now;
        for (int i = 0; i < 20000; i++)
            clock_getres(CLOCK_MONOTONIC, &now);
        if (getrandom(noise, sizeof noise, 0) < 0)
            return unused;
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc == 1)
        work(NULL);
    pid_t child = fork();
    if (child != 0)
        return child < 0 || printf("%d\n", child) < 0;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_exit(NULL);
}
