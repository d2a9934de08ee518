/*
 * From records to one profile per window. It knows nothing of rings or of the agent.
 *
 * A sample's stack is walked when it arrives, and each frame becomes a file and an offset while its
 * mapping is still current. Samples then wait in a bounded batch, so that each file is visited once
 * for many of them, and go into the window's profile by name and run. A sample that came without
 * stacks has its leaf frame alone. One thread at a time.
 */
#pragma once

#include "model/profile.h"
#include "profiler/owners.h"
#include "profiler/record.h"

#define BINARY_UNKNOWN "[unknown]"
#define BINARY_GUEST "[guest]"

struct engine_window {
    struct profile *profile; /* the caller's */
    uint64_t lost_samples;
    uint64_t dropped;
};

struct engine_sizes {
    size_t processes;
    size_t binaries;
    size_t symbol_bytes;
    size_t stuck_readers;
};

struct engine;

/* `procfs` has the kernel's symbols. NULL if memory runs out. */
struct engine *engine_create(const char *procfs);
void engine_destroy(struct engine *engine);
DEFINE_CLEANUP(engine_destroy, struct engine *)

/*
 * Learns the processes that are running; call it once records are being taken. Samples from before
 * it returns are left out. `limits` gets what will have no names and why, or an empty message.
 *
 * `is_partial` says that the records leave out some CPUs, where a process can change its mappings
 * unseen. A sample then keeps its file only if /proc still shows the same mapping afterwards.
 */
void engine_scan(struct engine *engine, bool is_partial, struct error *limits);

/*
 * In place of engine_scan(), for records that follow only these processes and their offspring, on
 * every CPU. With none, as for a command that has yet to exec, all is learnt from the records.
 * Other processes are read from /proc when they are first sampled. `limits` is about the kernel's
 * names.
 */
void engine_scan_only(struct engine *engine, const pid_t *pids, size_t count, struct error *limits);

/* What the samples' weights count, for this window and those to come. */
void engine_set_event(struct engine *engine, const struct sampled_event *event);

/* From now on a frame with no name, in a file with a build id, is a model/unnamed.h frame. */
void engine_keep_unnamed(struct engine *engine);

/* Its profiles get the room of profile_widen(). */
void engine_widen(struct engine *engine);

/* The process's memory is not read for as long as it lives. */
void engine_shun(struct engine *engine, pid_t pid);

/* Whether a JVM's stack has lately been larger than its copy. */
bool engine_wants_deep_copies(const struct engine *engine, int64_t now_ns);

/* How much of a stack is worth copying, as copies.h has it. */
uint64_t engine_fit_copies(struct engine *engine, int64_t now_ns);

/* Fills in one run for each origin. */
typedef void engine_ask_fn(const struct origin *origins, size_t count, uint64_t *runs,
                           void *context);

/* While `ask` is NULL, as it is at first, every sample is RUN_UNATTRIBUTED. */
void engine_set_asker(struct engine *engine, engine_ask_fn *ask, void *context);

/* Asks whose the waiting samples are. The calls below do it too; this is for when none is due. */
void engine_attribute(struct engine *engine);

/* A record_fn whose context is the engine. Records must come in order of time. */
void engine_consume(const struct record *record, void *context);

/* Closes the files that walks have opened. Call it, or one of those below, after each drain. */
void engine_let_go(struct engine *engine);

/* How long the rings may now be left before the next drain. INT64_MAX if that does not matter. */
int64_t engine_patience_ns(const struct engine *engine, int64_t now_ns);

/*
 * Reads new files while their processes can still lead us there. `stream_ns` is how far the records
 * have come. The latest samples are held back, in case the window turns out to end before them,
 * and those of old processes may wait a few seconds to be counted.
 */
void engine_catch_up(struct engine *engine, int64_t stream_ns);

/* Ends the window. Files that are not read by the deadline give no names. */
int engine_cut(struct engine *engine, int64_t end_ns, int64_t deadline_ns,
               struct engine_window *out);

/*
 * A copy of the window so far, which stays open; `dropped` is left for its cut. A sample that waits
 * for a large file's next reading is [unknown] in the copy alone.
 */
int engine_peek(struct engine *engine, int64_t end_ns, struct engine_window *out);

struct engine_sizes engine_measure(struct engine *engine);
