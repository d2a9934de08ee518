#include "jobs/finding/inquiries.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/process.h"
#include "jobs/identity/inquirer.h"

enum {
    /* A job is asked about again and again, ever later, until all is known. So many are unprompted.
     */
    UNPROMPTED_ASKS = 12,
    MOST_ASKS = 64,
    ASKS_OF_ROOT = 6, /* after which it is taken to stay root */
    /* Environments of new programs that are read in a second, and of old processes in a round. */
    EXECS_PER_SEC = 50,
    ROUND_PER_SEC = 500,
    MOST_EXECS_SAVED = 10 * EXECS_PER_SEC,
};

#define FIRST_RETRY_NS (5 * NS_PER_MS)
#define ROUND_REST_NS (60 * NS_PER_SEC)
/* Work that a process does before it is known to be a job's matters if it lasts longer than this.
 */
#define PROMPT_NS (20 * NS_PER_MS)
#define FROM_ROUND 0 /* in place of the time of an exec */

struct inquiries {
    struct census *census;
    struct inquirer *inquirer;
    void (*on_change)(void *context);
    void *context;
    struct event *due;
    struct buffer waiting; /* struct entry *, each held */

    bool reads_environments;
    int execs_left;
    bool wants_round; /* of all processes */
    DIR *round;
    int64_t round_began_ns;
    uint64_t round_count;
};

static void timer_set(struct inquiries *inquiries, int64_t delay_ns)
{
    struct timeval delay = clock_timeval(MAX(delay_ns, 0));
    event_add(inquiries->due, &delay);
}

static void entry_schedule(struct inquiries *inquiries, struct entry *entry, int64_t due_ns)
{
    if (entry->asking.is_complete || !entry->folder || entry->asking.count >= MOST_ASKS)
        return;
    if (entry->asking.is_listed) {
        due_ns = MIN(due_ns, entry->asking.due_ns);
    } else {
        buffer_append(&inquiries->waiting, &entry, sizeof(struct entry *));
        if (inquiries->waiting.failed) {
            buffer_truncate(&inquiries->waiting, inquiries->waiting.size);
            return;
        }
        entry->holds++;
    }
    entry->asking.is_listed = true;
    entry->asking.due_ns = due_ns;
    event_active(inquiries->due, EV_TIMEOUT, 0);
}

/* Other folders are named after one job. */
static bool is_shared_folder(const struct entry *entry)
{
    return entry->rank == RANK_RULE || strcmp(entry->job.scheduler, "htcondor") == 0;
}

void inquiries_note_arrival(struct inquiries *inquiries, struct entry *entry, pid_t pid)
{
    entry->asking.is_refilled &= is_shared_folder(entry) && entry->job.uid != JOB_NO_UID;
    if (entry->asking.is_refilled && entry->task_count == 1) {
        entry->asking.is_complete = false;
        entry->asking.count = 0;
    }
    entry->asking.hint = pid ? pid : entry->asking.hint;
    entry_schedule(inquiries, entry, 0);
}

static int entry_ask(struct inquiries *inquiries, const struct entry *entry)
{
    /* With its folder gone, there may still be a user's name to look up. */
    char folder[PATH_MAX] = "";
    for (int i = 0; i < MAX_HIERARCHIES && !folder[0]; i++)
        if (entry->inodes[i])
            snprintf(folder, sizeof folder, "%s%s", inquiries->census->hierarchies.list[i].mount,
                     entry->folder);
    struct inquiry inquiry = {INQUIRY_FOLDER, entry->job,         entry->rank,
                              folder,         entry->asking.hint, 0};
    if (entry->asking.is_refilled) {
        inquiry.job.uid = JOB_NO_UID;
        if (inquiry.job.alias[0]) /* the slot, so that the job ad is read again */
            TEXT_COPY(inquiry.job.id, entry->job.alias);
    }
    return inquirer_ask(inquiries->inquirer, &inquiry);
}

/* False once it need not wait any longer. */
static bool entry_serve(struct inquiries *inquiries, struct entry *entry, int64_t now_ns)
{
    if (entry->asking.is_complete || (!entry->is_running && entry->asking.count > 0))
        return false;
    if (entry->asking.due_ns > now_ns)
        return true;
    if (entry_ask(inquiries, entry) == 0)
        entry->asking.count++;
    entry->asking.due_ns = now_ns + (FIRST_RETRY_NS << MIN(entry->asking.count, UNPROMPTED_ASKS));
    return entry->asking.count < UNPROMPTED_ASKS;
}

static void on_due(int fd UNUSED, short what UNUSED, void *context)
{
    struct inquiries *inquiries = context;
    struct entry **entries = (struct entry **)inquiries->waiting.data;
    int64_t now_ns = clock_monotonic_ns();
    int64_t next_ns = INT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < inquiries->waiting.size / sizeof(struct entry *); i++) {
        struct entry *entry = entries[i];
        entry->asking.is_listed = entry_serve(inquiries, entry, now_ns);
        if (entry->asking.is_listed) {
            entries[kept++] = entry;
            next_ns = MIN(next_ns, entry->asking.due_ns);
        } else {
            entry->holds--;
        }
    }
    buffer_truncate(&inquiries->waiting, kept * sizeof(struct entry *));
    if (kept > 0)
        timer_set(inquiries, next_ns - now_ns);
}

