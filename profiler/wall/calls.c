#include "profiler/wall/calls.h"

#include <stdlib.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "model/waits.h"

/* These have one number on every processor, and older headers lack them. */
enum {
    CALL_CLONE3 = 435,
    CALL_FUTEX_WAITV = 449,
    CALL_FUTEX_WAIT = 455,
};

bool call_parse(const char *text, struct call *out)
{
    char *next;
    *out = (struct call){.number = strtol(text, &next, 10)};
    if (next == text)
        return false;
    for (size_t i = 0; out->number >= 0 && i < ARRAY_SIZE(out->arguments); i++)
        out->arguments[i] = strtoull(next, &next, 16);
    out->stack_pointer = strtoull(next, &next, 16);
    const char *last = next;
    out->address = strtoull(last, &next, 16);
    return next != last;
}

bool call_is_32_bit(const struct call *call)
{
    return call->address && (call->address | call->stack_pointer) <= UINT32_MAX;
}

/* With no descriptors to watch, poll() and select() are ways to sleep. */
static enum wait_kind kind_of_watching(uint64_t descriptor_count)
{
    return (uint32_t)descriptor_count ? WAIT_IO : WAIT_SLEEP;
}

static enum wait_kind kind_of_call(const struct call *call)
{
    switch (call->number) {
    case SYS_futex:
    case CALL_FUTEX_WAITV:
    case CALL_FUTEX_WAIT:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
    /* These wait for the lock on the address space. */
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_brk:
        return WAIT_LOCK;
#ifdef __x86_64__
    case SYS_pause:
    case SYS_vfork:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
    case SYS_clone:
    case CALL_CLONE3:
        return WAIT_SLEEP;
#ifdef __x86_64__
    case SYS_poll:
#endif
    case SYS_ppoll:
        return kind_of_watching(call->arguments[1]);
#ifdef __x86_64__
    case SYS_select:
#endif
    case SYS_pselect6:
        return kind_of_watching(call->arguments[0]);
    default:
        /* Whatever else blocks waits for a file, a device or a peer, and so does a page fault. */
        return WAIT_IO;
    }
}

enum wait_kind call_wait_kind(const struct call *call, char task_state)
{
    if (task_state == 'T' || task_state == 't')
        return WAIT_STOPPED;
    if (!call || call_is_32_bit(call))
        return task_state == 'D' ? WAIT_IO : WAIT_SLEEP;
    return kind_of_call(call);
}

const char *wait_kind_word(enum wait_kind kind, bool is_still)
{
    static const char *const words[][2] = {
        [WAIT_LOCK] = {STATE_LOCK, STATE_STILL_LOCK},
        [WAIT_IO] = {STATE_IO, STATE_STILL_IO},
        [WAIT_SLEEP] = {STATE_SLEEP, STATE_STILL_SLEEP},
        [WAIT_STOPPED] = {STATE_STOPPED, STATE_STOPPED},
    };
    return words[kind][is_still];
}
