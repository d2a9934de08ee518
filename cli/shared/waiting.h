/* What --state and --idle do for every verb, and how `top` shows waits and allocations. */
#pragma once

#include "cli/shared/material.h"
#include "cli/shared/show.h"

/* A child for a verb's parser, whose input is a struct picking. */
extern const struct argp waiting_parser;

/*
 * Refines a wall-clock profile's states and keeps those that were asked for. The window gets
 * "event", and "threads" for what was kept and left out. -EINVAL if states are asked of another.
 */
int waiting_apply(struct material *material, const struct picking *picking, struct error *err);

/* "40 idle threads folded ..." for a window that waiting_apply() has seen; else nothing. */
void waiting_put_folded(const json_t *window, struct buffer *out);

/* -ENODATA with the reason, if waiting_apply() left out all samples. */
int waiting_require_samples(const struct material *material, struct error *err);

/* The "hot" of a wall-clock or allocation profile: a row for each frame and state, or class. */
json_t *waiting_to_json(const struct material *material, const struct view *view);
void waiting_show(const json_t *window, const struct view *view, struct buffer *out);
