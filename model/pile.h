/*
 * Stacks from many sources, added up before they become one profile. A pile holds far more than a
 * profile, so that weight decides what stays whole, and not the order of the sources. Its counts
 * may have fractions. It knows no runs. One thread at a time.
 */
#pragma once

#include "model/profile.h"

enum {
    PILE_MAX_STACKS = 16 << 20, /* counting each caller's own stack */
    PILE_MAX_NAME_BYTES = 512 << 20,
};

#define PILE_MAX_COUNT 0x1p62 /* of all samples, and of all weights */
#define PILE_CUT_REASON "too many stacks"

struct amount {
    double samples;
    double weight;
};

struct pile;

/* NULL if memory runs out. */
struct pile *pile_create(void);
void pile_destroy(struct pile *pile);
DEFINE_CLEANUP(pile_destroy, struct pile *)

/* The stack that is `frame` on top of `caller`, which may be PROFILE_NO_CALLER; or an error. */
int pile_stack(struct pile *pile, int caller, struct frame frame, struct error *err);

int pile_add(struct pile *pile, int stack, struct amount amount, struct error *err);

/* Its stacks and its builds. */
int pile_add_profile(struct pile *pile, const struct profile *profile, struct error *err);

/* Makes each sample so far weigh 1. */
void pile_forget_weights(struct pile *pile);

/* What it took to make a profile. */
struct pile_fit {
    double factor; /* the power of ten that made all counts whole, a million at most */
    /* Of the weight: stacks that kept only their phase and function, and those that lost that. */
    double cut_percent;
    double nameless_percent;
};

/* A new profile with the pile's whole weight and no event. NULL if memory runs out. */
struct profile *pile_to_profile(const struct pile *pile, struct pile_fit *fit);
