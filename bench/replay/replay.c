/*
 * bench_replay [WINDOWS]: what a node of 256 CPUs, 1,000 jobs and 50,000 threads costs, beside one
 * of a tenth of that. It needs root, and exits 1 if a target is missed. docs/performance.md has the
 * method.
 */
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "agent/edition.h"
#include "bench/replay/kernel.h"
#include "bench/replay/meter.h"
#include "bench/replay/perfgauge.h"
#include "model/ranking.h"

enum {
    USUAL,
    LARGE,
    NODES,
    MOST_WINDOWS = 60,
};

static const struct node_size sizes[NODES] = {{26, 100}, {KERNEL_MAX_CPUS, TRAFFIC_MAX_JOBS}};

/* Sums over the windows after the first, in which the jobs arrive. */
struct figures {
    double seconds;
    double spent_seconds[PAYERS];
    double records, lost_records;
    double taken, counted, cut_off, crowded_out, ownerless; /* samples */
    double job_seconds;
    double dropped, unwatched;
    double stored_cut_off_pct; /* in the last window */
    double heap_bytes, ring_bytes;
};

static void counts_add(struct figures *sums, double sign)
{
    for (enum payer payer = 0; payer < PAYERS; payer++)
        sums->spent_seconds[payer] += sign * (double)meter_spent_ns(payer) / NS_PER_SEC;
    sums->records += sign * (double)kernel_count().records;
    sums->lost_records += sign * (double)kernel_count().lost_records;
    sums->taken += sign * (double)traffic_sample_count();
}

static bool is_crowded_out(const struct profile *profile, int stack)
{
    while (profile_stack_caller(profile, stack) != PROFILE_NO_CALLER)
        stack = profile_stack_caller(profile, stack);
    return stack == 0 ||
           strcmp(profile_stack_frame(profile, stack).function, CUT_OFF_PROFILE_FULL) == 0;
}

static void outcome_add(struct figures *sums, const struct outcome *outcome)
{
    const struct window *window = outcome->window;
    struct tally cut_off = {0};
    profile_cut_off(window->profile, &cut_off);
    sums->seconds += window->seconds;
    sums->counted += (double)profile_total(window->profile).samples;
    sums->cut_off += (double)cut_off.samples;
    sums->unwatched += (double)outcome->unwatched;
    sums->dropped += (double)outcome->dropped;
    for (int i = 0; i < profile_portion_count(window->profile); i++) {
        struct portion portion = profile_portion(window->profile, i);
        double samples = (double)portion.tally.samples;
        sums->crowded_out += is_crowded_out(window->profile, portion.stack) ? samples : 0;
        sums->ownerless += run_is_job(portion.run) ? 0 : samples;
    }
    for (size_t i = 0; i < window->usage_count; i++)
        if (run_is_job(window->usages[i].job.run))
            sums->job_seconds += window_get(window->usages[i].window, "cpu_seconds").number;
}

static int history_check(struct figures *out, struct error *err)
{
    CLEANUP(message_deinit) struct message answer = {0};
    struct tally cut_off;
    int status = perfgauge_recall(&answer, err);
    if (status < 0)
        return status;
    if (!answer.profile || profile_cut_off(answer.profile, &cut_off) < 0)
        return error_set(err, -ENODATA, "history has no profile of the last window");
    out->stored_cut_off_pct =
        100 * (double)cut_off.samples / (double)profile_total(answer.profile).samples;
    return 0;
}

struct rig {
    char folder[64];
    struct edition *edition;
    struct program programs[PROGRAMS];
    long windows;
};

static int node_replay(const struct rig *rig, struct node_size size, struct figures *out,
                       struct error *err)
{
    const struct setup *setup = rig->edition->setup;
    meter_advance(0);
    int status = kernel_start(size.cpus, err);
    if (status == 0)
        status = traffic_start(size, rig->programs, rig->folder, &setup->node->mounts, err);
    int64_t rig_bytes = perfgauge_heap_bytes();
    if (status == 0)
        status = perfgauge_start(setup, size, rig->folder, err);
    struct outcome outcome;
    if (status == 0)
        status = perfgauge_run_window(&outcome, err);
    counts_add(out, -1);
    for (long i = 0; i < rig->windows && status == 0; i++)
        if ((status = perfgauge_run_window(&outcome, err)) == 0)
            outcome_add(out, &outcome);
    counts_add(out, 1);
    out->heap_bytes = (double)(perfgauge_peak_bytes() - rig_bytes);
    out->ring_bytes = (double)kernel_count().ring_bytes;
    return status < 0 ? status : history_check(out, err);
}

static int on_leftover(const char *path, const struct stat *info UNUSED, int kind UNUSED,
                       struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

/* In a process of its own, so that each node starts from the same memory. */
static bool node_measure(const struct rig *rig, struct node_size size, struct figures *shared)
{
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        int status = node_replay(rig, size, shared, &err);
        if (status < 0)
            fprintf(stderr, "bench_replay: %s\n", err.message);
        _exit(status < 0);
    }
    int result = -1;
    waitpid(child, &result, 0);
    nftw(rig->folder, on_leftover, 16, FTW_DEPTH | FTW_PHYS);
    return result == 0;
}

