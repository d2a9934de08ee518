#include "agent/edition.h"

#include <string.h>

#include "agent/capabilities.h"
#include "host/clock.h"
#include "profiler/protocol.h"

int edition_load(const char *path, struct edition **out, struct error *err)
{
    CLEANUP(edition_release) struct edition *edition = calloc(1, sizeof *edition);
    if (!edition)
        return error_no_memory(err);
    edition->references = 1;
    edition->read_ns = clock_monotonic_ns();
    struct foreign_folders foreign = {0};
    int status = config_load(path, &edition->config, err);
    if (status == 0)
        status = setup_create(edition->config, false, &edition->setup, err);
    if (status == 0)
        status = setup_check_writers(edition->setup, &foreign, err);
    if (status < 0)
        return status;
    edition->needs = capabilities_needed(edition->setup, foreign);
    access_add_setting(&edition->trusted, edition->config->root, "trusted_users");
    access_add_setting(&edition->pausers, edition->config->root, "pause_users");
    if (edition->config->alerts.is_enabled)
        hook_options_look_up(&edition->config->hook);
    *out = TAKE(edition);
    return 0;
}

struct edition *edition_retain(struct edition *edition)
{
    edition->references++;
    return edition;
}

void edition_release(struct edition *edition)
{
    if (!edition || --edition->references > 0)
        return;
    setup_destroy(edition->setup);
    config_destroy(edition->config);
    free(edition);
}

int edition_check_successor(const struct edition *edition, const struct edition *next,
                            struct error *err)
{
    const struct config *old = edition->config;
    const struct config *new = next->config;
    if (old->path[0] && !new->path[0])
        return error_set(err, -ENOENT, "%s is missing; an empty file would give the defaults",
                         old->source);
    const struct mounts *old_mounts = &edition->setup->node->mounts;
    const struct mounts *new_mounts = &next->setup->node->mounts;
    const struct {
        const char *key;
        const char *old;
        const char *new;
    } fixed[] = {
        {"socket", old->socket, new->socket},
        {"state_dir", old->state_dir, new->state_dir},
        {"procfs", old_mounts->procfs, new_mounts->procfs},
        {"cgroupfs", old_mounts->cgroupfs, new_mounts->cgroupfs},
        {"tracefs", old_mounts->tracefs, new_mounts->tracefs},
        {"pod_logs", old_mounts->pod_logs, new_mounts->pod_logs},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (strcmp(fixed[i].old, fixed[i].new) == 0)
            continue;
        error_format(err, 0, "a change needs a restart; until then it has to stay \"%.200s\"",
                     fixed[i].old);
        return settings_blame(new->root, fixed[i].key, -EINVAL, err);
    }
    return 0;
}

static bool profiles_equal(const struct setup *left, const struct setup *right)
{
    if (!hot_options_equal(&left->config->hot, &right->config->hot))
        return false;
    if (left->profile != PROFILE_ON || right->profile != PROFILE_ON)
        return left->profile == right->profile;
    CLEANUP(json_decref) json_t *ours = profiler_options_to_json(&left->profiler);
    CLEANUP(json_decref) json_t *theirs = profiler_options_to_json(&right->profiler);
    return json_equal(ours, theirs);
}

/* Counters are laid out around the profile's event, and share the PMU in steps of the interval. */
static bool counters_equal(const struct setup *left, const struct setup *right)
{
    bool shares_pmu = setup_samples_on_pmu(left);
    return plan_equal(left->plan, right->plan) && shares_pmu == setup_samples_on_pmu(right) &&
           (!shares_pmu || strcmp(left->profiler.event, right->profiler.event) == 0) &&
           left->config->should_share == right->config->should_share &&
           left->config->interval_ns == right->config->interval_ns;
}

unsigned edition_compare(const struct edition *edition, const struct edition *next)
{
    const struct config *old = edition->config;
    const struct config *new = next->config;
    bool is_same_interval = old->interval_ns == new->interval_ns;
    const struct {
        enum change change;
        bool is_same;
    } parts[] = {
        {CHANGE_INTERVAL, is_same_interval},
        {CHANGE_METRICS, catalogue_equal(edition->setup->catalogue, next->setup->catalogue)},
        {CHANGE_COUNTERS, counters_equal(edition->setup, next->setup)},
        {CHANGE_PROFILE, profiles_equal(edition->setup, next->setup)},
        {CHANGE_JOBS, settings_equal(old->root, new->root, "jobs")},
        {CHANGE_WALL, settings_equal(old->root, new->root, "wall")},
        {CHANGE_BUDGET, old->cpu_budget_pct == new->cpu_budget_pct},
        {CHANGE_HISTORY, old->history.max_bytes == new->history.max_bytes},
        {CHANGE_ALERTS, settings_equal(old->root, new->root, "alerts") &&
                            hook_options_equal(&old->hook, &new->hook)},
        {CHANGE_SPOOL, settings_equal(old->root, new->root, "spool")},
        {CHANGE_STATSD, settings_equal(old->root, new->root, "statsd") &&
                            (!new->statsd.address || (is_same_interval && old->top == new->top))},
        {CHANGE_PROMETHEUS, settings_equal(old->root, new->root, "prometheus") &&
                                (!prometheus_is_on(&new->prometheus) || is_same_interval)},
        {CHANGE_ACCESS, access_equal(&edition->trusted, &next->trusted) &&
                            access_equal(&edition->pausers, &next->pausers) &&
                            old->max_pause_ns == new->max_pause_ns},
    };
    unsigned changes = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        changes |= parts[i].is_same ? 0 : parts[i].change;
    return changes;
}

json_t *changes_to_json(unsigned changes)
{
    static const char *const names[] = {"interval", "metrics", "counters", "profile", "jobs",
                                        "history",  "alerts",  "spool",    "statsd",  "prometheus",
                                        "access",   "wall",    "budget"};
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (changes >> i & 1)
            json_array_append_new(list, json_string(names[i]));
    return list;
}

void changes_describe(const json_t *changed, struct buffer *out)
{
    buffer_append_text(out, json_array_size(changed) ? "changed: " : "nothing has changed");
    for (size_t i = 0; i < json_array_size(changed); i++) {
        const char *name = json_string_value(json_array_get(changed, i));
        buffer_printf(out, "%s%s", i ? ", " : "", name ? name : "?");
    }
}
