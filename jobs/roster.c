#include "jobs/roster.h"

#include <string.h>

#include "base/hash.h"
#include "host/clock.h"
#include "host/file.h"

#define JSON_SAFE_BITS ((UINT64_C(1) << 53) - 1)

static void entry_destroy(struct entry *entry)
{
    account_deinit(&entry->account);
    free(entry->folder);
    free(entry);
}
DEFINE_CLEANUP(entry_destroy, struct entry *)

int roster_init(struct roster *roster, size_t event_count)
{
    char boot_id[64] = "";
    file_read_line(boot_id, sizeof boot_id, "/proc/sys/kernel/random/boot_id");
    *roster = (struct roster){
        .event_count = event_count,
        .system.job = job_stand_in(RUN_SYSTEM),
        .unattributed = {.job = job_stand_in(RUN_UNATTRIBUTED), .rank = RANK_SERVICE},
        .by_run = MAP_OF(struct entry *, ROSTER_MAX_ENTRIES),
        .by_key = MAP_OF(struct entry *, ROSTER_MAX_ENTRIES),
        .boot = hash_text(boot_id),
        .seed = hash_mix(hash_text(boot_id) ^ (uint64_t)clock_wall_ns()),
    };
    int status = account_init(&roster->system.account, event_count);
    return status < 0 ? status : account_init(&roster->unattributed.account, event_count);
}

static bool on_destroy(uint64_t run UNUSED, void *value, void *context UNUSED)
{
    entry_destroy(*(struct entry **)value);
    return false;
}

void roster_deinit(struct roster *roster)
{
    map_sweep(&roster->by_run, on_destroy, NULL);
    map_deinit(&roster->by_run);
    map_deinit(&roster->by_key);
    account_deinit(&roster->system.account);
    account_deinit(&roster->unattributed.account);
}

static struct entry *entry_in(const struct map *map, uint64_t key)
{
    struct entry **found = map_find(map, key);
    return found ? *found : NULL;
}

struct entry *roster_find(const struct roster *roster, uint64_t key)
{
    return entry_in(&roster->by_key, key);
}

struct entry *roster_find_run(const struct roster *roster, uint64_t run)
{
    return entry_in(&roster->by_run, run);
}

struct visitor {
    entry_visit_fn *visit;
    void *context;
};

static bool on_visit(uint64_t run UNUSED, void *value, void *context)
{
    const struct visitor *visitor = context;
    visitor->visit(*(struct entry **)value, visitor->context);
    return true;
}

void roster_visit(struct roster *roster, entry_visit_fn *visit, void *context)
{
    map_sweep(&roster->by_run, on_visit, &(struct visitor){visit, context});
}

/* A job of the environment, or a rootless container, whose path already tells its user. */
static bool is_made_by_user(const struct job *job, enum job_rank rank)
{
    return rank == RANK_ENVIRONMENT || (rank == RANK_SERVICE && job->uid != JOB_NO_UID);
}

struct user_count {
    uid_t uid;
    size_t count;
};

static void on_count(struct entry *entry, void *context)
{
    struct user_count *user = context;
    user->count += entry->job.uid == user->uid && entry->is_made_by_user;
}

static bool is_user_past_cap(struct roster *roster, const struct job *job, enum job_rank rank)
{
    struct user_count user = {.uid = job->uid};
    if (is_made_by_user(job, rank) && job->uid != 0)
        roster_visit(roster, on_count, &user);
    return user.count >= ROSTER_MAX_PER_USER;
}

static uint64_t run_draw(struct roster *roster)
{
    uint64_t run;
    do
        run = hash_mix(++roster->seed) & JSON_SAFE_BITS;
    while (!run_is_job(run) || roster_find_run(roster, run));
    return run;
}

static struct entry *entry_insert(struct roster *roster, struct entry draft, const char *folder)
{
    CLEANUP(entry_destroy) struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = draft;
    entry->job.run = run_draw(roster);
    entry->job.start = entry->job.end = 0;
    entry->folder = folder ? strdup(folder) : NULL;
    if ((folder && !entry->folder) || account_init(&entry->account, roster->event_count) < 0)
        return NULL;
    struct entry **by_run = map_add(&roster->by_run, entry->job.run);
    struct entry **by_key = by_run ? map_add(&roster->by_key, entry->key) : NULL;
    if (!by_key) {
        map_remove(&roster->by_run, entry->job.run);
        return NULL;
    }
    *by_run = *by_key = entry;
    return TAKE(entry);
}

