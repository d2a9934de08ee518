/*
 * The one error convention: a function that can fail returns a negative errno. If a person has to
 * act on the failure, it also takes a `struct error *` last and writes there what failed, on what,
 * and the remedy. That pointer may be NULL.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
    char message[768];
};

/* Writes the message. error_errno() appends ": " and the text of `code`, a negative errno. */
void error_format(struct error *err, int described_code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts context in front of the message that `err` already holds. */
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* These yield `code`, so that `return error_set(err, -EINVAL, ...)` does both jobs. */
#define error_set(err, code, ...)                                                                  \
    ({                                                                                             \
        int set_code_ = (code);                                                                    \
        error_format((err), 0, __VA_ARGS__);                                                       \
        set_code_;                                                                                 \
    })
#define error_errno(err, code, ...)                                                                \
    ({                                                                                             \
        int errno_code_ = (code);                                                                  \
        error_format((err), errno_code_, __VA_ARGS__);                                             \
        errno_code_;                                                                               \
    })
#define error_wrap(err, code, ...)                                                                 \
    ({                                                                                             \
        int wrap_code_ = (code);                                                                   \
        error_prepend((err), __VA_ARGS__);                                                         \
        wrap_code_;                                                                                \
    })
#define error_no_memory(err) error_set((err), -ENOMEM, "out of memory")

/* -errno after a failed call, and never 0. */
static inline int last_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
}
