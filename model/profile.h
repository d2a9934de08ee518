/*
 * Where the samples of a stretch of time fell: named frames, the stacks made of them, and a count
 * for each stack. Stacks form a tree, each one a frame on top of its caller's stack. A stack's
 * count is also split into portions, by the run (model/job.h) that the samples belong to.
 *
 * A profile is bounded. A stack that does not fit keeps its label and its leaf, on the cut-off
 * frame CUT_OFF_PROFILE_FULL; a quarter of each table is kept for those. When that is full too, it
 * is counted under the frame "[overflow]", so the shares of the others stay true. Names are cut to
 * a limit and made printable on the way in. One thread at a time; pointers into a profile last
 * until it next changes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "model/build.h"
#include "model/job.h"

enum {
    PROFILE_MAX_FRAMES = 16384,
    PROFILE_MAX_STACKS = 65536,
    PROFILE_WIDE_FRAMES = 1 << 16,
    PROFILE_WIDE_STACKS = 1 << 21,
    PROFILE_WIDE_NAME_BYTES = 4 << 20,
    PROFILE_MAX_PORTIONS = 262144,
    PROFILE_MAX_BUILDS = 4096,
    PROFILE_MAX_NAME_BYTES = 1 << 20, /* all names together */
    PROFILE_MAX_NAME = 4095,
    PROFILE_NO_CALLER = -1,
};

#define FRAME_UNKNOWN "[unknown]"
#define FRAME_OVERFLOW "[overflow]"
#define FRAME_HIDDEN "[hidden]" /* in its place, for samples that the viewer may not see */
#define BINARY_KERNEL "[kernel]"
#define BINARY_JIT "[jit]"
#define BINARY_INLINED "[inlined]" /* only in other tools' folded stacks */

/* Two kinds of frames are no code. They lie at the bottom of a stack, in this order. */
#define BINARY_LABEL "[label]"     /* the function is the phase that the program said it was in */
#define BINARY_CUT_OFF "[cut off]" /* the function says why the callers are missing */

/* Two more are no code, and lie on top of a stack's leaf. */
#define BINARY_STATE "[state]"         /* the function is a model/thread_state.h word */
#define BINARY_ALLOCATED "[allocated]" /* the function is the class of the new object */

/* A method, as "package.Class.method", whether it was compiled, inlined or interpreted. */
#define BINARY_JAVA "[java]"
/* A JVM's generated stub; or, at the bottom of a stack, the role of one of its own threads. */
#define BINARY_JVM "[jvm]"

/* Stands for all code that is not the user's (model/mine.h). */
#define BINARY_OTHER "[other]"

#define CUT_OFF_PROFILE_FULL "too many stacks"

struct frame {
    const char *function;
    const char *binary; /* the file's name without its folder, or a word in brackets */
};

struct tally {
    uint64_t samples;
    uint64_t weight; /* the events that they stand for; nanoseconds on a clock */
};

static inline void tally_add(struct tally *sum, struct tally tally)
{
    sum->samples += tally.samples;
    sum->weight += tally.weight;
}

struct portion {
    uint64_t run;
    int stack;
    struct tally tally;
};

struct profile;

/* NULL if memory runs out. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(profile_destroy, struct profile *)

/*
 * Gives it the PROFILE_WIDE_ caps, which a recording of deep stacks needs and an agent cannot
 * afford. A merge, and profile_create_like(), pass that on.
 */
void profile_widen(struct profile *profile);
void profile_widen_like(struct profile *profile, const struct profile *other);
struct profile *profile_create_like(const struct profile *other);

/* What the weights count. A merge gives it to a profile that has none. */
struct sampled_event {
    char name[64]; /* empty if it is not known, and then a weight is a sample */
    bool is_time;  /* in nanoseconds */
};

void profile_set_event(struct profile *profile, const struct sampled_event *event);
const struct sampled_event *profile_event(const struct profile *profile);

/*
 * The stack that is `frame` on top of `caller`. It may use the room that is kept for leaves, and
 * past that gives stack 0, which is "[overflow]".
 */
int profile_stack(struct profile *profile, int caller, struct frame frame);

/*
 * A whole stack by numbers, for a caller that meets each frame many times. A frame's number is
 * negative if there is no room, which comes sooner unless it `is_leaf`. `frames` has the leaf
 * first, has at least one, and may hold such numbers.
 */
int profile_frame(struct profile *profile, struct frame frame, bool is_leaf);
struct frame profile_frame_at(const struct profile *profile, int number);
int profile_stack_of(struct profile *profile, const int *frames, size_t count);

void profile_add_portion(struct profile *profile, struct portion portion);

/* For samples whose run is not known, or does not matter. */
static inline void profile_add(struct profile *profile, int stack, struct tally tally)
{
    profile_add_portion(profile, (struct portion){RUN_UNATTRIBUTED, stack, tally});
}

/* Adds its samples to the equal build. Past the cap it is left out. Merges take builds along. */
void profile_add_build(struct profile *profile, const struct build *build);
uint64_t profile_dropped_builds(const struct profile *profile); /* not kept by an encoding */
int profile_build_count(const struct profile *profile);
struct build profile_build(const struct profile *profile, int number);

/* The most sampled. Its `path` is NULL if none has samples. */
struct build profile_busiest_build(const struct profile *profile);

/* Whether to take a run's samples. It may change the run that they go to. */
typedef bool run_filter_fn(uint64_t *run, void *context);

/* Adds the portions of `from` that `filter` takes, or all if it is NULL. `from` may be NULL. */
int profile_merge(struct profile *into, const struct profile *from, run_filter_fn *filter,
                  void *context);

/*
 * Adds the samples of each stack of `from` to the stack `targets[stack]` of `into`, or leaves them
 * out if that is PROFILE_NO_CALLER. The builds and the event come along.
 */
void profile_add_moved(struct profile *into, const struct profile *from, const int *targets);

/* A new profile with the samples of one run. NULL if memory runs out. */
struct profile *profile_of_run(const struct profile *profile, uint64_t run);

/* Stacks are numbered from 0, each after its caller. */
int profile_stack_count(const struct profile *profile);
int profile_stack_caller(const struct profile *profile, int stack);
struct frame profile_stack_frame(const struct profile *profile, int stack);
struct tally profile_stack_tally(const struct profile *profile, int stack);

/* Portions add up to the stacks' tallies. */
int profile_portion_count(const struct profile *profile);
struct portion profile_portion(const struct profile *profile, int number);

struct tally profile_total(const struct profile *profile);
struct tally profile_overflow(const struct profile *profile);

/* The samples whose callers are missing: those on a BINARY_CUT_OFF frame, and the overflow. */
int profile_cut_off(const struct profile *profile, struct tally *out);

/* A compact, versioned byte form. Decoding trusts nothing in it. */
void profile_encode(const struct profile *profile, struct buffer *out);
int profile_decode(const void *bytes, size_t size, struct profile **out, struct error *err);
