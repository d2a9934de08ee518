#include "statsd/transient.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

static const char *tail_of(const struct transient *gauge)
{
    return gauge->head + strlen(gauge->head) + 1;
}

static void send_line(const struct transient *gauge, double number, bool *if_lost,
                      struct queue *out)
{
    struct statsd_series series;
    TEXT_COPY(series.head, gauge->head);
    TEXT_COPY(series.tail, tail_of(gauge));
    series_gauge(&series, number, if_lost, out);
}

void transients_deinit(struct transients *set)
{
    while (set->first) {
        struct transient *gauge = set->first;
        set->first = gauge->next;
        free(gauge->head);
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
        if (compare(gauge->head, series->head) == 0 && compare(tail_of(gauge), series->tail) == 0)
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
    CLEANUP(free) char *head = malloc(strlen(series->head) + strlen(series->tail) + 2);
    if (!head)
        return NULL;
    stpcpy(stpcpy(head, series->head) + 1, series->tail);
    struct transient *gauge = find_rested(set);
    if (!gauge && set->count < set->max_count && (gauge = malloc(sizeof *gauge))) {
        *gauge = (struct transient){.next = set->first};
        set->first = gauge;
        set->count++;
    }
    if (!gauge)
        return NULL;
    free(gauge->head);
    *gauge = (struct transient){.next = gauge->next, .key = key, .head = TAKE(head)};
    return gauge;
}

void transient_set(struct transient *gauge, double number, struct queue *out)
{
    gauge->is_set = gauge->owes_zero = true;
    send_line(gauge, number, NULL, out);
}

void transients_sweep(struct transients *set, struct queue *out)
{
    for (struct transient *gauge = set->first; gauge; gauge = gauge->next) {
        gauge->idle_windows = gauge->owes_zero ? 0 : gauge->idle_windows + 1;
        if (gauge->owes_zero && !gauge->is_set) {
            gauge->owes_zero = false;
            send_line(gauge, 0, &gauge->owes_zero, out);
        }
        gauge->is_set = false;
    }
}
