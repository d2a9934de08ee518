/*
 * Stores a simulated year that ends now, and times questions about it, in CPU time. It exits 1
 * if the cap is ever passed or an answer with a target takes too long. See docs/history.md.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"
#include "bench/year/node.h"
#include "history/store.h"
#include "host/clock.h"
#include "host/thread.h"

enum {
    DAY_SECONDS = 86400,
    MINUTE = 60,
    JOBS = 4,
    STACKS = 2000,
    OLD_SHORT_STACKS = 150, /* still more than a full file keeps of a short job */
    CROWD_JOBS = 1000,
    CROWD_STACKS = 10,
    CROWD_WINDOWS = 30,
    ASKINGS = 9,
    TARGET_MS = 50,
};

struct bench {
    struct store_options options;
    int64_t start, stop;
    int64_t peak_bytes;
    int jobs;
    bool has_missed;
};

static void check(int status, const struct error *err)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s\n", err->message);
    exit(1);
}

static double ms_since(int64_t start_ns)
{
    return (double)(thread_cpu_ns() - start_ns) / NS_PER_MS;
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void times_print(const char *what, double *ms, size_t count)
{
    qsort(ms, count, sizeof *ms, compare_numbers);
    printf("%-36s median %7.2f ms, longest %7.2f ms\n", what, ms[count / 2], ms[count - 1]);
    fflush(stdout);
}

static void windows_append(struct bench *bench, struct store *store, struct node *node, int seconds,
                           double *ms, size_t count)
{
    struct error err;
    for (size_t i = 0; i < count; i++) {
        struct window *window = node_next_window(node, seconds);
        int64_t start_ns = thread_cpu_ns();
        check(store_append(store, window, &err), &err);
        ms[i] = ms_since(start_ns);
        node_release_window(window);
        int64_t bytes = store_measure(store).bytes;
        bench->peak_bytes = MAX(bench->peak_bytes, bytes);
    }
}

/* Detail that will have expired by the end is not made, which saves most of the time. */
static int window_seconds(int64_t day, int64_t days)
{
    if (day == 1 || days - day < 2)
        return MINUTE;
    return days - day < 35 ? 15 * MINUTE : 180 * MINUTE;
}

static struct store *store_afresh(const struct store_options *options)
{
    struct store *store;
    struct error err;
    check(store_open(options, &store, &err), &err);
    if (store_measure(store).first != 0)
        check(error_set(&err, -EEXIST, "%s has history in it; name a new file", options->path),
              &err);
    return store;
}

static void year_store(struct bench *bench)
{
    CLEANUP(store_close) struct store *store = store_afresh(&bench->options);
    CLEANUP(node_destroy) struct node *node = node_create(bench->start, JOBS, STACKS);
    int64_t days = (bench->stop - bench->start) / DAY_SECONDS;
    for (int64_t day = 1; day <= days; day++) {
        double ms[DAY_SECONDS / MINUTE];
        int seconds = window_seconds(day, days);
        node_set_short_stacks(node, day == 1 || days - day < 7 ? STACKS : OLD_SHORT_STACKS);
        windows_append(bench, store, node, seconds, ms, DAY_SECONDS / seconds);
        char what[64];
        snprintf(what, sizeof what, "append, day %" PRId64 " (%.1f MB)", day,
                 (double)store_measure(store).bytes / 0x1p20);
        if (seconds == MINUTE)
            times_print(what, ms, DAY_SECONDS / MINUTE);
        else if (day % 30 == 0)
            puts(what);
    }
    bench->jobs = node_jobs_started(node);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%d jobs; at most %.2f MB of %.0f; %" PRIu64 " rows given up; peak RSS %.1f MB\n",
           bench->jobs, (double)bench->peak_bytes / 0x1p20,
           (double)bench->options.max_bytes / 0x1p20, store_measure(store).dropped,
           (double)usage.ru_maxrss / 1024);
}

static void profile_print(const struct profile *profile)
{
    uint64_t cut_off = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        if (caller >= 0 && strcmp(profile_stack_frame(profile, caller).binary, BINARY_CUT_OFF) == 0)
            cut_off += profile_stack_tally(profile, stack).samples;
    }
    double percent = 100.0 / (double)MAX(profile_total(profile).samples, 1);
    printf("%-36s %d frames; %.1f%% of the samples without callers, %.1f%% overflow\n", "",
           profile_stack_count(profile), (double)cut_off * percent,
           (double)profile_overflow(profile).samples * percent);
}

