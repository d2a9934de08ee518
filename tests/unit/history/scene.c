#include "tests/unit/history/scene.h"

#include <math.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "history/tables/tables.h"
#include "history/upkeep.h"

/* Check's own assertions write to a file even when they hold, which loops cannot afford. */
#define require(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))

static struct catalogue *catalogue_of(size_t count)
{
    static const struct metric metrics[] = {
        {"cpu_seconds", METRIC_COUNT, "system", "CPU", "seconds", "Busy time"},
        {"page_faults", METRIC_COUNT, "system", "Faults", "faults", "Page faults"},
        {"ipc", METRIC_GAUGE, "ipc", "IPC", "instructions/cycle", "A ratio"},
        {"flops", METRIC_GAUGE, "flops", "Flops", "flop/sec", "A rate"},
        {"hot1_frame", METRIC_TEXT, GROUP_HOT, "Hot", "", "A text"},
        {"hot1_pct", METRIC_GAUGE, GROUP_HOT, "Share", "%", "A slot"},
        {"job1_id", METRIC_TEXT, GROUP_JOBS, "Job", "", "A text"},
        {"job1_cores", METRIC_GAUGE, GROUP_JOBS, "Cores", "cores", "A slot"},
        {"jobs_running", METRIC_GAUGE, GROUP_JOBS, "Jobs", "jobs", "A level"},
    };
    struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; i < MIN(count, ARRAY_SIZE(metrics)); i++)
        ck_assert_int_ge(catalogue_add(catalogue, &metrics[i], NULL), 0);
    return catalogue;
}

void scene_init(struct scene *scene, const char *path, int64_t max_bytes)
{
    *scene = (struct scene){
        .options = {.path = path, .max_bytes = max_bytes, .skips_sync = true},
        .node_catalogue = catalogue_of(SIZE_MAX),
        .job_catalogue = catalogue_of(4),
        .now = EPOCH,
        .interval = 60,
        .viewer = {.is_trusted = true},
    };
    scene_reopen(scene);
}

void scene_deinit_at_exit(struct scene *scene)
{
    store_close(scene->store);
    window_release(scene->window);
    catalogue_release(scene->node_catalogue);
    catalogue_release(scene->job_catalogue);
    message_deinit(&scene->answer);
}

void scene_reopen(struct scene *scene)
{
    store_close(TAKE(scene->store));
    assert_ok(store_open(&scene->options, &scene->store, &scene->err), &scene->err);
}

struct window *scene_window(struct scene *scene)
{
    if (scene->window)
        return scene->window;
    struct window *window = scene->window = window_create(scene->node_catalogue);
    window->start = scene->now;
    window->seconds = (double)scene->interval;
    window->profile = profile_create();
    profile_set_event(window->profile, &(struct sampled_event){"cpu-clock", true});
    window_set(window, "page_faults", value_exact(window->seconds));
    window_set_text(window, "hot1_frame", "solve [solver]", value_exact(0));
    window_set(window, "hot1_pct", value_exact(70));
    window_set_text(window, "job1_id", "42", value_exact(0));
    window_set(window, "job1_cores", value_exact(3));
    window_set(window, "jobs_running", value_exact(2));
    return window;
}

struct job scene_job(const struct scene *scene, int number, uid_t uid)
{
    struct job job = {.run = 1000 + number, .mark = 7, .uid = uid, .start = (double)scene->now};
    TEXT_COPY(job.scheduler, "slurm");
    snprintf(job.id, sizeof job.id, "%d", number);
    snprintf(job.user, sizeof job.user, "user%u", uid);
    return job;
}

struct window *scene_use(struct scene *scene, const struct job *job, double cpu_seconds)
{
    struct window *own = window_add_usage(scene_window(scene), job, scene->job_catalogue)->window;
    double start = fmax((double)scene->now, job->start);
    own->start = (int64_t)start;
    own->seconds = (job->end > 0 ? job->end : (double)(scene->now + scene->interval)) - start;
    window_set(own, "cpu_seconds", value_exact(cpu_seconds));
    window_set(own, "page_faults", value_exact(10 * cpu_seconds));
    window_set(own, "ipc", cpu_seconds > 0 ? value_exact(2) : value_missing(VALUE_UNDEFINED));
    own->readings[2].weight = 1e9 * cpu_seconds;
    window_set(own, "flops", value_exact(100 * cpu_seconds / own->seconds));
    return own;
}

void scene_sample(struct scene *scene, uint64_t run, const char *path, uint64_t samples)
{
    struct profile *profile = scene_window(scene)->profile;
    CLEANUP(free) char *copy = strdup(path);
    int stack = PROFILE_NO_CALLER;
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, ";");
        stack = profile_stack(profile, stack,
                              (struct frame){name, name[0] == '@' ? BINARY_LABEL : "solver"});
    }
    profile_add_portion(profile, (struct portion){run, stack, {samples, 1000 * samples}});
}

void scene_follow(struct scene *scene, uint64_t run)
{
    struct window *window = scene_window(scene);
    window->wall_seconds = window->seconds;
    for (size_t i = 0; i < window->usage_count; i++)
        if (window->usages[i].job.run == run)
            window->usages[i].window->wall_seconds = window->usages[i].window->seconds;
}

