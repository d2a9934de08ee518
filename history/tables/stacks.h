/*
 * A profile as it is stored: for each run a tree of stacks, whose frames are names' numbers. So
 * merging and trimming never touch a text. As in model/profile.h, a stack is one frame on top of
 * its caller's stack, so counts and limits are of frames in the tree. Plain memory; starts as {0}.
 */
#pragma once

#include "base/cleanup.h"
#include "history/tables/names.h"
#include "model/profile.h"

/* The jobs that are not listed singly, together. No real run is as high. */
#define RUN_OTHERS (UINT64_C(1) << 53)

/* The event of stacks that were sampled on several. A weight is then a sample. */
#define EVENT_MIXED "[mixed]"

/* One with no function is its run's [overflow]. */
struct stack {
    uint64_t run;
    uint64_t function;
    uint64_t binary;
    int32_t caller;      /* an earlier stack of the same run, or PROFILE_NO_CALLER */
    float recent_weight; /* see stacks_trim(); it is not stored */
    struct tally tally;
};

struct stacks {
    struct stack *all;
    size_t count;
    size_t capacity;
    struct sampled_event event;
    uint32_t *slots; /* open addressing: a stack's number plus 1, or 0 */
    size_t slot_count;
    bool failed; /* memory ran out; it sticks */
};

void stacks_deinit(struct stacks *stacks);
DEFINE_VALUE_CLEANUP(stacks_deinit, struct stacks)

static inline void stack_absorb(struct stack *into, const struct stack *from)
{
    tally_add(&into->tally, from->tally);
    into->recent_weight += from->recent_weight;
}

/* Makes room for `count` in all. */
bool stacks_reserve(struct stacks *stacks, size_t count);

/* Adds its tally to the equal stack, which may be new, and returns that one's number. */
int32_t stacks_add(struct stacks *stacks, struct stack stack);

/* The same, with a frame between it and its caller which says that its callers were left out. */
int32_t stacks_add_leaf(struct stacks *stacks, struct stack stack);

void stacks_add_overflow(struct stacks *stacks, uint64_t run, struct tally tally);

struct tally stacks_total(const struct stacks *stacks);

/* Removes the stacks that lead to no samples. */
void stacks_drop_empty(struct stacks *stacks);

enum stacks_choice {
    STACKS_SKIP,
    STACKS_TAKE,
    STACKS_TAKE_LEAVES,   /* as roots: enough for a list of hot functions */
    STACKS_TAKE_NAMELESS, /* as overflow */
};

/* What becomes of a run's stacks. It may change the run that they go to. */
typedef enum stacks_choice stacks_choose_fn(uint64_t *run, const void *context);

/* A NULL `choose` takes them all. Samples of different events make it EVENT_MIXED. */
void stacks_merge(struct stacks *into, const struct stacks *from, stacks_choose_fn *choose,
                  const void *context);

/*
 * Keeps `limit` stacks, besides each run's overflow. Up to half go to the hottest functions, and
 * the rest to the hottest whole stacks; what is hot in the recent samples has the first claim on a
 * part of each. A stack that is not kept whole is cut down to its phase and its leaf. If that leaf
 * has no place either, it counts as its run's overflow.
 */
void stacks_trim(struct stacks *stacks, size_t limit);

/* Gives the stacks of all but the `kept` most sampled jobs to the run `others`. */
void stacks_fold_small_jobs(struct stacks *stacks, size_t kept, uint64_t others);

/* Makes all their samples recent. */
void stacks_mark_recent(struct stacks *stacks);

void stacks_count_uses(const struct stacks *stacks, struct names *names, int change);

void stacks_encode(const struct stacks *stacks, struct buffer *out);

/* Fills the empty `out`. Returns 0, -EBADMSG or -ENOMEM. */
int stacks_decode(struct cursor *cursor, struct stacks *out);

struct rank {
    uint64_t heat;
    int32_t number;
};

/* The hottest first, and the lowest number among equals. */
void ranks_sort(struct rank *ranks, size_t count);
