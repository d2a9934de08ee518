/*
 * Releasing things when their variable leaves its scope.
 *
 *     CLEANUP(free) char *text = NULL;
 *     CLEANUP(close) int fd = open(...);
 *     CLEANUP(window_release) struct window *window = NULL;
 *     *out = TAKE(window);                 // hands it on instead
 *
 * Every destructor accepts NULL and half-built objects.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(destructor) __attribute__((cleanup(destructor##_at_exit)))

/* Lets CLEANUP(destructor) be used on a variable of the pointer type `type`. */
#define DEFINE_CLEANUP(destructor, type)                                                           \
    static inline void destructor##_at_exit(__typeof__(type) *variable)                            \
    {                                                                                              \
        if (*variable)                                                                             \
            destructor(*variable);                                                                 \
    }

/* The same for a variable that holds the `type` itself. */
#define DEFINE_VALUE_CLEANUP(destructor, type)                                                     \
    static inline void destructor##_at_exit(__typeof__(type) *variable)                            \
    {                                                                                              \
        destructor(variable);                                                                      \
    }

/* The value of a pointer variable, which is left NULL. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void free_at_exit(void *variable)
{
    free(*(void **)variable);
}

/* The value of a descriptor variable, which is left -1. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Closes `*fd` if it is open and leaves it -1. Keeps errno. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

static inline void close_at_exit(int *fd)
{
    fd_close(fd);
}
