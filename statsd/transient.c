#include "statsd/transient.h"

#include <stdlib.h>
#include <string.h>

void transients_deinit(struct transients *set)
{
    while (set->first) {
        struct transient *gauge = set->first;
        set->first = gauge->next;
        free(gauge);
    }
    set->count = 0;
}

struct transient *transients_find(const struct transients *set, uint64_t key)
{
    struct transient *gauge = set->first;
    while (gauge && gauge->key != key)
        gauge = gauge->next;
    return gauge;
}

bool transients_hold(const struct transients *set, const struct statsd_series *series,
                     bool folds_case)
{
    int (*compare)(const char *, const char *) = folds_case ? strcasecmp : strcmp;
    for (const struct transient *gauge = set->first; gauge; gauge = gauge->next) {
        if (compare(gauge->series.head, series->head) == 0 &&
            compare(gauge->series.tail, series->tail) == 0)
            return true;
    }
    return false;
}

static struct transient *find_rested(const struct transients *set)
{
    struct transient *gauge = set->rest_windows ? set->first : NULL;
    while (gauge && (gauge->owes_zero || gauge->idle_windows < set->rest_windows))
        gauge = gauge->next;
    return gauge;
}

struct transient *transients_add(struct transients *set, uint64_t key,
                                 const struct statsd_series *series)
{
    struct transient *gauge = find_rested(set);
    if (gauge) {
        *gauge = (struct transient){.next = gauge->next, .key = key, .series = *series};
        return gauge;
    }
    gauge = set->count < set->max_count ? malloc(sizeof *gauge) : NULL;
    if (!gauge)
        return NULL;
    *gauge = (struct transient){.next = set->first, .key = key, .series = *series};
    set->first = gauge;
    set->count++;
    return gauge;
}

void transient_set(struct transient *gauge, double number, struct queue *out)
{
    gauge->is_set = gauge->owes_zero = true;
    series_gauge(&gauge->series, number, NULL, out);
}

void transients_sweep(struct transients *set, struct queue *out)
{
    for (struct transient *gauge = set->first; gauge; gauge = gauge->next) {
        gauge->idle_windows = gauge->owes_zero ? 0 : gauge->idle_windows + 1;
        if (gauge->owes_zero && !gauge->is_set) {
            gauge->owes_zero = false;
            series_gauge(&gauge->series, 0, &gauge->owes_zero, out);
        }
        gauge->is_set = false;
    }
}
