#include "agent/setup.h"

#include <string.h>

#include "agent/alerting.h"
#include "agent/hot.h"
#include "agent/slots.h"
#include "agent/stack_size.h"
#include "base/text.h"
#include "host/process.h"
#include "model/health.h"

enum {
    DEFAULT_FREQUENCY_HZ = 19, /* a prime, so that it beats against no timer */
    MAX_FREQUENCY_HZ = 10000,
};

static int excluded_read(const struct config *config, struct cpu_set *out, struct error *err)
{
    const char *text = settings_text(config->root, "exclude_cpus", "");
    if (strcasecmp(text, "isolated") == 0)
        return cpus_isolated(config->sysfs, out, err);
    return cpu_set_parse(text, out, err);
}

int setup_node(const struct config *config, struct node **out, struct error *err)
{
    struct cpu_set cpus;
    if (excluded_read(config, &cpus, err) < 0)
        return settings_blame(config->root, "exclude_cpus", -EINVAL, err);
    const char *model = settings_text(config->root, "cpu_model", NULL);
    if (model && !strchr(model, '-') && strcmp(model, "unknown") != 0) {
        error_format(err, 0,
                     "write it as `perfgauge doctor` shows it, such as GenuineIntel-6-55-4, "
                     "AuthenticAMD-19-11-1 or arm-41-D0C");
        return settings_blame(config->root, "cpu_model", -EINVAL, err);
    }
    int status = node_create(config->sysfs, model, &cpus, out, err);
    if (status == 0)
        status = mounts_read(config->root, &(*out)->mounts, err);
    if (status == 0)
        status = node_usable_cpus(*out, &cpus, err);
    if (status == 0 && cpu_set_count(&cpus) == 0)
        return settings_blame(config->root, "exclude_cpus",
                              error_set(err, -EINVAL, "no online CPU is left"), err);
    return status;
}

static int rate_read(struct profiler_options *options, cfg_t *section, struct error *err)
{
    options->frequency_hz = DEFAULT_FREQUENCY_HZ;
    int status =
        settings_integer(section, "frequency", 0, MAX_FREQUENCY_HZ, &options->frequency_hz, err);
    if (status == 0)
        status = settings_integer(section, "period", 1, INT64_MAX, &options->period, err);
    if (status == 0 && options->period && options->frequency_hz &&
        settings_get(section, "frequency"))
        return settings_blame(section, "period",
                              error_set(err, -EINVAL, "give a period or a frequency, not both"),
                              err);
    return status;
}

int setup_targets(const struct node *node, const struct event *event,
                  struct profiler_options *options, struct error *err)
{
    if (event->part_count == 0 || event->part_count > PROFILER_MAX_TARGETS ||
        event->parts[0].pmu->kind == PMU_UNCORE)
        return error_set(err, -EINVAL, "%s can be counted but not sampled: it belongs to no task",
                         options->event);
    for (size_t i = 0; i < event->part_count; i++) {
        struct perf_target *target = &options->targets[options->target_count++];
        target->code = event->parts[i].code;
        int status = node_pmu_cpus(node, event->parts[i].pmu, &target->cpus, err);
        if (status < 0)
            return status;
    }
    return 0;
}

static int profile_plan(struct setup *setup, cfg_t *section, struct error *err)
{
    struct profiler_options *options = &setup->profiler;
    int status = rate_read(options, section, err);
    if (status < 0)
        return status;
    const char *spec = settings_text(section, "event", "cpu-clock");
    TEXT_COPY(options->event, spec);
    TEXT_COPY(options->procfs, setup->node->mounts.procfs);
    cpu_set_fill(&options->excluded);
    cpu_set_subtract(&options->excluded, &setup->node->allowed);
    status = event_resolve(setup->node, spec, &setup->sampled, &setup->profile_problem);
    if (status < 0 && status != -ENOENT)
        return settings_blame(section, "event",
                              error_set(err, status, "%s", setup->profile_problem.message), err);
    if (options->frequency_hz == 0 && options->period == 0)
        return stack_size_read(section, options, err);
    setup->profile = status == 0 ? PROFILE_ON : PROFILE_UNSUPPORTED;
    if (options->period == 0)
        options->period = setup->sampled.period;
    if (status == 0 && setup_targets(setup->node, &setup->sampled, options, err) < 0)
        return settings_blame(section, "event", -EINVAL, err);
    for (size_t i = 0; i < options->target_count; i++)
        cpu_set_intersect(&options->targets[i].cpus, &setup->node->allowed);
    return stack_size_read(section, options, err);
}

