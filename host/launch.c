#include "host/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.h"
#include "host/file.h"
#include "host/process.h"

enum {
    NOBODY = 65534,
    REPORT_FD = STDERR_FILENO + 1,
    CANNOT_RUN = 127,
};

int login_find(const char *user, struct login *out, struct error *err)
{
    uint64_t uid = geteuid() == 0 ? NOBODY : geteuid();
    bool is_number = !user || (text_parse_u64(user, &uid) == 0 && uid < UINT32_MAX);
    const struct passwd *entry = is_number ? getpwuid((uid_t)uid) : getpwnam(user);
    if (!entry && user)
        return error_set(err, -ENOENT, "this node has no user \"%.80s\"", user);
    *out = (struct login){.home = "/", .uid = (uid_t)uid, .gid = NOBODY};
    snprintf(out->name, sizeof out->name, "%u", out->uid);
    if (!entry)
        return 0;
    TEXT_COPY(out->name, entry->pw_name);
    TEXT_COPY(out->home, entry->pw_dir);
    out->uid = entry->pw_uid;
    out->gid = entry->pw_gid;
    int count = ARRAY_SIZE(out->groups);
    getgrouplist(out->name, out->gid, out->groups, &count);
    out->group_count = MIN(count, (int)ARRAY_SIZE(out->groups));
    return 0;
}

/* What runs between fork() and exec may take no lock, so it makes system calls and no more. */
static int login_enter(const struct login *login)
{
    if (login->uid != geteuid() &&
        (setgroups((size_t)login->group_count, login->groups) < 0 || setgid(login->gid) < 0 ||
         setresuid(login->uid, login->uid, login->uid) < 0))
        return last_errno();
    /* The ambient ones go with these. Root would get all back from exec. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return login->uid == 0 || syscall(SYS_capset, &header, none) == 0 ? 0 : last_errno();
}

/* `fds` become 0 to REPORT_FD, and all others are closed. */
static void descriptors_arrange(int fds[REPORT_FD + 1])
{
    for (int i = 0; i <= REPORT_FD; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, REPORT_FD + 1);
    for (int i = 0; i <= REPORT_FD; i++)
        dup3(fds[i], i, i == REPORT_FD ? O_CLOEXEC : 0);
    process_close_from(REPORT_FD + 1);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* We may have raised it past what a program that uses select() can bear. */
    limit.rlim_cur = MIN(limit.rlim_cur, FD_SETSIZE);
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void signals_restore(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

struct report {
    bool has_entered; /* as the user */
    int status;
};

static struct report child_become(const char *const *argv, const struct login *login,
                                  const char *const *environment)
{
    umask(022);
    /* So that it can open /dev/stderr. */
    fchmod(STDERR_FILENO, 0622);
    int status = chdir("/") < 0 ? last_errno() : login_enter(login);
    if (status < 0)
        return (struct report){false, status};
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user would clear it */
    signals_restore();
    execve(argv[0], (char *const *)argv, (char *const *)environment);
    return (struct report){true, last_errno()};
}

static pid_t child_start(const char *const *argv, const struct login *login, int fds[REPORT_FD + 1])
{
    char entries[4][320];
    const char *zone = getenv("TZ");
    snprintf(entries[0], sizeof entries[0], "HOME=%s", login->home);
    snprintf(entries[1], sizeof entries[1], "USER=%s", login->name);
    snprintf(entries[2], sizeof entries[2], "LOGNAME=%s", login->name);
    snprintf(entries[3], sizeof entries[3], "TZ=%s", zone ? zone : "");
    const char *environment[] = {
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG=C.UTF-8",
        entries[0],
        entries[1],
        entries[2],
        zone ? entries[3] : NULL,
        NULL};
    /* Until the child has dropped our handlers, they would take its signals for ours. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    /* posix_spawn() cannot change the user, and waits for a file system that hangs. */
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        descriptors_arrange(fds);
        struct report report = child_become(argv, login, environment);
        (void)!write(REPORT_FD, &report, sizeof report);
        _exit(CANNOT_RUN);
    }
    pid = pid < 0 ? last_errno() : pid;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

/* A file, not a pipe, so that nobody has to wait for the program to read it. */
static int input_open(const struct buffer *input)
{
    CLEANUP(close) int fd = memfd_create("input", MFD_CLOEXEC);
    int status = fd < 0 ? last_errno() : file_write_all(fd, input);
    if (status == 0 && lseek(fd, 0, SEEK_SET) < 0)
        status = last_errno();
    return status < 0 ? status : fd_take(&fd);
}

/* Returns the end to write to. */
static int pipe_open(int *read_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return last_errno();
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *read_fd = ends[0];
    return ends[1];
}

int launch(const char *const *argv, const struct login *login, const struct buffer *input,
           struct launched *out, struct error *err)
{
    *out = (struct launched){.stderr_fd = -1, .report_fd = -1};
    CLEANUP(close) int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int status = null_fd < 0 ? last_errno() : 0;
    CLEANUP(close) int input_fd = input_open(input);
    CLEANUP(close) int stderr_fd = pipe_open(&out->stderr_fd);
    CLEANUP(close) int report_fd = pipe_open(&out->report_fd);
    status = MIN(MIN(status, input_fd), MIN(stderr_fd, report_fd));
    if (status == 0)
        status = child_start(argv, login, (int[]){input_fd, null_fd, stderr_fd, report_fd});
    if (status < 0) {
        launched_close(out);
        return error_errno(err, status, "could not be started");
    }
    out->pid = status;
    return 0;
}

static int report_explain(struct report report, struct error *err)
{
    if (!report.has_entered)
        return error_errno(err, report.status, "cannot be started: only root can change the user");
    if (report.status == -ENOEXEC)
        return error_set(err, -ENOEXEC,
                         "is no program; a script needs a first line like #!/bin/sh");
    return error_errno(err, report.status, "cannot be started");
}

int launched_check(const struct launched *launched, struct error *err)
{
    struct report report;
    bool has_failed = read(launched->report_fd, &report, sizeof report) == sizeof report;
    return has_failed ? report_explain(report, err) : 0;
}

void launched_close(struct launched *launched)
{
    fd_close(&launched->stderr_fd);
    fd_close(&launched->report_fd);
    launched->pid = 0;
}

int launch_probe(const char *path, const struct login *login, struct error *err)
{
    pid_t pid = fork();
    if (pid == 0) {
        struct stat info;
        if (login_enter(login) < 0)
            _exit(UINT8_MAX);
        if (stat(path, &info) < 0 || access(path, X_OK) < 0)
            _exit(errno);
        _exit(S_ISDIR(info.st_mode) ? EISDIR : 0);
    }
    int wait_status;
    if (pid < 0 || waitpid(pid, &wait_status, 0) < 0)
        return error_errno(err, last_errno(), "cannot be tried");
    int code = WEXITSTATUS(wait_status);
    bool has_entered = code != UINT8_MAX;
    return code ? report_explain((struct report){has_entered, has_entered ? -code : -EPERM}, err)
                : 0;
}
