/*
 * What a process keeps in its own memory: its environment and its title. Both say whatever its user
 * likes, and a read blocks for as long as that memory does.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    ENVIRON_MAX_BYTES = 2 << 20,
    ENVIRON_MAX_NAME = 63,
    ENVIRON_MAX_VALUE = 511,
};

struct environ_value {
    bool is_set;
    char text[ENVIRON_MAX_VALUE + 1]; /* as much as fits; empty if it is not set */
};

/* Gives each name its first value, as getenv() does. Nothing else that was read is kept. */
int environ_read(pid_t pid, const char *const *names, size_t count, struct environ_value *values);

/* As much as fits of the first argument, where a daemon writes what it is doing. */
int environ_read_title(pid_t pid, char *out, size_t size);
