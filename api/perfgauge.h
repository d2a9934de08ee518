/*
 * What a program can tell perfgauge about itself. For C and C++; there is nothing to link.
 *
 *     perfgauge_label("assemble");   the samples from here on are of this phase
 *     perfgauge_label(NULL);         and from here on of none
 *     perfgauge_stop();              end the recording; the program runs on
 *
 * Each call maps an empty file in memory for a moment, which the kernel reports to whoever samples
 * this process. If nobody does, nothing else happens. Any thread and any signal handler may call
 * them. They never wait and they keep errno. They return 0, or a negative errno if the kernel
 * refused, as when no file descriptor is free; 0 does not say that anyone was listening.
 *
 * Other languages find the same two functions in libperfgauge. Fortran calls them as subroutines.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */
#ifndef PERFGAUGE_H
#define PERFGAUGE_H

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* A longer label is cut. */
#define PERFGAUGE_MAX_LABEL_BYTES 200

#ifndef PERFGAUGE_FUNCTION
#define PERFGAUGE_FUNCTION static __inline__ __attribute__((__unused__))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A label holds for all threads of the process. NULL or "" takes it away. */
PERFGAUGE_FUNCTION int perfgauge_label(const char *text);

/* Ends each recording that this process is a part of. The agent takes no notice. */
PERFGAUGE_FUNCTION int perfgauge_stop(void);

/* Under a name of our own, because the strict modes of C hide it. */
extern long perfgauge_syscall_(long number, ...) __asm__("syscall");

static __inline__ int perfgauge_mark_(const char *name)
{
    const long close_on_exec = 1;
    const int saved_errno = errno;
    const long fd = perfgauge_syscall_(SYS_memfd_create, name, close_on_exec);
    const long page =
        fd < 0 ? fd
#ifdef SYS_mmap2
               : perfgauge_syscall_(SYS_mmap2, 0L, 1L, 0L + PROT_EXEC, 0L + MAP_PRIVATE, fd, 0L);
#else
               : perfgauge_syscall_(SYS_mmap, 0L, 1L, 0L + PROT_EXEC, 0L + MAP_PRIVATE, fd, 0L);
#endif
    const int status = page == -1 ? -errno : 0;
    if (page != -1)
        perfgauge_syscall_(SYS_munmap, page, 1L);
    if (fd >= 0)
        perfgauge_syscall_(SYS_close, fd);
    errno = saved_errno;
    return status;
}

PERFGAUGE_FUNCTION int perfgauge_label(const char *text)
{
    char name[sizeof "perfgauge:label:" + PERFGAUGE_MAX_LABEL_BYTES] = "perfgauge:label:";
    size_t length = 0;
    while (text && length < PERFGAUGE_MAX_LABEL_BYTES && text[length])
        length++;
    /* Not in the middle of a UTF-8 character. */
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    if (length > 0)
        memcpy(name + sizeof "perfgauge:label:" - 1, text, length);
    return perfgauge_mark_(name);
}

PERFGAUGE_FUNCTION int perfgauge_stop(void)
{
    return perfgauge_mark_("perfgauge:stop");
}

#ifdef __cplusplus
}
#endif

#endif