static int wall_plan(struct setup *setup, struct error *err)
{
    const struct wall_settings *settings = &setup->config->wall;
    if (!settings->section)
        return 0;
    if (setup->profile == PROFILE_OFF || !setup->config->jobs.is_enabled) {
        error_format(err, 0,
                     "wall-clock profiling needs %s; change that, or remove the wall section",
                     setup->profile == PROFILE_OFF ? "the profile, whose frequency is 0"
                                                   : "jobs, which the config has turned off");
        return settings_blame(settings->section, "jobs", -EINVAL, err);
    }
    struct profiler_options *options = &setup->wall;
    *options = setup->profiler;
    TEXT_COPY(options->event, "cpu-clock");
    options->target_count = options->period = 0;
    options->frequency_hz = settings->frequency_hz;
    options->threads_per_tick = settings->threads_per_tick;
    CLEANUP(event_deinit) struct event clock = {0};
    int status = event_resolve(setup->node, options->event, &clock, err);
    if (status == 0)
        status = setup_targets(setup->node, &clock, options, err);
    for (size_t i = 0; i < options->target_count; i++)
        cpu_set_intersect(&options->targets[i].cpus, &setup->node->allowed);
    return status;
}

/* It is made while the catalogue holds the counters' metrics alone. */
static int usage_catalogue_make(struct setup *setup, struct error *err)
{
    static const struct metric cpu_seconds = {"cpu_seconds", METRIC_COUNT, "system",
                                              "CPU time",    "seconds",    "Time on the CPUs"};
    if (!(setup->usage_catalogue = catalogue_create()))
        return error_no_memory(err);
    int status = 0;
    if (catalogue_find(setup->catalogue, cpu_seconds.name) < 0)
        status = catalogue_add(setup->usage_catalogue, &cpu_seconds, err);
    for (size_t i = 0; i < setup->catalogue->count && status >= 0; i++)
        status = catalogue_add(setup->usage_catalogue, &setup->catalogue->metrics[i], err);
    return MIN(status, 0);
}

static int catalogue_finish(struct setup *setup, struct error *err)
{
    const struct config *config = setup->config;
    int status = usage_catalogue_make(setup, err);
    if (status == 0 && setup->profile != PROFILE_OFF)
        status =
            hot_add_metrics(setup->catalogue, config->top, setup->profiler.stack_bytes > 0, err);
    if (status == 0)
        status = slots_add_metrics(setup->catalogue, &config->jobs, setup->usage_catalogue, err);
    if (status == 0)
        status = catalogue_add_health(setup->catalogue, err);
    if (status == 0)
        status = alerting_plan(setup, err);
    /* The counters come first, so a clash with a later group has no line to name. */
    if (status < 0 && err && !strstr(err->message, basename(config->path)))
        error_prepend(err, "%s", config->path);
    return status;
}

int setup_create(const struct config *config, bool wants_all_presets, struct setup **out,
                 struct error *err)
{
    CLEANUP(setup_destroy) struct setup *setup = calloc(1, sizeof *setup);
    if (!setup || !(setup->catalogue = catalogue_create()))
        return error_no_memory(err);
    setup->config = config;
    char *presets = setup->presets;
    int status = process_prefix_path("share/perfgauge/presets", presets, sizeof setup->presets);
    if (status < 0)
        return error_errno(err, status, "cannot find this program through " PROCESS_SELF);
    status = setup_node(config, &setup->node, err);
    if (status == 0)
        status = plan_create(
            setup->node,
            (struct plan_request){cfg_getsec(config->root, "counters"), presets, wants_all_presets},
            setup->catalogue, &setup->plan, err);
    if (status == 0)
        status = profile_plan(setup, cfg_getsec(config->root, "profile"), err);
    if (status == 0)
        status = wall_plan(setup, err);
    event_release_tables();
    if (status == 0)
        status = layouts_create(config->jobs.section, &setup->layouts, err);
    if (status == 0)
        status = catalogue_finish(setup, err);
    if (status == 0)
        *out = TAKE(setup);
    return status;
}

void setup_destroy(struct setup *setup)
{
    if (!setup)
        return;
    event_deinit(&setup->sampled);
    plan_destroy(setup->plan);
    layouts_destroy(setup->layouts);
    catalogue_release(setup->usage_catalogue);
    catalogue_release(setup->catalogue);
    node_destroy(setup->node);
    free(setup);
}

bool setup_samples_on_pmu(const struct setup *setup)
{
    return setup->profile == PROFILE_ON && setup->sampled.parts[0].pmu->kind == PMU_CORE;
}
