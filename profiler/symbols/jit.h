/*
 * Names of compiled code from the perf maps that runtimes write (/tmp/perf-PID.map, as the process
 * sees it). A map counts only if it is the process's user's and that very process wrote it. What is
 * remembered is bounded. One thread at a time.
 */
#pragma once

#include "model/profile.h"
#include "profiler/symbols/readers.h"

struct jit_point {
    pid_t pid;
    pid_t tid;
    int64_t time_ns; /* of the sample */
    uint64_t address;
    int64_t began_ns; /* when the process began its program, by fork or exec; 0 if not known */
};

struct jit_names;

/* Borrows `readers`. NULL if memory runs out. */
struct jit_names *jit_names_create(struct readers *readers);
void jit_names_destroy(struct jit_names *names);

typedef void jit_name_fn(size_t index, const char *name, void *context);

/*
 * Calls `deliver` for each point that has a name. The points are of one process and one program, in
 * any order. Ask soon: a process that has ended has names only if it was asked about while it ran.
 */
void jit_names_find(struct jit_names *names, const struct jit_point *points, size_t count,
                    int64_t deadline_ns, jit_name_fn *deliver, void *context);

/* The process has ended or begun another program, and its last samples have been named. */
void jit_names_forget(struct jit_names *names, pid_t pid);

/* How often a process's names were dropped for lack of room. */
uint64_t jit_names_dropped(const struct jit_names *names);
