/* Stands in for host/perf.c: a ring is a piece of memory that holds what a kernel would write. */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "host/build_ids.h"
#include "host/perf.h"
#include "tests/unit/unit.h"

static const struct kernel {
    const char *marks; /* of the three records of one mapping */
    bool knows_build_ids;
    bool is_harmless;
} kernels[] = {
    {"-x-", true, true},   {"-xx", true, false}, /* the mark stays for whoever is served later */
    {"xxx", true, false},                        /* and another tool has asked first */
    {"---", true, false}, /* our program has no build id, so nothing is proved */
    {"-x-", false, false},
};

static const struct kernel *kernel;

struct perf_event_attr perf_attr_for(const struct perf_code *code UNUSED)
{
    return (struct perf_event_attr){0};
}

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd UNUSED)
{
    ck_assert(pid == 0 && cpu == -1);
    if (attr->build_id && !kernel->knows_build_ids)
        return -EINVAL;
    struct perf_event_header records[3];
    for (size_t i = 0; i < ARRAY_SIZE(records); i++)
        records[i] = (struct perf_event_header){
            PERF_RECORD_MMAP2, kernel->marks[i] == 'x' ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0,
            sizeof *records};
    struct perf_event_mmap_page control = {.data_head = sizeof records};
    int fd = memfd_create("ring", 0);
    ck_assert_int_gt(write(fd, &control, sizeof control), 0);
    ck_assert_int_gt(pwrite(fd, records, sizeof records, sysconf(_SC_PAGESIZE)), 0);
    return fd;
}

int ioctl(int fd UNUSED, unsigned long request, ...)
{
    return request == PERF_EVENT_IOC_SET_OUTPUT ? 0 : -1;
}

TEST_LOOP(build_ids_are_asked_for_only_where_no_other_tool_gets_the_mark, ARRAY_SIZE(kernels))
{
    kernel = &kernels[_i];
    ck_assert_int_eq(build_ids_are_harmless(), kernel->is_harmless);
}
