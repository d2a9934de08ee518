#include "host/environ.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

struct sieve {
    const char *const *names;
    size_t count;
    struct environ_value *values;
    size_t held;
    char entry[ENVIRON_MAX_NAME + 1 + ENVIRON_MAX_VALUE + 1];
    char block[8192];
};

static int memory_open(pid_t pid, const char *file)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void entry_end(struct sieve *sieve)
{
    sieve->entry[sieve->held] = '\0';
    sieve->held = 0;
    char *equals = strchr(sieve->entry, '=');
    if (!equals)
        return;
    *equals = '\0';
    for (size_t i = 0; i < sieve->count; i++) {
        struct environ_value *value = &sieve->values[i];
        if (!value->is_set && strcmp(sieve->entry, sieve->names[i]) == 0) {
            value->is_set = true;
            TEXT_COPY(value->text, equals + 1);
        }
    }
}

static void block_sift(struct sieve *sieve, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t length = strnlen(sieve->block + at, size - at);
        size_t kept = MIN(length, sizeof sieve->entry - 1 - sieve->held);
        memcpy(sieve->entry + sieve->held, sieve->block + at, kept);
        sieve->held += kept;
        at += length;
        if (at < size)
            entry_end(sieve);
    }
}

int environ_read(pid_t pid, const char *const *names, size_t count, struct environ_value *values)
{
    memset(values, 0, count * sizeof *values);
    CLEANUP(close) int fd = memory_open(pid, "environ");
    if (fd < 0)
        return last_errno();
    struct sieve sieve = {.names = names, .count = count, .values = values};
    ssize_t size = 1;
    for (ssize_t total = 0; size > 0 && total < ENVIRON_MAX_BYTES; total += size) {
        size = TEMP_FAILURE_RETRY(read(fd, sieve.block, sizeof sieve.block));
        block_sift(&sieve, (size_t)MAX(size, 0));
    }
    /* Users keep secrets there, which must not turn up in a core dump of ours. */
    explicit_bzero(&sieve, sizeof sieve);
    return size < 0 ? last_errno() : 0;
}

int environ_read_title(pid_t pid, char *out, size_t size)
{
    CLEANUP(close) int fd = memory_open(pid, "cmdline");
    ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, out, size - 1));
    out[MAX(length, 0)] = '\0';
    return length < 0 ? last_errno() : 0;
}
