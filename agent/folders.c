#include "agent/folders.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/errand.h"
#include "host/guard.h"

#define PATIENCE_NS (2 * NS_PER_SEC)

struct folder {
    const char *path;
    const char *guarded_as; /* NULL if anyone may own it */
    enum guard_kind kind;
};

struct sight {
    bool is_foreign;
    int status;
    struct error err;
};

/* It may have yet to be made. */
static bool is_foreign(const char *path)
{
    char copy[PATH_MAX];
    TEXT_COPY(copy, path);
    char *folder = copy;
    struct stat info = {0};
    while (stat(folder, &info) < 0 && errno == ENOENT && strlen(folder) > 1)
        folder = dirname(folder);
    return !(info.st_mode & (info.st_uid == geteuid() ? S_IWUSR : S_IWOTH));
}

/* The guard comes first, so that an untrusted user's mount is refused before it can hang us. */
static struct sight folder_look(const struct folder *folder)
{
    struct sight sight = {0};
    if (folder->guarded_as)
        sight.status =
            guard_check_for_root(folder->guarded_as, folder->path, folder->kind, &sight.err);
    sight.is_foreign = sight.status == 0 && is_foreign(folder->path);
    return sight;
}

static int folder_tell(const void *folder, int to_fd)
{
    struct sight sight = folder_look(folder);
    return write(to_fd, &sight, sizeof sight) < 0 ? last_errno() : 0;
}

/* Where a server hangs, a capability of ours would open no door. */
static struct sight sight_await(const struct folder *folder, struct errand *errand,
                                int64_t deadline_ns)
{
    struct sight sight;
    int status = errand_read(errand, &sight, sizeof sight, deadline_ns);
    errand_end(errand);
    if (status == -ETIMEDOUT || (status < 0 && !folder->guarded_as))
        return (struct sight){0};
    return status < 0 ? folder_look(folder) : sight;
}

static const char *folder_of(const char *file, char copy[PATH_MAX])
{
    text_copy(copy, PATH_MAX, file);
    return file[0] ? dirname(copy) : "";
}

int folders_check(const struct config *config, bool *has_foreign, struct error *err)
{
    char copies[2][PATH_MAX];
    const struct folder remote[] = {
        {config->state_dir, "the state_dir", GUARD_CONTENT},
        {.path = has_foreign ? config->spool.dir : ""},
        {.path = has_foreign ? folder_of(config->prometheus.textfile, copies[0]) : ""},
    };
    struct errand errands[ARRAY_SIZE(remote)];
    for (size_t i = 0; i < ARRAY_SIZE(remote); i++)
        if (remote[i].path[0])
            errands[i] = errand_start(folder_tell, &remote[i]);
    int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
    struct sight sights[ARRAY_SIZE(remote) + 1] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(remote); i++)
        if (remote[i].path[0])
            sights[i] = sight_await(&remote[i], &errands[i], deadline_ns);
    sights[ARRAY_SIZE(remote)] = folder_look(
        &(struct folder){folder_of(config->socket, copies[1]), "the socket's folder", GUARD_PLACE});
    bool is_any_foreign = false;
    for (size_t i = 0; i < ARRAY_SIZE(sights); i++) {
        if (sights[i].status < 0)
            return error_set(err, sights[i].status, "%s", sights[i].err.message);
        is_any_foreign |= sights[i].is_foreign;
    }
    if (has_foreign)
        *has_foreign = is_any_foreign;
    return 0;
}
