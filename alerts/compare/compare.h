/*
 * Two profiles compared in amounts, not in shares: what changed by more than its noise, and whether
 * the cost is new or has only moved. It does no I/O. docs/diff.md has the method.
 */
#pragma once

#include "alerts/compare/align.h"
#include "base/cleanup.h"

enum change_verdict {
    VERDICT_SAME,
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_NEW,
    VERDICT_GONE,
};

const char *verdict_name(enum change_verdict verdict);

struct compared {
    const struct profile *profile;
    double scale;             /* a weight times this is an amount, in the units of both sides */
    double counts_per_sample; /* if the profile's "samples" are larger counts; else 0 */
    double lost_samples;
};

struct compare_order {
    struct compared sides[SIDES];
    bool is_by_binary;
    bool leaves_out_kernel;
    bool are_totals_counted;   /* the scales make them exact CPU seconds */
    bool is_work_known;        /* the amounts of both sides are for the same work */
    double variation;          /* how much slower a whole run can be by chance: 0.5 for 50% */
    double instructions_ratio; /* after over before, scaled as the amounts are; 0 if not known */
};

/* What the samples that ended in one function, or one binary, add up to. */
struct change {
    struct frame frame; /* by binary, both names are the binary's */
    double amount[SIDES];
    double noise; /* the least difference that counts, in the direction that it went */
    enum change_verdict verdict;
    double moved;              /* how much came from other functions, or went to them */
    struct frame moved_from;   /* the largest giver; its names are NULL if there is none */
    struct frame moved_to;     /* the largest taker, likewise */
    struct frame caller;       /* under which most of the rise lies, likewise */
    double new_cost;           /* the rise that did not move here, if it is over the noise; or 0 */
    double giver_noise;        /* of a function that gave most of the rise, and is still there */
    double samples[SIDES];     /* how many equal samples would be as exact */
    double unseen[SIDES];      /* how much more it may have had, in samples that lack its name */
    int heaviest_stack[SIDES]; /* 0 if there is none */
};

struct comparison {
    struct profile *profiles[SIDES]; /* aligned; all frames point into them */
    struct change *changes;          /* new costs first, then the others; each by its rise */
    size_t count;
    struct change total;
    double drift;    /* after over before, of the functions that are the same; 0 if too few */
    bool is_uniform; /* the whole changed by more than `variation`, and not for a few functions */
    double new_cost; /* of all functions together; above 0 for a regression */
    bool is_conclusive;     /* if not, there is too little data to see even a doubling */
    double nameless[SIDES]; /* the amounts in [overflow], [hidden] and [unknown] */
};

/* `out` needs comparison_deinit() either way. */
int comparison_init(struct comparison *out, const struct compare_order *order);
void comparison_deinit(struct comparison *comparison);

/* Restores the order of the changes, for a caller that has judged them anew. */
void comparison_sort(struct comparison *comparison);
DEFINE_VALUE_CLEANUP(comparison_deinit, struct comparison)

static inline double change_rise(const struct change *change)
{
    return change->amount[AFTER] - change->amount[BEFORE];
}
