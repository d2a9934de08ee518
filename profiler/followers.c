#include "profiler/followers.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "host/family.h"
#include "host/file.h"
#include "host/privileges.h"

enum {
    MAX_THREADS = 1 << 20,
    MAX_PASSES = 3, /* a program that keeps starting threads has new ones in every pass */
};

struct hunt {
    struct following following;
    struct map seen; /* by tid */
    size_t followed;
    int refusal;
    int status;
};

int followers_add(struct followers *followers, struct perf_event_attr attr, pid_t tid, int cpu,
                  int ring_fd)
{
    attr.inherit = 1;
    CLEANUP(close) int fd = perf_open(&attr, tid, cpu, -1);
    if (fd < 0)
        return fd;
    /* Newer kernels refuse this once the thread has ended. */
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0)
        return errno == ENODEV ? -ESRCH : last_errno();
    struct pollfd *slot = ARRAY_PUSH(followers->events, followers->count);
    if (!slot)
        return -ENOMEM;
    slot->fd = fd_take(&fd);
    return 0;
}

int followers_add_until_exec(struct followers *followers, struct perf_event_attr attr, pid_t tid,
                             int cpu, int ring_fd)
{
    attr.remove_on_exec = 1;
    int status = followers_add(followers, attr, tid, cpu, ring_fd);
    attr.remove_on_exec = 0; /* it takes Linux 5.13 */
    return status == -EINVAL ? followers_add(followers, attr, tid, cpu, ring_fd) : status;
}

void followers_sweep(struct followers *followers)
{
    if (poll(followers->events, followers->count, 0) <= 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < followers->count; i++) {
        if (followers->events[i].revents & POLLHUP)
            close(followers->events[i].fd);
        else
            followers->events[kept++] = (struct pollfd){.fd = followers->events[i].fd};
    }
    followers->count = kept;
}

void followers_deinit(struct followers *followers)
{
    for (size_t i = 0; i < followers->count; i++)
        close(followers->events[i].fd);
    free(followers->events);
    *followers = (struct followers){0};
}

static void on_thread(pid_t tid, void *context)
{
    struct hunt *hunt = context;
    const struct following *following = &hunt->following;
    if (hunt->status < 0 || map_find(&hunt->seen, (uint64_t)tid))
        return;
    if (!map_add(&hunt->seen, (uint64_t)tid)) {
        hunt->status = -ENOMEM;
        return;
    }
    if (following->has_inherited && following->has_inherited(tid, following->context))
        return;
    int status = following->follow(tid, following->context);
    hunt->followed += status == 0;
    /* A child may be setuid, and a thread whose breakpoints are all taken has inherited ours. */
    if (perf_is_denied(status) || status == -ENOSPC)
        hunt->refusal = status;
    else if (status != -ESRCH)
        hunt->status = status;
}

static void hunt_pass(struct hunt *hunt, pid_t pid, bool with_offspring)
{
    process_list_threads(pid, on_thread, hunt);
    if (hunt->status == 0 && hunt->followed == 0)
        hunt->status = hunt->refusal;
    CLEANUP(family_deinit) struct family family = {0};
    if (with_offspring && family_list(pid, &family) == -ENOMEM)
        hunt->status = -ENOMEM;
    /* We may be among them ourselves. */
    for (size_t i = 1; i < family.count; i++)
        if (family.pids[i] != getpid())
            process_list_threads(family.pids[i], on_thread, hunt);
}

int follow_threads(pid_t pid, bool with_offspring, struct following following)
{
    struct hunt hunt = {following, MAP_OF(bool, MAX_THREADS), .refusal = -ESRCH};
    for (int pass = 0; pass < MAX_PASSES && hunt.status == 0; pass++) {
        size_t before = hunt.followed;
        hunt_pass(&hunt, pid, with_offspring);
        if (hunt.followed == before)
            break;
    }
    map_deinit(&hunt.seen);
    return hunt.status;
}

int followers_explain(int status, pid_t pid, struct error *err)
{
    if (status == -ESRCH)
        return error_set(err, status, "process %d has ended", pid);
    if (!perf_is_denied(status) || privileges_have(CAP_SYS_ADMIN))
        return perf_explain(status, err);
    if (kill(pid, 0) < 0 && errno == EPERM)
        return error_set(err, status, "process %d is another user's; run as that user or as root",
                         pid);
    int64_t paranoid = 2;
    file_read_integer(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
    if (paranoid > 2)
        return error_set(err, status,
                         "users may not use perf events (kernel.perf_event_paranoid is %" PRId64
                         "); run as root, or set kernel.perf_event_paranoid=2",
                         paranoid);
    return error_set(err, status,
                     "the kernel does not let this user watch process %d. An event in kernel mode "
                     "and a setuid program need root; in a container, let the seccomp filter pass "
                     "perf_event_open",
                     pid);
}
