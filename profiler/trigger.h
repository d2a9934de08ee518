/*
 * Finds the moment of a function's Nth entry, counted over all threads of the processes that it is
 * told of. One thread at a time.
 *
 * It uses the CPU's breakpoints, which new threads inherit, and which change no code and need no
 * privilege. A uprobe would slow every process that maps the file or, if inherited, make
 * pthread_create() fail. Each entry leaves a timed record, and the CPUs' records are merged.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "profiler/record.h"

struct trigger;

struct trigger_state {
    uint64_t entries;
    int64_t fired_ns; /* 0 until then */
    bool is_rough;    /* that entry had no room in its ring, so the time is of a later one */
    bool is_armed;    /* the function has been found in some process */
};

/* `function` is as for entries_find(), and must outlive the trigger. */
int trigger_create(const char *function, uint64_t wanted_entries, struct trigger **out,
                   struct error *err);

/* Takes the breakpoints out of all threads. */
void trigger_destroy(struct trigger *trigger);
DEFINE_CLEANUP(trigger_destroy, struct trigger *)

/* The next trigger_arm() is to look for the function in this process. */
void trigger_add_process(struct trigger *trigger, pid_t pid);

/* Follows a process's new mappings, exec, fork or exit. */
void trigger_apply(struct trigger *trigger, const struct record *record);

/* Sets the breakpoints that have become due. Returns in how many processes, or a negative errno. */
int trigger_arm(struct trigger *trigger, struct error *err);

/* Counts the entries up to `until_ns`. Call it every few milliseconds. */
struct trigger_state trigger_count(struct trigger *trigger, int64_t until_ns);

/* As sites_explain_none(). */
int trigger_explain_unarmed(struct trigger *trigger, pid_t pid, struct error *err);
