/*
 * Whole counts for a server that drops a counter's fraction, as Telegraf does. What rounding leaves
 * over goes with the series' next count, so its sum stays within a half of the true one.
 */
#pragma once

#include "base/map.h"
#include "statsd/syntax.h"

struct remainders {
    struct map by_series;
};

void remainders_init(struct remainders *remainders);
void remainders_deinit(struct remainders *remainders);

/* The count to send, which is `number` itself in a dialect that keeps fractions. */
double remainders_round(struct remainders *remainders, const struct dialect *dialect,
                        const struct statsd_series *series, double number);

/* Ends a window: forgets the series that had no count in it. */
void remainders_sweep(struct remainders *remainders);
