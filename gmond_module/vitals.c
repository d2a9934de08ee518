#include "gmond_module/vitals.h"

#include <string.h>

static const struct {
    const char *name;
    const char *format;
} kinds[VITAL_COUNT] = {
    [VITAL_UP] = {"agent_up", "%.0f"},
    [VITAL_AGE_SEC] = {"agent_age_sec", "%.0f"},
    [VITAL_CPU_PCT] = {"agent_cpu_pct", "%.4f"},
    [VITAL_RSS_BYTES] = {"agent_rss_bytes", "%.0f"},
    [VITAL_LOST_PCT] = {"agent_lost_pct", "%.2f"},
    [VITAL_COVERAGE_PCT] = {"agent_coverage_pct", "%.2f"},
    [VITAL_DROPPED] = {"agent_dropped", "%.0f"},
};

int vital_find(const char *name)
{
    for (int vital = 0; vital < VITAL_COUNT; vital++)
        if (strcmp(name, kinds[vital].name) == 0)
            return vital;
    return -ENOENT;
}

const char *vital_format(enum vital vital)
{
    return kinds[vital].format;
}

struct vitals vitals_at_start(int64_t now_ns)
{
    return (struct vitals){.numbers[VITAL_LOST_PCT] = 100, .window_end_ns = now_ns};
}

void vitals_note_hello(struct vitals *vitals, double cpu_pct, double rss_bytes)
{
    vitals->numbers[VITAL_CPU_PCT] = cpu_pct;
    vitals->numbers[VITAL_RSS_BYTES] = rss_bytes;
    if (!vitals->has_failed) {
        vitals->numbers[VITAL_UP] = 1;
        vitals->numbers[VITAL_LOST_PCT] = 0;
    }
}

static double number_when_missing(const struct vitals *vitals, enum vital vital,
                                  enum value_state reason)
{
    if (vital == VITAL_CPU_PCT || vital == VITAL_RSS_BYTES)
        return vitals->numbers[vital];
    /* A silent profiler lost everything; one that is turned off had nothing to lose. */
    return vital == VITAL_LOST_PCT && reason == VALUE_UNAVAILABLE ? 100 : 0;
}

void vitals_note_window(struct vitals *vitals, const struct window *window, int64_t end_ns)
{
    for (enum vital vital = VITAL_CPU_PCT; vital < VITAL_COUNT; vital++) {
        struct value value = window_get(window, kinds[vital].name);
        vitals->numbers[vital] = value_is_present(value)
                                     ? value.number
                                     : number_when_missing(vitals, vital, value.state);
    }
    vitals->numbers[VITAL_UP] = 1;
    vitals->window_end_ns = end_ns;
}

void vitals_note_silence(struct vitals *vitals)
{
    vitals->has_failed = true;
    vitals->numbers[VITAL_UP] = 0;
    vitals->numbers[VITAL_LOST_PCT] = 100;
    vitals->numbers[VITAL_COVERAGE_PCT] = 0;
    vitals->numbers[VITAL_DROPPED] = 0;
}

void vitals_note_loss(struct vitals *vitals)
{
    vitals_note_silence(vitals);
    vitals->numbers[VITAL_CPU_PCT] = 0;
    vitals->numbers[VITAL_RSS_BYTES] = 0;
}

double vitals_read(const struct vitals *vitals, enum vital vital, int64_t now_ns)
{
    if (vital == VITAL_AGE_SEC)
        return (double)MAX(now_ns - vitals->window_end_ns, 0) / NS_PER_SEC;
    return vitals->numbers[vital];
}
