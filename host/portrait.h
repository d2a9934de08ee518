/* What the kernel itself says of a process. Its memory is not touched. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct portrait {
    pid_t pid;
    pid_t inner_pid;    /* the process's own idea of it, in its pid namespace */
    bool is_nested;     /* that namespace is not ours */
    uid_t uid;          /* the real one */
    uid_t file_uid;     /* the owner of the files that it makes */
    double age_seconds; /* to a clock tick */
    double start;       /* epoch seconds */
    unsigned long long start_ticks;
    bool is_fork;     /* it still runs its parent's program */
    bool is_loading;  /* it is in the middle of an exec, and has no environment yet */
    char command[16]; /* printable */
};

/* -ESRCH for a kernel thread and a zombie too. */
int portrait_read(pid_t pid, struct portrait *out);
