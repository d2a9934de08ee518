/* Up to JDK 19 one thread frees all compiled code, so none is freed while that thread sleeps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct sweeper {
    pid_t tid;
    int searches;
    uint64_t cpu_ns;
};

/* Whether it has run since the last call. True in doubt. */
bool sweeper_has_run(struct sweeper *sweeper, pid_t pid);
