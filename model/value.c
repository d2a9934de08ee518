#include "model/value.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"

static const char *const state_names[] = {
    [VALUE_EXACT] = "exact",
    [VALUE_SCALED] = "scaled",
    [VALUE_ESTIMATED] = "estimated",
    [VALUE_UNDEFINED] = "undefined",
    [VALUE_UNAVAILABLE] = "unavailable",
    [VALUE_OFFLINE] = "offline",
    [VALUE_STARVED] = "starved",
    [VALUE_PAUSED] = "paused",
    [VALUE_NOT_COUNTING] = "not_counting",
    [VALUE_SHED] = "shed",
    [VALUE_DENIED] = "denied",
    [VALUE_UNSUPPORTED] = "unsupported",
    [VALUE_NODE_WIDE] = "node_wide",
};

struct value value_make(enum value_state state, double number, double coverage)
{
    if (state > VALUE_ESTIMATED)
        return value_missing(state);
    if (!isfinite(number))
        return value_missing(VALUE_UNDEFINED);
    /* Adding zero turns -0 into 0, which statsd would take for a decrement. */
    return (struct value){state, number + 0.0, fmin(fmax(coverage, 0), 1)};
}

struct value value_derive(double number, struct value left, struct value right)
{
    return value_make(MAX(left.state, right.state), number, fmin(left.coverage, right.coverage));
}

const char *value_state_name(enum value_state state)
{
    return state_names[state];
}

enum value_state value_state_parse(const char *name)
{
    for (size_t state = 0; state < ARRAY_SIZE(state_names); state++)
        if (strcmp(name, state_names[state]) == 0)
            return (enum value_state)state;
    return VALUE_UNAVAILABLE;
}
