/* Checks of what measures: the node, the counters and the profile. */
#include <string.h>
#include <sys/utsname.h>

#include "cli/doctor/checks.h"
#include "counters/counters.h"
#include "host/clock.h"
#include "profiler/probe.h"

#define TRIAL_NS (300 * NS_PER_MS)

void check_node(const struct setup *setup, json_t *report)
{
    const struct node *node = setup->node;
    const char *path = setup->config->path;
    report_add(report, "config", VERDICT_OK, "%s: %zu metrics every %d s",
               path[0] ? path : "no " CONFIG_DEFAULT_PATH ", so the defaults",
               setup->catalogue->count, (int)(setup->config->interval_ns / NS_PER_SEC));
    struct error err;
    if (setup_check_writers(setup, NULL, &err) < 0)
        report_add(report, "writers", VERDICT_FAIL, "%s", err.message);
    struct utsname kernel;
    uname(&kernel);
    bool is_old = strverscmp(kernel.release, "4.18") < 0;
    struct cpu_set usable = {0};
    node_usable_cpus(node, &usable, NULL);
    report_add(report, "node", is_old ? VERDICT_WARN : VERDICT_OK,
               "Linux %s%s; %s; %d CPUs in %d socket%s%s", kernel.release,
               is_old ? " (older than 4.18, which we aim at)" : "", node->cpu_model,
               cpu_set_count(&usable), node->socket_count, node->socket_count == 1 ? "" : "s",
               node_has_watchdog() ? "; the NMI watchdog holds one counter" : "");
}

/* Branches, floating point and more memory than most caches hold, so that common events move. */
static void work_until(int64_t deadline_ns)
{
    enum {
        COUNT = 4 << 20
    };
    CLEANUP(free) volatile double *cells = calloc(COUNT, sizeof *cells);
    for (uint32_t state = 1; clock_monotonic_ns() < deadline_ns;) {
        for (int i = 0; i < 10000 && cells; i++) {
            state = state * 1664525 + 1013904223;
            if (state >> 31)
                cells[(state >> 8) % COUNT] += 0.5;
        }
    }
}

static enum verdict verdict_of(enum value_state state)
{
    if (state <= VALUE_UNDEFINED)
        return VERDICT_OK;
    return state == VALUE_DENIED || state == VALUE_SHED ? VERDICT_FAIL : VERDICT_WARN;
}

struct diagnosis {
    const char *group;
    enum verdict verdict;
    struct error detail;
};

static struct diagnosis metric_examine(const struct setup *setup, const struct counters *counters,
                                       const struct window *window, size_t index)
{
    const struct planned_metric *planned = &setup->plan->metrics[index];
    const struct catalogue *catalogue = setup->catalogue;
    struct value value = window_get(window, planned->name);
    struct diagnosis diagnosis = {
        catalogue->metrics[catalogue_find(catalogue, planned->name)].group,
        verdict_of(value.state),
        {""}};
    if (diagnosis.verdict != VERDICT_OK) {
        counters_explain(counters, index, &diagnosis.detail);
        return diagnosis;
    }
    const char *caveat = "";
    bool is_partial = value.state == VALUE_SCALED || value.state == VALUE_ESTIMATED;
    /* The trial is too short for the counters to flag a dead event that had to take turns. */
    if (is_partial && value.number == 0) {
        diagnosis.verdict = VERDICT_WARN;
        caveat = "; but only in part, and it read 0, so it may not work; try again with the "
                 "counters free, as under `perfgauge pause -- perfgauge doctor`";
    } else if (is_partial) {
        caveat = "; only in part, as the events outnumber the free counters or some CPU lacks them";
    }
    error_format(&diagnosis.detail, 0, "counted%s%s%s", planned->source ? ", from " : "",
                 planned->source ? planned->source : "", caveat);
    return diagnosis;
}

/* Neighbours with the same diagnosis share a row. */
static void metrics_report(const struct setup *setup, const struct counters *counters,
                           const struct window *window, json_t *report)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    size_t count = setup->plan->metric_count;
    for (size_t i = 0; i < count; i++) {
        struct diagnosis diagnosis = metric_examine(setup, counters, window, i);
        buffer_printf(&names, "%s%s", names.size ? ", " : "", setup->plan->metrics[i].name);
        struct diagnosis next = metric_examine(setup, counters, window, MIN(i + 1, count - 1));
        if (i + 1 < count && strcmp(next.group, diagnosis.group) == 0 &&
            strcmp(next.detail.message, diagnosis.detail.message) == 0)
            continue;
        report_add(report, diagnosis.group, diagnosis.verdict, "%.1000s: %s", buffer_text(&names),
                   diagnosis.detail.message);
        buffer_truncate(&names, 0);
    }
}

void check_counters(const struct setup *setup, json_t *report)
{
    CLEANUP(counters_destroy) struct counters *counters = NULL;
    CLEANUP(window_release) struct window *window = window_create(setup->catalogue);
    struct error err = {"out of memory"};
    if (!window || counters_create(setup->plan, &(struct counters_options){.is_quiet = true},
                                   &counters, &err) < 0) {
        report_add(report, "counters", VERDICT_FAIL, "%s", err.message);
        return;
    }
    work_until(clock_monotonic_ns() + TRIAL_NS);
    window->seconds = (double)TRIAL_NS / NS_PER_SEC;
    counters_close_window(counters, window);
    metrics_report(setup, counters, window, report);
}

void check_profile(const struct setup *setup, json_t *report)
{
    if (setup->profile == PROFILE_OFF) {
        report_add(report, "sampling", VERDICT_OFF, "the profile's frequency is 0");
        return;
    }
    if (setup->profile == PROFILE_UNSUPPORTED) {
        report_add(report, "sampling", VERDICT_FAIL, "%s; choose another `profile { event }`",
                   setup->profile_problem.message);
        return;
    }
    struct profiler_probe probe;
    profiler_probe(&setup->profiler, &probe);
    report_add(report, "sampling", probe.sampling.ok ? VERDICT_OK : VERDICT_FAIL, "%s",
               probe.sampling.note.message);
    const struct {
        const char *name;
        const struct probe_result *result;
    } namers[] = {
        {"user names", &probe.user_names},
        {"kernel names", &probe.kernel_names},
        {"other processes", &probe.other_processes},
        {"debug files", &probe.debug_files},
    };
    for (size_t i = 0; i < ARRAY_SIZE(namers); i++)
        report_add(report, namers[i].name, namers[i].result->ok ? VERDICT_OK : VERDICT_WARN, "%s",
                   namers[i].result->note.message);
}
