#include "cli/shared/on_disk.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/clock.h"
#include "host/errand.h"
#include "host/sandbox.h"
#include "host/untrusted.h"
#include "model/json.h"
#include "profiler/symbols/elf.h"

/* What is at a path now. */
struct sight {
    int status;
    struct build_id id;
    int64_t size_bytes;
    int64_t modified_ns;
};

static bool is_in_other_root(const json_t *build)
{
    return json_is_true(json_object_get(build, "in_other_root"));
}

static struct sight path_look(const char *path)
{
    int fd = untrusted_open(path);
    struct stat info = {0};
    if (fd < 0)
        return (struct sight){.status = fd};
    int status = fstat(fd, &info) < 0 ? last_errno() : 0;
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    int elf_status = elf_open(&elf, fd);
    if (status == 0 && elf_status != -ENOEXEC && elf_status != -ENODATA)
        status = elf_status;
    uint64_t modified_ns = (uint64_t)info.st_mtim.tv_sec * NS_PER_SEC + info.st_mtim.tv_nsec;
    return (struct sight){status, elf.build_id, info.st_size, (int64_t)modified_ns};
}

/* A thread that hangs in a file system would keep us from ending, and our output open. */
static int builds_look(const void *builds, int to_fd)
{
    sandbox_enter(&(struct error){0}); /* `doctor` tells where there is none */
    for (size_t i = 0; i < json_array_size(builds); i++) {
        const json_t *build = json_array_get(builds, i);
        if (is_in_other_root(build))
            continue;
        struct sight sight = path_look(json_get_text(build, "path"));
        if (write(to_fd, &sight, sizeof sight) < 0)
            return last_errno();
    }
    return 0;
}

static struct sight sight_await(struct errand *looker, int64_t deadline_ns)
{
    struct sight sight;
    int status = errand_read(looker, &sight, sizeof sight, deadline_ns);
    return status < 0 ? (struct sight){.status = status} : sight;
}

static void state_set(json_t *build, const char *state)
{
    json_object_set_new(build, "on_disk", json_string(state));
}

static void unknown_set(json_t *build, const char *reason)
{
    state_set(build, "unknown");
    json_object_set_new(build, "on_disk_reason", json_string(reason));
}

static void failure_judge(json_t *build, int status)
{
    bool is_absent = status == -ENOENT || status == -ENOTDIR || status == -ENOEXEC;
    /* That may stand for a character that was not printable. */
    if (is_absent && strchr(json_get_text(build, "path"), '?'))
        unknown_set(build, "its exact path was not kept");
    else if (is_absent)
        state_set(build, "gone");
    else if (status == -EACCES || status == -EPERM)
        unknown_set(build, "you may not read it");
    else if (status == -EPIPE)
        unknown_set(build, "the process that looked at it has died");
    else
        unknown_set(build, status == -ETIMEDOUT ? "its file system did not answer in time"
                                                : strerror(-status));
}

static void sight_judge(json_t *build, const struct sight *sight)
{
    struct build_id id;
    bool has_id = build_id_parse(json_get_text(build, "build_id"), &id);
    int64_t size_bytes = json_get_integer(build, "size_bytes");
    int64_t modified_ns = json_get_integer(build, "modified_ns");
    bool is_same = has_id ? build_id_equal(&id, &sight->id)
                          : size_bytes == sight->size_bytes && modified_ns == sight->modified_ns;
    if (sight->status < 0) {
        failure_judge(build, sight->status);
    } else if (!has_id && size_bytes == 0) {
        unknown_set(build, "nothing was kept to tell it by");
    } else {
        state_set(build, is_same ? "same" : "changed");
        if (!is_same && sight->id.size)
            json_object_set_new(build, "on_disk_build_id",
                                json_string(build_id_format(&sight->id).text));
    }
}

void on_disk_add(json_t *builds, int64_t deadline_ns)
{
    if (json_array_size(builds) == 0)
        return;
    CLEANUP(errand_end) struct errand looker = errand_start(builds_look, builds);
    for (size_t i = 0; i < json_array_size(builds); i++) {
        json_t *build = json_array_get(builds, i);
        if (is_in_other_root(build)) {
            unknown_set(build, "it ran in a container or another root");
            continue;
        }
        struct sight sight = sight_await(&looker, deadline_ns);
        sight_judge(build, &sight);
    }
}
