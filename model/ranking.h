/*
 * The hottest functions, classes, binaries or phases of a profile, by the samples that ended in
 * them. A sample with a topping counts for the frame below that.
 */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "model/profile.h"

enum rank_by {
    RANK_BY_FUNCTION,
    RANK_BY_BINARY, /* both names of a row's frame are the binary's */
    RANK_BY_LABEL,  /* the frames of model/phase.h */
    RANK_BY_CLASS,  /* those of model/class.h; but an allocation counts for the allocated class */
    RANK_BY_CODE_CLASS, /* the same without that exception */
};

struct ranked {
    struct frame frame; /* points into the profile, or the ranking */
    struct tally tally;
    double percent;       /* of the profile's weight */
    double total_percent; /* with the samples in what it called, each counted once */
};

struct ranking {
    struct ranked *rows; /* hottest first; ties by name */
    size_t count;
    bool has_totals;         /* only stacks with callers tell a total, and a phase has none */
    struct profile *classes; /* holds the rows' names, if they are classes */
};

static inline bool rank_is_by_class(enum rank_by by)
{
    return by == RANK_BY_CLASS || by == RANK_BY_CODE_CLASS;
}

/* At most `limit` rows. A NULL profile has none. */
int ranking_init(struct ranking *ranking, const struct profile *profile, enum rank_by by,
                 size_t limit);
void ranking_deinit(struct ranking *ranking);
DEFINE_VALUE_CLEANUP(ranking_deinit, struct ranking)