/* A task comes in as root, and only then becomes its user. */
static void refill_judge(struct inquiries *inquiries, struct entry *entry,
                         const struct inquiry_finding *finding)
{
    const struct job *newcomer = &finding->job;
    if (newcomer->uid == JOB_NO_UID || (newcomer->uid == 0 && entry->asking.count < ASKS_OF_ROOT))
        return;
    entry->asking.is_refilled = false;
    entry->asking.is_complete = true;
    bool has_other_id =
        strcmp(newcomer->id, entry->job.id) != 0 && strcmp(newcomer->id, entry->job.alias) != 0;
    if (newcomer->uid != entry->job.uid || has_other_id) {
        census_split(inquiries->census, entry);
        inquiries->on_change(inquiries->context);
    }
}

static void folder_finding_apply(struct inquiries *inquiries, const struct inquiry_finding *finding)
{
    struct entry *entry = roster_find_run(inquiries->census->roster, finding->job.run);
    if (entry && entry->asking.is_refilled) {
        refill_judge(inquiries, entry, finding);
        return;
    }
    /* One that found no process has only what it was given, which may be out of date by now. */
    if (!entry || entry->asking.is_complete || (finding->job.start == 0 && entry->job.user[0]))
        return;
    struct job known = entry->job;
    entry->job = finding->job;
    if (!entry->began_unseen || entry->job.start == 0 || entry->job.start > known.start)
        entry->job.start = known.start;
    entry->job.end = known.end;
    entry->asking.is_complete = finding->is_complete;
}

static bool is_outside_jobs(const struct inquiries *inquiries, pid_t pid)
{
    const struct entry *entry = owners_of_process(inquiries->census->owners, pid);
    return !entry || entry->rank < RANK_ENVIRONMENT;
}

struct twin_search {
    const struct job *job;
    bool is_found;
};

static void on_twin_candidate(struct entry *entry, void *context)
{
    struct twin_search *search = context;
    const struct job *own = &entry->job;
    const struct job *other = search->job;
    search->is_found |= entry_has_folder(entry) && strcmp(own->scheduler, other->scheduler) == 0 &&
                        (strcmp(own->id, other->id) == 0 || strcmp(own->alias, other->id) == 0 ||
                         strcmp(own->id, other->alias) == 0);
}

/* NULL if the job has a cgroup: a process outside that only claims to be part of it. */
static struct entry *entry_of_environment(struct inquiries *inquiries,
                                          const struct inquiry_finding *finding)
{
    struct roster *roster = inquiries->census->roster;
    const struct job *job = &finding->job;
    uint64_t key = hash_bytes(job->id, strlen(job->id), hash_text(job->scheduler) + job->uid) | 1;
    struct entry *entry = roster_find(roster, key);
    if (entry && entry->task_count > 0)
        return entry;
    struct twin_search search = {job, false};
    roster_visit(roster, on_twin_candidate, &search);
    entry = search.is_found ? NULL : roster_add(roster, key, job, RANK_ENVIRONMENT, NULL);
    if (!entry_is_job(entry))
        return NULL;
    roster_mark(roster, entry, 0, finding->time_ns == FROM_ROUND && inquiries->round_count == 1);
    return entry;
}

/* The job of a process, if it is known by its environment and may yet drop root. */
static struct entry *rooted_job_of(const struct inquiries *inquiries, pid_t pid)
{
    struct entry *entry = owners_of_process(inquiries->census->owners, pid);
    return entry && entry->rank == RANK_ENVIRONMENT && entry->job.uid == 0 ? entry : NULL;
}

static void process_finding_apply(struct inquiries *inquiries,
                                  const struct inquiry_finding *finding)
{
    struct census *census = inquiries->census;
    struct entry *rooted = rooted_job_of(inquiries, finding->pid);
    if (rooted && finding->job.uid != 0 && strcmp(rooted->job.id, finding->job.id) == 0) {
        rooted->job.uid = finding->job.uid;
        TEXT_COPY(rooted->job.user, finding->job.user);
        TEXT_COPY(rooted->job.name, finding->job.name);
    }
    struct entry *entry =
        is_outside_jobs(inquiries, finding->pid) ? entry_of_environment(inquiries, finding) : NULL;
    if (!entry)
        return;
    int64_t now_ns = clock_monotonic_ns();
    bool is_from_round = finding->time_ns == FROM_ROUND;
    int64_t since_ns = is_from_round ? now_ns : finding->time_ns;
    owners_claim_tree(census->owners, finding->pid,
                      (struct claim){entry, BY_ENVIRONMENT, since_ns, true});
    entry_begin(entry, since_ns);
    if (is_from_round && finding->job.start > 0)
        entry->job.start = MIN(entry->job.start, finding->job.start);
    entry->is_rough |= is_from_round || now_ns - since_ns > PROMPT_NS;
    census_recount(census, entry);
    inquiries->on_change(inquiries->context);
}

