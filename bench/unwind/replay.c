/*
 * bench_unwind COMMAND...
 *
 * Samples the command, and then replays its records three times: through the engine, which decodes,
 * unwinds, names and counts them; through the unwinder alone; and through libdwfl. Prints the CPU
 * time of all threads for each sample, window by window. No sample comes twice in one replay.
 * Exits 1 if the engine misses its target after the first window, in which it meets every file.
 */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "bench/unwind/peer.h"
#include "profiler/engine.h"

enum {
    TARGET_US = 4,
    RATE_HZ = 4000,
    STACK_BYTES = 16 << 10, /* the agent's default */
    WINDOW_SAMPLES = 4560,  /* what 19 Hz gives in a minute on four busy CPUs */
    DRAIN_SAMPLES = 16,     /* half a ring */
    VISIT_SAMPLES = 152,    /* and in three seconds */
};

struct bench {
    struct capture capture;
    struct engine *engine;
    struct readers readers;
    struct unwinder *unwinder;
    struct peer peer;
    size_t samples;
    uint64_t frames;
    struct tally counted;
    struct tally cut_off;
};

/* `number` counts the samples from 1, and is 0 for any other record. */
typedef void replay_fn(struct bench *bench, const struct record *record, struct space *space,
                       size_t number);

static void cut_window(struct bench *bench, int64_t end_ns)
{
    struct engine_window window;
    struct tally cut_off;
    if (engine_cut(bench->engine, end_ns, INT64_MAX, &window) < 0 ||
        profile_cut_off(window.profile, &cut_off) < 0)
        abort();
    bench->counted.samples += profile_total(window.profile).samples;
    bench->cut_off.samples += cut_off.samples;
    profile_destroy(window.profile);
}

static void through_engine(struct bench *bench, const struct record *record,
                           struct space *space UNUSED, size_t number)
{
    engine_consume(record, bench->engine);
    if (number == 0)
        return;
    if (number % WINDOW_SAMPLES == 0)
        cut_window(bench, record->time_ns + 1);
    else if (number % VISIT_SAMPLES == 0)
        engine_catch_up(bench->engine, record->time_ns);
    else if (number % DRAIN_SAMPLES == 0)
        engine_let_go(bench->engine);
}

static void through_unwinder(struct bench *bench, const struct record *record, struct space *space,
                             size_t number)
{
    if (number == 0)
        return;
    struct walk walk;
    unwinder_walk(bench->unwinder, record, &space->mappings, INT64_MAX, &walk);
    bench->frames += walk.count;
    if (number % DRAIN_SAMPLES == 0)
        unwinder_let_go(bench->unwinder);
}

static void through_peer(struct bench *bench, const struct record *record, struct space *space,
                         size_t number)
{
    if (number > 0)
        peer_walk(&bench->peer, space, record);
}

static double cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Returns the mean of the windows after the first. */
static double replay(struct bench *bench, const char *title, replay_fn *take)
{
    const struct capture *capture = &bench->capture;
    size_t samples = 0;
    double sum_us = 0;
    int later_windows = 0;
    printf("%-16s", title);
    double started_us = cpu_us();
    for (size_t i = 0; i < capture->count; i++) {
        struct space *space = capture->records[i].space;
        struct record record = record_decode(capture->records[i].header, &capture->format);
        take(bench, &record, space, space ? ++samples : 0);
        if (space && samples % WINDOW_SAMPLES == 0) {
            double each_us = (cpu_us() - started_us) / WINDOW_SAMPLES;
            printf(" %6.2f", each_us);
            sum_us += samples > WINDOW_SAMPLES ? each_us : 0;
            later_windows += samples > WINDOW_SAMPLES;
            started_us = cpu_us();
        }
    }
    bench->samples = samples;
    double mean_us = later_windows ? sum_us / later_windows : NAN;
    printf("   after the first: %.2f\n", mean_us);
    return mean_us;
}

static int measure(struct bench *bench)
{
    bench->engine = engine_create("/proc");
    bench->unwinder = unwinder_create(&bench->readers);
    if (!bench->engine || !bench->unwinder)
        abort();
    printf("CPU microseconds a sample, in windows of %d samples\n", WINDOW_SAMPLES);
    double engine_us = replay(bench, "engine", through_engine);
    replay(bench, "unwinder alone", through_unwinder);
    replay(bench, "libdwfl alone", through_peer);
    if (isnan(engine_us))
        fputs("bench_unwind: the command must use two seconds of CPU time at least\n", stderr);
    else
        printf("%zu samples of %.1f frames; %ju lookups in files; the engine counted %ju, of which "
               "%ju are cut off\n",
               bench->samples, (double)bench->frames / (double)bench->samples,
               (uintmax_t)unwinder_count(bench->unwinder).lookups,
               (uintmax_t)bench->counted.samples, (uintmax_t)bench->cut_off.samples);
    peer_end(&bench->capture);
    unwinder_destroy(bench->unwinder);
    readers_deinit(&bench->readers);
    engine_destroy(bench->engine);
    return isnan(engine_us) || engine_us > TARGET_US;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fputs("usage: bench_unwind COMMAND...\n", stderr);
        return 2;
    }
    struct bench bench = {0};
    struct error err;
    int status = capture_run(&bench.capture, arguments + 1, RATE_HZ, STACK_BYTES, &err);
    if (status < 0)
        fprintf(stderr, "bench_unwind: %s\n", err.message);
    else
        status = measure(&bench);
    capture_deinit(&bench.capture);
    return status != 0;
}
