/*
 * Which code each process has mapped, at the point in time that the stream of records has reached.
 *
 * Records keep it up to date; /proc fills in for processes that began before we looked. What /proc
 * shows holds only from the moment of reading, so each mapping carries the time from which it is
 * known to be true. When the table is full, the process that was sampled longest ago goes.
 */
#pragma once

#include "base/error.h"
#include "profiler/mappings.h"

enum {
    PROCESSES_MAX = 32768,
    PROCESSES_MAX_MAPPINGS = 1 << 17,
    PROCESSES_MAX_LABEL_BYTES = 255,
};

struct processes;

/* Borrows `binaries`. NULL if memory runs out. */
struct processes *processes_create(struct binaries *binaries);
void processes_destroy(struct processes *processes);

/*
 * Reads every process from /proc. Returns how many of them we may not look at. `is_partial` says
 * that the records to come leave out some CPUs, so that any process may end unseen.
 */
size_t processes_scan(struct processes *processes, bool is_partial);

/* Reads one process from /proc, in place of what was known. */
int processes_learn(struct processes *processes, pid_t pid);

/* 0 if so many refusals are to be expected; else -EACCES, with what they cost and the remedy. */
int processes_explain_denied(size_t denied, struct error *err);

/* Follows a mapping, label, exec, fork, exit or gap. */
void processes_apply(struct processes *processes, const struct record *record);

/* Zeros for a process that is not known. Valid until the next change. */
struct process_view {
    struct mappings mappings;      /* some may be newer than the sample */
    const struct mapping *program; /* of its main executable, or NULL */
    const char *label;             /* the phase that it has said it is in, or NULL */
    uint64_t label_serial;         /* new each time that any process sets a label */
    uint64_t jvm_address;          /* of the code of a JVM's library, or 0 */
    int64_t began_ns;              /* by fork or exec; 0 if that was not seen */
    bool may_be_in_exec;           /* it has not been sampled in user mode since one */
};

/* A sample's process. One that is found outside its mappings is read at the next refresh. */
struct process_view processes_view(struct processes *processes, const struct record *sample);

/*
 * The mapping at an address, if /proc has shown it since `since_ns`; else NULL. It reads the
 * process unless it has done so since then. Valid until the next change.
 */
const struct mapping *processes_find_seen(struct processes *processes, pid_t pid, pid_t tid,
                                          uint64_t address, int64_t since_ns);

/* Reads from /proc those that had samples outside their mappings, and drops those that are gone. */
void processes_refresh(struct processes *processes, int64_t stream_ns);

size_t processes_count(const struct processes *processes);
uint64_t processes_take_dropped(struct processes *processes);
