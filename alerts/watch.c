#include "alerts/watch.h"

#include <math.h>

#include "alerts/watch/review.h"
#include "alerts/watch/state.h"
#include "base/hash.h"

#define METRIC_REGRESSIONS "regressions"
#define METRIC_REGRESSION_TEXT "regression_text"

enum {
    TEXT_METRIC_SIZE = 255
};

int watch_add_metrics(struct catalogue *catalogue, struct error *err)
{
    static const struct metric metrics[] = {
        {METRIC_REGRESSIONS, METRIC_GAUGE, GROUP_ALERTS, "Regressions", "findings",
         "Findings that are open"},
        {METRIC_REGRESSION_TEXT, METRIC_TEXT, GROUP_ALERTS, "Worst regression", "",
         "The worst open finding in words; (none) if there is none"},
    };
    int status = 0;
    for (size_t i = 0; i < ARRAY_SIZE(metrics) && status >= 0; i++)
        status = catalogue_add(catalogue, &metrics[i], err);
    return MIN(status, 0);
}

int watch_create(const struct watch_request *request, struct watch **out, struct error *err)
{
    CLEANUP(watch_destroy) struct watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return error_no_memory(err);
    int status = policy_init(&watch->policy, request, err);
    if (status < 0)
        return status;
    watch->docket.random = request->seed;
    watch->docket.reserved = watch->policy.node_rule_count;
    *out = TAKE(watch);
    return 0;
}

void watch_destroy(struct watch *watch)
{
    if (!watch)
        return;
    for (int i = 0; i < WATCH_MAX_CHECKS; i++)
        free(watch->checks[i]);
    register_deinit(&watch->workloads);
    docket_deinit(&watch->docket);
    policy_deinit(&watch->policy);
    free(watch);
}

/* Shares of cycles are not shares of time. */
static void event_note(struct watch *watch, const struct profile *profile)
{
    if (!profile || !profile_event(profile)->name[0])
        return;
    uint64_t event = hash_text(profile_event(profile)->name);
    for (int i = 0; watch->sampled_event && event != watch->sampled_event && i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i])
            workload_forget_functions(watch->workloads.places[i]);
    watch->sampled_event = event;
}

static void workload_observe(struct watch *watch, struct workload *workload,
                             struct presence *presence, const struct window *window)
{
    const struct policy *policy = &watch->policy;
    if (presence->job)
        workload_meet(workload, presence, window);
    bool is_watched = policy->watches_workloads &&
                      !policy_ignores(policy, workload->identity.name, &workload->job);
    bool is_gone = !is_watched || watch->now - workload->seen_at > policy_lapse_seconds(policy);
    workload_hold(workload, is_gone, &watch->docket, watch->now);
    if (is_watched && workload_learn(workload, presence, window, policy, &watch->docket))
        watch->dropped +=
            !workload_review(&(struct review){workload, presence, window, policy, &watch->docket});
}

static void metrics_set(const struct watch *watch, struct window *window)
{
    size_t count = watch_open_count(watch);
    char text[TEXT_METRIC_SIZE] = "(none)";
    if (count > 0)
        finding_summarize(watch_open(watch, 0), window_end(window), text, sizeof text);
    window_set(window, METRIC_REGRESSIONS, value_exact((double)count));
    window_set_text(window, METRIC_REGRESSION_TEXT, text, value_exact(0));
}

void watch_observe(struct watch *watch, struct window *window)
{
    if ((double)(watch->now - window->start) > watch->policy.interval_seconds + 1)
        watch_set_back(watch, watch->now - window->start);
    event_note(watch, window->profile);
    checks_mark_workloads(watch);
    CLEANUP(survey_destroy)
    struct survey *survey = survey_create(window, &watch->workloads, &watch->policy);
    if (!survey) {
        watch_show(watch, window);
        return;
    }
    watch->now = window_end(window);
    docket_begin(&watch->docket, watch->now - llround(watch->policy.accept_seconds));
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i])
            workload_observe(watch, watch->workloads.places[i], &survey->presences[i], window);
    checks_run(watch, survey);
    docket_publish(&watch->docket, window, watch->now);
    metrics_set(watch, window);
}

void watch_show(const struct watch *watch, struct window *window)
{
    for (size_t i = 0, count = watch_open_count(watch); i < count; i++) {
        struct finding finding = *watch_open(watch, i);
        finding.is_news = false;
        if (window_add_finding(window, &finding) < 0)
            break;
    }
    metrics_set(watch, window);
}

size_t watch_open_count(const struct watch *watch)
{
    return docket_open_count(&watch->docket);
}

const struct finding *watch_open(const struct watch *watch, size_t index)
{
    return &watch->docket.entries[index]->finding;
}

int watch_accept(struct watch *watch, uint64_t id)
{
    return docket_close(&watch->docket, id, FINDING_ACCEPTED);
}
