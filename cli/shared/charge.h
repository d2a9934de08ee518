/* What --mine does for every verb that has it. */
#pragma once

#include <argp.h>

#include "cli/shared/show.h"
#include "model/mine.h"

/* A child for a verb's parser, whose input is a struct mine. */
extern const struct argp charge_parser;

/* The prefixes, as a window's "mine". */
json_t *charge_to_json(const struct mine *mine);

/*
 * Fails with hints if no prefix fits `whole`, and warns of each that does not if others do.
 * `matched` is from profile_of_mine(). A profile without samples passes.
 */
int charge_check(const struct profile *whole, const struct mine *mine, uint32_t matched,
                 struct error *err);

/* Replaces the profile with the charged one, and then fails as charge_check() does. */
int charge_profile(struct profile **profile, const struct mine *mine, struct error *err);

/* Gives each of the span's "jobs" a "hot" with its costliest row in the charged profile. */
int charge_jobs(json_t *span, const struct profile *charged, struct error *err);

/* The lines above and below a window's hot rows; nothing if it has no "mine". */
void charge_show_heading(const json_t *window, int columns, struct buffer *out);
void charge_show_caveat(const json_t *window, int columns, struct buffer *out);

/* What charge_jobs() added. */
void charge_show_jobs(const json_t *span, int columns, struct buffer *out);
