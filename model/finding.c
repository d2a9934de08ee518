#include "model/finding.h"

#include <string.h>

#include "base/text.h"
#include "model/json.h"

static const char *const kinds[] = {"shift", "function", "threshold"};
static const char *const states[] = {"open", "recovered", "accepted", "lapsed"};
static const char *const severities[] = {"warning", "critical"};

const char *finding_state_name(enum finding_state state)
{
    return states[state];
}

const char *finding_severity_name(enum finding_severity severity)
{
    return severities[severity];
}

void finding_hide(struct finding *finding)
{
    finding->is_hidden = true;
    if (finding->workload[0])
        TEXT_COPY(finding->workload, "[hidden]");
    finding->job = (struct job){.uid = JOB_NO_UID};
    finding->job_percent = 0;
    finding->usual_run = 0;
    finding->usual_job[0] = finding->function[0] = finding->binary[0] = '\0';
    finding->build_before[0] = finding->build_after[0] = '\0';
}

static json_t *culprit_to_json(const struct finding *f)
{
    return json_pack(
        "{so so so so so so so so}", "job",
        f->job.run != RUN_UNATTRIBUTED ? job_to_json(&f->job) : json_null(), "job_percent",
        f->job_percent > 0 ? json_from_number(f->job_percent) : json_null(), "usual_job",
        json_text_or_null(f->usual_job), "usual_run", json_integer_or_null((int64_t)f->usual_run),
        "function", json_text_or_null(f->function), "binary", json_text_or_null(f->binary),
        "build_before", json_text_or_null(f->build_before), "build_after",
        json_text_or_null(f->build_after));
}

json_t *finding_to_json(const struct finding *f)
{
    CLEANUP(json_decref)
    json_t *json = json_pack(
        "{sI ss ss ss so so so so so so so so so so so so so so sb}", "id", (json_int_t)f->id,
        "kind", kinds[f->kind], "state", states[f->state], "severity", severities[f->severity],
        "text", json_from_text(finding_describe(f).text), "command",
        json_text_or_null(finding_command(f).text), "rule", json_text_or_null(f->rule), "metric",
        json_from_text(f->metric), "title", json_from_text(f->title), "units",
        json_from_text(f->units), "workload", json_text_or_null(f->workload), "before",
        json_from_number(f->before), "after", json_from_number(f->after), "usual_from",
        json_integer_or_null(f->usual_from), "usual_to", json_integer_or_null(f->usual_to), "time",
        json_integer(f->since), "detected_at", json_integer(f->detected_at), "closed_at",
        json_integer_or_null(f->closed_at), "names_hidden", f->is_hidden);
    return json_object_update_new(json, culprit_to_json(f)) < 0 ? NULL : TAKE(json);
}

/* A name from a later release becomes `fallback`. */
static int name_find(const char *const *names, size_t count, const char *name, int fallback)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    return fallback;
}

#define NAME_FROM_JSON(names, json, key, fallback)                                                 \
    name_find((names), ARRAY_SIZE(names), json_get_text((json), (key)), (fallback))

/* Within a range in which sums of times cannot overflow. */
static int64_t time_get(const json_t *json, const char *key)
{
    return MIN(MAX(json_get_integer(json, key), 0), INT64_C(1) << 40);
}

struct finding finding_from_json(const json_t *json)
{
    struct finding f = {
        .id = (uint64_t)json_get_integer(json, "id"),
        .kind = NAME_FROM_JSON(kinds, json, "kind", FINDING_SHIFT),
        .state = NAME_FROM_JSON(states, json, "state", FINDING_LAPSED),
        .severity = NAME_FROM_JSON(severities, json, "severity", FINDING_WARNING),
        .is_hidden = json_is_true(json_object_get(json, "names_hidden")),
        .before = json_get_number(json, "before"),
        .after = json_get_number(json, "after"),
        .usual_from = time_get(json, "usual_from"),
        .usual_to = time_get(json, "usual_to"),
        .since = time_get(json, "time"),
        .detected_at = time_get(json, "detected_at"),
        .closed_at = time_get(json, "closed_at"),
        .job = job_from_json(json_object_get(json, "job")),
        .job_percent = json_get_number(json, "job_percent"),
        .usual_run = (uint64_t)json_get_integer(json, "usual_run"),
    };
    TEXT_FROM_JSON(f.rule, json, "rule");
    TEXT_FROM_JSON(f.metric, json, "metric");
    TEXT_FROM_JSON(f.title, json, "title");
    TEXT_FROM_JSON(f.units, json, "units");
    TEXT_FROM_JSON(f.workload, json, "workload");
    TEXT_FROM_JSON(f.usual_job, json, "usual_job");
    TEXT_FROM_JSON(f.function, json, "function");
    TEXT_FROM_JSON(f.binary, json, "binary");
    TEXT_FROM_JSON(f.build_before, json, "build_before");
    TEXT_FROM_JSON(f.build_after, json, "build_after");
    return f;
}