struct row {
    const char *name;
    double number;
    double most; /* on the large node; NAN if there is no target */
};

enum {
    ROW_OF_ALL = 8,
    ROWS = 20,
};

static void rows_fill(struct row *rows, struct node_size size, const struct figures *sums)
{
    const double *spent = sums->spent_seconds;
    double pct = 100 / sums->seconds;
    double all =
        spent[PAYER_PROFILER] + spent[PAYER_JOBS] + spent[PAYER_WINDOW] + spent[PAYER_HISTORY];
    const struct row filled[ROWS] = {
        {"CPUs", size.cpus, NAN},
        {"Threads", size.jobs * JOB_THREADS, NAN},
        {"Samples a second", sums->taken / sums->seconds, NAN},
        {"Other records a second", (sums->records - sums->taken) / sums->seconds, NAN},
        {"Profiler, % of a core", pct * spent[PAYER_PROFILER], NAN},
        {"Jobs, % of a core", pct * spent[PAYER_JOBS], NAN},
        {"Closing windows, % of a core", pct * spent[PAYER_WINDOW], NAN},
        {"History, % of a core", pct * spent[PAYER_HISTORY], NAN},
        [ROW_OF_ALL] = {"All, % of a core", pct * all, 3},
        {"Heap at its peak, MB", sums->heap_bytes / 0x1p20, NAN},
        {"Heap and rings, MB", (sums->heap_bytes + sums->ring_bytes) / 0x1p20, 16 + size.cpus},
        {"Records lost", sums->lost_records, 0},
        {"Entries dropped", sums->dropped, 0},
        {"Samples missing, %", fabs(100 - 100 * sums->counted / sums->taken), 0.1},
        {"Samples of no job, %", 100 * sums->ownerless / sums->counted, 0.1},
        {"Stacks cut off for room, %", 100 * sums->crowded_out / sums->counted, 1},
        {"Stacks cut off otherwise, %", 100 * (sums->cut_off - sums->crowded_out) / sums->counted,
         5},
        {"CPU time of no job, %", fabs(100 - pct * sums->job_seconds / size.cpus), 0.1},
        {"Stacks cut off in history, %", sums->stored_cut_off_pct, NAN},
        {"Entries dropped by alerts", sums->unwatched, NAN},
    };
    memcpy(rows, filled, sizeof filled);
}

static bool verdict_print(double number, double most)
{
    bool is_met = isnan(most) || number <= most;
    if (!isnan(most))
        printf("   at most %g%s", most, is_met ? "" : ": MISSED");
    putchar('\n');
    return is_met;
}

static bool figures_print(const struct figures *figures)
{
    struct row rows[NODES][ROWS];
    for (int node = 0; node < NODES; node++)
        rows_fill(rows[node], sizes[node], &figures[node]);
    bool is_met = true;
    printf("%-30s %10s %10s\n", "", "usual", "large");
    for (int i = 0; i < ROWS; i++) {
        printf("%-30s %10.2f %10.2f", rows[LARGE][i].name, rows[USUAL][i].number,
               rows[LARGE][i].number);
        is_met &= verdict_print(rows[LARGE][i].number, rows[LARGE][i].most);
    }
    double ratio = rows[LARGE][ROW_OF_ALL].number / rows[USUAL][ROW_OF_ALL].number;
    printf("%-30s %21.2f", "Large over usual", ratio);
    is_met &= verdict_print(ratio, 10);
    puts("Left out: the kernel's work for each record, cache misses between CPUs, the node's own\n"
         "counters, reading jobs' names, Java, and the outputs.");
    return is_met;
}

static int rig_prepare(struct rig *rig, struct error *err)
{
    char path[sizeof rig->folder + 16];
    snprintf(path, sizeof path, "%s/config", rig->folder);
    FILE *config = fopen(path, "w");
    if (!config)
        return error_errno(err, last_errno(), "cannot write %s", path);
    fprintf(config, "state_dir = \"%s\"\n", rig->folder);
    fclose(config);
    int status = edition_load(path, &rig->edition, err);
    remove(path);
    if (status < 0)
        return status;
    return programs_capture(rig->programs, (uint32_t)rig->edition->setup->profiler.stack_bytes,
                            err);
}

int main(int argc, char **argv)
{
    struct rig rig = {"/tmp/perfgauge-replay-XXXXXX",
                      .windows = argc > 1 ? strtol(argv[1], NULL, 10) : 3};
    struct figures *figures = mmap(NULL, NODES * sizeof *figures, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc > 2 || rig.windows < 1 || rig.windows > MOST_WINDOWS) {
        fprintf(stderr, "usage: bench_replay [WINDOWS], from 1 to %d\n", MOST_WINDOWS);
        return 2;
    }
    struct error err;
    int status = figures != MAP_FAILED && mkdtemp(rig.folder)
                     ? rig_prepare(&rig, &err)
                     : error_errno(&err, last_errno(), "cannot start");
    if (status < 0)
        fprintf(stderr, "bench_replay: %s\n", err.message);
    bool has_run = status == 0;
    for (int node = 0; node < NODES && has_run; node++)
        has_run = node_measure(&rig, sizes[node], &figures[node]);
    rmdir(rig.folder);
    return has_run ? !figures_print(figures) : 2;
}
