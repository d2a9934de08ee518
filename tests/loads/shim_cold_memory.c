/*
 * A library for LD_PRELOAD that lets page faults stand in for memory traffic. It takes the area for
 * which huge pages were asked, and drops its pages whenever the program reads a clock. Each pass
 * over the area then faults once for each page that it touches.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static void *area;
static size_t area_bytes;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORTED int madvise(void *start, size_t bytes, int advice)
{
    if (advice == MADV_HUGEPAGE) {
        area = start;
        area_bytes = bytes;
        advice = MADV_NOHUGEPAGE;
    }
    return (int)syscall(SYS_madvise, start, bytes, advice);
}

EXPORTED int munmap(void *start, size_t bytes)
{
    if (start == area)
        area = NULL;
    return (int)syscall(SYS_munmap, start, bytes);
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (area)
        syscall(SYS_madvise, area, area_bytes, MADV_DONTNEED);
    return (int)syscall(SYS_clock_gettime, clock, time);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
