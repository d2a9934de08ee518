/*
 * A profile as it is stored: for each run a tree of stacks, whose frames are names' numbers. So
 * merging and trimming never touch a text. Plain memory; starts as {0}.
 */
#pragma once

#include "history/names.h"
#include "model/profile.h"

/* The jobs that are not listed singly, together. No real run is as high. */
#define RUN_OTHERS (UINT64_C(1) << 53)

/* One with no function is its run's [overflow]. */
struct stack {
    uint64_t run;
    uint64_t function;
    uint64_t binary;
    int32_t caller; /* an earlier stack of the same run, or PROFILE_NO_CALLER */
    bool is_fresh;  /* see stacks_trim() */
    struct tally tally;
};

struct stacks {
    struct stack *all;
    size_t count;
    uint32_t *slots; /* open addressing: a stack's number plus 1, or 0 */
    size_t slot_count;
    bool failed; /* memory ran out; it sticks */
};

void stacks_deinit(struct stacks *stacks);

static inline void stacks_deinit_at_exit(struct stacks *stacks)
{
    stacks_deinit(stacks);
}

/* Adds its tally to the equal stack, which may be new, and returns that one's number. */
int32_t stacks_add(struct stacks *stacks, struct stack stack);

enum stacks_choice {
    STACKS_SKIP,
    STACKS_TAKE,
    STACKS_TAKE_NAMELESS, /* as overflow */
};

/* What becomes of a run's stacks. It may change the run that they go to. */
typedef enum stacks_choice stacks_choose_fn(uint64_t *run, const void *context);

/* A NULL `choose` takes them all. */
void stacks_merge(struct stacks *into, const struct stacks *from, stacks_choose_fn *choose,
                  const void *context);

/*
 * Keeps `limit` stacks with their callers, the fresh and then the hottest, and counts the others
 * as their runs' overflow.
 */
void stacks_trim(struct stacks *stacks, size_t limit);

/* Makes the `count` hottest fresh. */
void stacks_mark_fresh(struct stacks *stacks, size_t count);

/* Adds a profile, which may be NULL. If room for names runs out, the hottest have theirs. */
void stacks_add_profile(struct stacks *stacks, const struct profile *profile, struct names *names);

void stacks_count_uses(const struct stacks *stacks, struct names *names, int change);

void stacks_encode(const struct stacks *stacks, struct buffer *out);

/* Fills the empty `out`. Returns 0, -EBADMSG or -ENOMEM. */
int stacks_decode(struct cursor *cursor, struct stacks *out);
