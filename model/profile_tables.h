/* The inside of a profile, for the files of model/ alone. */
#pragma once

#include "base/intern.h"
#include "model/profile.h"

struct frame_key {
    int32_t function;
    int32_t binary;
};

struct stack_key {
    int32_t caller;
    int32_t frame;
};

struct portion_key {
    uint64_t run;
    int64_t stack;
};

struct build_key {
    uint64_t run;
    int64_t size_bytes;
    int64_t modified_ns;
    int32_t path;
    int32_t build_id;
    int64_t is_in_other_root;
};

struct profile {
    struct sampled_event event;
    struct intern names;
    struct intern frames;
    struct intern stacks;
    struct buffer tallies; /* struct tally, by stack */
    struct intern portions;
    struct buffer portion_tallies;
    struct intern builds;
    struct buffer build_tallies;
    uint64_t dropped_builds;
    struct tally total;
    bool is_copying;       /* it was empty, so what fitted another needs no room kept free */
    int recent_stacks[64]; /* by height: stacks in a row mostly begin alike */
};

/* These give a row's number, adding the row if it is new; or a negative errno at a table's cap. */
int profile_name_row(struct profile *profile, const char *name);
int profile_stack_row(struct profile *profile, struct stack_key key);
int profile_portion_row(struct profile *profile, struct portion_key key);
int profile_build_row(struct profile *profile, const struct build *build);

/* Negative if there is no room for it as part of a whole stack. */
int profile_stack_extend(struct profile *profile, int caller, int frame);

/* What stands for a stack that does not fit: its leaf, and its root if that is a label. */
int profile_stack_shorten(struct profile *profile, int root, int leaf);

int profile_root_frame(const struct profile *profile, int stack);

/*
 * Puts `stack` and its callers into `path`, the leaf first, up to the first that has an entry in
 * `copies`. Returns how many those are. `path` has room for all stacks.
 */
size_t profile_uncopied_path(const struct profile *profile, int stack, const int *copies,
                             int *path);

static inline const struct stack_key *stack_key_of(const struct profile *profile, int stack)
{
    return intern_key(&profile->stacks, (uint32_t)stack);
}
