/* Starting a thread inside a program whose signals are somebody else's business. */
#pragma once

#include <pthread.h>

/* The new thread has every signal blocked, and so leaves them to the others. */
int thread_start_without_signals(pthread_t *out, void *(*run)(void *), void *context);
