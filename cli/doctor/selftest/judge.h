/*
 * From node-wide readings to a verdict on one load. Other work can only add to a reading, by an
 * amount that is known roughly, so the load's share is a range. A verdict needs all of that range
 * on one side. These functions only calculate.
 */
#pragma once

#include "model/value.h"

enum outcome {
    OUTCOME_OK,
    OUTCOME_WRONG,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_SHOWN,  /* nothing is expected of it */
    OUTCOME_SILENT, /* nothing is expected of it, and it never moved */
    OUTCOME_ABSENT,
    OUTCOME_DENIED,
    OUTCOME_COUNT,
};

struct evidence {
    struct value loaded;
    double idle[2];    /* just before and after, scaled to the load's window */
    bool is_disturbed; /* others worked more during the load than around it */
};

/* A best figure, and how far the truth may lie from it. */
struct span {
    double best;
    double least;
    double most;
};

struct judgement {
    enum outcome outcome;
    const char *reason; /* static text */
};

/* The load's own part of the reading. */
struct span evidence_share(struct evidence evidence);

/* The same for a quotient, given the evidence for both of its counts. */
struct span quotient_share(double quotient, struct evidence dividend, struct evidence divisor);

struct judgement judge_share(struct value loaded, struct span share, struct span expected);

/* Power is judged whole: it must be plausible, and rise under load. */
struct judgement judge_power(struct evidence evidence, struct span plausible);
