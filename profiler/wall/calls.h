/* What a blocked thread waits for, as far as the kernel tells. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum wait_kind {
    WAIT_LOCK,
    WAIT_IO,
    WAIT_SLEEP,
    WAIT_STOPPED,
};

struct call {
    long number; /* negative outside a system call, as in a page fault */
    uint64_t arguments[6];
    uint64_t stack_pointer;
    uint64_t address;
};

/* From the text of /proc/PID/syscall. False if the thread is not blocked. */
bool call_parse(const char *text, struct call *out);

bool call_is_32_bit(const struct call *call);

/* `task_state` is the letter that ps shows. `call` is NULL if it is not known. */
enum wait_kind call_wait_kind(const struct call *call, char task_state);

/* A word of model/thread_state.h or model/waits.h. */
const char *wait_kind_word(enum wait_kind kind, bool is_still);
