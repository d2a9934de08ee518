#include "host/tracefs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "host/file.h"

#define USUAL_MOUNT "/sys/kernel/tracing"

static int mounted_open(const char *path)
{
    CLEANUP(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs info;
    return fd >= 0 && fstatfs(fd, &info) == 0 && info.f_type == TRACEFS_MAGIC ? fd_take(&fd) : -1;
}

static int detached_open(void)
{
    CLEANUP(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return last_errno();
    int fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return fd < 0 ? last_errno() : fd;
}

static int given_open(const char *path, struct error *err)
{
    int fd = mounted_open(path);
    if (fd >= 0)
        return fd;
    return error_set(err, -ENOENT,
                     "no tracefs can be read at %s; mount it on the node, at /sys/kernel/tracing, "
                     "before the container starts",
                     path);
}

bool tracefs_needs_mounting(const char *path)
{
    CLEANUP(close) int fd = mounted_open(USUAL_MOUNT);
    return !path[0] && fd < 0;
}

int tracefs_open(const char *path, struct error *err)
{
    if (path[0])
        return given_open(path, err);
    int fd = mounted_open(USUAL_MOUNT);
    if (fd < 0)
        fd = detached_open();
    if (fd >= 0)
        return fd;
    /* Last, because looking there makes the kernel mount it. */
    int below_debugfs = mounted_open("/sys/kernel/debug/tracing");
    if (below_debugfs >= 0)
        return below_debugfs;
    return error_set(
        err, fd,
        "tracefs cannot be read; mount it at /sys/kernel/tracing, or name its mount in `tracefs`");
}

static int field_parse(const char *format, const char *name, struct trace_field *out)
{
    char lead[64];
    snprintf(lead, sizeof lead, " %s;\toffset:", name);
    const char *found = strstr(format, lead);
    const char *size = found ? strstr(found, "size:") : NULL;
    if (!size)
        return -ENOENT;
    out->offset = (uint16_t)strtoul(found + strlen(lead), NULL, 10);
    out->size = (uint16_t)strtoul(size + strlen("size:"), NULL, 10);
    return out->size == sizeof(uint32_t) || out->size == sizeof(uint64_t) ? 0 : -EBADMSG;
}

int tracefs_parse(const char *format, struct perf_code *code, const char *const *names,
                  struct trace_field *fields)
{
    const char *id = strstr(format, "\nID: ");
    if (!id)
        return -EBADMSG;
    *code = (struct perf_code){PERF_TYPE_TRACEPOINT, .config = strtoull(id + 5, NULL, 10)};
    int status = 0;
    for (size_t i = 0; names[i] && status == 0; i++)
        status = field_parse(format, names[i], &fields[i]);
    return status;
}

int tracefs_describe(int tracefs, const char *tracepoint, struct perf_code *code,
                     const char *const *names, struct trace_field *fields)
{
    char path[256];
    snprintf(path, sizeof path, "/proc/self/fd/%d/events/%s/format", tracefs, tracepoint);
    CLEANUP(buffer_deinit) struct buffer format = {0};
    int status = file_read(path, 1 << 16, &format);
    return status < 0 ? status : tracefs_parse(buffer_text(&format), code, names, fields);
}

static struct cursor cursor_at(const struct cursor *record, size_t offset)
{
    offset = MIN(offset, record->left);
    return cursor_over(record->next + offset, record->left - offset);
}

uint64_t trace_field_number(struct cursor *record, struct trace_field field)
{
    struct cursor at = cursor_at(record, field.offset);
    uint64_t number = field.size == sizeof(uint64_t) ? cursor_u64(&at) : cursor_u32(&at);
    record->failed |= at.failed;
    return number;
}

const char *trace_field_text(struct cursor *record, struct trace_field field)
{
    struct cursor at = cursor_at(record, trace_field_number(record, field) & UINT16_MAX);
    const char *text = cursor_text(&at);
    record->failed |= at.failed;
    return text;
}
