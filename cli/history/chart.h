/* Values over time, drawn as bars in a terminal. Time that no point covers stays blank. */
#pragma once

#include "base/buffer.h"

struct chart_point {
    int64_t start; /* epoch seconds */
    int64_t end;
    double value;
    double peak; /* the highest of the readings that `value` is the mean of */
};

struct chart {
    const struct chart_point *points; /* each from `start` to `end` of the chart */
    size_t count;
    int64_t start;
    int64_t end;
    int columns; /* of whole lines */
    bool has_unicode;
};

/* How many points can be told apart in lines of this width. */
int chart_capacity(int columns);

/* Appends the plot, its axes, and a legend for the marks that it used. */
void chart_show(const struct chart *chart, struct buffer *out);
