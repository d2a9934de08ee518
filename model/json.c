#include "model/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

json_t *json_from_text(const char *text)
{
    CLEANUP(free) char *clean = strdup(text);
    if (!clean)
        return NULL;
    text_make_printable(clean);
    return json_string(clean);
}

json_t *json_text_or_null(const char *text)
{
    return text[0] ? json_from_text(text) : json_null();
}

json_t *json_integer_or_null(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

json_t *json_from_number(double number)
{
    bool is_whole = fabs(number) < 0x1p53 && number == floor(number);
    return is_whole ? json_integer((json_int_t)number) : json_real(number);
}

const char *json_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int append_chunk(const char *chunk, size_t size, void *out)
{
    buffer_append(out, chunk, size);
    return buffer_status(out);
}

void json_write_line(const json_t *json, struct buffer *out)
{
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15);
    if (json_dump_callback(json, append_chunk, out, flags) < 0)
        out->failed = true;
    buffer_append_text(out, "\n");
}

json_t *catalogue_to_json(const struct catalogue *catalogue)
{
    CLEANUP(json_decref) json_t *list = json_array();
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct metric *metric = &catalogue->metrics[i];
        json_t *entry =
            json_pack("{ss ss ss ss ss ss}", "name", metric->name, "kind",
                      metric_kind_name(metric->kind), "group", metric->group, "title",
                      metric->title, "units", metric->units, "description", metric->description);
        if (json_array_append_new(list, entry) < 0)
            return NULL;
    }
    return TAKE(list);
}

int catalogue_from_json(const json_t *json, struct catalogue **out, struct error *err)
{
    if (!json_is_array(json))
        return error_set(err, -EBADMSG, "the catalogue is not a list");
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    if (!catalogue)
        return error_no_memory(err);
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *entry = json_array_get(json, i);
        int kind = metric_kind_parse(json_get_text(entry, "kind"));
        if (kind < 0)
            continue; /* from a newer agent */
        struct metric metric = {
            .name = json_get_text(entry, "name"),
            .kind = (enum metric_kind)kind,
            .group = json_get_text(entry, "group"),
            .title = json_get_text(entry, "title"),
            .units = json_get_text(entry, "units"),
            .description = json_get_text(entry, "description"),
        };
        int status = catalogue_add(catalogue, &metric, err);
        if (status < 0)
            return status;
    }
    *out = TAKE(catalogue);
    return 0;
}

static double rounded(double number, double steps_per_unit)
{
    return round(number * steps_per_unit) / steps_per_unit;
}

json_t *job_to_json(const struct job *job)
{
    return json_pack("{so so so ss so so so sI ss so so}", "id", json_from_text(job->id),
                     "scheduler", json_text_or_null(job->scheduler), "user",
                     json_text_or_null(job->user), "state", job->end > 0 ? "ended" : "running",
                     "name", json_text_or_null(job->name), "alias", json_text_or_null(job->alias),
                     "uid", job->uid == JOB_NO_UID ? json_null() : json_integer(job->uid), "run",
                     (json_int_t)job->run, "found_by", job_found_by(job), "start",
                     json_from_number(floor(job->start)), "end",
                     job->end > 0 ? json_from_number(ceil(job->end)) : json_null());
}

struct job job_from_json(const json_t *json)
{
    const json_t *uid = json_object_get(json, "uid");
    struct job job = {
        .run = (uint64_t)json_get_integer(json, "run"),
        .uid = json_is_integer(uid) ? (uid_t)json_integer_value(uid) : JOB_NO_UID,
        .is_by_environment = strcmp(json_get_text(json, "found_by"), "environment") == 0,
        .start = json_get_number(json, "start"),
        .end = json_get_number(json, "end"),
    };
    TEXT_FROM_JSON(job.scheduler, json, "scheduler");
    TEXT_FROM_JSON(job.id, json, "id");
    TEXT_FROM_JSON(job.alias, json, "alias");
    TEXT_FROM_JSON(job.name, json, "name");
    TEXT_FROM_JSON(job.user, json, "user");
    return job;
}

