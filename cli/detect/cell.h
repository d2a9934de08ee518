/* What one cell can mean: a gap, a number or a date. The whole column settles which spelling. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool cell_is_gap(const char *text);

/*
 * Reads a finite number whose decimal mark is `mark`. The other mark, spaces or apostrophes may
 * group its thousands. Returns the unit after it, such as "%" or "", or NULL if it is no number.
 */
const char *cell_number(const char *text, char mark, double *out);

/* A number with no unit, as times are written: any mark, and rrdtool's colon after it. */
bool cell_time_number(const char *text, double *out);

enum date_order {
    ORDER_DMY = 1,
    ORDER_MDY = 2,
    ORDER_YMD = 4,
    ORDER_ANY = ORDER_DMY | ORDER_MDY | ORDER_YMD,
};

struct date {
    int count;          /* 2 for a local time that came twice, and 0 for one that never came */
    int64_t moments[2]; /* epoch seconds */
    double fraction;    /* of a second */
};

/* Reads a date and any time of day. `order`, a single one, counts where the spelling has none. */
bool cell_date(const char *text, enum date_order order, struct date *out);

/* The set of orders in which it is a date. */
unsigned cell_date_orders(const char *text);

enum cell_kind {
    CELL_GAP,
    CELL_TEXT,
    CELL_NUMBER,
    CELL_DATE,
};

enum cell_kind cell_kind(const char *text);
