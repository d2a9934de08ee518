/* A node in virtual time, whose windows go into a store, and ways to ask that store. */
#pragma once

#include <string.h>

#include "history/store.h"
#include "tests/unit/unit.h"

#define EPOCH INT64_C(1700006400) /* a midnight in UTC */
#define DAY INT64_C(86400)
#define MEGABYTE (INT64_C(1) << 20)
#define FILE_NAME "history.db"

/* Metrics of the node and of jobs: cpu_seconds, page_faults, ipc and flops. The node also has
 * hot1_frame, hot1_pct, job1_id, job1_cores and jobs_running. */
struct scene {
    struct store *store;
    struct store_options options;
    struct catalogue *node_catalogue;
    struct catalogue *job_catalogue;
    int64_t now;
    int64_t interval;
    struct window *window; /* the open one */
    struct viewer viewer;
    struct message answer; /* the last one */
    struct error err;
};

/* A NULL path is in memory. */
void scene_init(struct scene *scene, const char *path, int64_t max_bytes);
void scene_deinit_at_exit(struct scene *scene);
void scene_reopen(struct scene *scene);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define SCENE(name, path, max_bytes)                                                               \
    CLEANUP(scene_deinit) struct scene name;                                                       \
    scene_init(&name, (path), (max_bytes))
// NOLINTEND(bugprone-macro-parentheses)

/* The open window, which is begun if there is none. It has a page fault a second. */
struct window *scene_window(struct scene *scene);

/* A Slurm job that starts now. Its run is 1000 more than its number. */
struct job scene_job(const struct scene *scene, int number, uid_t uid);

/* Adds a usage with 10 page faults for each CPU second, and returns its window. */
struct window *scene_use(struct scene *scene, const struct job *job, double cpu_seconds);

/* `path` is functions from the root to the leaf, with ';' between them. "@NAME" is a phase. */
void scene_sample(struct scene *scene, uint64_t run, const char *path, uint64_t samples);

/* The wall-clock profile is of this run too, after scene_use(). */
void scene_follow(struct scene *scene, uint64_t run);

/* A thread that spends the whole window in `function`, in that state. */
void scene_wait(struct scene *scene, uint64_t run, const char *function, const char *state);

/* Plants an executable, whose id and numbers are the same for every path. */
void scene_build(struct scene *scene, uint64_t run, const char *path, uint64_t samples);

/* Completes the open window, moves the time on and hands the window over. */
struct window *scene_close(struct scene *scene);

/* The same, but it is appended. */
void scene_store(struct scene *scene);
void scene_pass(struct scene *scene, int windows);

/* Makes the store free a page, as if it were full. */
void scene_squeeze(struct scene *scene);

/* The request is JSON with ' for ". */
int scene_try(struct scene *scene, const char *format, ...) PRINTF_LIKE(2, 3);
#define scene_ask(scene, ...) assert_ok(scene_try((scene), __VA_ARGS__), &(scene)->err)

/* A part of the last answer, such as "window.hot.0.function"; NULL if there is none. */
json_t *scene_at(const struct scene *scene, const char *path);
double scene_number(const struct scene *scene, const char *path);
const char *scene_text(const struct scene *scene, const char *path);

/* The samples of a function in the list of hot rows at `path`, or of all if it is NULL. */
double scene_samples(const struct scene *scene, const char *path, const char *function);

/* The samples that one run has on a stack of the last answer's profile, written as for a sample. */
uint64_t scene_stack_samples(const struct scene *scene, uint64_t run, const char *path);

#define assert_number(scene, path, wanted)                                                         \
    ck_assert_double_eq_tol(scene_number((scene), (path)), (wanted), 1e-5)
#define assert_text(scene, path, wanted) ck_assert_str_eq(scene_text((scene), (path)), (wanted))
#define assert_size(scene, path, wanted)                                                           \
    ck_assert_uint_eq(json_array_size(scene_at((scene), (path))), (wanted))

/* The first number that `sql` yields on a connection of its own to FILE_NAME. */
int64_t scene_sql(const char *sql);

/* The store's own connection. */
struct sqlite3 *scene_connection(const struct scene *scene);
