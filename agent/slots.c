#include "agent/slots.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/cores.h"
#include "model/label.h"
#include "model/ranking.h"

/* How much larger a job must be to take another's slot, so that equals do not take turns. */
#define LEAD_FACTOR 1.1

#define EXTRAS_KEY "slot_metrics"
#define NOBODY "(none)"

static const struct metric totals[] = {
    {"jobs_running", METRIC_GAUGE, GROUP_JOBS, "Jobs running", "jobs",
     "Jobs at the end of the window, idle services left out"},
    {"jobs_other_cores", METRIC_GAUGE, GROUP_JOBS, "Other jobs, CPU", "cores",
     "CPU use of the jobs that have no slot"},
    {"jobs_system_cores", METRIC_GAUGE, GROUP_JOBS, "System, CPU", "cores",
     "CPU use of the tasks that belong to no job"},
    {"jobs_unattributed_cores", METRIC_GAUGE, GROUP_JOBS, "Unattributed, CPU", "cores",
     "CPU use whose owner is not known"},
};

static const struct metric basics[] = {
    {"id", METRIC_TEXT, GROUP_JOBS, "id", "", "The job in this slot; (none) if it is empty"},
    {"cores", METRIC_GAUGE, GROUP_JOBS, "CPU", "cores",
     "Its CPU time over the length of the whole window"},
    {"user", METRIC_TEXT, GROUP_JOBS, "user", "",
     "Its user, followed by (by environment) if the job has no cgroup"},
    {"frame", METRIC_TEXT, GROUP_JOBS, "hot function", "",
     "Its hottest function, as function [binary]; (none) if it had no sample"},
};

struct slot_name {
    char text[METRIC_MAX_NAME + 16];
};

static struct slot_name slot_name(int slot, const char *name)
{
    struct slot_name full;
    snprintf(full.text, sizeof full.text, "job%d_%s", slot + 1, name);
    return full;
}

static int slot_metric_add(struct catalogue *catalogue, int slot, struct metric metric,
                           struct error *err)
{
    struct slot_name name = slot_name(slot, metric.name);
    char title[160];
    snprintf(title, sizeof title, "Job %d, %s", slot + 1,
             metric.title[0] ? metric.title : metric.name);
    metric.name = name.text;
    metric.title = title;
    metric.group = GROUP_JOBS;
    int index = catalogue_add(catalogue, &metric, err);
    return MIN(index, 0);
}

static int refuse_extra(const char *name, const struct catalogue *usage_catalogue,
                        struct error *err)
{
    struct suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < usage_catalogue->count; i++)
        suggestion_offer(&nearest, usage_catalogue->metrics[i].name);
    return error_set(err, -EINVAL,
                     "\"%.80s\" is not a metric of the counters that this config turns on%s", name,
                     suggestion_hint(&nearest).text);
}

static int extra_add(struct catalogue *catalogue, int slot_count, const char *name,
                     const struct catalogue *usage_catalogue, struct error *err)
{
    int index = catalogue_find(usage_catalogue, name);
    int status = index < 0 ? refuse_extra(name, usage_catalogue, err) : 0;
    for (int slot = 0; slot < slot_count && status == 0; slot++)
        status = slot_metric_add(catalogue, slot, usage_catalogue->metrics[index], err);
    return status;
}

int slots_add_metrics(struct catalogue *catalogue, const struct jobs_options *options,
                      const struct catalogue *usage_catalogue, struct error *err)
{
    if (!options->is_enabled)
        return 0;
    if (options->slots > SLOTS_MAX)
        return error_set(err, -EINVAL, "there can be %d slots at most", SLOTS_MAX);
    int status = 0;
    for (size_t i = 0; i < ARRAY_SIZE(totals) && status >= 0; i++)
        status = catalogue_add(catalogue, &totals[i], err);
    for (int slot = 0; slot < options->slots; slot++)
        for (size_t i = 0; i < ARRAY_SIZE(basics) && status >= 0; i++)
            status = slot_metric_add(catalogue, slot, basics[i], err);
    for (unsigned i = 0; i < cfg_size(options->section, EXTRAS_KEY) && status >= 0; i++) {
        const struct setting *extra = settings_item(options->section, EXTRAS_KEY, i);
        if (extra_add(catalogue, options->slots, extra->text, usage_catalogue, err) < 0)
            status = error_wrap(err, -EINVAL, "%s: " EXTRAS_KEY, extra->where);
    }
    return MIN(status, 0);
}

static const struct usage *usage_find(const struct window *window, uint64_t run)
{
    for (size_t i = 0; i < window->usage_count; i++)
        if (window->usages[i].job.run == run)
            return &window->usages[i];
    return NULL;
}

/* A node has dozens of services that do nothing for days. */
static bool is_worth_showing(const struct window *window, const struct usage *usage)
{
    return run_is_job(usage->job.run) && (strcmp(usage->job.scheduler, "systemd") != 0 ||
                                          usage_cores(usage, window).number >= USAGE_IDLE_CORES);
}

/* The slots while a window is being filled. */
struct seating {
    const struct usage *holders[SLOTS_MAX]; /* NULL in a free one */
    int count;
};

static bool is_seated(const struct seating *seating, const struct usage *usage)
{
    for (int slot = 0; slot < seating->count; slot++)
        if (seating->holders[slot] == usage)
            return true;
    return false;
}

