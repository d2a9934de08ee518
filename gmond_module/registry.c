#include "gmond_module/registry.h"

#include <apr_strings.h>
#include <regex.h>
#include <string.h>
#include <strings.h>

#include "gmond_module/vitals.h"
#include "gmond_module/wording.h"

enum {
    VITAL_TMAX_SEC = 60,
    MESSAGE_BYTES = 80, /* about; `gmond -b` adds these up */
};

#define SHIPPED_MATCH "^" WORDING_PREFIX "agent_"

static void describe(apr_pool_t *pool, const struct metric *metric, Ganglia_25metric *out)
{
    struct wording wording = wording_of(metric);
    int vital = vital_find(metric->name);
    *out = (Ganglia_25metric){
        .name = apr_pstrdup(pool, wording.name),
        .tmax = VITAL_TMAX_SEC,
        .type = vital < 0 ? GANGLIA_VALUE_UNKNOWN : GANGLIA_VALUE_DOUBLE,
        .units = apr_pstrdup(pool, wording.units),
        .slope = apr_pstrdup(pool, "both"),
        .fmt = apr_pstrdup(pool, vital < 0 ? "" : vital_format(vital)),
        .msg_size = MESSAGE_BYTES,
        .desc = apr_pstrdup(pool, wording.description),
        .metadata = (int *)apr_table_make(pool, 1),
    };
    MMETRIC_ADD_METADATA(out, MGROUP, wording.group);
}

Ganglia_25metric *registry_build(apr_pool_t *pool, const struct catalogue *health,
                                 const struct catalogue *catalogue)
{
    size_t size = (VITAL_COUNT + catalogue->count + 1) * sizeof(Ganglia_25metric);
    Ganglia_25metric *table = apr_palloc(pool, size);
    if (!table)
        return NULL;
    memset(table, 0, size);
    for (size_t i = 0; i < health->count; i++) {
        int vital = vital_find(health->metrics[i].name);
        if (vital >= 0)
            describe(pool, &health->metrics[i], &table[vital]);
    }
    Ganglia_25metric *next = table + VITAL_COUNT;
    for (size_t i = 0; i < catalogue->count; i++)
        if (vital_find(catalogue->metrics[i].name) < 0)
            describe(pool, &catalogue->metrics[i], next++);
    return table;
}

static cfg_t *add_entry(cfg_t *group)
{
    cfg_value_t *value = cfg_setopt(group, cfg_getopt(group, "metric"), NULL);
    return value ? value->section : NULL;
}

/* gmond takes a title only from its config, so the shipped pattern becomes one entry a vital. */
static void spell_out_vitals(cfg_t *group, cfg_t *pattern, const struct catalogue *health)
{
    double threshold = cfg_getfloat(pattern, "value_threshold");
    cfg_setstr(pattern, "name_match", NULL);
    for (size_t i = 0; i < health->count; i++) {
        cfg_t *entry = i == 0 ? pattern : add_entry(group);
        if (!entry)
            return;
        struct wording wording = wording_of(&health->metrics[i]);
        cfg_setstr(entry, "name", wording.name);
        cfg_setstr(entry, "title", wording.title);
        cfg_setfloat(entry, "value_threshold", threshold);
    }
}

static bool is_shipped_pattern(cfg_t *entry)
{
    const char *pattern = cfg_getstr(entry, "name_match");
    return pattern && strcmp(pattern, SHIPPED_MATCH) == 0 && !cfg_getstr(entry, "title");
}

/* gmond's patterns are PCRE. One that POSIX would read otherwise counts as a match. */
static bool may_match(const char *pattern, const Ganglia_25metric *metrics)
{
    regex_t regex;
    if (strchr(pattern, '\\') || strstr(pattern, "(?") ||
        regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    while (metrics->name && regexec(&regex, metrics->name, 0, NULL, 0) != 0)
        metrics++;
    regfree(&regex);
    return metrics->name != NULL;
}

static bool may_select(cfg_t *entry, const Ganglia_25metric *metrics)
{
    const char *pattern = cfg_getstr(entry, "name_match");
    if (pattern)
        return may_match(pattern, metrics);
    const char *name = cfg_getstr(entry, "name");
    for (; name && metrics->name; metrics++)
        if (strncasecmp(metrics->name, name, strlen(name)) == 0)
            return true;
    return false;
}

static bool group_may_select(cfg_t *group, const Ganglia_25metric *metrics)
{
    for (unsigned i = 0; i < cfg_size(group, "metric"); i++)
        if (may_select(cfg_getnsec(group, "metric", i), metrics))
            return true;
    return false;
}

/*
 * A group that sends nothing is never rescheduled, and that makes gmond forget the timers of the
 * groups before it. A spare heartbeat is the least that such a group can send.
 */
static void keep_on_schedule(cfg_t *group, const Ganglia_25metric *unsent)
{
    cfg_t *entry = group_may_select(group, unsent) ? add_entry(group) : NULL;
    if (entry)
        cfg_setstr(entry, "name", "heartbeat");
}

void registry_fit_groups(cfg_t *gmond_config, const Ganglia_25metric *table,
                         const struct catalogue *health)
{
    for (unsigned i = 0; i < cfg_size(gmond_config, "collection_group"); i++) {
        cfg_t *group = cfg_getnsec(gmond_config, "collection_group", i);
        for (unsigned j = 0; j < cfg_size(group, "metric"); j++) {
            cfg_t *entry = cfg_getnsec(group, "metric", j);
            if (is_shipped_pattern(entry))
                spell_out_vitals(group, entry, health);
        }
        keep_on_schedule(group, table + VITAL_COUNT);
    }
}

int registry_resend_sec(cfg_t *gmond_config, const Ganglia_25metric *table)
{
    long least_sec = VITAL_TMAX_SEC;
    for (unsigned i = 0; i < cfg_size(gmond_config, "collection_group"); i++) {
        cfg_t *group = cfg_getnsec(gmond_config, "collection_group", i);
        long threshold_sec = cfg_getint(group, "time_threshold");
        if (threshold_sec > 0 && group_may_select(group, table))
            least_sec = MIN(least_sec, threshold_sec);
    }
    return (int)least_sec;
}
