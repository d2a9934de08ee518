#include "reports/spool_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/untrusted.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define WALL_MARK "wall."
#define SERIAL_LIMIT INT64_C(1000000000)
#define LISTING_LIFETIME_NS (86400 * NS_PER_SEC)

enum {
    MAX_NAME_TRIES = 100,
    MAX_EXPIRED_AT_ONCE = 256, /* on a bucket each is a request, and windows wait meanwhile */
};

struct file_name {
    char text[128];
};

void spool_folder_init(struct spool_folder *folder, const struct spool_options *options,
                       const char *host)
{
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    *folder = (struct spool_folder){.options = *options};
    TEXT_COPY(folder->host, host);
    for (char *next = folder->host; *(next += strspn(next, safe));)
        *next = '-';
}

void spool_folder_deinit(struct spool_folder *folder)
{
    free(TAKE(folder->files));
    folder->count = 0;
    folder->bytes = folder->listed_ns = 0;
}

static bool is_capped(const struct spool_folder *folder)
{
    return folder->options.max_age_seconds != SPOOL_UNLIMITED ||
           folder->options.max_bytes != SPOOL_UNLIMITED;
}

static struct file_name name_of(const struct spool_folder *folder, const struct spooled *file)
{
    struct file_name name;
    struct tm parts = {0};
    char time[32] = "";
    gmtime_r(&(time_t){file->start}, &parts);
    strftime(time, sizeof time, TIME_FORMAT, &parts);
    snprintf(name.text, sizeof name.text, "%s_%s_%09" PRId64 ".%s%s", folder->host, time,
             file->serial, file->is_wall ? WALL_MARK : "", export_format_suffix(file->format));
    return name;
}

/* True only for the very name that this host would give such a file. */
static bool name_parse(const struct spool_folder *folder, const char *name, struct spooled *out)
{
    struct tm parts = {0};
    const char *rest = text_starts_with(name, folder->host)
                           ? strptime(name + strlen(folder->host), "_" TIME_FORMAT "_", &parts)
                           : NULL;
    if (!rest)
        return false;
    out->start = timegm(&parts);
    out->serial = llabs(strtoll(rest, NULL, 10) % SERIAL_LIMIT);
    bool is_pprof = text_ends_with(name, export_format_suffix(EXPORT_PPROF));
    out->format = is_pprof ? EXPORT_PPROF : EXPORT_FOLDED;
    out->is_wall = strstr(rest, WALL_MARK) != NULL;
    return strcmp(name_of(folder, out).text, name) == 0;
}

static int file_note(struct spool_folder *folder, struct spooled file)
{
    if (!ARRAY_PUSH(folder->files, folder->count))
        return -ENOMEM;
    folder->files[folder->count - 1] = file;
    folder->bytes += file.bytes;
    return 0;
}

static int entry_note(struct spool_folder *folder, int fd, const char *name)
{
    struct spooled file;
    struct stat info;
    if (!name_parse(folder, name, &file))
        return 0;
    if (fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : last_errno();
    if (!S_ISREG(info.st_mode))
        return 0;
    file.bytes = MIN(info.st_size, INT64_MAX / (4 * SPOOL_MAX_FILES));
    folder->last_serial = MAX(folder->last_serial, file.serial);
    return file_note(folder, file);
}

static int compare_files(const void *left_file, const void *right_file)
{
    const struct spooled *left = left_file;
    const struct spooled *right = right_file;
    if (left->serial != right->serial)
        return left->serial < right->serial ? -1 : 1;
    return (left->start > right->start) - (left->start < right->start);
}

/* What is past twice the cap on files waits for the next listing. */
static int files_list(struct spool_folder *folder, int fd)
{
    spool_folder_deinit(folder);
    CLEANUP(close) int readable = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedir) DIR *entries = readable < 0 ? NULL : fdopendir(readable);
    if (!entries)
        return last_errno();
    readable = -1;
    while (folder->count < 2 * (size_t)SPOOL_MAX_FILES) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        int status = entry ? entry_note(folder, fd, entry->d_name) : -errno;
        if (status < 0)
            return status;
        if (!entry)
            break;
    }
    if (folder->count > 1)
        qsort(folder->files, folder->count, sizeof *folder->files, compare_files);
    folder->listed_ns = clock_monotonic_ns();
    return 0;
}