/* The first free slot, or else that of the smallest job if `usage` is clearly larger; or -1. */
static int slot_for(const struct seating *seating, const struct window *window,
                    const struct usage *usage)
{
    int chosen = -1;
    double limit = (usage_cores(usage, window).number - USAGE_IDLE_CORES) / LEAD_FACTOR;
    for (int slot = 0; slot < seating->count; slot++) {
        if (!seating->holders[slot])
            return slot;
        double cores = usage_cores(seating->holders[slot], window).number;
        if (cores <= limit) {
            chosen = slot;
            limit = cores;
        }
    }
    return chosen;
}

static struct seating seat(const struct slots *slots, const struct window *window)
{
    struct seating seating = {.count = slots->options->slots};
    for (int slot = 0; slot < seating.count; slot++) {
        const struct usage *usage = usage_find(window, slots->runs[slot]);
        if (usage && is_worth_showing(window, usage))
            seating.holders[slot] = usage;
    }
    /* The largest come first, so none that gets a slot here loses it again. */
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        if (!is_worth_showing(window, usage) || is_seated(&seating, usage))
            continue;
        int slot = slot_for(&seating, window, usage);
        if (slot >= 0)
            seating.holders[slot] = usage;
    }
    return seating;
}

static void fill_identity(struct window *window, int slot, const struct job *job)
{
    char id[sizeof job->id] = NOBODY;
    char name[sizeof job->user] = NOBODY;
    if (job) {
        label_text(job->id, id, sizeof id);
        label_text(job->user[0] ? job->user : "(unknown)", name, sizeof name);
    }
    /* Beside the user, so that the id stays one that `perfgauge job` takes. */
    char user[2 * sizeof name];
    snprintf(user, sizeof user, "%s%s", name,
             job && job->is_by_environment ? " (by environment)" : "");
    window_set_text(window, slot_name(slot, "id").text, id, value_exact(0));
    window_set_text(window, slot_name(slot, "user").text, user, value_exact(0));
}

static void fill_frame(struct window *window, int slot, const struct usage *usage)
{
    struct value trust = window_get(window, "profile_samples");
    CLEANUP(profile_destroy)
    struct profile *own = usage ? profile_of_run(window_published(window), usage->job.run) : NULL;
    CLEANUP(ranking_deinit) struct ranking hot;
    if (ranking_init(&hot, own, RANK_BY_FUNCTION, 1) < 0 || (usage && !own))
        trust = value_missing(VALUE_UNAVAILABLE);
    char label[LABEL_SIZE] = NOBODY;
    if (hot.count > 0)
        label_frame(hot.rows[0].frame, label);
    window_set_text(window, slot_name(slot, "frame").text, label, trust);
}

/* 0, unless no job could have a value either: gmond leaks for a metric that comes and goes. */
static struct value placeholder_for(const struct window *window, const char *name)
{
    const struct usage *system = usage_find(window, RUN_SYSTEM);
    struct value value = window_get(system ? system->window : window, name);
    return value.state <= VALUE_UNDEFINED ? value_exact(0) : value;
}

static void fill_slot(struct window *window, int slot, const struct usage *usage, cfg_t *section)
{
    fill_identity(window, slot, usage ? &usage->job : NULL);
    fill_frame(window, slot, usage);
    window_set(window, slot_name(slot, "cores").text,
               usage ? usage_cores(usage, window) : value_exact(0));
    for (unsigned i = 0; i < cfg_size(section, EXTRAS_KEY); i++) {
        const char *name = settings_item(section, EXTRAS_KEY, i)->text;
        window_set(window, slot_name(slot, name).text,
                   usage ? window_get(usage->window, name) : placeholder_for(window, name));
    }
}

static void fill_totals(struct window *window, const struct seating *seating)
{
    size_t running = 0;
    struct value other = value_exact(0);
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        struct value cores = usage_cores(usage, window);
        running += is_worth_showing(window, usage) && usage->job.end == 0;
        if (usage->job.run == RUN_SYSTEM)
            window_set(window, "jobs_system_cores", cores);
        else if (usage->job.run == RUN_UNATTRIBUTED)
            window_set(window, "jobs_unattributed_cores", cores);
        else if (!is_seated(seating, usage))
            other = value_derive(other.number + cores.number, other, cores);
    }
    window_set(window, "jobs_running", value_exact((double)running));
    window_set(window, "jobs_other_cores", other);
}

void slots_follow(struct slots *slots, const struct jobs_options *options)
{
    slots->options = options;
    for (int i = options->is_enabled ? options->slots : 0; i < SLOTS_MAX; i++)
        slots->runs[i] = RUN_UNATTRIBUTED;
}

void slots_fill(struct slots *slots, struct window *window)
{
    /* The readings stay unavailable, and each job finds its slot again afterwards. */
    if (!slots->options->is_enabled || window->usage_count == 0)
        return;
    struct seating seating = seat(slots, window);
    for (int slot = 0; slot < seating.count; slot++) {
        const struct usage *usage = seating.holders[slot];
        slots->runs[slot] = usage ? usage->job.run : RUN_UNATTRIBUTED;
        fill_slot(window, slot, usage, slots->options->section);
    }
    fill_totals(window, &seating);
}
