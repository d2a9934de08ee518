/*
 * From a profile's texts to the numbers of names. Each frame is named once, and stacks can then be
 * drawn for any choice of runs, so that no copy for every run has to be held at one time.
 *
 * If room for names runs out, stacks are cut down as in a trim, the coldest first.
 */
#pragma once

#include "base/map.h"
#include "history/tables/stacks.h"

/* Starts as {0}, which is an empty profile. */
struct import {
    const struct profile *profile;
    struct imported_frame *frames;     /* by the profile's stacks */
    struct imported_portion *portions; /* the hottest first */
    size_t portion_count;
    struct map runs; /* where each one's portions begin */
    int *path;       /* room for the deepest stack */
    uint32_t round;  /* counts drawings */
    bool is_bare;    /* the caller's to set: every sample is drawn as overflow */
    bool failed;     /* memory ran out, and so it does for all that is drawn */
};

/* `profile` may be NULL, and must outlive the import. */
void import_init(struct import *import, const struct profile *profile, struct names *names);
void import_deinit(struct import *import);
DEFINE_VALUE_CLEANUP(import_deinit, struct import)

/* Fills the empty `out`. `choose` may be NULL; it may change the run, and must take all. */
void import_draw(struct import *import, stacks_choose_fn *choose, const void *context,
                 struct stacks *out);

bool import_has_run(const struct import *import, uint64_t run);

/* Fills the empty `out` with the stacks of one run, which there have RUN_UNATTRIBUTED. */
void import_draw_run(struct import *import, uint64_t run, struct stacks *out);
