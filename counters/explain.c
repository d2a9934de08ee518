/* Saying in words why a metric has no value, for the log, `status` and `doctor`. */
#include <inttypes.h>
#include <string.h>

#include "counters/state.h"

static bool lacks_pmu(const struct counters *counters, size_t event)
{
    return counters->plan->node->core_pmu_count == 0 && counters->open_status[event] == -ENOENT &&
           event_is_on_core(&counters->plan->events[event].event);
}

static void explain_shedding(const struct counters *counters, struct error *out)
{
    error_format(out, 0,
                 "the events need %" PRId64 " file descriptors and the limit is %" PRId64
                 "; raise it (LimitNOFILE, ulimit -Hn) or count fewer events",
                 counters->descriptors_wanted, counters->descriptor_limit);
}

/* What the trial at the start found wrong with the event. False if nothing. */
static bool explain_trial(const struct counters *counters, size_t event, struct error *out)
{
    int status = counters->open_status[event];
    if (counters->is_shed[event])
        explain_shedding(counters, out);
    else if (lacks_pmu(counters, event))
        error_format(out, 0, "%s", NODE_NO_PMU);
    else if (status == -ENODEV)
        error_format(out, 0, "every CPU that can read it is offline or in exclude_cpus");
    else if (perf_is_denied(status) || status == -ENOSYS)
        perf_explain(status, out);
    else if (status < 0)
        (void)error_wrap(out, perf_explain(status, out), "%s", counters->plan->events[event].spec);
    return status < 0 || counters->is_shed[event];
}

static bool explain_lasting_loss(const struct counters *counters, size_t metric, struct error *out)
{
    const struct planned_metric *planned = &counters->plan->metrics[metric];
    if (planned->absent) {
        error_format(out, 0, "%s", planned->absent);
        return true;
    }
    for (size_t i = 0; i < planned->formula.count; i++) {
        const struct formula_step *step = &planned->formula.steps[i];
        if (step->op == FORMULA_EVENT && explain_trial(counters, (size_t)step->event, out))
            return true;
        if (step->op == FORMULA_MISSING) {
            error_format(out, 0, "this node lacks an input of the formula");
            return true;
        }
    }
    return false;
}

static const char *state_explanation(enum value_state state)
{
    switch (state) {
    case VALUE_UNDEFINED:
        return "its formula divided by zero";
    case VALUE_OFFLINE:
        return "every CPU that can read it is offline or in exclude_cpus";
    case VALUE_STARVED:
        return "other tools or the NMI watchdog hold the counters; it returns when they let go";
    case VALUE_PAUSED:
        return "`perfgauge pause` has freed the counters";
    case VALUE_NOT_COUNTING:
        return "its event opens and runs but does not move, as when a CPU or hypervisor does not "
               "implement it; if it is just rare, set zero_is_normal = true on it";
    case VALUE_SHED:
        return "out of file descriptors; raise the limit (LimitNOFILE, ulimit -Hn)";
    default:
        return "the kernel did not open or read it, or another tool overwrote its counter";
    }
}

void counters_explain(const struct counters *counters, size_t metric, struct error *out)
{
    if (!explain_lasting_loss(counters, metric, out))
        error_format(out, 0, "%s", state_explanation(counters->results[metric].state));
}

/* Where there is no PMU at all, that is the one thing worth saying about the presets. */
static bool explain_for_log(const struct counters *counters, size_t metric, struct error *out)
{
    const struct planned_metric *planned = &counters->plan->metrics[metric];
    bool is_absent_preset = planned->absent && planned->is_preset;
    bool is_lost = explain_lasting_loss(counters, metric, out);
    for (size_t i = 0; i < counters->plan->event_count && is_absent_preset; i++)
        if (lacks_pmu(counters, i))
            error_format(out, 0, "%s", NODE_NO_PMU);
    return is_lost;
}

/* Appends the names of the metrics from `first` on that share its cause, and marks them. */
static void names_with_cause(const struct counters *counters, size_t first,
                             const struct error *cause, bool *is_told, struct buffer *names)
{
    for (size_t i = first; i < counters->plan->metric_count; i++) {
        struct error own;
        if (!explain_for_log(counters, i, &own) || strcmp(own.message, cause->message) != 0)
            continue;
        is_told[i] = true;
        buffer_printf(names, "%s%s", names->size ? ", " : "", counters->plan->metrics[i].name);
    }
}

void counters_log_losses(const struct counters *counters)
{
    bool is_told[CATALOGUE_MAX_METRICS] = {false};
    for (size_t i = 0; i < counters->plan->metric_count; i++) {
        struct error cause;
        if (is_told[i] || !explain_for_log(counters, i, &cause))
            continue;
        CLEANUP(buffer_deinit) struct buffer names = {0};
        names_with_cause(counters, i, &cause, is_told, &names);
        log_warning("going on without %.400s: %s", buffer_text(&names), cause.message);
    }
}

static json_t *missing_to_json(const struct counters *counters)
{
    json_t *list = json_array();
    for (size_t i = 0; i < counters->plan->metric_count; i++) {
        struct error reason;
        if (value_is_present(counters->results[i]))
            continue;
        counters_explain(counters, i, &reason);
        json_array_append_new(list, json_pack("{ss ss so}", "name", counters->plan->metrics[i].name,
                                              "state", value_state_name(counters->results[i].state),
                                              "reason", json_from_text(reason.message)));
    }
    return list;
}

json_t *counters_status(const struct counters *counters)
{
    int split_cpus = 0;
    for (size_t i = 0; i < counters->bank_count; i++) {
        const struct bank *bank = &counters->banks[i];
        for (size_t site = 0; site < bank->site_count; site++)
            split_cpus += site_is_split(bank->sites[site]);
    }
    return json_pack("{si si si sb so}", "cpus", cpu_set_count(&counters->usable), "descriptors",
                     (int)counters_descriptor_count(counters), "split_cpus", split_cpus,
                     "backed_off", counters->sharing.is_backed_off, "missing",
                     missing_to_json(counters));
}
