#include "host/sandbox.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/cleanup.h"

#define REFUSAL SCMP_ACT_ERRNO(ENOSYS)
#define ARGUMENT_MASKED(index, mask, value)                                                        \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, (mask), (value)                                               \
    }
#define ARGUMENT_IS(index, value) ARGUMENT_MASKED(index, UINT32_MAX, (uint32_t)(value))

#define OPEN_TO_CHANGE (O_ACCMODE | O_CREAT | O_TRUNC)
#define IOCTL_FAMILY 0xff00

DEFINE_CLEANUP(seccomp_release, scmp_filter_ctx)

/* It is there only in a build with the leak sanitizer. */
extern void leaks_check_once(void) __asm__("__lsan_do_leak_check") __attribute__((weak));

/* libseccomp leaves out those that an architecture lacks. */
static const int free_calls[] = {
    /* Descriptors that are open. */
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(pread64), SCMP_SYS(preadv), SCMP_SYS(lseek),
    SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(sendto), SCMP_SYS(sendmsg), SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg), SCMP_SYS(shutdown), SCMP_SYS(dup), SCMP_SYS(close), SCMP_SYS(eventfd2),
    /* Looking at files. */
    SCMP_SYS(stat), SCMP_SYS(lstat), SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(statx),
    SCMP_SYS(statfs), SCMP_SYS(fstatfs), SCMP_SYS(getdents64), SCMP_SYS(readlink),
    SCMP_SYS(readlinkat), SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(faccessat2),
    SCMP_SYS(getcwd),
    /* Looking at processes. */
    SCMP_SYS(perf_event_open), SCMP_SYS(process_vm_readv), SCMP_SYS(wait4), SCMP_SYS(getpgid),
    SCMP_SYS(getpgrp),
    /* Memory. */
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(mprotect),
    SCMP_SYS(memfd_create),
    /* Waiting, and time. */
    SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(futex), SCMP_SYS(sched_yield),
    SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep), SCMP_SYS(restart_syscall),
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_getres), SCMP_SYS(gettimeofday), SCMP_SYS(time),
    SCMP_SYS(timer_create), SCMP_SYS(timer_settime), SCMP_SYS(timer_delete),
    /* Our own signals and threads. */
    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack),
    SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(exit), SCMP_SYS(exit_group),
    /* Who and where we are. */
    SCMP_SYS(getpid), SCMP_SYS(getppid), SCMP_SYS(gettid), SCMP_SYS(getuid), SCMP_SYS(geteuid),
    SCMP_SYS(getgid), SCMP_SYS(getegid), SCMP_SYS(capget), SCMP_SYS(getrusage), SCMP_SYS(getrlimit),
    SCMP_SYS(sched_getaffinity), SCMP_SYS(getcpu), SCMP_SYS(uname), SCMP_SYS(sysinfo),
    SCMP_SYS(getrandom),
    /* Refused by the second filter. */
    SCMP_SYS(clone3)};

struct rule {
    int call;
    struct scmp_arg_cmp condition;
};

static int rules_allow(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call, 1, &rules[i].condition);
    return status;
}

