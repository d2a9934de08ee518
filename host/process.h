/* Starting our own processes, and what they cost. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* This very program, even after an upgrade has replaced its file. */
#define PROCESS_SELF "/proc/self/exe"

struct spawn {
    const char *path;
    const char *const *argv; /* ends in NULL */
    const char *extra_env;   /* one "NAME=value" to add, or NULL */
    int channel_fd;          /* becomes standard input and output; -1 for /dev/null */
    int output_fd;           /* if above 0, it becomes standard output instead */
};

/*
 * Starts a child with default signal handling and our standard error, and returns its pid. Safe in
 * a threaded program.
 */
pid_t process_spawn(const struct spawn *spawn, struct error *err);

/* Closes this descriptor and all above it, with system calls alone. */
void process_close_from(int first_fd);

/* For a child's first steps: closes what the parent leaked above standard error, and names us. */
void process_start_clean(const char *name);

/*
 * For a daemon's first step: starts the program again with malloc's per-thread caches off, unless
 * the environment has tuned malloc already. Those caches hold blocks all over the heap, and so keep
 * the pages of the largest burst resident for good. It returns if there is nothing to do, or no
 * way.
 */
void process_restart_without_malloc_caches(char *const *argv);

/* One heap for all threads, and large blocks that go back to the kernel when freed. */
void process_use_one_heap(void);

/* "exited with status 2" or "was killed by signal 9 (Killed)". */
struct exit_text {
    char text[80];
};
struct exit_text process_describe_exit(int wait_status);

/* As a shell gives it. */
int process_exit_status(int wait_status);

struct process_usage {
    int64_t cpu_ns;
    int64_t rss_bytes;
};

int process_usage_read(pid_t pid, struct process_usage *out);

/* Of this process, with all its threads. */
struct kept_file;
struct process_usage process_own_usage(struct kept_file *statm);
int64_t process_cpu_ns(void);

/* Also true of one that has ended and not been waited for. */
bool process_exists(pid_t pid);

/* Beside its first, which may have ended. */
bool process_has_other_threads(pid_t pid);

typedef void pid_visit_fn(pid_t pid, void *context);

/* Every process that /proc shows, by rising pid. */
void process_list_all(pid_visit_fn *visit, void *context);

/* The threads of one. */
void process_list_threads(pid_t pid, pid_visit_fn *visit, void *context);

/* The children of one thread; a process's pid stands for its first. */
int process_list_children(pid_t pid, pid_visit_fn *visit, void *context);

/* Blocks the signals, and returns a descriptor from which they can be read instead. */
int process_watch_signals(const int *numbers, size_t count);

/* Raises the soft limit on descriptors to the hard one, and returns it. */
int64_t process_raise_descriptor_limit(void);

/* The path of `relative` below the prefix that this program is installed in. */
int process_prefix_path(const char *relative, char *out, size_t size);
