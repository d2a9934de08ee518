#include "host/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/text.h"

enum {
    KEPT_MAX_BYTES = 16 << 20,
};

static int rest_read(int fd, size_t max_bytes, struct buffer *out)
{
    for (size_t total = 0; total <= max_bytes;) {
        size_t wanted = MAX(total, 4096);
        char *room = buffer_reserve(out, wanted);
        if (!room)
            return -ENOMEM;
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, wanted));
        if (size <= 0)
            return size < 0 ? last_errno() : 0;
        buffer_commit(out, (size_t)size);
        total += (size_t)size;
    }
    return -EFBIG;
}

int file_read(const char *path, size_t max_bytes, struct buffer *out)
{
    CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? last_errno() : rest_read(fd, max_bytes, out);
}

/* Any other may be replaced, and its descriptor would not follow. */
static bool is_the_kernels(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

int kept_file_read(struct kept_file *file, const char *folder, const char *name, struct buffer *out)
{
    if (file->is_open && lseek(file->fd, 0, SEEK_SET) == 0)
        return rest_read(file->fd, KEPT_MAX_BYTES, out);
    kept_file_deinit(file);
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return -ENAMETOOLONG;
    CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int status = fd < 0 ? last_errno() : rest_read(fd, KEPT_MAX_BYTES, out);
    if (status == 0 && is_the_kernels(fd))
        *file = (struct kept_file){true, fd_take(&fd)};
    return status;
}

void kept_file_deinit(struct kept_file *file)
{
    if (file->is_open)
        close(file->fd);
    *file = (struct kept_file){0};
}

PRINTF_LIKE(3, 0)
static int read_line_list(char *out, size_t size, const char *path_format, va_list arguments)
{
    out[0] = '\0';
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, path_format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status = file_read(path, size, &content);
    if (status < 0)
        return status;
    while (content.size > 0 && isspace((unsigned char)content.data[content.size - 1]))
        buffer_truncate(&content, content.size - 1);
    return text_copy(out, size, buffer_text(&content)) ? 0 : -EFBIG;
}

int file_read_line(char *out, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int status = read_line_list(out, size, path_format, arguments);
    va_end(arguments);
    return status;
}

int file_read_integer(int64_t *out, const char *path_format, ...)
{
    char text[32];
    va_list arguments;
    va_start(arguments, path_format);
    int status = read_line_list(text, sizeof text, path_format, arguments);
    va_end(arguments);
    if (status < 0)
        return status;
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end != '\0')
        return -EINVAL;
    *out = number;
    return 0;
}

static int compare_versions(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

int file_list(const char *folder, const char *pattern, struct name_list *out)
{
    CLEANUP(closedir) DIR *directory = opendir(folder);
    if (!directory)
        return last_errno();
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD | FNM_CASEFOLD) != 0)
            continue;
        CLEANUP(free) char *name = strdup(entry->d_name);
        char **slot = name ? ARRAY_PUSH(out->names, out->count) : NULL;
        if (!slot)
            return -ENOMEM;
        *slot = TAKE(name);
    }
    if (out->count > 1)
        qsort(out->names, out->count, sizeof *out->names, compare_versions);
    return 0;
}

void name_list_deinit(struct name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct name_list){0};
}

int file_make_parents(const char *path)
{
    char parent[PATH_MAX];
    if (!TEXT_COPY(parent, path) || parent[0] == '\0')
        return -EINVAL;
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(parent, 0755) == 0)
            chmod(parent, 0755);
        else if (errno != EEXIST)
            return last_errno();
        *slash = '/';
    }
    return 0;
}

int file_write_all(int fd, const struct buffer *content)
{
    for (size_t done = 0; done < content->size;) {
        ssize_t size = TEMP_FAILURE_RETRY(write(fd, content->data + done, content->size - done));
        if (size < 0)
            return last_errno();
        done += (size_t)size;
    }
    return 0;
}

static int draft_write(const char *draft, const struct buffer *content, unsigned flags)
{
    unlink(draft);
    CLEANUP(close) int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || (flags & FILE_FOR_ALL && fchmod(fd, 0644) < 0))
        return last_errno();
    int status = file_write_all(fd, content);
    if (status == 0 && flags & FILE_SYNCED && fdatasync(fd) < 0 && errno != EINVAL)
        return last_errno();
    return status == 0 && close(fd_take(&fd)) < 0 ? last_errno() : status;
}

int file_replace(const char *path, const struct buffer *content, unsigned flags)
{
    char draft[PATH_MAX + sizeof ".new"];
    snprintf(draft, sizeof draft, "%s.new", path);
    int status = content->failed ? -ENOMEM : draft_write(draft, content, flags);
    if (status == 0 && rename(draft, path) < 0)
        status = last_errno();
    if (status < 0)
        unlink(draft);
    return status;
}