static int guarded_calls_allow(scmp_filter_ctx filter)
{
    const struct rule rules[] = {
        /* Not openat2, whose flags no filter can see. */
        {SCMP_SYS(open), ARGUMENT_MASKED(1, OPEN_TO_CHANGE, 0)},
        {SCMP_SYS(openat), ARGUMENT_MASKED(2, OPEN_TO_CHANGE, 0)},
        {SCMP_SYS(clone),
         ARGUMENT_MASKED(0, CLONE_THREAD | CLONE_NEWNET | CLONE_NEWNS, CLONE_THREAD)},
        {SCMP_SYS(ioctl), ARGUMENT_MASKED(1, IOCTL_FAMILY, PERF_EVENT_IOC_ENABLE & IOCTL_FAMILY)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TCGETS)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TIOCGWINSZ)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TIOCGPGRP)},
        /* For malloc, threads' stacks and sanitizers. Other advice can poison pages or cut files.
         */
        {SCMP_SYS(madvise), ARGUMENT_IS(2, MADV_DONTNEED)},
        {SCMP_SYS(madvise), ARGUMENT_IS(2, MADV_FREE)},
        {SCMP_SYS(madvise), ARGUMENT_IS(2, MADV_HUGEPAGE)},
        {SCMP_SYS(madvise), ARGUMENT_IS(2, MADV_NOHUGEPAGE)},
        {SCMP_SYS(madvise), ARGUMENT_IS(2, MADV_DONTDUMP)},
        /* Signal 0 only asks whether a task exists. */
        {SCMP_SYS(kill), ARGUMENT_IS(1, 0)},
        {SCMP_SYS(tgkill), ARGUMENT_IS(2, 0)},
        {SCMP_SYS(tgkill), ARGUMENT_IS(0, getpid())},
        /* Other commands can have the kernel send signals, or take locks. */
        {SCMP_SYS(fcntl), ARGUMENT_IS(1, F_GETFD)},
        {SCMP_SYS(fcntl), ARGUMENT_IS(1, F_SETFD)},
        {SCMP_SYS(fcntl), ARGUMENT_IS(1, F_GETFL)},
        {SCMP_SYS(fcntl), ARGUMENT_IS(1, F_DUPFD_CLOEXEC)},
        {SCMP_SYS(prctl), ARGUMENT_IS(0, PR_SET_NAME)},
        {SCMP_SYS(prctl), ARGUMENT_IS(0, PR_SET_VMA)},
        {SCMP_SYS(prlimit64), ARGUMENT_IS(0, 0)},
    };
    return rules_allow(filter, rules, ARRAY_SIZE(rules));
}

static int parents_calls_allow(scmp_filter_ctx filter, pid_t child)
{
    const struct rule rules[] = {
        {SCMP_SYS(kill), ARGUMENT_IS(0, child)},
        {SCMP_SYS(kill), ARGUMENT_IS(0, -child)},
        {SCMP_SYS(ioctl), ARGUMENT_IS(1, TIOCSPGRP)},
        /* The kernel takes these only for a process that we trace already. */
        {SCMP_SYS(ptrace), ARGUMENT_IS(0, PTRACE_GETSIGINFO)},
        {SCMP_SYS(ptrace), ARGUMENT_IS(0, PTRACE_SYSCALL)},
        {SCMP_SYS(ptrace), ARGUMENT_IS(0, PTRACE_DETACH)},
    };
    return rules_allow(filter, rules, ARRAY_SIZE(rules));
}

static int filter_load(scmp_filter_ctx filter)
{
    seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    int status = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, REFUSAL);
    return status < 0 ? status : seccomp_load(filter);
}

/*
 * No filter can see the flags of clone3. The C library tries it for each thread and then uses
 * clone, so it is refused by a filter of its own, which does not log.
 */
static int clone3_refuse(void)
{
    CLEANUP(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? seccomp_rule_add(filter, REFUSAL, SCMP_SYS(clone3), 0) : -ENOMEM;
    return status < 0 ? status : filter_load(filter);
}

static int unlisted_refuse(pid_t child)
{
    CLEANUP(seccomp_release) scmp_filter_ctx filter = seccomp_init(REFUSAL);
    int status = filter ? guarded_calls_allow(filter) : -ENOMEM;
    if (status == 0 && child > 0)
        status = parents_calls_allow(filter, child);
    for (size_t i = 0; i < ARRAY_SIZE(free_calls) && status == 0; i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, free_calls[i], 0);
    if (status < 0)
        return status;
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_LOG, 1);
    return filter_load(filter);
}

int sandbox_enter_as_parent(pid_t child, struct error *err)
{
    /* At our exit the check would need ptrace. */
    if (leaks_check_once)
        leaks_check_once();
    int status = clone3_refuse();
    if (status == 0)
        status = unlisted_refuse(child);
    return status < 0 ? error_errno(err, status, "cannot load a seccomp filter") : 0;
}

int sandbox_enter(struct error *err)
{
    return sandbox_enter_as_parent(0, err);
}
