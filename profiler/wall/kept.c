#include "profiler/wall/kept.h"

#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/macros.h"

enum {
    BYTES_PER_DESCRIPTOR = 8 << 10, /* each holds a page of the kernel's, beside the stack's copy */
    SHARE_OF_DESCRIPTORS = 4,
};

struct keeping keeping_within(size_t bytes)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return (struct keeping){
        bytes, MIN(bytes / BYTES_PER_DESCRIPTOR, files.rlim_cur / SHARE_OF_DESCRIPTORS)};
}

void kept_set(struct keeping *keeping, struct kept *kept, const struct stop *stop)
{
    uint8_t *copy = stop->copy_bytes <= keeping->bytes ? malloc(stop->copy_bytes + 1) : NULL;
    if (!copy)
        return;
    if (stop->copy_bytes > 0)
        memcpy(copy, stop->copy, stop->copy_bytes);
    *kept = (struct kept){.is_set = true, .stop = *stop};
    kept->stop.copy = copy;
    keeping->bytes -= stop->copy_bytes;
}

void kept_forget(struct keeping *keeping, struct kept *kept)
{
    keeping->bytes += kept->stop.copy_bytes;
    keeping->descriptors += kept->has_fd;
    if (kept->has_fd)
        close(kept->schedule_fd);
    free(kept->stop.copy);
    *kept = (struct kept){0};
}

bool kept_recall(struct keeping *keeping, struct kept *kept, const struct schedule *last,
                 struct look *look)
{
    if (!kept->is_set)
        return false;
    CLEANUP(close) int fd = kept->has_fd ? -1 : schedule_open(look->pid, look->tid);
    if (schedule_reread(kept->has_fd ? kept->schedule_fd : fd, &look->schedule) < 0 ||
        schedule_has_run(last, &look->schedule))
        return false;
    if (!kept->has_fd && keeping->descriptors > 0) {
        keeping->descriptors--;
        kept->schedule_fd = fd_take(&fd);
        kept->has_fd = true;
    }
    look->sight = SIGHT_BLOCKED;
    look->stop = kept->stop;
    return true;
}