void scene_wait(struct scene *scene, uint64_t run, const char *function, const char *state)
{
    struct window *window = scene_window(scene);
    if (!window->wall)
        window->wall = profile_create();
    scene_follow(scene, run);
    profile_set_event(window->wall, &(struct sampled_event){"wall", true});
    int stack = profile_stack(window->wall, PROFILE_NO_CALLER, (struct frame){function, "solver"});
    stack = profile_stack(window->wall, stack, (struct frame){state, BINARY_STATE});
    uint64_t weight_ns = (uint64_t)window->seconds * 1000000000;
    profile_add_portion(window->wall, (struct portion){run, stack, {1, weight_ns}});
}

void scene_build(struct scene *scene, uint64_t run, const char *path, uint64_t samples)
{
    struct build build = {run, path, "c0ffee", 4096, EPOCH * 1000000000 + 1, true, samples};
    profile_add_build(scene_window(scene)->profile, &build);
}

struct window *scene_close(struct scene *scene)
{
    struct job system = job_stand_in(RUN_SYSTEM);
    struct job unattributed = job_stand_in(RUN_UNATTRIBUTED);
    scene_use(scene, &system, 1);
    scene_use(scene, &unattributed, 0);
    double cpu_seconds = 0;
    for (size_t i = 0; i < scene->window->usage_count; i++)
        cpu_seconds += window_get(scene->window->usages[i].window, "cpu_seconds").number;
    window_set(scene->window, "cpu_seconds", value_exact(cpu_seconds));
    scene->now += scene->interval;
    return TAKE(scene->window);
}

void scene_store(struct scene *scene)
{
    CLEANUP(window_release) struct window *window = scene_close(scene);
    require(store_append(scene->store, window, &scene->err) == 0, "%s", scene->err.message);
    int64_t bytes = store_measure(scene->store).bytes;
    require(bytes <= scene->options.max_bytes, "%lld bytes are past the cap", (long long)bytes);
}

void scene_pass(struct scene *scene, int windows)
{
    for (int i = 0; i < windows; i++)
        scene_store(scene);
}

void scene_squeeze(struct scene *scene)
{
    struct store *store = scene->store;
    upkeep_make_room(store, store->budget.file_bytes - tables_used_bytes(store) + 1);
}

int scene_try(struct scene *scene, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    CLEANUP(json_decref) json_t *request = json_loads(text, 0, NULL);
    require(request, "%s is not JSON", text);
    message_deinit(&scene->answer);
    struct question question = {.request = request, .viewer = scene->viewer};
    return store_answer(scene->store, &question, &scene->answer, &scene->err);
}

json_t *scene_at(const struct scene *scene, const char *path)
{
    CLEANUP(free) char *copy = strdup(path);
    json_t *json = scene->answer.body;
    for (char *rest = copy; rest;) {
        const char *key = strsep(&rest, ".");
        uint64_t index;
        json = text_parse_u64(key, &index) == 0 ? json_array_get(json, index)
                                                : json_object_get(json, key);
    }
    return json;
}

double scene_number(const struct scene *scene, const char *path)
{
    require(json_is_number(scene_at(scene, path)), "%s is no number", path);
    return json_number_value(scene_at(scene, path));
}

const char *scene_text(const struct scene *scene, const char *path)
{
    require(json_is_string(scene_at(scene, path)), "%s is no text", path);
    return json_string_value(scene_at(scene, path));
}

double scene_samples(const struct scene *scene, const char *path, const char *function)
{
    double samples = 0;
    const json_t *rows = scene_at(scene, path);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!function || strcmp(json_get_text(json_array_get(rows, i), "function"), function) == 0)
            samples += json_get_number(json_array_get(rows, i), "samples");
    return samples;
}

static bool stack_is(const struct profile *profile, int stack, const char *path)
{
    for (size_t end = strlen(path) + 1; stack != PROFILE_NO_CALLER;) {
        const char *name = profile_stack_frame(profile, stack).function;
        size_t length = strlen(name);
        if (end <= length || memcmp(path + (end -= length + 1), name, length) != 0)
            return false;
        stack = profile_stack_caller(profile, stack);
        if (end == 0)
            return stack == PROFILE_NO_CALLER;
    }
    return false;
}

uint64_t scene_stack_samples(const struct scene *scene, uint64_t run, const char *path)
{
    const struct profile *profile = scene->answer.profile;
    require(profile, "the answer has no profile");
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        if (portion.run == run && stack_is(profile, portion.stack, path))
            return portion.tally.samples;
    }
    return 0;
}

int64_t scene_sql(const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *rows;
    ck_assert_int_eq(sqlite3_open(FILE_NAME, &db), SQLITE_OK);
    ck_assert_int_eq(sqlite3_prepare_v2(db, sql, -1, &rows, NULL), SQLITE_OK);
    int64_t number = sqlite3_step(rows) == SQLITE_ROW ? sqlite3_column_int64(rows, 0) : 0;
    ck_assert_int_eq(sqlite3_finalize(rows), SQLITE_OK);
    sqlite3_close(db);
    return number;
}

struct sqlite3 *scene_connection(const struct scene *scene)
{
    return scene->store->db.handle;
}