static void on_finding(const struct inquiry_finding *finding, void *inquiries)
{
    if (finding->kind == INQUIRY_FOLDER)
        folder_finding_apply(inquiries, finding);
    else
        process_finding_apply(inquiries, finding);
}

static int process_ask(struct inquiries *inquiries, pid_t pid, int64_t time_ns)
{
    struct inquiry inquiry = {.kind = INQUIRY_PROCESS, .pid = pid, .time_ns = time_ns};
    return inquirer_ask(inquiries->inquirer, &inquiry);
}

void inquiries_note_exec(struct inquiries *inquiries, pid_t pid, int64_t time_ns)
{
    struct entry *entry = owners_of_process(inquiries->census->owners, pid);
    if (entry_is_job(entry))
        inquiries_note_arrival(inquiries, entry, pid);
    bool is_of_interest = is_outside_jobs(inquiries, pid) || rooted_job_of(inquiries, pid);
    if (!inquiries->reads_environments || !is_of_interest || !process_exists(pid))
        return;
    if (inquiries->execs_left == 0 || process_ask(inquiries, pid, time_ns) < 0)
        inquiries->wants_round = true;
    else
        inquiries->execs_left--;
}

void inquiries_note_loss(struct inquiries *inquiries)
{
    inquiries->wants_round = inquiries->reads_environments;
}

static void round_go_on(struct inquiries *inquiries)
{
    for (int asked = 0; asked < ROUND_PER_SEC; asked++) {
        long position = telldir(inquiries->round);
        const struct dirent *entry = readdir(inquiries->round);
        if (!entry) {
            closedir(TAKE(inquiries->round));
            return;
        }
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_outside_jobs(inquiries, pid) &&
            process_ask(inquiries, pid, FROM_ROUND) < 0) {
            seekdir(inquiries->round, position);
            return;
        }
    }
}

void inquiries_tick(struct inquiries *inquiries)
{
    /* An idle node saves up for a burst, such as the ranks of one job. */
    inquiries->execs_left = MIN(inquiries->execs_left + EXECS_PER_SEC, MOST_EXECS_SAVED);
    int64_t now_ns = clock_monotonic_ns();
    bool has_rested = !inquiries->round_count || now_ns - inquiries->round_began_ns > ROUND_REST_NS;
    if (inquiries->wants_round && !inquiries->round && has_rested) {
        inquiries->round = opendir("/proc");
        inquiries->wants_round = false;
        inquiries->round_began_ns = now_ns;
        inquiries->round_count++;
    }
    if (inquiries->round)
        round_go_on(inquiries);
}

bool inquiries_may_rest(const struct inquiries *inquiries)
{
    return inquiries->execs_left == MOST_EXECS_SAVED && !inquiries->wants_round &&
           !inquiries->round;
}

int inquiries_create(struct event_base *loop, struct census *census, bool reads_environments,
                     void (*on_change)(void *context), void *context, struct inquiries **out,
                     struct error *err)
{
    struct inquiries *inquiries = *out = malloc(sizeof *inquiries);
    if (!inquiries)
        return error_no_memory(err);
    *inquiries = (struct inquiries){
        .census = census,
        .on_change = on_change,
        .context = context,
        .due = evtimer_new(loop, on_due, inquiries),
        .reads_environments = reads_environments,
        .execs_left = MOST_EXECS_SAVED,
    };
    if (!inquiries->due)
        return error_no_memory(err);
    return inquirer_create(loop, census->layouts, census->mounts.pod_logs, on_finding, inquiries,
                           &inquiries->inquirer, err);
}

void inquiries_renew(struct inquiries *inquiries, bool reads_environments)
{
    struct inquirer *inquirer;
    struct error err;
    const struct census *census = inquiries->census;
    if (inquirer_create(event_get_base(inquiries->due), census->layouts, census->mounts.pod_logs,
                        on_finding, inquiries, &inquirer, &err) == 0) {
        inquirer_destroy(inquiries->inquirer);
        inquiries->inquirer = inquirer;
    } else {
        log_warning("environments are still read for the old schedulers: %s", err.message);
    }
    if (inquiries->round)
        closedir(TAKE(inquiries->round));
    inquiries->wants_round = inquiries->reads_environments = reads_environments;
    inquiries->round_began_ns = clock_monotonic_ns() - ROUND_REST_NS;
}

void inquiries_destroy(struct inquiries *inquiries)
{
    if (!inquiries)
        return;
    inquirer_destroy(inquiries->inquirer);
    if (inquiries->due)
        event_free(inquiries->due);
    if (inquiries->round)
        closedir(inquiries->round);
    buffer_deinit(&inquiries->waiting);
    free(inquiries);
}
