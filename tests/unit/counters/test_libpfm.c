#include <string.h>

#include "counters/events/event.h"
#include "tests/unit/unit.h"

static const char *const unheeded[][2] = {
    {"perf::PAGE-FAULTS:cpu=0", "exclude_cpus"},
    {"perf::PAGE-FAULTS:pinned", "other tools"},
    {"perf::PAGE-FAULTS:excl", "other tools"},
    {"perf::PAGE-FAULTS:freq=99", "frequency"},
};

TEST_LOOP(a_modifier_that_would_be_dropped_is_refused, ARRAY_SIZE(unheeded))
{
    CLEANUP(node_destroy) struct node *node = NULL;
    struct event event;
    struct error err;
    assert_ok(node_create(".", "test", &(struct cpu_set){0}, &node, &err), &err);
    ck_assert_int_eq(event_resolve(node, unheeded[_i][0], &event, &err), -EINVAL);
    assert_contains(err.message, unheeded[_i][1]);
}
