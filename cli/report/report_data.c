#include "cli/report/report_data.h"

#include <string.h>

#include "base/log.h"
#include "cli/shared/on_disk.h"
#include "cli/shared/span.h"
#include "cli/shared/waiting.h"
#include "host/clock.h"
#include "host/node_name.h"
#include "reports/page.h"

enum {
    MAX_CHARTS = 48,
    MAX_JOBS = 200,
    MAX_ANSWERS = 200,
    MAX_FINDINGS = 100,
    CHART_POINTS = 240,
    /* For all of a report's questions together. The agent refuses a user who asks too fast. */
    MAX_RETRIES = 40,
};

#define DISK_PATIENCE_NS NS_PER_SEC
#define RETRY_PAUSE_NS (250 * NS_PER_MS)

struct inquiry {
    const struct config *config;
    const struct material *material;
    const struct mine *mine; /* or NULL */
    int retries;
    int charts;
    /* After a failure other than "no such data" there are no more questions: each might wait. */
    int status;
    struct error failure;
};

/* Whether to ask again. If so, it has waited. */
static bool inquiry_retry(struct inquiry *inquiry, int status)
{
    if (status != -EBUSY || inquiry->retries++ >= MAX_RETRIES)
        return false;
    clock_sleep(RETRY_PAUSE_NS);
    return true;
}

/* Gives up `request`. */
static bool inquiry_ask(struct inquiry *inquiry, json_t *request, struct answer *out)
{
    CLEANUP(json_decref) json_t *owned = request;
    if (inquiry->status < 0)
        return false;
    int status;
    do
        status = history_ask_again(inquiry->config, json_incref(owned), out, &inquiry->failure);
    while (inquiry_retry(inquiry, status));
    inquiry->status = status == -ENODATA ? 0 : status;
    return status == 0;
}

static json_t *breakdown_ask(struct inquiry *inquiry)
{
    const struct source *source = &inquiry->material->resolved;
    const struct view view = {.is_by_job = true, .limit = MAX_JOBS};
    CLEANUP(answer_deinit) struct answer answer = {0};
    if (source->job || !inquiry_ask(inquiry, span_request(source, &view), &answer))
        return json_null();
    return json_pack("{sO sO sO sO}", "jobs", answer_get(&answer, "jobs"), "other_jobs",
                     answer_get(&answer, "other_jobs"), "system", answer_get(&answer, "system"),
                     "unattributed", answer_get(&answer, "unattributed"));
}

static bool is_charted(const struct material *material, const struct metric *metric)
{
    return metric->kind != METRIC_TEXT &&
           json_object_get(json_object_get(material->window, "metrics"), metric->name) &&
           (show_is_counter(metric) || strcmp(metric->name, "jobs_running") == 0);
}

/* {"metric"} with "step" and "points", or else the "trouble", unless its state says why. */
static json_t *trend_ask(struct inquiry *inquiry, const char *name, json_t *entry)
{
    const struct material *material = inquiry->material;
    if (!value_is_present(show_metric_of(material->window, name)))
        return json_pack("{sO}", "metric", entry);
    if (inquiry->charts++ >= MAX_CHARTS)
        return json_pack("{sO so}", "metric", entry, "trouble",
                         json_sprintf("a report has at most %d charts", MAX_CHARTS));
    json_t *fields = json_pack("{ss si}", "name", name, "points", CHART_POINTS);
    CLEANUP(answer_deinit) struct answer answer = {0};
    if (!inquiry_ask(inquiry, source_request(&material->resolved, "series", fields), &answer))
        return json_pack("{sO ss}", "metric", entry, "trouble",
                         inquiry->status < 0 ? "history did not answer"
                                             : "history has it only as a total");
    return json_pack("{sO sO sO}", "metric", entry, "step", answer_get(&answer, "step"), "points",
                     answer_get(&answer, "points"));
}

