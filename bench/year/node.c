#include "bench/year/node.h"

#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "bench/year/program.h"

enum {
    PROGRAMS = 200,
    SLOTS = 5,
    KERNEL_STACKS = 100,
    PROFILE_SECONDS = 300, /* in which windows share a profile, since making one is slow */
    SAMPLES_PER_SEC = 19,
};

struct lane {
    struct job job;
    double stop;
    int cores;
    struct program *program;
};

struct node {
    struct catalogue *catalogue;
    struct catalogue *job_catalogue;
    int64_t now;
    uint64_t seed;
    int started;
    int stacks, short_stacks;
    struct program *kernel;
    struct profile *profile; /* lent to each window */
    double profiled;         /* when it was made */
    struct job services[NODE_SERVICES];
    int lane_count;
    struct lane lanes[];
};

/* A count's `level` is for each CPU second. Jobs have the first JOB_METRICS. */
static const struct {
    const char *name;
    enum metric_kind kind;
    double level;
} measures[] = {
    {"cpu_seconds", METRIC_COUNT, 1},
    {"page_faults", METRIC_COUNT, 2000},
    {"major_faults", METRIC_COUNT, 0.1},
    {"context_switches", METRIC_COUNT, 300},
    {"cpu_migrations", METRIC_COUNT, 5},
    {"cycles", METRIC_COUNT, 2.5e9},
    {"instructions", METRIC_COUNT, 4e9},
    {"llc_misses", METRIC_COUNT, 8e6},
    {"branch_misses", METRIC_COUNT, 9e6},
    {"ipc", METRIC_GAUGE, 1.6},
    {"llc_mpki", METRIC_GAUGE, 2},
#define JOB_METRICS 11
    {"mem_bytes_per_sec", METRIC_GAUGE, 4e10},
    {"mem_read_bytes_per_sec", METRIC_GAUGE, 3e10},
    {"mem_write_bytes_per_sec", METRIC_GAUGE, 1e10},
    {"package_watts", METRIC_GAUGE, 300},
    {"dram_watts", METRIC_GAUGE, 40},
    {"profile_samples", METRIC_COUNT, 19},
    {"jobs_running", METRIC_GAUGE, 34},
    {"agent_up", METRIC_GAUGE, 1},
    {"agent_age_sec", METRIC_GAUGE, 1},
    {"agent_cpu_pct", METRIC_GAUGE, 0.04},
    {"agent_rss_bytes", METRIC_GAUGE, 1.2e7},
    {"agent_lost_pct", METRIC_GAUGE, 0.1},
    {"agent_coverage_pct", METRIC_GAUGE, 90},
    {"agent_dropped", METRIC_COUNT, 0},
};

static double uniform(struct node *node)
{
    return random_next(&node->seed);
}

/* As many in each decade. */
static double log_uniform(struct node *node, double least, double most)
{
    return least * pow(most / least, uniform(node));
}

static void metric_add(struct catalogue *catalogue, const char *name, enum metric_kind kind,
                       const char *group)
{
    if (catalogue_add(catalogue, &(struct metric){name, kind, group, name, "", ""}, NULL) < 0)
        abort();
}

static struct catalogue *catalogue_of(size_t measure_count, int slots)
{
    struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; i < measure_count; i++)
        metric_add(catalogue, measures[i].name, measures[i].kind, "simulated");
    for (int slot = 1; slot <= slots; slot++) {
        const char *ends[] = {"frame", "pct", "id", "cores"};
        for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
            char name[32];
            snprintf(name, sizeof name, "%s%d_%s", i < 2 ? "hot" : "job", slot, ends[i]);
            metric_add(catalogue, name, i % 2 ? METRIC_GAUGE : METRIC_TEXT,
                       i < 2 ? GROUP_HOT : GROUP_JOBS);
        }
    }
    return catalogue;
}

static struct job job_begin(struct node *node, const char *scheduler, uid_t uid)
{
    struct job job = {.run = hash_mix(++node->seed) >> 11, .uid = uid, .start = (double)node->now};
    TEXT_COPY(job.scheduler, scheduler);
    snprintf(job.user, sizeof job.user, "user%u", uid);
    return job;
}

static void lane_restart(struct node *node, struct lane *lane, double start)
{
    bool is_short = (lane - node->lanes) % 2;
    int program = (int)log_uniform(node, 1, PROGRAMS);
    program_destroy(lane->program);
    lane->program = program_create(program, is_short ? node->short_stacks : node->stacks);
    lane->cores = 1 + program % 8;
    lane->job = job_begin(node, "slurm", 1000 + program % 40);
    lane->job.start = start;
    snprintf(lane->job.id, sizeof lane->job.id, "%d", ++node->started);
    snprintf(lane->job.name, sizeof lane->job.name, "simulation-%d", program);
    lane->stop = lane->job.start +
                 (is_short ? log_uniform(node, 20, 7200) : log_uniform(node, 3600, 2 * 86400));
}