static json_t *reading_to_json(const struct reading *reading)
{
    struct value value = reading->value;
    const char *state = value_state_name(value.state);
    if (!value_is_present(value))
        return json_pack("{sn ss sf}", "value", "state", state, "coverage", 0.0);
    json_t *content = reading->text ? json_string(reading->text) : json_from_number(value.number);
    return json_pack("{so ss sf}", "value", content, "state", state, "coverage",
                     rounded(value.coverage, 1e6));
}

static json_t *metrics_to_json(const struct window *window)
{
    CLEANUP(json_decref) json_t *metrics = json_object();
    for (size_t i = 0; i < window->catalogue->count; i++)
        if (json_object_set_new(metrics, window->catalogue->metrics[i].name,
                                reading_to_json(&window->readings[i])) < 0)
            return NULL;
    return TAKE(metrics);
}

static json_t *ranking_to_json(const struct ranking *ranking)
{
    CLEANUP(json_decref) json_t *list = json_array();
    for (size_t i = 0; i < ranking->count; i++) {
        const struct ranked *row = &ranking->rows[i];
        json_t *total = ranking->has_totals ? json_real(rounded(row->total_percent, 100)) : NULL;
        json_t *entry =
            json_pack("{ss ss sf so* sI}", "function", row->frame.function, "binary",
                      row->frame.binary, "percent", rounded(row->percent, 100), "total_percent",
                      total, "samples", (json_int_t)row->tally.samples);
        if (json_array_append_new(list, entry) < 0)
            return NULL;
    }
    return TAKE(list);
}

json_t *hot_to_json(const struct profile *profile, enum rank_by by, size_t limit)
{
    CLEANUP(ranking_deinit) struct ranking hot;
    return ranking_init(&hot, profile, by, limit) < 0 ? NULL : ranking_to_json(&hot);
}

json_t *window_to_json(const struct window *window, enum rank_by by, size_t limit)
{
    return json_pack("{sI sf so so}", "start", (json_int_t)window->start, "seconds",
                     rounded(window->seconds, 1e6), "metrics", metrics_to_json(window), "hot",
                     hot_to_json(window->profile, by, limit));
}

json_t *live_window_to_json(const struct window *window, enum rank_by by, size_t limit)
{
    CLEANUP(json_decref) json_t *json = window_to_json(window, by, limit);
    CLEANUP(json_decref) json_t *findings = json_array();
    for (size_t i = 0; i < window->finding_count; i++)
        if (json_array_append_new(findings, finding_to_json(&window->findings[i])) < 0)
            return NULL;
    return json_object_set(json, "findings", findings) < 0 ? NULL : TAKE(json);
}

static int findings_from_json(struct window *window, const json_t *list)
{
    int status = 0;
    for (size_t i = 0; i < json_array_size(list) && status == 0; i++) {
        struct finding finding = finding_from_json(json_array_get(list, i));
        status = window_add_finding(window, &finding);
    }
    return status;
}

struct value value_from_json(const json_t *reading)
{
    return value_make(value_state_parse(json_get_text(reading, "state")),
                      json_get_number(reading, "value"), json_get_number(reading, "coverage"));
}

static void reading_from_json(struct window *window, const struct metric *metric,
                              const json_t *json)
{
    const json_t *content = json_object_get(json, "value");
    struct value value = value_from_json(json);
    if (value_is_present(value) && metric->kind != METRIC_TEXT && !json_is_number(content))
        value = value_missing(VALUE_UNAVAILABLE);
    window_set_text(window, metric->name, json_string_value(content), value);
}

int window_from_json(const json_t *json, struct catalogue *catalogue, struct window **out,
                     struct error *err)
{
    const json_t *metrics = json_object_get(json, "metrics");
    if (!json_is_object(metrics) || json_get_number(json, "seconds") <= 0)
        return error_set(err, -EBADMSG, "the window lacks its metrics or its length");
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    if (!window || findings_from_json(window, json_object_get(json, "findings")) < 0)
        return error_no_memory(err);
    window->start = json_get_integer(json, "start");
    window->seconds = json_get_number(json, "seconds");
    for (size_t i = 0; i < catalogue->count; i++)
        reading_from_json(window, &catalogue->metrics[i],
                          json_object_get(metrics, catalogue->metrics[i].name));
    *out = TAKE(window);
    return 0;
}