static json_t *trends_ask(struct inquiry *inquiry)
{
    const struct catalogue *catalogue = inquiry->material->catalogue;
    CLEANUP(json_decref) json_t *entries = catalogue_to_json(catalogue);
    CLEANUP(json_decref) json_t *trends = json_array();
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct metric *metric = &catalogue->metrics[i];
        if (is_charted(inquiry->material, metric) &&
            json_array_append_new(trends,
                                  trend_ask(inquiry, metric->name, json_array_get(entries, i))) < 0)
            return NULL;
    }
    return TAKE(trends);
}

/* The node has `regressions` in each window that the alerts looked at. */
static double watched_seconds_ask(struct inquiry *inquiry)
{
    struct source node = inquiry->material->resolved;
    node.job = NULL;
    node.run = 0;
    json_t *fields = json_pack("{ss si}", "name", "regressions", "points", CHART_POINTS);
    CLEANUP(answer_deinit) struct answer answer = {0};
    if (!inquiry_ask(inquiry, source_request(&node, "series", fields), &answer))
        return 0;
    const json_t *points = answer_get(&answer, "points");
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (json_is_number(json_object_get(point, "value")))
            seconds += json_get_number(point, "seconds");
    }
    return seconds;
}

/* It works on a copy: an older agent refuses the question, and that takes nothing from the rest. */
static json_t *findings_ask(struct inquiry inquiry)
{
    json_t *request = source_request(&inquiry.material->resolved, "findings",
                                     json_pack("{si}", "limit", MAX_FINDINGS));
    CLEANUP(answer_deinit) struct answer answer = {0};
    if (!inquiry_ask(&inquiry, request, &answer))
        return json_pack("{s[] so}", "list", "trouble", json_from_text(inquiry.failure.message));
    json_t *list = answer_get(&answer, "findings");
    double watched_seconds = watched_seconds_ask(&inquiry);
    if (inquiry.status < 0 && json_array_size(list) == 0)
        return json_pack("{s[] so}", "list", "trouble", json_from_text(inquiry.failure.message));
    return json_pack("{sO sO so}", "list", list, "more", answer_get(&answer, "more"),
                     "watched_seconds", json_from_number(watched_seconds));
}

static json_t *history_part(struct inquiry *inquiry)
{
    json_t *breakdown = breakdown_ask(inquiry);
    json_t *trends = trends_ask(inquiry);
    on_disk_add(json_object_get(inquiry->material->window, "builds"),
                clock_monotonic_ns() + DISK_PATIENCE_NS);
    if (inquiry->status < 0)
        log_warning("the report lacks some charts or jobs: %s", inquiry->failure.message);
    return json_pack("{so so so so so}", "host", json_from_text(node_name_read().text), "breakdown",
                     breakdown, "trends", trends, "findings", findings_ask(*inquiry), "trouble",
                     inquiry->status < 0 ? json_from_text(inquiry->failure.message) : json_null());
}

static json_t *data_of(struct inquiry *inquiry)
{
    const struct material *material = inquiry->material;
    CLEANUP(json_decref)
    json_t *data = page_data_create((int64_t)json_get_number(material->window, "start"));
    json_t *parts = json_pack("{sO sO sb so}", "window", material->window, "files", material->files,
                              "is_limited", material->is_limited, "profile",
                              page_profile_to_json(material->profile));
    if (json_object_update_new(data, parts) < 0)
        return NULL;
    const struct view view = {.limit = MAX_ANSWERS, .mine = inquiry->mine};
    if (json_object_get(material->window, "event") &&
        json_object_set_new(data, "answers", waiting_to_json(material, &view)) < 0)
        return NULL;
    if (json_array_size(material->files) > 0)
        return TAKE(data);
    return json_object_update_new(data, history_part(inquiry)) < 0 ? NULL : TAKE(data);
}

int report_data_gather(const struct config *config, const struct picking *picking, json_t **out,
                       struct error *err)
{
    CLEANUP(material_deinit) struct material material = {0};
    struct inquiry inquiry = {.config = config, .material = &material};
    inquiry.mine = picking->mine.count > 0 ? &picking->mine : NULL;
    int status;
    do {
        material_deinit(&material);
        status = material_load(config, picking, &material, err);
    } while (inquiry_retry(&inquiry, status));
    if (status < 0)
        return status;
    *out = data_of(&inquiry);
    return *out ? 0 : error_no_memory(err);
}
