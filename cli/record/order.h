/* What the user has asked `record` for. Its texts point into the arguments. */
#pragma once

#include <argp.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct order {
    /* One of these three. */
    char **command;
    pid_t pid;
    const char *job;

    char name[64];
    char host[256];
    char path[PATH_MAX];
    const char *path_pattern;

    const char *event;
    uint64_t frequency_hz; /* both are 0 if neither was given */
    uint64_t period;
    uint64_t stack_bytes;
    bool has_stack_size; /* it was given */
    bool is_wall;
    uint64_t threads_per_tick; /* 0 unless it is a wall-clock recording */

    int64_t duration_ns;  /* or 0 */
    const char *function; /* or NULL */
    uint64_t entries;
};

/* The copy for a JVM, whose stacks are deep. Only root may lock rings that carry the largest. */
uint64_t order_java_stack_bytes(void);

/* Its input is a struct order. */
extern const struct argp order_parser;
