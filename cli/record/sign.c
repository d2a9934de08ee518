#include "cli/record/sign.h"

#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/shared/verb.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/process.h"
#include "host/untrusted.h"

#define PROCESS_NAME "perfgauge"
#define SIGN_LEAD "perfgauge:recording:"
#define LINK_LEAD "/memfd:" SIGN_LEAD
#define LINK_END " (deleted)"

#define PATIENCE_NS (60 * NS_PER_SEC)
#define RETRY_NS (2 * NS_PER_MS)

enum {
    MAX_OUTCOME_BYTES = 1 << 20
};

struct sign {
    pid_t pid;
    uid_t user;
    char path[96];
};

struct search {
    const char *name;
    uid_t user;
    struct sign found; /* our own, if there is one */
    int count;
    char others[256]; /* the names that were passed over */
};

bool sign_name_is_valid(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return name[0] && name[0] != '-' && !name[strspn(name, allowed)];
}

static void search_meet(struct search *search, const struct sign *sign)
{
    char link[256] = "";
    if (readlink(sign->path, link, sizeof link - 1) < 0 || !text_starts_with(link, LINK_LEAD) ||
        !text_ends_with(link, LINK_END))
        return;
    link[strlen(link) - strlen(LINK_END)] = '\0';
    const char *name = link + strlen(LINK_LEAD);
    /* Another `stop` that waits has the file open too, but not for writing. */
    struct stat mode;
    if (lstat(sign->path, &mode) < 0 || !(mode.st_mode & S_IWUSR))
        return;
    size_t used = strlen(search->others);
    if (strcmp(name, search->name) != 0)
        snprintf(search->others + used, sizeof search->others - used, "%s%s", used ? ", " : "",
                 name);
    else if (search->count++ == 0 || sign->user == geteuid())
        search->found = *sign;
}

static void search_process(pid_t pid, void *context)
{
    struct search *search = context;
    char folder[64];
    char process_name[32];
    struct stat owner;
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    if (pid == getpid() || stat(folder, &owner) < 0 ||
        (search->user != SIGN_ANY_USER && owner.st_uid != search->user) ||
        file_read_line(process_name, sizeof process_name, "%s/comm", folder) < 0 ||
        strcmp(process_name, PROCESS_NAME) != 0)
        return;
    snprintf(folder, sizeof folder, "/proc/%d/fd", pid);
    CLEANUP(name_list_deinit) struct name_list descriptors = {0};
    file_list(folder, "*", &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        struct sign sign = {.pid = pid, .user = owner.st_uid};
        snprintf(sign.path, sizeof sign.path, "%s/%s", folder, descriptors.names[i]);
        search_meet(search, &sign);
    }
}

static struct search search_run(const char *name, uid_t user)
{
    struct search search = {.name = name, .user = user};
    process_list_all(search_process, &search);
    return search;
}

int sign_put_up(const char *name, struct error *err)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    char title[128];
    snprintf(title, sizeof title, SIGN_LEAD "%s", name);
    CLEANUP(close) int fd = memfd_create(title, MFD_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return error_errno(err, last_errno(), "cannot give the recording a name");
    /* Only now, so that of two that begin together at least one sees the other. */
    struct search rivals = search_run(name, geteuid());
    if (rivals.count > 0)
        return error_set(err, -EEXIST,
                         "your process %d is recording as \"%s\" already; pick another --name, or "
                         "run `perfgauge stop %s`",
                         rivals.found.pid, name, name);
    return fd_take(&fd);
}

void sign_take_down(int *fd, const json_t *outcome)
{
    if (*fd >= 0 && outcome)
        json_dumpfd(outcome, *fd, JSON_COMPACT);
    fd_close(fd);
}

static int outcome_await(int fd, pid_t pid, json_t **outcome, struct error *err)
{
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
    while (flock(fd, LOCK_SH | LOCK_NB) < 0) {
        if (clock_monotonic_ns() > deadline_ns)
            return error_set(err, -ETIMEDOUT,
                             "process %d has not written its file after a minute; it may be "
                             "suspended, or its file system may hang",
                             pid);
        clock_sleep(RETRY_NS);
    }
    int status = verb_confine(0, err);
    if (status < 0)
        return status;
    struct stat info;
    bool is_small = fstat(fd, &info) == 0 && info.st_size <= MAX_OUTCOME_BYTES;
    *outcome = is_small ? json_loadfd(fd, 0, NULL) : NULL;
    return *outcome ? 0 : error_set(err, -EIO, "process %d ended without writing its file", pid);
}

int sign_stop(const char *name, uid_t user, json_t **outcome, struct error *err)
{
    struct search search = search_run(name, user);
    if (search.count > 1 && search.found.user != geteuid())
        return error_set(err, -EEXIST,
                         "several users are recording as \"%s\"; say whose with --user", name);
    CLEANUP(close) int fd = search.count > 0 ? untrusted_open(search.found.path) : -ENOENT;
    if (fd < 0)
        return error_set(err, -ENODATA, "no recording%s is called \"%s\"%s%s",
                         geteuid() == 0 ? "" : " of yours", name,
                         search.others[0] ? "; these are running: " : "", search.others);
    if (kill(search.found.pid, SIGN_STOP_SIGNAL) < 0 && errno != ESRCH)
        return error_errno(err, last_errno(), "cannot signal process %d", search.found.pid);
    return outcome_await(fd, search.found.pid, outcome, err);
}
