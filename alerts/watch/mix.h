/*
 * How a workload's time is divided among its functions, and what a change in that means. Shares
 * alone cannot say who changed: one that rises pushes the others down. So the largest group of
 * functions that kept their proportions is taken for the yardstick of the work done.
 */
#pragma once

#include <stdbool.h>

enum {
    MIX_FUNCTIONS = 8,
    MIX_NONE = -1,
};

/* The mean of some points. It starts as {0}. */
struct mix {
    float shares[MIX_FUNCTIONS]; /* 0 to 1; what is left of 1 is all other functions' */
    float samples;
    float points;
    float cores;
    float instructions; /* per second; 0 if they are not counted */
};

void mix_add(struct mix *into, const struct mix *from);

/* Lets it weigh as no more than so many points, so that it follows slow change. */
void mix_limit(struct mix *mix, float points);

/* The part of the time that is spent alike in both, 0 to 1. */
double mix_overlap(const struct mix *usual, const struct mix *recent);

struct mix_verdict {
    int slower;      /* the function with the most new cost, or MIX_NONE */
    bool is_certain; /* that cost is well above the noise of sampling */
    double slowdown; /* of the whole, for the same work: 0.2 is 20% more time */
    double kept;     /* of the other functions' usual time, the part that is in the yardstick */
    int witness;     /* the function that is the yardstick all alone, or MIX_NONE */
};

struct mix_verdict mix_judge(const struct mix *usual, const struct mix *recent);
