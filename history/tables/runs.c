#include "history/tables/runs.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "history/tables/run_profiles.h"

enum {
    MAX_RUNNING = 16384,
    FILE_BYTES_PER_RUNNING = 6 << 10,
    ROW_BYTES = 200, /* what a row and its indexes take besides texts and sums */
};

#define WHOLE_WINDOW_SLACK_SECONDS 0.01

#define COLUMN_TEXT(array, row, column)                                                            \
    (TEXT_COPY(array, db_text((row), (column))), text_make_printable(array))

int64_t runs_key_of(struct store *store, uint64_t run)
{
    return db_run(&store->db, "SELECT key FROM runs WHERE run = ?", "i", run);
}

size_t runs_max_running(const struct store *store)
{
    return tables_afford(store, MAX_RUNNING, FILE_BYTES_PER_RUNNING);
}

double run_stop(const struct store *store, const struct job *job)
{
    return job->end > 0 ? job->end : store->state.sighted;
}

static int64_t row_bytes(const struct job *job, size_t sums_bytes)
{
    size_t indexed = strlen(job->id) + strlen(job->alias) + strlen(job->user);
    return (int64_t)(ROW_BYTES + 2 * indexed + strlen(job->name) + sums_bytes * 5 / 4);
}

static void job_from_row(sqlite3_stmt *row, struct job *job)
{
    *job = (struct job){
        .run = (uint64_t)sqlite3_column_int64(row, 0),
        .mark = (uint64_t)sqlite3_column_int64(row, 1),
        .uid = (uid_t)sqlite3_column_int64(row, 7),
        .is_by_environment = sqlite3_column_int(row, 8),
        .start = sqlite3_column_double(row, 9),
        .end = sqlite3_column_double(row, 10),
    };
    COLUMN_TEXT(job->scheduler, row, 2);
    COLUMN_TEXT(job->id, row, 3);
    COLUMN_TEXT(job->alias, row, 4);
    COLUMN_TEXT(job->name, row, 5);
    COLUMN_TEXT(job->user, row, 6);
}

static void idle_time_add(struct store *store, struct cursor blob, double since_us, struct run *run)
{
    double seconds = ((double)store->state.job_clock - since_us) / 1e6;
    if (blob.left == 0 || seconds <= 0)
        return;
    CLEANUP(sums_deinit) struct sums idle = {0};
    tables_unpack_sums(store, blob, &idle);
    sums_stretch(&idle, seconds);
    db_check(&store->db, sums_add(&run->sums, &idle));
}

bool runs_load(struct store *store, int64_t key, struct run *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row =
        db_query(&store->db,
                 "SELECT run, mark, scheduler, id, alias, name, user, uid, by_environment, start,"
                 " stop, sums, idle, job_clock FROM runs WHERE key = ?",
                 "i", key);
    if (!db_next(&store->db, row))
        return false;
    out->key = key;
    job_from_row(row, &out->job);
    if (!(fabs(out->job.start) < 0x1p48 && fabs(out->job.end) < 0x1p48))
        db_fail_damaged(&store->db, "the time of a job");
    out->bytes = row_bytes(&out->job, db_blob(row, 11).left);
    tables_unpack_sums(store, db_blob(row, 11), &out->sums);
    idle_time_add(store, db_blob(row, 12), sqlite3_column_double(row, 13), out);
    return store->db.status == 0;
}

void runs_delete(struct store *store, int64_t key)
{
    CLEANUP(run_deinit) struct run run = {0};
    if (!runs_load(store, key, &run))
        db_fail_damaged(&store->db, "the index of jobs");
    store->state.run_bytes -= run.bytes;
    run_profiles_delete(store, key);
    db_run(&store->db, "DELETE FROM runs WHERE key = ?", "i", key);
}

static uint64_t job_hash(const struct job *job)
{
    const char *texts[] = {job->scheduler, job->id, job->alias, job->name, job->user};
    double numbers[] = {(double)job->mark, job->uid, job->is_by_environment, job->start, job->end};
    uint64_t hash = hash_bytes(numbers, sizeof numbers, 0);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        hash = hash_bytes(texts[i], strlen(texts[i]), hash);
    return hash;
}

