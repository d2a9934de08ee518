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

static struct sight socket_look(const struct config *config)
{
    char copy[PATH_MAX];
    return folder_look(
        &(struct folder){folder_of(config->socket, copy), "the socket's folder", GUARD_PLACE});
}

int folders_check_socket(const struct config *config, struct error *err)
{
    struct sight sight = socket_look(config);
    return sight.status < 0 ? error_set(err, sight.status, "%s", sight.err.message) : 0;
}

int folders_check(const struct config *config, struct foreign_folders *foreign, struct error *err)
{
    char copy[PATH_MAX];
    const struct folder remote[] = {
        {config->state_dir, "the state_dir", GUARD_CONTENT},
        {.path = foreign ? config->spool.dir : ""},
        {.path = foreign ? folder_of(config->prometheus.textfile, copy) : ""},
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
    sights[ARRAY_SIZE(remote)] = socket_look(config);
    for (size_t i = 0; i < ARRAY_SIZE(sights); i++)
        if (sights[i].status < 0)
            return error_set(err, sights[i].status, "%s", sights[i].err.message);
    if (foreign)
        *foreign = (struct foreign_folders){sights[0].is_foreign, sights[1].is_foreign,
                                            sights[2].is_foreign, sights[3].is_foreign};
    return 0;
}
