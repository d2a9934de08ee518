#include "tests/unit/alerts/node.h"

#include <math.h>
#include <stdio.h>

#define CYCLES_PER_SECOND 3e9

static struct catalogue *catalogue_make(void)
{
    static const struct metric metrics[] = {
        {"cpu_seconds", METRIC_COUNT, "system", "CPU time", "seconds", ""},
        {"page_faults", METRIC_COUNT, "system", "Page faults", "faults", ""},
        {"instructions", METRIC_COUNT, "ipc", "Instructions", "instructions", ""},
        {"ipc", METRIC_GAUGE, "ipc", "IPC", "instructions/cycle", ""},
        {"major_faults", METRIC_COUNT, "system", "Major faults", "faults", ""},
        {"branch_misses", METRIC_COUNT, "branch", "Branch misses", "misses", ""},
        {"llc_mpki", METRIC_GAUGE, "cache", "Cache misses", "misses/1000 instructions", ""},
        {"mem_bytes_per_sec", METRIC_GAUGE, "memory", "Memory traffic", "bytes/sec", ""},
    };
    struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
        ck_assert_int_ge(catalogue_add(catalogue, &metrics[i], NULL), 0);
    return catalogue;
}

int node_configure(struct node *node, const char *config, struct error *err)
{
    const cfg_opt_t schema[] = {SECTION("alerts", alerts_schema), CFG_END()};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct alerts_options options;
    buffer_printf(&text, "alerts {\n%s\n}\n", config);
    watch_destroy(TAKE(node->watch));
    int status = settings_parse("a.conf", &text, schema, &root, err);
    if (status == 0)
        status = alerts_options_read(cfg_getsec(root, "alerts"), &options, err);
    struct watch_request request = {&options, node->catalogue, node->usage_catalogue,
                                    node->interval * NS_PER_SEC, 7};
    return status < 0 ? status : watch_create(&request, &node->watch, err);
}

struct node *node_create(const char *config, int interval, uint64_t seed)
{
    struct error err;
    struct node *node = calloc(1, sizeof *node);
    node->catalogue = catalogue_make();
    node->usage_catalogue = catalogue_make();
    node->random = seed;
    node->now = 1766620800;
    node->interval = interval;
    node->frequency = 19;
    node->event = "cpu-clock";
    node->next_run = 100;
    assert_ok(watch_add_metrics(node->catalogue, &err), &err);
    assert_ok(node_configure(node, config, &err), &err);
    return node;
}

void node_destroy(struct node *node)
{
    while (node->program_count > 0)
        free(node->programs[--node->program_count]);
    window_release(node->window);
    watch_destroy(node->watch);
    catalogue_release(node->catalogue);
    catalogue_release(node->usage_catalogue);
    free(node);
}

void node_restart(struct node *node, const char *config)
{
    struct error err;
    CLEANUP(buffer_deinit) struct buffer saved = {0};
    watch_encode(node->watch, &saved);
    assert_ok(node_configure(node, config, &err), &err);
    assert_ok(watch_restore(node->watch, saved.data, saved.size, &err), &err);
}

void node_rerun(struct node *node, struct program *program, const char *build)
{
    program->build = build;
    program->job.run = node->next_run++;
    program->job.start = (double)node->now;
    if (strcmp(program->job.scheduler, "slurm") == 0)
        snprintf(program->job.id, sizeof program->job.id, "%d", (int)program->job.run);
}

struct program *node_batch(struct node *node, uid_t uid, const char *path, const char *name)
{
    struct program *program = node->programs[node->program_count++] = calloc(1, sizeof *program);
    program->job = (struct job){.scheduler = "slurm", .uid = uid};
    snprintf(program->job.user, sizeof program->job.user, "u%u", uid);
    TEXT_COPY(program->job.name, name);
    TEXT_COPY(program->path, path);
    COSTS(program, {"main;parse", 3}, {"main;render", 2}, {"main;store", 4}, {"main;log", 1});
    node_rerun(node, program, "1e2e");
    return program;
}

struct program *node_service(struct node *node, const char *unit)
{
    struct program *program = node_batch(node, 33, "/usr/bin/web", "web");
    TEXT_COPY(program->job.scheduler, "systemd");
    TEXT_COPY(program->job.id, unit);
    return program;
}

void node_end(struct node *node, struct program *program)
{
    for (size_t i = 0; i < node->program_count; i++)
        if (node->programs[i] == program)
            node->programs[i] = node->programs[--node->program_count];
    free(program);
}

double node_uniform(struct node *node)
{
    return ((double)(unit_random(&node->random) >> 11) + 0.5) / 0x1p53;
}

static double normal(struct node *node)
{
    return sqrt(-2 * log(node_uniform(node))) * cos(2 * M_PI * node_uniform(node));
}

static double poisson(struct node *node, double mean)
{
    if (mean > 20)
        return fmax(round(mean + sqrt(mean) * normal(node)), 0);
    double count = 0;
    for (double left = mean; (left += log(node_uniform(node))) > 0;)
        count++;
    return count;
}

static int stack_make(struct profile *profile, const char *text)
{
    char copy[256], *rest = copy, *name;
    TEXT_COPY(copy, text);
    int stack = PROFILE_NO_CALLER;
    while ((name = strsep(&rest, ";"))) {
        char *binary = name;
        strsep(&binary, "@");
        stack = profile_stack(profile, stack, (struct frame){name, binary ? binary : "program"});
    }
    return stack;
}

