#include "alerts/watch/policy.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "alerts/quantity.h"
#include "base/hash.h"

#define DEFAULT_ACCEPT_SECONDS 86400.0

enum {
    LAPSE_WINDOWS = 30,
    LEAST_LAPSE_SECONDS = 60,
};

typedef int number_parse_fn(const char *text, double *out, struct error *err);

static int key_blame(cfg_t *section, const char *key, struct error *err)
{
    if (cfg_title(section))
        error_prepend(err, "%s", key);
    return settings_blame(section, key, -EINVAL, err);
}

/* Leaves `*out` alone if the key is not set. */
static int number_get(cfg_t *section, const char *key, number_parse_fn *parse, double *out,
                      struct error *err)
{
    const struct setting *setting = settings_get(section, key);
    return setting && parse(setting->text, out, err) < 0 ? key_blame(section, key, err) : 0;
}

static int persistence_get(cfg_t *section, double interval_seconds, unsigned *out,
                           struct error *err)
{
    double seconds = 0;
    int status = number_get(section, "duration", quantity_parse_seconds, &seconds, err);
    if (status == 0 && seconds > 0)
        *out = (unsigned)ceil(seconds / interval_seconds);
    return status;
}

static int metric_refuse(const char *name, const struct catalogue *catalogue, bool is_of_jobs,
                         struct error *err)
{
    struct suggestion nearest = {.wanted = text_starts_with(name, "perf_") ? name + 5 : name};
    for (size_t i = 0; i < catalogue->count; i++)
        if (catalogue->metrics[i].kind != METRIC_TEXT)
            suggestion_offer(&nearest, catalogue->metrics[i].name);
    return error_set(err, -EINVAL, "%s no metric \"%.80s\"%s",
                     is_of_jobs ? "a job has" : "there is", name,
                     nearest.best[0] ? suggestion_hint(&nearest).text
                     : is_of_jobs    ? "; only the counters' metrics are counted for each job"
                                     : "; `perfgauge metrics` lists those of this config");
}

static int metric_take(struct rule *rule, const char *name, const struct watch_request *request,
                       struct error *err)
{
    const struct catalogue *catalogue =
        rule->job[0] ? request->usage_catalogue : request->catalogue;
    if (!catalogue)
        return error_set(err, -EINVAL, "it has a job, but jobs are not counted");
    int index = catalogue_find(catalogue, name);
    if (index < 0)
        return metric_refuse(name, catalogue, rule->job[0], err);
    const struct metric *metric = &catalogue->metrics[index];
    if (metric->kind == METRIC_TEXT)
        return error_set(err, -EINVAL, "%s is a text, and a rule needs a number", name);
    if (strcmp(metric->group, GROUP_ALERTS) == 0)
        return error_set(err, -EINVAL, "%s comes from the rules, so none can watch it", name);
    rule->is_count = metric->kind == METRIC_COUNT;
    TEXT_COPY(rule->metric, metric->name);
    TEXT_COPY(rule->title, metric->title);
    snprintf(rule->units, sizeof rule->units, "%s%s", metric->units, rule->is_count ? "/sec" : "");
    text_make_printable(rule->title);
    text_make_printable(rule->units);
    return 0;
}

static int subject_read(struct rule *rule, cfg_t *section, const struct watch_request *request,
                        struct error *err)
{
    if (!TEXT_COPY(rule->name, cfg_title(section)) || !rule->name[0]) {
        error_format(err, 0, "its name must have 1 to %zu characters", sizeof rule->name - 1);
        return settings_blame(section, NULL, -EINVAL, err);
    }
    text_make_printable(rule->name);
    const struct setting *metric, *job = settings_get(section, "job");
    if (job && (!TEXT_COPY(rule->job, job->text) || !rule->job[0])) {
        error_format(err, 0, "must have 1 to %zu characters, such as \"web*\"",
                     sizeof rule->job - 1);
        return key_blame(section, "job", err);
    }
    int status = settings_require(section, "metric", &metric, err);
    if (status == 0 && metric_take(rule, metric->text, request, err) < 0)
        return settings_blame(section, "metric", -EINVAL, err);
    return status;
}

static int severity_read(struct rule *rule, cfg_t *section, struct error *err)
{
    const char *text = settings_text(section, "severity", "warning");
    for (int i = FINDING_WARNING; i <= FINDING_CRITICAL; i++)
        if (strcasecmp(text, finding_severity_name((enum finding_severity)i)) == 0) {
            rule->severity = (enum finding_severity)i;
            return 0;
        }
    error_format(err, 0, "\"%.80s\" is not warning or critical", text);
    return key_blame(section, "severity", err);
}

static int limit_read(struct rule *rule, cfg_t *section, const struct policy *policy,
                      struct error *err)
{
    struct threshold_settings *settings = &rule->threshold;
    settings->is_upper = settings_get(section, "above");
    settings->persistence = THRESHOLD_DEFAULT_PERSISTENCE;
    const char *key = settings->is_upper ? "above" : "below";
    const char *const others[] = {"below", "direction", "min_effect"};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (strcmp(others[i], key) != 0 && settings_get(section, others[i])) {
            error_format(err, 0, "%s and %s do not go together; make two rules", key, others[i]);
            return settings_blame(section, others[i], -EINVAL, err);
        }
    int status = number_get(section, key, quantity_parse, &settings->limit, err);
    if (status < 0)
        return status;
    return persistence_get(section, policy->interval_seconds, &settings->persistence, err);
}

