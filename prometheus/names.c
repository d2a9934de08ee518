#include "prometheus/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static const struct shipped {
    const char *name;
    enum metric_kind kind;
    const char *stem; /* NULL if it is the name */
    const char *help;
} shipped[] = {
    {"cpu_seconds", METRIC_COUNT, NULL, "CPU time in tasks and interrupts"},
    {"page_faults", METRIC_COUNT, NULL, "Page faults, minor and major"},
    {"major_faults", METRIC_COUNT, NULL, "Page faults that waited for storage"},
    {"context_switches", METRIC_COUNT, NULL, "Switches from one task to another"},
    {"cpu_migrations", METRIC_COUNT, NULL, "Moves of a task to another CPU"},
    {"cycles", METRIC_COUNT, NULL, "Unhalted cycles, user and kernel"},
    {"instructions", METRIC_COUNT, NULL, "Retired instructions, user and kernel"},
    {"ipc", METRIC_GAUGE, "instructions_per_cycle", NULL},
    {"llc_misses", METRIC_COUNT, NULL, "Requests that missed the last-level cache"},
    {"llc_mpki", METRIC_GAUGE, "llc_misses_per_instruction",
     "Last-level cache misses over instructions"},
    {"branch_misses", METRIC_COUNT, NULL, "Mispredicted branches"},
    {"flops", METRIC_GAUGE, "flop_per_second", NULL},
    {"mem_bytes_per_sec", METRIC_GAUGE, "memory_bytes_per_second", NULL},
    {"mem_read_bytes_per_sec", METRIC_GAUGE, "memory_read_bytes_per_second", NULL},
    {"mem_write_bytes_per_sec", METRIC_GAUGE, "memory_write_bytes_per_second", NULL},
    {"package_watts", METRIC_GAUGE, NULL, NULL},
    {"dram_watts", METRIC_GAUGE, NULL, NULL},
    {"profile_samples", METRIC_COUNT, NULL, "Samples behind the hot functions"},
    {"profile_cut_off_pct", METRIC_GAUGE, "profile_cut_off_ratio", NULL},
    {"jobs_running", METRIC_GAUGE, NULL, NULL},
    {"jobs_system_cores", METRIC_GAUGE, NULL, NULL},
    {"jobs_unattributed_cores", METRIC_GAUGE, NULL, NULL},
    {"regressions", METRIC_GAUGE, NULL, NULL},
    {"agent_up", METRIC_GAUGE, NULL, NULL},
    {"agent_cpu_pct", METRIC_GAUGE, "agent_cpu_ratio", NULL},
    {"agent_sampling_pct", METRIC_GAUGE, "agent_sampling_ratio", NULL},
    {"agent_rss_bytes", METRIC_GAUGE, "agent_resident_memory_bytes", NULL},
    {"agent_lost_pct", METRIC_GAUGE, "agent_lost_samples_ratio",
     "Share of the samples lost to full rings or throttling; 1 if the profile is missing"},
    {"agent_coverage_pct", METRIC_GAUGE, "agent_coverage_ratio", NULL},
    {"agent_dropped", METRIC_COUNT, NULL, "Entries that full tables and queues evicted or refused"},
    {"agent_unstored_windows", METRIC_GAUGE, NULL, NULL},
    {"agent_troubles", METRIC_GAUGE, NULL, NULL},
};

static bool is_in(const struct metric *metric, const char *group)
{
    return strcmp(metric->group, group) == 0;
}

/* A site may use the name of a preset that it has turned off, and mean something else by it. */
static const struct shipped *shipped_find(const struct metric *metric)
{
    for (size_t i = 0; i < ARRAY_SIZE(shipped) && !is_in(metric, GROUP_SITE); i++)
        if (strcmp(shipped[i].name, metric->name) == 0 && shipped[i].kind == metric->kind)
            return &shipped[i];
    return NULL;
}

/* Prometheus gives these a meaning, or a count's families end in them. */
static bool has_reserved_end(const char *name)
{
    static const char *const ends[] = {"_total",   "_count", "_sum",        "_bucket",
                                       "_created", "_info",  "_per_second", "_value"};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        if (text_ends_with(name, ends[i]))
            return true;
    return false;
}

