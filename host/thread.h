/* Starting a thread inside a program whose signals are somebody else's business. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* The new thread has every signal blocked, and so leaves them to the others. `attributes` may be
 * NULL. */
int thread_start_without_signals(pthread_t *out, const pthread_attr_t *attributes,
                                 void *(*run)(void *), void *context);

/* The CPU time that the calling thread has used. */
int64_t thread_cpu_ns(void);
