/* The rule that `detect` tries: from its options, and from a rule of the config. */
#pragma once

#include "base/settings.h"

/* As they were typed; NULL where they were not. They mean what a rule's keys mean. */
struct recipe_words {
    const char *direction;
    const char *min_effect;
    const char *duration; /* or a number of rows, as in "20rows" */
    const char *above;
    const char *below;
};

struct recipe {
    int direction; /* an enum direction */
    double min_effect;
    double duration_sec; /* 0 if it is in rows */
    unsigned duration_rows;
    bool is_threshold;
    bool is_upper;
    double limit;
};

/* Fills the words that are NULL from a rule of the config's `alerts` section, which owns them. */
int recipe_words_borrow(struct recipe_words *words, cfg_t *alerts, const char *rule_name,
                        struct error *err);

int recipe_read(const struct recipe_words *words, struct recipe *out, struct error *err);

/* How many rows a shift must last in a series of that step. */
unsigned recipe_persistence(const struct recipe *recipe, double step_sec);
