/* A question that may hang in a file system, put by a child that can be killed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns 1 for yes, 0 for no, or a negative errno: -ETIMEDOUT at the monotonic deadline. `ask`
 * runs in the child of a program with threads, so it must not take locks.
 */
int errand_ask(bool (*ask)(const void *context), const void *context, int64_t deadline_ns);