/* The same for two windows in which a job went on and did nothing. 0 for any other window. */
static uint64_t idle_hash(const struct job *job, const struct sums *sums, double window_seconds)
{
    if (job->end > 0 || sums->seconds <= 0 ||
        fabs(sums->seconds - window_seconds) > WHOLE_WINDOW_SLACK_SECONDS)
        return 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < sums->count; i++) {
        const struct cell *cell = &sums->cells[i];
        if (cell->sum != 0)
            return 0;
        /* A ratio that is 0 has a weight that differs from one window to the next. */
        double traits[] = {cell->metric, cell->state, cell->covered_seconds / sums->seconds,
                           round(1000 * cell->weight / sums->seconds)};
        hash = hash_bytes(traits, sizeof traits, hash);
    }
    return (hash ^ job_hash(job)) | 1;
}

static void identity_write(struct store *store, int64_t key, const struct job *job)
{
    db_run(&store->db,
           "UPDATE runs SET mark = ?, scheduler = ?, id = ?, alias = ?, name = ?, user = ?,"
           " uid = ?, by_environment = ?, start = ?, stop = ?, last_clock = ? WHERE key = ?",
           "itttttiiddii", job->mark, job->scheduler, job->id, job->alias, job->name, job->user,
           (int64_t)job->uid, (int64_t)job->is_by_environment, job->start, job->end,
           store->state.clock, key);
}

/* What a window adds to a row. */
struct addition {
    double cpu_seconds;
    int64_t job_clock;       /* at the window's end */
    uint64_t idle_hash;      /* or 0 */
    const struct sums *idle; /* the window's sums, if there is such a hash */
};

static void totals_write(struct store *store, const struct run *run, struct addition addition)
{
    CLEANUP(buffer_deinit) struct buffer sums = {0};
    CLEANUP(buffer_deinit) struct buffer idle = {0};
    tables_pack_sums(&run->sums, &sums);
    if (addition.idle_hash)
        tables_pack_sums(addition.idle, &idle);
    store->state.run_bytes += row_bytes(&run->job, sums.size) - run->bytes;
    db_run(&store->db,
           "UPDATE runs SET cpu_seconds = cpu_seconds + ?, job_clock = ?, idle_hash = ?, idle = ?,"
           " sums = ? WHERE key = ?",
           "diibbi", addition.cpu_seconds, addition.job_clock, addition.idle_hash, &idle, &sums,
           run->key);
}

static int64_t row_create(struct store *store, uint64_t run)
{
    db_run(&store->db,
           "INSERT INTO runs (run, first_clock, stacks_kept, cpu_seconds) VALUES (?, ?, 0, 0)",
           "ii", run, store->state.clock);
    return sqlite3_last_insert_rowid(store->db.handle);
}

#define KEEP_IF_UNKNOWN(later, earlier, field)                                                     \
    ((later)->field[0] ? true : TEXT_COPY((later)->field, (earlier)->field))

/* A later window may know a job better, but forgets nothing. */
static void job_complete(struct job *later, const struct job *earlier)
{
    KEEP_IF_UNKNOWN(later, earlier, alias);
    KEEP_IF_UNKNOWN(later, earlier, name);
    if (later->uid == JOB_NO_UID) {
        later->uid = earlier->uid;
        KEEP_IF_UNKNOWN(later, earlier, user);
    }
    if (earlier->start > 0 && (earlier->start < later->start || later->start <= 0))
        later->start = earlier->start;
}

/* Returns the key, which is new if `key` is 0. */
static int64_t run_add(struct store *store, int64_t key, struct job job, const struct sums *sums,
                       struct addition addition)
{
    CLEANUP(run_deinit) struct run run = {0};
    bool is_known = key && runs_load(store, key, &run);
    if (is_known)
        job_complete(&job, &run.job);
    else
        run.key = row_create(store, job.run);
    if (!is_known || job_hash(&job) != job_hash(&run.job))
        identity_write(store, run.key, &job);
    run.job = job;
    db_check(&store->db, sums_add(&run.sums, sums));
    totals_write(store, &run, addition);
    return run.key;
}

static void run_end_unseen(struct store *store, int64_t key)
{
    CLEANUP(run_deinit) struct run run = {0};
    if (!runs_load(store, key, &run))
        return;
    run.job.end = fmax(fmax(store->state.sighted, run.job.start), 1);
    for (size_t i = 0; i < run.sums.count; i++) /* what it did after that is not known */
        run.sums.cells[i].state = MAX(run.sums.cells[i].state, VALUE_ESTIMATED);
    identity_write(store, key, &run.job);
    totals_write(store, &run, (struct addition){0});
}

/* What is known of one share of the window. */
struct entry {
    int64_t key;        /* of its row, if that says it is running */
    uint64_t idle_hash; /* the row's */
    bool is_done;
    struct builds builds;
};