/* Each asking opens the file anew, as a command does while the agent is down. */
static void question_time(struct bench *bench, const char *what, bool has_target, json_t *request)
{
    struct store_options options = {.path = bench->options.path, .is_read_only = true};
    struct question question = {.request = request, .viewer = {.is_trusted = true}};
    struct error err;
    double ms[ASKINGS];
    int status = 0;
    CLEANUP(message_deinit) struct message answer = {0};
    for (size_t i = 0; i < ASKINGS && status == 0; i++) {
        message_deinit(&answer);
        int64_t start_ns = thread_cpu_ns();
        CLEANUP(store_close) struct store *store = NULL;
        check(store_open(&options, &store, &err), &err);
        status = store_answer(store, &question, &answer, &err);
        ms[i] = ms_since(start_ns);
    }
    json_decref(request);
    /* A small cap may rightly have lost it. */
    if (status == -ENODATA) {
        printf("%-36s %s\n", what, err.message);
        return;
    }
    check(status, &err);
    times_print(what, ms, ASKINGS);
    if (answer.profile)
        profile_print(answer.profile);
    bench->has_missed |= has_target && ms[ASKINGS / 2] >= TARGET_MS;
}

static json_t *job_request(int number)
{
    return json_pack("{ss so}", "request", "job", "job", json_sprintf("%d", number));
}

static json_t *point_request(json_int_t time)
{
    return json_pack("{ss sI sI}", "request", "span", "from", time, "to", time);
}

static json_t *series_request(json_int_t from, int points)
{
    return json_pack("{ss ss sI si}", "request", "series", "name", "ipc", "from", from, "points",
                     points);
}

static json_t *with_profile(json_t *request)
{
    json_object_set_new(request, "profile", json_true());
    return request;
}

static void profiles_time(struct bench *bench)
{
    question_time(bench, "stacks of the first job", true, with_profile(job_request(1)));
    question_time(bench, "stacks of a recent job", true,
                  with_profile(job_request(bench->jobs - 10 * JOBS)));
    question_time(bench, "stacks of a minute an hour ago", true,
                  with_profile(point_request(bench->stop - 3600)));
    question_time(bench, "stacks of a time halfway back", true,
                  with_profile(point_request((bench->start + bench->stop) / 2)));
    question_time(bench, "stacks of all", false,
                  with_profile(json_pack("{ss}", "request", "span")));
}

static void questions_time(struct bench *bench)
{
    question_time(bench, "job, the first", true, job_request(1));
    question_time(bench, "job, the last", true, job_request(bench->jobs - JOBS));
    question_time(bench, "span at a point, an hour ago", true, point_request(bench->stop - 3600));
    question_time(bench, "span at a point, on the first day", true, point_request(bench->start));
    question_time(bench, "series of all, 160 points", true, series_request(0, 160));
    question_time(bench, "series of all, 4000 points", true, series_request(0, 4000));
    question_time(bench, "series of two days, 4000 points", true,
                  series_request(bench->stop - 2 * DAY_SECONDS, 4000));
    question_time(bench, "jobs, 100 of all", false, json_pack("{ss}", "request", "jobs"));
    question_time(bench, "span of all", false, json_pack("{ss}", "request", "span"));
    question_time(bench, "span of all, by job", false,
                  json_pack("{ss ss}", "request", "span", "by", "job"));
}

static void crowd_time(struct bench *bench)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s.crowd", bench->options.path);
    struct store_options options = bench->options;
    options.path = buffer_text(&path);
    struct store *store = store_afresh(&options);
    CLEANUP(node_destroy) struct node *node = node_create(bench->start, CROWD_JOBS, CROWD_STACKS);
    double ms[CROWD_WINDOWS];
    windows_append(bench, store, node, MINUTE, ms, CROWD_WINDOWS);
    times_print("append, 1,000 busy jobs", ms, CROWD_WINDOWS);
    store_close(store);
    unlink(options.path);
}

static bool number_parse(const char *text, uint64_t *out)
{
    return text_parse_u64(text, out) == 0 && *out >= 1 && *out <= 10000;
}

int main(int argc, char **argv)
{
    uint64_t megabytes = 256;
    uint64_t days = 365;
    if (argc < 2 || argc > 4 || argv[1][0] == '-' ||
        (argc > 2 && !number_parse(argv[2], &megabytes)) ||
        (argc > 3 && !number_parse(argv[3], &days))) {
        fprintf(stderr, "Usage: %s FOLDER/" STORE_FILE_NAME " [MEGABYTES [DAYS]]\n", argv[0]);
        return 2;
    }
    struct bench bench = {
        .options = {.path = argv[1], .max_bytes = (int64_t)megabytes << 20, .skips_sync = true},
        .stop = clock_wall_ns() / NS_PER_SEC / MINUTE * MINUTE,
    };
    bench.start = bench.stop - (int64_t)days * DAY_SECONDS;
    year_store(&bench);
    questions_time(&bench);
    profiles_time(&bench);
    crowd_time(&bench);
    bench.has_missed |= bench.peak_bytes > bench.options.max_bytes;
    puts(bench.has_missed ? "A target was missed." : "The targets were met.");
    return bench.has_missed;
}