struct entry *roster_add(struct roster *roster, uint64_t key, const struct job *job,
                         enum job_rank rank, const char *folder)
{
    bool is_refused = is_user_past_cap(roster, job, rank);
    struct entry draft = {*job, rank, is_made_by_user(job, rank), .key = key};
    struct entry *entry = is_refused ? NULL : entry_insert(roster, draft, folder);
    roster->dropped += !entry;
    return entry || is_refused ? entry : &roster->unattributed;
}

void roster_unlist(struct roster *roster, const struct entry *entry)
{
    if (roster_find(roster, entry->key) == entry)
        map_remove(&roster->by_key, entry->key);
}

static void entry_resume(struct roster *roster, struct entry *entry, const struct job *previous)
{
    if (!run_is_job(previous->run) || roster_find_run(roster, previous->run))
        return;
    map_remove(&roster->by_run, entry->job.run);
    *(struct entry **)map_add(&roster->by_run, previous->run) = entry; /* into the room just made */
    entry->job = *previous;
}

void roster_mark(struct roster *roster, struct entry *entry, uint64_t lasting, bool may_resume)
{
    uint64_t mark = hash_mix(hash_mix(roster->boot ^ entry->key) ^ lasting) & JSON_SAFE_BITS;
    if (!entry->job.mark)
        entry->job.mark = mark;
    for (size_t i = 0; may_resume && i < roster->previous_count; i++)
        if (roster->previous[i].mark == mark)
            entry_resume(roster, entry, &roster->previous[i]);
}

struct turn {
    struct roster *roster;
    int64_t now_ns;
};

static bool on_turn(uint64_t run UNUSED, void *value, void *context)
{
    const struct turn *turn = context;
    struct entry *entry = *(struct entry **)value;
    if (entry->is_due)
        entry->reported_ns = entry->is_running ? turn->now_ns : entry->ended_ns;
    entry->is_due = entry->is_running;
    entry->is_rough = false;
    account_clear(&entry->account, turn->roster->event_count);
    if (entry->is_running || entry->holds > 0 || entry_has_folder(entry))
        return true;
    roster_unlist(turn->roster, entry);
    entry_destroy(entry);
    return false;
}

void roster_start_window(struct roster *roster, int64_t now_ns)
{
    account_clear(&roster->system.account, roster->event_count);
    account_clear(&roster->unattributed.account, roster->event_count);
    map_sweep(&roster->by_run, on_turn, &(struct turn){roster, now_ns});
}

struct widening {
    size_t old_count;
    size_t event_count;
    bool has_failed;
};

static void on_widen(struct entry *entry, void *context)
{
    struct widening *widening = context;
    widening->has_failed |=
        account_widen(&entry->account, widening->old_count, widening->event_count) < 0;
}

int roster_set_event_count(struct roster *roster, size_t event_count)
{
    struct widening widening = {roster->event_count, event_count, false};
    if (event_count > roster->event_count) {
        on_widen(&roster->system, &widening);
        on_widen(&roster->unattributed, &widening);
        roster_visit(roster, on_widen, &widening);
    }
    if (widening.has_failed)
        return -ENOMEM;
    roster->event_count = event_count;
    return 0;
}

void entry_point(struct entry **place, struct entry *entry)
{
    if (entry)
        entry->holds++;
    if (*place)
        (*place)->holds--;
    *place = entry;
}

bool entry_has_folder(const struct entry *entry)
{
    for (size_t i = 0; i < MAX_HIERARCHIES; i++)
        if (entry->inodes[i])
            return true;
    return false;
}

void entry_begin(struct entry *entry, int64_t time_ns)
{
    if (!entry->reported_ns)
        entry->reported_ns = time_ns;
    if (entry->job.start == 0)
        entry->job.start = clock_epoch_of(time_ns);
    entry->job.end = 0;
    entry->is_running = entry->is_due = true;
}

void entry_end(struct entry *entry, int64_t time_ns)
{
    entry->ended_ns = MAX(time_ns, entry->reported_ns);
    entry->job.end = MAX(clock_epoch_of(entry->ended_ns), entry->job.start);
    entry->is_running = false;
    entry->is_due = true;
}
