#include "host/build_ids.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "host/perf.h"
#include "host/ring.h"

static int listener_open(bool wants_build_ids, int ring_fd)
{
    struct perf_code silent = perf_software(PERF_COUNT_SW_DUMMY);
    struct perf_event_attr attr = perf_attr_for(&silent);
    attr.mmap = attr.mmap2 = attr.exclude_kernel = 1;
    attr.build_id = wants_build_ids;
    CLEANUP(close) int fd = perf_open(&attr, 0, -1, -1);
    if (fd >= 0 && ring_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0)
        return last_errno();
    return fd < 0 ? fd : fd_take(&fd);
}

static void own_program_map(void)
{
    CLEANUP(close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    char first_byte;
    /* The kernel looks for a build id only in a page that it has in memory. */
    if (fd < 0 || read(fd, &first_byte, 1) != 1)
        return;
    void *area = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (area != MAP_FAILED)
        munmap(area, 1);
}

static int marks_count(struct ring *ring)
{
    int count = 0;
    ring_load(ring);
    /* Nothing is released, so no record wraps. */
    for (const struct perf_event_header *record; (record = ring_peek(ring, NULL));
         ring_advance(ring, record))
        count += record->type == PERF_RECORD_MMAP2 &&
                 (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0;
    return count;
}

bool build_ids_are_harmless(void)
{
    struct ring ring;
    CLEANUP(close) int before = listener_open(false, -1);
    if (before < 0 || ring_map(&ring, before, (size_t)sysconf(_SC_PAGESIZE)) < 0)
        return false;
    /* In whichever order the kernel serves the three, one comes after the one that asks. */
    CLEANUP(close) int asking = listener_open(true, before);
    CLEANUP(close) int after = listener_open(false, before);
    own_program_map();
    bool is_harmless = asking >= 0 && after >= 0 && marks_count(&ring) == 1;
    ring_unmap(&ring);
    return is_harmless;
}