struct totals {
    double seconds, faults, instructions;
};

static void totals_set(struct window *window, struct totals totals)
{
    window_set(window, "cpu_seconds", value_exact(totals.seconds));
    window_set(window, "page_faults", value_exact(totals.faults));
    bool has_pmu = totals.instructions > 0;
    double cycles = totals.seconds * CYCLES_PER_SECOND;
    struct value none = value_missing(VALUE_UNSUPPORTED);
    window_set(window, "instructions", has_pmu ? value_exact(totals.instructions) : none);
    window_set(window, "ipc", has_pmu ? value_exact(totals.instructions / cycles) : none);
    window->readings[catalogue_find(window->catalogue, "ipc")].weight = cycles;
}

/* These are set only if they are planted. */
static void extras_set(struct node *node, const struct program *program, struct totals totals,
                       struct window *used)
{
    double thousands = totals.instructions / 1000;
    if (program->major_faults > 0)
        window_set(used, "major_faults",
                   value_exact(poisson(node, totals.seconds * program->major_faults)));
    if (program->branch_mpki > 0)
        window_set(used, "branch_misses",
                   value_exact(thousands * program->branch_mpki * (1 + 0.02 * normal(node))));
    if (program->llc_mpki > 0) {
        window_set(used, "llc_mpki", value_exact(program->llc_mpki * (1 + 0.02 * normal(node))));
        used->readings[catalogue_find(used->catalogue, "llc_mpki")].weight = totals.instructions;
    }
    struct value *ipc = &used->readings[catalogue_find(used->catalogue, "ipc")].value;
    if (program->ipc_coverage > 0)
        *ipc = value_make(VALUE_SCALED, ipc->number, program->ipc_coverage);
}

static struct totals program_run(struct node *node, const struct program *program)
{
    struct profile *profile = node->window->profile;
    double time = 0, all_samples = 0;
    for (const struct cost *cost = program->costs; cost->stack; cost++)
        time += cost->time;
    double seconds = node->interval * (1 - program->absence);
    double work = seconds * (program->rate > 0 ? program->rate : 1 / time);
    work *= program->is_idle ? 0 : 1 + 0.01 * normal(node);
    for (const struct cost *cost = program->costs; profile && cost->stack; cost++) {
        double mean = work * cost->time * node->frequency * (1 + 0.02 * normal(node));
        uint64_t samples = (uint64_t)poisson(node, mean);
        all_samples += (double)samples;
        uint64_t weight = samples * (uint64_t)(NS_PER_SEC / node->frequency);
        if (samples > 0)
            profile_add_portion(profile, (struct portion){program->job.run,
                                                          stack_make(profile, cost->stack),
                                                          {samples, weight}});
    }
    if (all_samples > 0)
        profile_add_build(profile, &(struct build){program->job.run, program->path, program->build,
                                                   .samples = (uint64_t)all_samples});
    if (all_samples > 0 && program->helper_share > 0) {
        double samples = all_samples * program->helper_share * (1 + 0.1 * normal(node));
        profile_add_build(profile, &(struct build){program->job.run, "/usr/bin/helper", "4e1b",
                                                   .samples = (uint64_t)samples});
    }
    struct totals totals = {
        work * time, poisson(node, work * program->faults * (1 + 0.02 * normal(node))),
        work * time * CYCLES_PER_SECOND * program->ipc * (1 + 0.01 * normal(node))};
    struct usage *usage = window_add_usage(node->window, &program->job, node->usage_catalogue);
    usage->window->start = node->now;
    usage->window->seconds = seconds;
    totals_set(usage->window, totals);
    extras_set(node, program, totals, usage->window);
    return totals;
}

static void window_make(struct node *node)
{
    window_release(node->window);
    struct window *window = node->window = window_create(node->catalogue);
    window->start = node->now;
    window->seconds = node->interval;
    if (node->frequency > 0) {
        struct sampled_event event = {.is_time = true};
        TEXT_COPY(event.name, node->event);
        profile_set_event(window->profile = profile_create(), &event);
    }
    struct totals all = {0};
    for (size_t i = 0; i < node->program_count; i++) {
        struct totals own = program_run(node, node->programs[i]);
        all = (struct totals){all.seconds + own.seconds, all.faults + own.faults,
                              all.instructions + own.instructions};
    }
    totals_set(window, all);
    if (node->bandwidth > 0)
        window_set(window, "mem_bytes_per_sec", value_exact(node->bandwidth));
}

void node_run(struct node *node, int windows)
{
    for (; windows > 0; windows--) {
        window_make(node);
        watch_observe(node->watch, node->window);
        for (size_t i = 0; i < node->window->finding_count; i++)
            if (node->window->findings[i].is_news && node->news_count < NODE_MAX_NEWS)
                node->news[node->news_count++] = node->window->findings[i];
        node->now += node->interval;
    }
}

const char *node_state(const struct node *node, const char *metric)
{
    static char state[32];
    CLEANUP(json_decref) json_t *rows = watch_list(node->watch, JOB_NO_UID);
    state[0] = '\0';
    for (size_t i = json_array_size(rows); i-- > 0;)
        if (strcmp(json_get_text(json_array_get(rows, i), "metric"), metric) == 0)
            TEXT_COPY(state, json_get_text(json_array_get(rows, i), "state"));
    return state;
}