static int shift_read(struct rule *rule, cfg_t *section, const struct policy *policy,
                      struct error *err)
{
    struct detector_settings *settings = &rule->detector;
    *settings = policy->detector;
    const char *direction = settings_text(section, "direction", "both");
    if (quantity_parse_direction(direction, &settings->direction, err) < 0)
        return key_blame(section, "direction", err);
    int status =
        number_get(section, "min_effect", quantity_parse_effect, &settings->min_effect, err);
    if (status < 0)
        return status;
    return persistence_get(section, policy->interval_seconds, &settings->persistence, err);
}

static uint64_t rule_key(const struct rule *rule)
{
    char text[320];
    snprintf(text, sizeof text, "%s\n%s\n%s\n%d %d %.17g", rule->name, rule->metric, rule->job,
             rule->detector.direction, rule->threshold.is_upper, rule->threshold.limit);
    return hash_text(text);
}

static int rule_add(struct policy *policy, cfg_t *section, const struct watch_request *request,
                    struct error *err)
{
    if (policy->rule_count == POLICY_MAX_RULES) {
        error_format(err, 0, "there may be %d rules at most", POLICY_MAX_RULES);
        return settings_blame(section, NULL, -EINVAL, err);
    }
    struct rule *rule = ARRAY_PUSH(policy->rules, policy->rule_count);
    if (!rule)
        return error_no_memory(err);
    rule->is_threshold = settings_get(section, "above") || settings_get(section, "below");
    int status = subject_read(rule, section, request, err);
    if (status == 0)
        status = severity_read(rule, section, err);
    if (status == 0)
        status = (rule->is_threshold ? limit_read : shift_read)(rule, section, policy, err);
    rule->key = rule_key(rule);
    policy->node_rule_count += !rule->job[0];
    return status;
}

static int ignored_read(struct policy *policy, cfg_t *section, struct error *err)
{
    if (cfg_size(section, "ignore") > POLICY_MAX_IGNORED) {
        error_format(err, 0, "may have %d patterns at most", POLICY_MAX_IGNORED);
        return key_blame(section, "ignore", err);
    }
    const struct setting *item;
    for (unsigned i = 0; (item = settings_item(section, "ignore", i)); i++) {
        char **pattern = ARRAY_PUSH(policy->ignored, policy->ignored_count);
        if (!pattern || !(*pattern = strdup(item->text)))
            return error_no_memory(err);
    }
    return 0;
}

static int section_read(struct policy *policy, const struct watch_request *request,
                        struct error *err)
{
    cfg_t *section = request->options->section;
    int status = number_get(section, "min_effect", quantity_parse_effect, &policy->min_effect, err);
    if (policy->min_effect > 0)
        policy->detector.min_effect = policy->min_effect;
    if (status == 0)
        status =
            persistence_get(section, policy->interval_seconds, &policy->detector.persistence, err);
    if (status == 0)
        status = number_get(section, "accept_after", quantity_parse_seconds,
                            &policy->accept_seconds, err);
    if (status == 0)
        status = ignored_read(policy, section, err);
    for (unsigned i = 0; status == 0 && i < cfg_size(section, "rule"); i++)
        status = rule_add(policy, cfg_getnsec(section, "rule", i), request, err);
    return status;
}

int policy_init(struct policy *policy, const struct watch_request *request, struct error *err)
{
    *policy = (struct policy){
        .watches_workloads = request->options->watches_workloads,
        .interval_seconds = (double)request->interval_ns / NS_PER_SEC,
        .accept_seconds = DEFAULT_ACCEPT_SECONDS,
        .detector = detector_defaults(),
    };
    /* Findings are accepted by the clock, since a detector sees no idle windows. */
    policy->detector.accept_after = UINT_MAX;
    return request->options->section ? section_read(policy, request, err) : 0;
}

void policy_deinit(struct policy *policy)
{
    for (size_t i = 0; i < policy->ignored_count; i++)
        free(policy->ignored[i]);
    free(policy->ignored);
    free(policy->rules);
}

bool pattern_fits(const char *pattern, const char *workload, const struct job *job)
{
    const char *const names[] = {workload, job->id, job->alias, job->name};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i][0] && (strcmp(pattern, names[i]) == 0 || fnmatch(pattern, names[i], 0) == 0))
            return true;
    return false;
}

bool policy_ignores(const struct policy *policy, const char *workload, const struct job *job)
{
    for (size_t i = 0; i < policy->ignored_count; i++)
        if (pattern_fits(policy->ignored[i], workload, job))
            return true;
    return false;
}

bool policy_wants(const struct policy *policy, const char *workload, const struct job *job)
{
    if (policy->watches_workloads && !policy_ignores(policy, workload, job))
        return true;
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i].job[0] && pattern_fits(policy->rules[i].job, workload, job))
            return true;
    return false;
}

int64_t policy_lapse_seconds(const struct policy *policy)
{
    return llround(fmax(LAPSE_WINDOWS * policy->interval_seconds, LEAST_LAPSE_SECONDS));
}

bool rule_measure(const struct rule *rule, const struct window *window, double *out)
{
    struct value value = window_get(window, rule->metric);
    if (!value_is_present(value) || window->seconds <= 0)
        return false;
    *out = rule->is_count ? value.number / window->seconds : value.number;
    return isfinite(*out) && (value.state == VALUE_EXACT || value.coverage >= LEAST_COVERAGE);
}
