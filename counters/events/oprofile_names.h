/*
 * The events that OProfile names or masks otherwise than libpfm4 does, for oprofile.c alone. Each
 * `_resolve` returns as those of spellings.h do.
 */
#pragma once

#include "counters/events/event.h"

enum {
    UNIT_MASK_MAX = 0xff,
    UNIT_MASK_SHIFT = 8,
};

struct unit_mask {
    const char *text; /* NULL for the default */
    bool is_number;
    uint64_t number;
};

/* For an event with no choice of masks: only 0 and the mask that `config` has are right. */
int unit_mask_check(const char *name, struct unit_mask mask, uint64_t config, struct error *err);

/* Any event of the Core 2, if the node's model or libpfm4 says that this is one. */
int core2_resolve(const struct node *node, const char *name, struct unit_mask mask,
                  struct event *event, struct error *err);

/* The names that mean the same on many CPUs, with their default mask. */
int portable_resolve(const struct node *node, const char *name, struct unit_mask mask,
                     struct event *event, struct error *err);

bool oprofile_has_name(const char *name);

/* -ENOENT and what to use instead, or SPELLING_OTHER if there is nothing to say of this name. */
int oprofile_explain_absence(const struct node *node, const char *name, struct error *err);
