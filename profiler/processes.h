/*
 * Which code each process has mapped, at the point in time that the stream of records has reached.
 *
 * Records keep it up to date; /proc fills in for processes that began before we looked. What /proc
 * shows holds only from the moment of reading, so each mapping carries the time from which it is
 * known to be true. When the table is full, the process that was sampled longest ago goes.
 */
#pragma once

#include "base/error.h"
#include "profiler/binaries.h"
#include "profiler/record.h"

enum {
    PROCESSES_MAX = 32768,
    PROCESSES_MAX_MAPPINGS = 1 << 17,
    PROCESS_MAX_MAPPINGS = 8192,
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;       /* in the file, of `start` */
    int64_t mapped_ns;     /* when it was made, or first seen */
    struct binary *binary; /* NULL if there was no room for it */
};

struct processes;

/* Borrows `binaries`. NULL if memory runs out. */
struct processes *processes_create(struct binaries *binaries);
void processes_destroy(struct processes *processes);

/* Reads every process from /proc. Returns how many of them we may not look at. */
size_t processes_scan(struct processes *processes);

/* 0 if so many refusals are to be expected; else -EACCES, with what they cost and the remedy. */
int processes_explain_denied(size_t denied, struct error *err);

/* Follows a mapping, exec, fork, exit or gap. */
void processes_apply(struct processes *processes, const struct record *record);

/* The mapping that a user-mode sample lies in, valid until the next change; or NULL. */
const struct mapping *processes_find(struct processes *processes, const struct record *sample);

/* Reads from /proc those that had samples outside their mappings, and drops those that are gone. */
void processes_refresh(struct processes *processes, int64_t stream_ns);

size_t processes_count(const struct processes *processes);
uint64_t processes_take_dropped(struct processes *processes);
