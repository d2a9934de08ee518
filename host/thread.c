#include "host/thread.h"

#include <signal.h>
#include <time.h>

#include "base/macros.h"

int thread_start_without_signals(pthread_t *out, const pthread_attr_t *attributes,
                                 void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int code = pthread_create(out, attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return -code;
}

int64_t thread_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_SEC + used.tv_nsec;
}