struct recording {
    struct store *store;
    const struct shares *shares;
    struct import *import;
    struct entry *entries; /* by share */
    double seconds;
    int64_t job_clock; /* at the window's end */
    size_t running, max_running;
    size_t brief; /* jobs that began and ended in the window */
    size_t sampled;
};

static struct entry *entry_of(const struct recording *recording, uint64_t run)
{
    const struct share *share = shares_find(recording->shares, run);
    return share ? &recording->entries[share - recording->shares->all] : NULL;
}

struct running_row {
    int64_t key;
    uint64_t run;
    uint64_t idle_hash;
};

static void running_rows_match(struct recording *recording)
{
    struct store *store = recording->store;
    CLEANUP(buffer_deinit) struct buffer found = {0};
    sqlite3_stmt *rows =
        db_query(&store->db, "SELECT key, run, idle_hash FROM runs WHERE stop = 0", "");
    while (db_next(&store->db, rows)) {
        struct running_row row = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                                  sqlite3_column_int64(rows, 2)};
        buffer_append(&found, &row, sizeof row);
    }
    sqlite3_reset(rows);
    db_check(&store->db, buffer_status(&found));
    for (size_t i = 0; i < found.size / sizeof(struct running_row); i++) {
        const struct running_row *row = &((const struct running_row *)found.data)[i];
        struct entry *entry = entry_of(recording, row->run);
        if (entry) {
            *entry = (struct entry){.key = row->key, .idle_hash = row->idle_hash};
            recording->running++;
        } else {
            run_end_unseen(store, row->key);
        }
    }
}

static size_t sampled_count(const struct recording *recording)
{
    size_t count = 0;
    for (size_t i = 0; i < recording->shares->count; i++)
        count += import_has_run(recording->import, recording->shares->all[i].run);
    return count;
}

static void builds_deal_out(struct recording *recording, const struct profile *profile)
{
    for (int i = 0; profile && i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        struct entry *entry = run_is_job(build.run) ? entry_of(recording, build.run) : NULL;
        if (entry)
            builds_add(&entry->builds, &build, &recording->store->names);
    }
}

static bool admit(struct recording *recording, const struct job *job)
{
    size_t *count = job->end > 0 ? &recording->brief : &recording->running;
    if (*count >= recording->max_running) {
        recording->store->dropping++;
        return false;
    }
    ++*count;
    return true;
}

static void job_record(struct recording *recording, const struct job *job)
{
    struct store *store = recording->store;
    struct entry *entry = entry_of(recording, job->run);
    if (!entry || entry->is_done || (!entry->key && !admit(recording, job)))
        return;
    entry->is_done = true;
    const struct share *share = shares_find(recording->shares, job->run);
    struct addition addition = {share->cpu_seconds, recording->job_clock,
                                idle_hash(job, &share->sums, recording->seconds), &share->sums};
    int64_t key = entry->key ? entry->key : runs_key_of(store, job->run);
    if (!addition.idle_hash || addition.idle_hash != entry->idle_hash)
        key = run_add(store, key, *job, &share->sums, addition);
    if (!import_has_run(recording->import, job->run) && entry->builds.count == 0)
        return;
    CLEANUP(run_profile_deinit) struct run_profile profile = {.builds = entry->builds};
    import_draw_run(recording->import, job->run, &profile.stacks);
    run_profiles_add(store, key, &profile, recording->sampled);
}

void runs_record(struct store *store, const struct window *window, const struct shares *shares,
                 struct import *import, size_t max_running)
{
    CLEANUP(free) struct entry *entries = calloc(shares->count + 1, sizeof *entries);
    if (!db_check(&store->db, entries && !import->failed ? 0 : -ENOMEM) || !entries)
        return;
    struct recording recording = {
        .store = store,
        .shares = shares,
        .import = import,
        .entries = entries,
        .seconds = window->seconds,
        .job_clock = store->state.job_clock + llround(window->seconds * 1e6),
        .max_running = max_running,
    };
    running_rows_match(&recording);
    recording.sampled = sampled_count(&recording);
    builds_deal_out(&recording, import->profile);
    for (size_t i = 0; i < window->usage_count; i++)
        if (run_is_job(window->usages[i].job.run))
            job_record(&recording, &window->usages[i].job);
    store->state.job_clock = recording.job_clock;
    store->state.sighted = (double)window->start + window->seconds;
}