struct node *node_create(int64_t start, int job_count, int stacks)
{
    struct node *node = calloc(1, sizeof *node + job_count * sizeof(struct lane));
    if (!node)
        abort();
    node->catalogue = catalogue_of(ARRAY_SIZE(measures), SLOTS);
    node->job_catalogue = catalogue_of(JOB_METRICS, 0);
    node->now = start;
    node->stacks = node->short_stacks = stacks;
    node->kernel = program_create(0, KERNEL_STACKS);
    node->lane_count = job_count;
    for (int i = 0; i < NODE_SERVICES; i++) {
        node->services[i] = job_begin(node, "systemd", 0);
        snprintf(node->services[i].id, sizeof node->services[i].id, "daemon%d.service", i);
    }
    for (int i = 0; i < job_count; i++)
        lane_restart(node, &node->lanes[i], (double)start);
    return node;
}

void node_destroy(struct node *node)
{
    for (int i = 0; i < node->lane_count; i++)
        program_destroy(node->lanes[i].program);
    program_destroy(node->kernel);
    profile_destroy(node->profile);
    catalogue_release(node->catalogue);
    catalogue_release(node->job_catalogue);
    free(node);
}

void node_set_short_stacks(struct node *node, int stacks)
{
    node->short_stacks = stacks;
}

int node_jobs_started(const struct node *node)
{
    return node->started;
}

static void readings_fill(struct node *node, struct window *window, double cpu_seconds)
{
    for (size_t i = 0; i < MIN(window->catalogue->count, ARRAY_SIZE(measures)); i++) {
        double level = measures[i].level * (0.8 + 0.4 * uniform(node));
        struct reading *reading = &window->readings[i];
        if (measures[i].kind == METRIC_COUNT)
            reading->value = value_exact(i == 0 ? cpu_seconds : round(level * cpu_seconds));
        else
            reading->value = cpu_seconds > 0 ? value_exact(level) : value_missing(VALUE_UNDEFINED);
        if (measures[i].kind == METRIC_GAUGE && i < JOB_METRICS)
            reading->weight = round(2.5e9 * cpu_seconds);
    }
}

static void slots_fill(struct node *node, struct window *window)
{
    for (size_t i = ARRAY_SIZE(measures); i < window->catalogue->count; i++) {
        const struct metric *metric = &window->catalogue->metrics[i];
        const struct job *job = &node->lanes[i / 4 % (size_t)node->lane_count].job;
        window_set_text(window, metric->name, metric->name[0] == 'j' ? job->id : job->name,
                        value_exact(20 * uniform(node)));
    }
}

static double usage_add(struct node *node, struct window *window, const struct job *job,
                        double cores)
{
    struct usage *usage = window_add_usage(window, job, node->job_catalogue);
    if (!usage)
        abort();
    double start = fmax((double)window->start, job->start);
    double end = job->end > 0 ? job->end : (double)window->start + window->seconds;
    usage->window->start = (int64_t)start;
    usage->window->seconds = fmax(end - start, 0.001);
    readings_fill(node, usage->window, cores * usage->window->seconds);
    return cores * usage->window->seconds;
}

void node_release_window(struct window *window)
{
    window->profile = NULL;
    window_release(window);
}

static bool has_same_jobs(const struct node *node, int64_t until)
{
    for (int i = 0; i < node->lane_count; i++)
        if (node->lanes[i].stop <= (double)until || node->lanes[i].job.start >= node->profiled)
            return false;
    return true;
}

static void profile_renew(struct node *node)
{
    profile_destroy(node->profile);
    if (!(node->profile = profile_create()))
        abort();
    profile_set_event(node->profile, &(struct sampled_event){"cpu-clock", true});
    node->profiled = (double)node->now;
}

/* Returns the CPU seconds of the lane's jobs in the window, which ends now. */
static double lane_run(struct node *node, struct lane *lane, struct window *window, bool is_sampled)
{
    for (double all = 0;; lane_restart(node, lane, lane->stop)) {
        lane->job.end = lane->stop <= (double)node->now ? lane->stop : 0;
        double used = usage_add(node, window, &lane->job, lane->cores + uniform(node));
        if (is_sampled)
            program_sample(lane->program, lane->job.run, used * SAMPLES_PER_SEC, &node->seed,
                           node->profile);
        all += used;
        if (lane->job.end == 0)
            return all;
    }
}

struct window *node_next_window(struct node *node, int seconds)
{
    struct window *window = window_create(node->catalogue);
    if (!window)
        abort();
    bool is_sampled = (double)(node->now + seconds) > node->profiled + PROFILE_SECONDS ||
                      !has_same_jobs(node, node->now + seconds);
    if (is_sampled) {
        profile_renew(node);
        program_sample(node->kernel, RUN_SYSTEM, 2.0 * seconds, &node->seed, node->profile);
    }
    window->profile = node->profile;
    window->start = node->now;
    window->seconds = seconds + 0.002 * (uniform(node) - 0.5);
    node->now += seconds;
    double cpu_seconds = 0;
    for (int i = 0; i < node->lane_count; i++)
        cpu_seconds += lane_run(node, &node->lanes[i], window, is_sampled);
    for (int i = 0; i < NODE_SERVICES; i++)
        cpu_seconds += usage_add(node, window, &node->services[i], uniform(node) < 0.02 ? 1e-3 : 0);
    for (uint64_t run = RUN_FIRST_JOB; run-- > 0;) {
        struct job stand_in = job_stand_in(run);
        cpu_seconds += usage_add(node, window, &stand_in, run == RUN_SYSTEM ? 0.1 : 0);
    }
    readings_fill(node, window, cpu_seconds);
    slots_fill(node, window);
    return window;
}
