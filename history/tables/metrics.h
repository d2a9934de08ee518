/*
 * The table of metrics: every one that a stored catalogue had, under a number that is never used
 * again. A metric whose kind or units change is another one. Failures are left in the db.
 */
#pragma once

#include "history/tables/db.h"
#include "history/tables/names.h"
#include "history/tables/sums.h"

/* The numbers of one catalogue's metrics, kept while that catalogue keeps coming. Starts as {0}. */
struct numbering {
    uint64_t hash;
    uint32_t ids[CATALOGUE_MAX_METRICS];
    bool is_momentary[CATALOGUE_MAX_METRICS];
};

/* `clock` tells which metrics were listed last. */
void numbering_update(struct numbering *numbering, struct db *db, const struct catalogue *catalogue,
                      int64_t clock);

/* Fills the empty `out` from a window with that catalogue. */
void numbering_sum(const struct numbering *numbering, struct names *names,
                   const struct window *window, struct sums *out);

/* Whether it is a text, or belongs to a slot that changes hands, such as hot1_pct. */
bool metric_is_momentary(const struct metric *metric);

/* The stored metrics. Of two with one name it has the later. Starts as {0}. */
struct known_metrics {
    struct catalogue *catalogue;
    uint32_t ids[CATALOGUE_MAX_METRICS];
};

void known_metrics_load(struct known_metrics *known, struct db *db);
