/*
 * The metrics of a stretch of time, in a form that adds up: the sums of two stretches are the sums
 * of both together, in any order and grouping. Plain memory; starts as {0}.
 */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"
#include "model/window.h"

struct cell {
    uint32_t metric;        /* its number in the table of metrics */
    enum value_state state; /* the worst with a number, or else the reason */
    bool is_momentary;      /* a text or a slot, which says nothing of more than one window */
    uint64_t text;          /* a name's number */
    double sum;             /* of counts, or of gauges times their weights */
    double weight;          /* for a count, seconds */
    double min, max;        /* among windows; for a count, of its rate */
    double present_seconds;
    double covered_seconds; /* those, times their coverage */
    double undefined_seconds;
};

struct sums {
    double seconds;
    struct cell *cells; /* by metric */
    size_t count;
};

void sums_deinit(struct sums *sums);
DEFINE_VALUE_CLEANUP(sums_deinit, struct sums)

/* One reading of a window. */
struct cell cell_from_reading(uint32_t metric, enum metric_kind kind, const struct reading *reading,
                              double seconds);

/* Adding a cell leaves `seconds` alone. These return 0 or -ENOMEM. */
int sums_add_cell(struct sums *sums, const struct cell *cell);
int sums_add(struct sums *into, const struct sums *from);

/* Makes it stand for the same going on for `seconds`. */
void sums_stretch(struct sums *sums, double seconds);
void sums_drop_momentary(struct sums *sums);

/* Or NULL. */
const struct cell *sums_find(const struct sums *sums, uint32_t metric);

/* The count or the mean, as a value that is to stand for `seconds`. */
struct value cell_value(const struct cell *cell, enum metric_kind kind, double seconds);

void sums_encode(const struct sums *sums, struct buffer *out);

/* Fills the empty `out`. Returns 0, -EBADMSG or -ENOMEM. */
int sums_decode(struct cursor *cursor, struct sums *out);

/* The same, but only the cell of one metric, if it has one. It stops reading there. */
int sums_decode_one(struct cursor *cursor, uint32_t metric, struct sums *out);
