/*
 * Starting a program that is not ours, with nothing of ours: another user, no capabilities, a
 * session of its own, and clean signals, descriptors and environment.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct login {
    char name[64];
    char home[256];
    uid_t uid;
    gid_t gid;
    gid_t groups[256];
    int group_count;
};

/*
 * Takes a name or a uid. NULL is "nobody" for root, and this process's own user for anyone else.
 * It may wait for the name service.
 */
int login_find(const char *user, struct login *out, struct error *err);

struct launched {
    pid_t pid;     /* also of its process group */
    int stderr_fd; /* does not block */
    int report_fd; /* for launched_check() */
};

/*
 * `input` becomes its standard input, and its standard output goes nowhere. It is killed if the
 * calling thread ends. This does not wait for the program's file, and is safe beside threads.
 */
int launch(const char *const *argv, const struct login *login, const struct buffer *input,
           struct launched *out, struct error *err);

/* Once the process has ended: fails if it never became the program. */
int launched_check(const struct launched *launched, struct error *err);

/* Closes the descriptors. Ending the process and waiting for it are up to the caller. */
void launched_close(struct launched *launched);

/* Whether `login` could run the file, found out without running it. It blocks. */
int launch_probe(const char *path, const struct login *login, struct error *err);