static int files_know(struct spool_folder *folder, int fd, struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return error_errno(err, last_errno(), "cannot open %s", folder->options.dir);
    if (folder->listed_ns && clock_monotonic_ns() - folder->listed_ns < LISTING_LIFETIME_NS &&
        info.st_dev == folder->device && info.st_ino == folder->inode)
        return 0;
    folder->device = info.st_dev;
    folder->inode = info.st_ino;
    int status = files_list(folder, fd);
    return status < 0 ? error_errno(err, status, "cannot list %s", folder->options.dir) : 0;
}

static int file_remove(struct spool_folder *folder, int fd, const struct spooled *file,
                       struct error *err)
{
    struct file_name name = name_of(folder, file);
    if (unlinkat(fd, name.text, 0) < 0 && errno != ENOENT)
        return error_set(err, last_errno(),
                         "cannot remove %s/%s: %s; allow deleting there, or set max_age and "
                         "max_size to \"unlimited\"",
                         folder->options.dir, name.text, strerror(errno));
    folder->bytes -= file->bytes;
    return 0;
}

/* Leaves room for one more file, unless `added_bytes` is 0. */
static int caps_apply(struct spool_folder *folder, int fd, int64_t now, int64_t added_bytes,
                      struct error *err)
{
    size_t kept = 0;
    int status = 0;
    for (size_t i = 0; i < folder->count; i++) {
        const struct spooled *file = &folder->files[i];
        size_t removed = i - kept;
        bool is_crowded = folder->bytes > folder->options.max_bytes - added_bytes ||
                          folder->count - removed + (added_bytes > 0) > SPOOL_MAX_FILES;
        bool is_expired =
            now - file->start >= folder->options.max_age_seconds && removed < MAX_EXPIRED_AT_ONCE;
        if (status < 0 || !(is_crowded || is_expired) ||
            (status = file_remove(folder, fd, file, err)) < 0)
            folder->files[kept++] = *file;
    }
    folder->count = kept;
    return status;
}

/* Gives `file` its serial, and returns the descriptor. */
static int file_create(struct spool_folder *folder, int fd, struct spooled *file)
{
    for (int try = 0; try < MAX_NAME_TRIES; try++) {
        file->serial = folder->last_serial = (folder->last_serial + 1) % SERIAL_LIMIT;
        int created = openat(fd, name_of(folder, file).text,
                             O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (created >= 0 || errno != EEXIST)
            return created < 0 ? last_errno() : created;
    }
    return -EEXIST;
}

/* A bucket's mount uploads at the close, so that may be what fails. */
static int content_write_and_close(int fd, const struct buffer *content)
{
    int status = file_write_all(fd, content);
    return close(fd) < 0 && status == 0 ? last_errno() : status;
}

static int file_write(struct spool_folder *folder, int fd, struct spooled file,
                      const struct buffer *content)
{
    int created = file_create(folder, fd, &file);
    if (created < 0)
        return created;
    int status = content_write_and_close(created, content);
    if (status < 0 && (unlinkat(fd, name_of(folder, &file).text, 0) == 0 || errno == ENOENT))
        return status;
    /* A part that cannot be removed now is at least under the caps. */
    if (is_capped(folder) && file_note(folder, file) < 0)
        folder->listed_ns = 0;
    return status;
}

static int file_add(struct spool_folder *folder, int64_t start, bool is_wall,
                    const struct buffer *content, struct error *err)
{
    const char *dir = folder->options.dir;
    int64_t bytes = (int64_t)content->size;
    if (bytes > folder->options.max_bytes)
        return error_set(err, -EFBIG, "a window takes %" PRId64 " bytes; raise max_size", bytes);
    CLEANUP(close) int fd = untrusted_open_folder(dir, err);
    int status = MIN(fd, 0);
    if (status == 0 && is_capped(folder))
        status = files_know(folder, fd, err);
    if (status == 0)
        status = caps_apply(folder, fd, start, bytes, err);
    if (status < 0 || bytes == 0)
        return status;
    status = file_write(
        folder, fd, (struct spooled){start, 0, bytes, folder->options.format, is_wall}, content);
    if (status == -ENOSPC || status == -EDQUOT)
        return error_set(err, status, "%s is full; free some space there, or lower max_size", dir);
    return status < 0 ? error_errno(err, status, "cannot write to %s", dir) : 0;
}

int spool_folder_add(struct spool_folder *folder, int64_t start, const struct buffer *content,
                     struct error *err)
{
    return file_add(folder, start, false, content, err);
}

int spool_folder_add_wall(struct spool_folder *folder, int64_t start, const struct buffer *content,
                          struct error *err)
{
    return file_add(folder, start, true, content, err);
}
