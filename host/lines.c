#include "host/lines.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

int lines_read(const char *path, line_visit_fn *visit, void *context)
{
    CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return last_errno();
    char block[16384];
    bool is_overlong = false;
    for (size_t held = 0;;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, block + held, sizeof block - held));
        if (size <= 0)
            return size < 0 ? last_errno() : 0;
        char *line = block;
        const char *end = block + held + size;
        for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
            *stop = '\0';
            if (!is_overlong)
                visit(line, context);
            is_overlong = false;
        }
        held = (size_t)(end - line);
        memmove(block, line, held);
        if (held == sizeof block) {
            is_overlong = true;
            held = 0;
        }
    }
}
