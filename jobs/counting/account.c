#include "jobs/counting/account.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* A CPU's groups are read one after another, so their times never quite agree. */
#define SKEW_NS NS_PER_MS
#define SKEW_SHARE 0.005

int account_init(struct account *account, size_t event_count)
{
    *account = (struct account){.meters = calloc(event_count + 1, sizeof(struct meter))};
    return account->meters ? 0 : -ENOMEM;
}

void account_deinit(struct account *account)
{
    free(account->meters);
    *account = (struct account){0};
}

void account_clear(struct account *account, size_t event_count)
{
    memset(account->meters, 0, event_count * sizeof *account->meters);
    *account = (struct account){.meters = account->meters};
}

int account_widen(struct account *account, size_t old_count, size_t event_count)
{
    struct meter *meters = reallocarray(account->meters, event_count + 1, sizeof *meters);
    if (!meters)
        return -ENOMEM;
    memset(meters + old_count, 0, (event_count - old_count) * sizeof *meters);
    account->meters = meters;
    return 0;
}

struct value account_cpu_seconds(const struct account *account)
{
    return value_make(account->sampled_ns > 0 ? VALUE_ESTIMATED : VALUE_EXACT,
                      (double)account->time_ns / NS_PER_SEC, 1);
}

struct value account_count(const struct account *account, size_t event, struct value node)
{
    if (!value_is_present(node))
        return node;
    const struct meter *meter = &account->meters[event];
    int64_t missed_ns = account->time_ns - meter->measured_ns;
    bool may_have_missed = node.state != VALUE_EXACT || account->sampled_ns > 0;
    if ((double)missed_ns <= SKEW_SHARE * (double)account->time_ns ||
        (!may_have_missed && missed_ns <= SKEW_NS))
        return value_exact(meter->count);
    if (meter->measured_ns <= 0)
        return value_missing(node.state == VALUE_EXACT ? VALUE_UNAVAILABLE : VALUE_STARVED);
    double coverage = (double)meter->measured_ns / (double)account->time_ns;
    return value_make(account->sampled_ns > 0 ? VALUE_ESTIMATED : VALUE_SCALED,
                      meter->count / coverage, coverage);
}
