/*
 * A library for LD_PRELOAD that steps the wall clock and fails allocations, as the file named by
 * SHIM_FAULTS says. That is a `struct orders`, which the test changes while the programs run.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    EVERY_PERFGAUGE = -1
};

struct orders {
    int64_t clock_offset_sec;
    int64_t pid;    /* whose allocations fail, or EVERY_PERFGAUGE */
    int64_t tid;    /* of the one thread there in which they do, or 0 for all */
    int64_t one_in; /* 0 for none */
    uint64_t draws; /* the seed, and then one more for each allocation */
    uint64_t failures;
    int64_t spared; /* so many of the next succeed for certain */
};

static volatile struct orders *orders;

__attribute__((constructor)) static void orders_map(void)
{
    const char *path = getenv("SHIM_FAULTS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    void *shared = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    orders = shared == MAP_FAILED ? NULL : shared;
    close(fd);
}

static bool is_victim(void)
{
    if (orders->pid == EVERY_PERFGAUGE)
        return strcmp(program_invocation_short_name, "perfgauge") == 0;
    return orders->pid == getpid() && (!orders->tid || orders->tid == gettid());
}

static bool should_fail(void)
{
    int64_t one_in = orders ? orders->one_in : 0;
    if (!one_in || !is_victim())
        return false;
    if (orders->spared > 0) {
        orders->spared--;
        return false;
    }
    uint64_t draw = __atomic_fetch_add(&orders->draws, 1, __ATOMIC_RELAXED);
    for (int round = 0; round < 3; round++)
        draw = (draw ^ draw >> 31) * 0x9e3779b97f4a7c15;
    if ((draw >> 32) % (uint64_t)one_in != 0)
        return false;
    __atomic_fetch_add(&orders->failures, 1, __ATOMIC_RELAXED);
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,*-reserved-identifier,cert-dcl*)
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *old, size_t bytes);

EXPORTED void *malloc(size_t bytes)
{
    return should_fail() ? NULL : __libc_malloc(bytes);
}

EXPORTED void *calloc(size_t count, size_t bytes)
{
    return should_fail() ? NULL : __libc_calloc(count, bytes);
}

EXPORTED void *realloc(void *old, size_t bytes)
{
    return bytes && should_fail() ? NULL : __libc_realloc(old, bytes);
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && orders && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += orders->clock_offset_sec;
    return status;
}

EXPORTED time_t time(time_t *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,*-reserved-identifier,cert-dcl*)
