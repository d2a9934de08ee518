#include "cli/detect/input.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/plain_text.h"
#include "base/text.h"

enum {
    MOST_MEGABYTES = 256,
    MOST_BYTES = MOST_MEGABYTES << 20,
    CHUNK_BYTES = 64 << 10,
    WRITER_WAIT_MS = 2000,
};

static const struct {
    const char *start;
    const char *advice;
} other_formats[] = {
    {"PK\x03\x04", "this is a workbook or a zip file; save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0", "this is a workbook; save the sheet as CSV"},
    {"\x1f\x8b", "this is compressed; use `zcat FILE | perfgauge detect -`"},
    {"RRD", "this is an RRD file; use `rrdtool fetch FILE AVERAGE | perfgauge detect -`"},
};

static int refuse_binary(const struct buffer *content, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_formats); i++)
        if (text_starts_with(buffer_text(content), other_formats[i].start))
            return error_set(err, -EILSEQ, "%s", other_formats[i].advice);
    return error_set(err, -EILSEQ, "not a text file; save it as CSV in UTF-8");
}

static int refuse_size(struct error *err)
{
    return error_set(err, -EFBIG, "larger than %d MB; export a shorter time or fewer columns",
                     MOST_MEGABYTES);
}

static ssize_t read_waiting(int fd, char *out, size_t size)
{
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(fd, out, size))) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    return count;
}

static int all_read(int fd, struct buffer *out, struct error *err)
{
    while (out->size <= MOST_BYTES) {
        char *room = buffer_reserve(out, CHUNK_BYTES);
        if (!room)
            return error_no_memory(err);
        ssize_t size = read_waiting(fd, room, CHUNK_BYTES);
        if (size < 0)
            return error_errno(err, last_errno(), "cannot read it");
        bool is_start = out->size < CHUNK_BYTES;
        buffer_commit(out, (size_t)size);
        if (is_start && plain_text_is_binary(out))
            return refuse_binary(out, err);
        if (size == 0)
            return 0;
    }
    return refuse_size(err);
}

/* A plain open() of a named pipe would wait for a writer for ever. */
static int path_read(const char *path, struct buffer *out, struct error *err)
{
    CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return error_errno(err, last_errno(), "cannot open it");
    if (about.st_size > MOST_BYTES)
        return refuse_size(err);
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    bool is_silent = S_ISFIFO(about.st_mode) && poll(&wanted, 1, WRITER_WAIT_MS) == 0;
    int status = all_read(fd, out, err);
    if (status == 0 && is_silent && out->size == 0)
        return error_set(err, -EPIPE, "nothing writes to this pipe; start its writer first");
    return status;
}

int input_read(const char *path, struct buffer *out, struct error *err)
{
    int status =
        strcmp(path, "-") == 0 ? all_read(STDIN_FILENO, out, err) : path_read(path, out, err);
    if (status < 0)
        return status;
    status = plain_text_decode(out);
    if (status == -ENOMEM)
        return error_no_memory(err);
    return status < 0 ? refuse_binary(out, err) : 0;
}