/* The catalogue refuses names that differ only in case. */
static void site_stem(const struct metric *metric, char *out, size_t size)
{
    snprintf(out, size, "site_%s", metric->name);
    for (char *next = out; *next; next++)
        *next = (char)tolower(*next);
    if (metric->kind != METRIC_COUNT && has_reserved_end(out))
        snprintf(out + strlen(out), size - strlen(out), "_value");
}

static double divisor_of(const struct shipped *known)
{
    if (text_ends_with(known->name, "_pct"))
        return 100;
    return text_ends_with(known->name, "_mpki") ? 1000 : 1;
}

struct prometheus_name prometheus_name_in(enum name_scope scope, const struct metric *metric)
{
    static const char *const prefixes[] = {"perfgauge_", "perfgauge_socket_", "perfgauge_job_"};
    const char *prefix = prefixes[scope];
    const struct shipped *known = shipped_find(metric);
    struct prometheus_name name = {.divisor = known ? divisor_of(known) : 1,
                                   .help = known ? known->help : NULL};
    char stem[METRIC_MAX_NAME + sizeof "site__value"];
    if (known)
        TEXT_COPY(stem, known->stem ? known->stem : known->name);
    else
        site_stem(metric, stem, sizeof stem);

    bool is_count = metric->kind == METRIC_COUNT;
    if (is_count && scope != SCOPE_JOB)
        snprintf(name.total, sizeof name.total, "%s%s_total", prefix, stem);
    if (strcmp(stem, "cpu_seconds") == 0)
        snprintf(name.gauge, sizeof name.gauge, "%scpu_cores", prefix);
    else
        snprintf(name.gauge, sizeof name.gauge, "%s%s%s", prefix, stem,
                 is_count ? "_per_second" : "");
    return name;
}

/* The "cores" of "job3_cores", or NULL if the metric is in no such slot. */
static const char *slot_member(const struct metric *metric, const char *group, const char *prefix)
{
    if (!is_in(metric, group) || !text_starts_with(metric->name, prefix))
        return NULL;
    const char *number = metric->name + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    return digits > 0 && number[digits] == '_' ? number + digits + 1 : NULL;
}

bool prometheus_is_direct(const struct metric *metric)
{
    /* An age would stand still on a page that is made once; the window's end says it. */
    return metric->kind != METRIC_TEXT && strcmp(metric->name, "agent_age_sec") != 0 &&
           !(is_in(metric, GROUP_JOBS) && strcmp(metric->name, "jobs_other_cores") == 0) &&
           !slot_member(metric, GROUP_HOT, "hot") && !slot_member(metric, GROUP_JOBS, "job");
}

static struct family_name family_from(struct prometheus_name name)
{
    struct family_name family;
    TEXT_COPY(family.text, name.total[0] ? name.total : name.gauge);
    return family;
}

static struct family_name slot_family(const struct catalogue *catalogue,
                                      const struct metric *metric)
{
    if (metric->kind == METRIC_TEXT || !(is_in(metric, GROUP_HOT) || is_in(metric, GROUP_JOBS)))
        return (struct family_name){""};
    if (is_in(metric, GROUP_HOT))
        return (struct family_name){FAMILY_HOT};
    const char *member = slot_member(metric, GROUP_JOBS, "job");
    int index = member && strcmp(member, "cores") != 0 ? catalogue_find(catalogue, member) : -1;
    if (index < 0)
        return (struct family_name){"perfgauge_job_cpu_cores"};
    return family_from(prometheus_name_in(SCOPE_JOB, &catalogue->metrics[index]));
}

struct family_name prometheus_family_of(const struct catalogue *catalogue, size_t index)
{
    const struct metric *metric = &catalogue->metrics[index];
    if (!prometheus_is_direct(metric))
        return slot_family(catalogue, metric);
    int socket = catalogue_socket_of(catalogue, index);
    return family_from(socket < 0 ? prometheus_name_in(SCOPE_NODE, metric)
                                  : prometheus_name_in(SCOPE_SOCKET, metric - socket - 1));
}
