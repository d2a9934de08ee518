#include "host/process.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "host/file.h"

static const char **environment_with(const char *extra)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    const char **entries = calloc(count + 2, sizeof *entries);
    if (!entries)
        return NULL;
    /* First, because getenv() takes the first match. */
    entries[0] = extra;
    for (size_t i = 0; i < count; i++)
        entries[i + (extra != NULL)] = environ[i];
    return entries;
}

static int redirect(posix_spawn_file_actions_t *actions, int channel_fd, int target_fd)
{
    if (channel_fd >= 0)
        return posix_spawn_file_actions_adddup2(actions, channel_fd, target_fd);
    return posix_spawn_file_actions_addopen(actions, target_fd, "/dev/null", O_RDWR, 0);
}

static void signals_reset(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

pid_t process_spawn(const struct spawn *spawn, struct error *err)
{
    CLEANUP(free) const char **environment = environment_with(spawn->extra_env);
    if (!environment)
        return error_no_memory(err);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    signals_reset(&attributes);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);

    pid_t pid = -1;
    int code = redirect(&actions, spawn->channel_fd, STDIN_FILENO);
    if (code == 0)
        code = redirect(&actions, spawn->output_fd > 0 ? spawn->output_fd : spawn->channel_fd,
                        STDOUT_FILENO);
    if (code == 0)
        code = posix_spawn(&pid, spawn->path, &actions, &attributes, (char *const *)spawn->argv,
                           (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? error_errno(err, -code, "cannot start %s", spawn->path) : pid;
}

void process_close_from(int first_fd)
{
    struct rlimit limit = {0};
    if (syscall(SYS_close_range, first_fd, ~0U, 0) < 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        for (rlim_t fd = (rlim_t)first_fd; fd < limit.rlim_cur; fd++)
            close((int)fd);
}

void process_start_clean(const char *name)
{
    /* Started through /proc/self/exe, we would be called "exe". */
    prctl(PR_SET_NAME, name);
    CLEANUP(name_list_deinit) struct name_list descriptors = {0};
    file_list("/proc/self/fd", "*", &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        int fd = (int)strtol(descriptors.names[i], NULL, 10);
        if (fd > STDERR_FILENO)
            close(fd);
    }
}

void process_restart_without_malloc_caches(char *const *argv)
{
    char path[PATH_MAX];
    /* A program with file capabilities loses the variable, and would start again without end. */
    if (getenv("GLIBC_TUNABLES") || getauxval(AT_SECURE) || !realpath(PROCESS_SELF, path))
        return;
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    execv(path, argv);
}

void process_use_one_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

struct exit_text process_describe_exit(int wait_status)
{
    struct exit_text out;
    if (WIFSIGNALED(wait_status))
        snprintf(out.text, sizeof out.text, "was killed by signal %d (%s)", WTERMSIG(wait_status),
                 strsignal(WTERMSIG(wait_status)));
    else
        snprintf(out.text, sizeof out.text, "exited with status %d", WEXITSTATUS(wait_status));
    return out;
}

int process_exit_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

static int64_t rss_bytes_of(const char *statm)
{
    return strtoll(statm + strcspn(statm, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

int64_t process_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_SEC + used.tv_nsec;
}

struct process_usage process_own_usage(struct kept_file *statm)
{
    CLEANUP(buffer_deinit) struct buffer pages = {0};
    kept_file_read(statm, "/proc/self", "statm", &pages);
    return (struct process_usage){process_cpu_ns(), rss_bytes_of(buffer_text(&pages))};
}

int process_usage_read(pid_t pid, struct process_usage *out)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return -ESRCH;
    char pages[160];
    int status = file_read_line(pages, sizeof pages, "/proc/%d/statm", pid);
    if (status < 0)
        return status;
    out->cpu_ns = used.tv_sec * NS_PER_SEC + used.tv_nsec;
    out->rss_bytes = rss_bytes_of(pages);
    return 0;
}

bool process_exists(pid_t pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

bool process_has_other_threads(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    struct stat info;
    return stat(path, &info) == 0 && info.st_nlink > 3; /* two, and one for each thread */
}

static void pids_list(const char *folder, pid_visit_fn *visit, void *context)
{
    CLEANUP(name_list_deinit) struct name_list pids = {0};
    file_list(folder, "[1-9]*", &pids);
    for (size_t i = 0; i < pids.count; i++)
        visit((pid_t)strtol(pids.names[i], NULL, 10), context);
}

void process_list_all(pid_visit_fn *visit, void *context)
{
    pids_list("/proc", visit, context);
}

void process_list_threads(pid_t pid, pid_visit_fn *visit, void *context)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    pids_list(path, visit, context);
}

int process_list_children(pid_t pid, pid_visit_fn *visit, void *context)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    int status = file_read(path, 1 << 20, &text);
    char *next = text.data;
    for (long child; status == 0 && next && (child = strtol(next, &next, 10)) > 0;)
        visit((pid_t)child, context);
    return status;
}

int process_watch_signals(const int *numbers, size_t count)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < count; i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? last_errno() : fd;
}

int64_t process_raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    rlim_t most = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
    return (int64_t)MIN(most, INT_MAX);
}

int process_prefix_path(const char *relative, char *out, size_t size)
{
    char program[PATH_MAX] = "";
    if (readlink(PROCESS_SELF, program, sizeof program - 1) < 0)
        return last_errno();
    const char *prefix = dirname(dirname(program));
    int length = snprintf(out, size, "%s/%s", strcmp(prefix, "/") ? prefix : "", relative);
    return (size_t)length < size ? 0 : -ENAMETOOLONG;
}
