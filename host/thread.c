#include "host/thread.h"

#include <signal.h>

int thread_start_without_signals(pthread_t *out, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int code = pthread_create(out, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return -code;
}
