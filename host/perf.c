#include "host/perf.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "host/file.h"
#include "host/privileges.h"

bool perf_code_equal(const struct perf_code *left, const struct perf_code *right)
{
    struct perf_event_attr attributes[] = {perf_attr_for(left), perf_attr_for(right)};
    return memcmp(&attributes[0], &attributes[1], sizeof *attributes) == 0;
}

struct perf_event_attr perf_attr_for(const struct perf_code *code)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = code->type,
        .config = code->config,
        .config1 = code->config1,
        .config2 = code->config2,
        .exclude_user = code->exclude_user,
        .exclude_kernel = code->exclude_kernel,
        .exclude_hv = code->exclude_hv,
        .exclude_guest = code->exclude_guest,
        .exclude_host = code->exclude_host,
    };
}

struct perf_event_attr perf_attr_timed(struct perf_code code, uint64_t sample_type)
{
    struct perf_event_attr attr = perf_attr_for(&code);
    attr.sample_type = sample_type;
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    long fd = syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? last_errno() : (int)fd;
}

static int explain_denial(int status, struct error *err)
{
    int64_t paranoid = 2;
    file_read_integer(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
    /* Debian's level 3 asks for more than CAP_PERFMON. */
    const char *capability = paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    if (privileges_are_from_root() || paranoid <= 0)
        return error_set(err, status,
                         "perf events are not allowed here; in a container or a confined service, "
                         "grant %s and let the seccomp filter pass perf_event_open",
                         capability);
    return error_set(err, status,
                     "node-wide perf events are not allowed (kernel.perf_event_paranoid is %" PRId64
                     "); run as root, grant %s%s, or set kernel.perf_event_paranoid=0",
                     paranoid, capability, paranoid > 2 ? "" : " (CAP_SYS_ADMIN before Linux 5.8)");
}

int perf_explain(int status, struct error *err)
{
    switch (-status) {
    case EACCES:
    case EPERM:
        return explain_denial(status, err);
    case ENOENT:
        return error_set(err, status, "no PMU of this node offers the event");
    case EOPNOTSUPP:
        return error_set(err, status, "the PMU cannot count or sample the event in this way");
    case EINVAL:
        return error_set(err, status, "the PMU rejects the event's encoding or modifiers");
    case ENODEV:
        return error_set(err, status, "the CPU is offline or lacks the feature");
    case EBUSY:
        return error_set(err, status, "another tool has taken the PMU for itself");
    case EMFILE:
    case ENFILE:
        return error_set(err, status,
                         "out of file descriptors; raise the hard limit (ulimit -Hn, LimitNOFILE)");
    case ENOSYS:
        return error_set(err, status,
                         "this kernel or sandbox has no perf_event_open (CONFIG_PERF_EVENTS)");
    default:
        return error_errno(err, status, "perf_event_open failed");
    }
}
