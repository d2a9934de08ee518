#include "profiler/wall/rota.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/search.h"
#include "profiler/wall/wall.h"

void rota_deinit(struct rota *rota)
{
    fd_close(&rota->folder_fd);
    free(rota->pids);
}

/* Where the first pid is that is not below this one. */
static size_t index_of(const struct rota *rota, pid_t pid)
{
    return SEARCH_FIRST(i, rota->count, rota->pids[i] >= pid);
}

bool rota_has(const struct rota *rota, pid_t pid)
{
    size_t index = index_of(rota, pid);
    return index < rota->count && rota->pids[index] == pid;
}

void rota_add(struct rota *rota, pid_t pid)
{
    if (pid <= 0 || rota_has(rota, pid))
        return;
    size_t index = index_of(rota, pid);
    if (rota->count == WALL_MAX_PROCESSES || !ARRAY_PUSH(rota->pids, rota->count)) {
        rota->dropped++;
        return;
    }
    memmove(rota->pids + index + 1, rota->pids + index, (rota->count - 1 - index) * sizeof pid);
    rota->pids[index] = pid;
}

static void folder_close(struct rota *rota)
{
    fd_close(&rota->folder_fd);
    rota->next_byte = rota->end_byte = 0;
}

void rota_set(struct rota *rota, const pid_t *pids, size_t count)
{
    free(TAKE(rota->pids));
    rota->count = 0;
    for (size_t i = 0; i < count; i++)
        rota_add(rota, pids[i]);
    if (!rota_has(rota, rota->pid))
        folder_close(rota);
}

void rota_restart(struct rota *rota)
{
    folder_close(rota);
    rota->pid = 0;
}

static pid_t folder_next(struct rota *rota)
{
    while (rota->folder_fd >= 0) {
        if (rota->next_byte == rota->end_byte) {
            ssize_t size = getdents64(rota->folder_fd, rota->entries, sizeof rota->entries);
            if (size <= 0)
                break;
            rota->next_byte = 0;
            rota->end_byte = (size_t)size;
        }
        const char *entry = (const char *)rota->entries + rota->next_byte;
        unsigned short length;
        memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof length);
        rota->next_byte += length;
        pid_t tid = (pid_t)strtol(entry + offsetof(struct dirent64, d_name), NULL, 10);
        if (tid > 0)
            return tid;
    }
    folder_close(rota);
    return 0;
}

static void folder_open(struct rota *rota, size_t index)
{
    char path[32];
    rota->pid = rota->pids[index];
    snprintf(path, sizeof path, "/proc/%d/task", rota->pid);
    rota->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (rota->folder_fd < 0 && (errno == ENOENT || errno == ESRCH))
        memmove(rota->pids + index, rota->pids + index + 1,
                (--rota->count - index) * sizeof *rota->pids);
}

pid_t rota_next(struct rota *rota)
{
    pid_t tid;
    while (!(tid = folder_next(rota))) {
        size_t index = index_of(rota, rota->pid + 1);
        if (index == rota->count) {
            rota_restart(rota);
            break;
        }
        folder_open(rota, index);
    }
    return tid;
}
