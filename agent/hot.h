/* The hot-frame metrics: a fixed number of slots that a window's profile fills. */
#pragma once

#include "base/settings.h"
#include "model/mine.h"
#include "model/window.h"

/* What the published frames are. It starts as {0}, which is the samples' own functions. */
struct hot_options {
    struct mine mine;
    bool is_by_class;
};

/* From the `profile` section. The caller frees `mine`, also after a failure. */
int hot_options_read(cfg_t *section, struct hot_options *out, struct error *err);
bool hot_options_equal(const struct hot_options *left, const struct hot_options *right);

/* Makes the window's `published` from its profile, if the options call for one. */
void hot_charge(struct window *window, const struct hot_options *options);

/* Without stacks there is no share of them that is cut off. */
int hot_add_metrics(struct catalogue *catalogue, int top, bool has_stacks, struct error *err);

/* From what the window publishes. If it has none, `trust` says why. */
void hot_fill(struct window *window, int top, struct value trust);
