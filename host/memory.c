#include "host/memory.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/error.h"
#include "host/file.h"

ssize_t memory_read(pid_t pid, const struct memory_piece *pieces, size_t count)
{
    struct iovec here[MEMORY_MAX_PIECES];
    struct iovec there[MEMORY_MAX_PIECES];
    if (count > MEMORY_MAX_PIECES)
        return -E2BIG;
    for (size_t i = 0; i < count; i++) {
        here[i] = (struct iovec){pieces[i].out, pieces[i].size};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
        there[i] = (struct iovec){(void *)(uintptr_t)pieces[i].address, pieces[i].size};
    }
    ssize_t size = process_vm_readv(pid, here, count, there, count, 0);
    return size < 0 ? last_errno() : size;
}

pid_t memory_awaited_by(pid_t reader)
{
    char call[256];
    char *arguments;
    if (file_read_line(call, sizeof call, "/proc/%d/syscall", reader) < 0 ||
        strtol(call, &arguments, 10) != SYS_process_vm_readv)
        return 0;
    return (pid_t)strtol(arguments, NULL, 16);
}
