#include "statsd/remainders.h"

#include <math.h>

#include "base/hash.h"
#include "base/macros.h"

enum {
    MAX_SERIES = 4096 /* past it a count is rounded and no more */
};

struct remainder {
    double fraction;
    bool is_in_use;
};

void remainders_init(struct remainders *remainders)
{
    remainders->by_series = MAP_OF(struct remainder, MAX_SERIES);
}

void remainders_deinit(struct remainders *remainders)
{
    map_deinit(&remainders->by_series);
}

double remainders_round(struct remainders *remainders, const struct dialect *dialect,
                        const struct statsd_series *series, double number)
{
    if (!dialect->drops_fractions)
        return number;
    struct remainder *remainder = map_add(&remainders->by_series, hash_text(series->head));
    double owed = number + (remainder ? remainder->fraction : 0);
    double whole = floor(owed + 0.5);
    if (remainder)
        *remainder = (struct remainder){owed - whole, true};
    return whole;
}

static bool is_in_use(uint64_t key UNUSED, void *value, void *context UNUSED)
{
    return ((const struct remainder *)value)->is_in_use;
}

static bool mark_unused(uint64_t key UNUSED, void *value, void *context UNUSED)
{
    ((struct remainder *)value)->is_in_use = false;
    return true;
}

void remainders_sweep(struct remainders *remainders)
{
    map_sweep(&remainders->by_series, is_in_use, NULL);
    map_sweep(&remainders->by_series, mark_unused, NULL);
}
