#include "tests/unit/statsd/windows.h"

#include "tests/unit/unit.h"

struct window *plant_window(void)
{
    static const struct {
        const char *name;
        enum metric_kind kind;
    } metrics[] = {
        {"faults", METRIC_COUNT}, {"reads", METRIC_COUNT},    {"reads_per_sec", METRIC_GAUGE},
        {"level", METRIC_GAUGE},  {"agent_up", METRIC_GAUGE}, {"note", METRIC_TEXT},
    };
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
        struct metric metric = {metrics[i].name, metrics[i].kind, "test", "Title", "", "Text"};
        ck_assert_int_ge(catalogue_add(catalogue, &metric, NULL), 0);
    }
    struct window *window = window_create(catalogue);
    window->seconds = 2;
    return window;
}

void plant_frame(struct window *window, const char *function, const char *binary, int samples)
{
    if (!window->profile)
        window->profile = profile_create();
    int stack = profile_stack(window->profile, PROFILE_NO_CALLER, (struct frame){function, binary});
    profile_add(window->profile, stack, (struct tally){samples, samples});
}
