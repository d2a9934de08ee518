#include "profiler/breakpoint.h"

#include <linux/hw_breakpoint.h>

#include "profiler/followers.h"

#ifdef __x86_64__
#define BREAKPOINT_BYTES sizeof(long)
#else
#define BREAKPOINT_BYTES HW_BREAKPOINT_LEN_4
#endif

struct perf_event_attr breakpoint_attr_for(uint64_t address, uint64_t sample_type)
{
    struct perf_code code = {
        .type = PERF_TYPE_BREAKPOINT, .exclude_kernel = true, .exclude_hv = true};
    struct perf_event_attr attr = perf_attr_timed(code, sample_type);
    attr.bp_type = HW_BREAKPOINT_X;
    attr.bp_addr = address;
    attr.bp_len = BREAKPOINT_BYTES;
    attr.sample_period = attr.sample_id_all = 1;
    return attr;
}

int breakpoint_explain(int status, pid_t pid, struct error *err)
{
    if (status == -ENOSPC)
        error_format(err, 0,
                     "the CPU has none free; a debugger or other recordings may be using them");
    else if (status == -ENOENT || status == -EOPNOTSUPP || status == -EINVAL)
        error_format(err, 0, "this kernel or virtual machine offers none");
    else
        followers_explain(status, pid, err);
    return error_wrap(err, status, "cannot set a breakpoint");
}
