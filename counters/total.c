#include "counters/total.h"

#include "base/macros.h"

void total_add(struct total *total, struct share share)
{
    total->expected_ns += share.span_ns + share.unseen_ns;
    if (share.running_ns <= 0) {
        if (share.span_ns + share.unseen_ns > 0)
            total->gap = MAX(total->gap, MAX(share.gap, VALUE_UNAVAILABLE));
        return;
    }
    bool is_scaled = share.running_ns < share.span_ns;
    total->count += is_scaled ? share.count * (share.span_ns / share.running_ns) : share.count;
    total->running_ns += MIN(share.running_ns, share.span_ns);
    if (is_scaled)
        total->state = MAX(total->state, VALUE_SCALED);
    if (share.unseen_ns > 0)
        total->state = VALUE_ESTIMATED;
}

struct value total_value(const struct total *total)
{
    if (total->running_ns <= 0)
        return value_missing(total->gap ? total->gap : VALUE_OFFLINE);
    return value_make(total->gap ? VALUE_ESTIMATED : total->state, total->count,
                      total->running_ns / total->expected_ns);
}
