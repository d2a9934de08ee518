#include "jobs/finding/owners.h"

#include "host/clock.h"
#include "host/process.h"

enum {
    MAX_TASKS = 262144,
    MAX_FOLDERS = 131072,
    MAX_DESCENDANTS = 4096,
};

/* The reading that a move causes can be stamped a moment before the notice of that move. */
#define SAME_MOVE_NS (200 * NS_PER_US)
/* A mover can lose its CPU between the move and the notice, which then comes this much later. */
#define LATE_NOTICE_NS (250 * NS_PER_MS)

struct task {
    struct entry *now;
    struct entry *before;
    int64_t since_ns;
    uint64_t moved_to; /* the cgroup that it was moved to then, or 0 */
    int64_t died_ns;   /* 0 while it lives */
    uint8_t hierarchy; /* that `now` is from */
    uint8_t hierarchy_before;
    uint8_t scan;
    bool is_move;
};

struct folder {
    struct entry *entry;
    int64_t since_ns; /* if it was another run's before; else 0 */
    int64_t removed_ns;
    uint8_t scan;
};

void owners_init(struct owners *owners, struct roster *roster)
{
    *owners = (struct owners){roster, -1, .tasks = MAP_OF(struct task, MAX_TASKS),
                              .folders = MAP_OF(struct folder, MAX_FOLDERS)};
}

void owners_deinit(struct owners *owners)
{
    map_deinit(&owners->tasks);
    map_deinit(&owners->folders);
}

void owners_add_folder(struct owners *owners, uint64_t inode, struct entry *entry, int64_t time_ns)
{
    struct folder *folder = map_add(&owners->folders, inode);
    owners->dropped += !folder && inode;
    if (!folder)
        return;
    if (folder->entry && folder->entry != entry)
        folder->since_ns = time_ns;
    entry_point(&folder->entry, entry);
    folder->scan = owners->scan;
}

void owners_remove_folder(struct owners *owners, uint64_t inode, int64_t time_ns)
{
    struct folder *folder = map_find(&owners->folders, inode);
    if (!folder)
        return;
    folder->removed_ns = time_ns;
    if (owners->folders.count > MAX_FOLDERS / 2) {
        entry_point(&folder->entry, NULL); /* the room is for those that are still there */
        map_remove(&owners->folders, inode);
    }
}

static void task_leave(const struct task *task, int64_t time_ns)
{
    if (!task->now || task->died_ns)
        return;
    task->now->task_count--;
    task->now->left_ns = MAX(task->now->left_ns, time_ns);
}

static void task_die(struct task *task, int64_t time_ns)
{
    task_leave(task, time_ns);
    task->died_ns = task->died_ns ? task->died_ns : time_ns;
}

static void task_hand_over(struct owners *owners, pid_t pid, struct task *task, struct claim claim)
{
    int64_t *handed_ns = &owners->handed_ns[(uint32_t)pid % OWNERS_PID_CLASSES];
    *handed_ns = MAX(*handed_ns, claim.since_ns);
    owners->claimants |= UINT64_C(1) << claim.hierarchy;
    task_leave(task, claim.since_ns);
    entry_point(&task->before, task->now);
    entry_point(&task->now, claim.entry);
    task->hierarchy_before = task->hierarchy;
    task->hierarchy = (uint8_t)claim.hierarchy;
    task->since_ns = claim.since_ns;
    task->moved_to = 0;
    task->died_ns = 0;
    task->scan = owners->scan;
    task->is_move = claim.is_move;
    if (claim.entry)
        claim.entry->task_count++;
}

static struct task *task_for(struct owners *owners, pid_t pid, struct claim claim)
{
    if (!claim.entry)
        return map_find(&owners->tasks, (uint64_t)pid);
    struct task *task = map_add(&owners->tasks, (uint64_t)pid);
    if (!task) {
        owners->dropped++;
        claim.entry->is_rough |= claim.entry->is_hidden;
    }
    return task;
}

bool owners_claim(struct owners *owners, pid_t pid, struct claim claim)
{
    struct task *task = task_for(owners, pid, claim);
    if (!task)
        return false;
    if (task->now == claim.entry) {
        task->scan = owners->scan;
        return false;
    }
    if (task->now && task->hierarchy != claim.hierarchy &&
        (!claim.entry || claim.entry->rank < task->now->rank))
        return false;
    task_hand_over(owners, pid, task, claim);
    return true;
}

void owners_note_destination(struct owners *owners, pid_t pid, uint64_t cgroup_id)
{
    struct task *task = map_find(&owners->tasks, (uint64_t)pid);
    if (task)
        task->moved_to = cgroup_id;
}

struct adoption {
    struct owners *owners;
    struct claim claim;
    pid_t pids[MAX_DESCENDANTS];
    size_t count;
};

static void adopt(pid_t pid, void *context)
{
    struct adoption *adoption = context;
    if (adoption->count < MAX_DESCENDANTS && owners_claim(adoption->owners, pid, adoption->claim))
        adoption->pids[adoption->count++] = pid;
}

void owners_claim_tree(struct owners *owners, pid_t pid, struct claim claim)
{
    struct adoption adoption = {owners, claim, .count = 0};
    adopt(pid, &adoption);
    adoption.claim.is_move = false;
    uint64_t first = owners->fork_count - MIN(owners->fork_count, OWNERS_RECENT_FORKS);
    for (uint64_t i = first; i < owners->fork_count; i++) {
        const struct fork *fork = &owners->forks[i % OWNERS_RECENT_FORKS];
        if (fork->time_ns >= claim.since_ns &&
            owners_of_process(owners, fork->parent) == claim.entry)
            adopt(fork->child, &adoption);
    }
    for (size_t i = 0; i < adoption.count; i++) {
        process_list_children(adoption.pids[i], adopt, &adoption);
        if (!process_exists(adoption.pids[i]))
            owners_note_exit(owners, adoption.pids[i], claim.since_ns);
    }
}

void owners_note_fork(struct owners *owners, pid_t parent, pid_t child, int64_t time_ns)
{
    owners->forks[owners->fork_count++ % OWNERS_RECENT_FORKS] =
        (struct fork){parent, child, time_ns};
    const struct task *from = map_find(&owners->tasks, (uint64_t)parent);
    struct claim claim = {.since_ns = time_ns};
    if (from)
        claim = (struct claim){from->now, from->hierarchy, time_ns, false};
    struct task *task = task_for(owners, child, claim);
    /* A scan can be ahead of the notices. Otherwise the pid has been used again. */
    if (task && task->since_ns <= time_ns)
        task_hand_over(owners, child, task, claim);
}

void owners_note_exit(struct owners *owners, pid_t pid, int64_t time_ns)
{
    struct task *task = map_find(&owners->tasks, (uint64_t)pid);
    if (task && task->now)
        task->now->left_pid = pid;
    if (task)
        task_die(task, time_ns);
}

struct entry *owners_of_process(const struct owners *owners, pid_t pid)
{
    const struct task *task = map_find(&owners->tasks, (uint64_t)pid);
    return task ? task->now : NULL;
}

struct listing {
    pid_t *pids;
    size_t room;
    size_t count;
    int64_t now_ns;
};

static bool on_listed_task(uint64_t pid, void *value, void *context)
{
    struct listing *listing = context;
    const struct task *task = value;
    /* One that is still known so long after its first thread's exit has other threads. */
    bool lives = !task->died_ns || listing->now_ns - task->died_ns > 2 * LINGER_NS;
    if (lives && task->now && task->now->is_chosen && listing->count++ < listing->room)
        listing->pids[listing->count - 1] = (pid_t)pid;
    return true;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is filled through the listing
size_t owners_list_chosen(struct owners *owners, pid_t *pids, size_t room)
{
    struct listing listing = {pids, room, 0, clock_monotonic_ns()};
    map_sweep(&owners->tasks, on_listed_task, &listing);
    return listing.count;
}

struct sweep {
    struct owners *owners;
    int64_t now_ns;
};

void owners_begin_scan(struct owners *owners)
{
    owners->scan++;
}

static bool on_scanned_task(uint64_t pid, void *value, void *context)
{
    const struct sweep *sweep = context;
    struct task *task = value;
    if (task->scan == sweep->owners->scan || !task->now || task->died_ns ||
        task->hierarchy == BY_ENVIRONMENT)
        return true;
    if (process_exists((pid_t)pid))
        task_hand_over(sweep->owners, (pid_t)pid, task,
                       (struct claim){NULL, task->hierarchy, sweep->now_ns, false});
    else
        task_die(task, sweep->now_ns);
    return true;
}

static bool on_scanned_folder(uint64_t inode UNUSED, void *value, void *context)
{
    const struct sweep *sweep = context;
    struct folder *folder = value;
    if (folder->scan != sweep->owners->scan && !folder->removed_ns)
        folder->removed_ns = sweep->now_ns;
    return true;
}

void owners_end_scan(struct owners *owners, int64_t now_ns)
{
    struct sweep sweep = {owners, now_ns};
    map_sweep(&owners->tasks, on_scanned_task, &sweep);
    map_sweep(&owners->folders, on_scanned_folder, &sweep);
}

static bool on_swept_task(uint64_t pid, void *value, void *context)
{
    const struct sweep *sweep = context;
    struct task *task = value;
    sweep->owners->claimants |= UINT64_C(1) << task->hierarchy;
    int64_t idle_ns = sweep->now_ns - MAX(task->since_ns, task->died_ns);
    if (idle_ns > LINGER_NS)
        entry_point(&task->before, NULL);
    /* A process outlives the exit of its first thread, so only the kernel can tell. */
    if (task->now && (!task->died_ns || idle_ns > LINGER_NS) && process_exists((pid_t)pid))
        return true;
    if (task->now && !task->died_ns) {
        task_die(task, sweep->now_ns);
        return true;
    }
    if (idle_ns > LINGER_NS)
        entry_point(&task->now, NULL);
    return idle_ns <= LINGER_NS;
}

static bool on_swept_folder(uint64_t inode UNUSED, void *value, void *context)
{
    const struct sweep *sweep = context;
    struct folder *folder = value;
    if (!folder->removed_ns || sweep->now_ns - folder->removed_ns <= LINGER_NS)
        return true;
    entry_point(&folder->entry, NULL);
    return false;
}

void owners_sweep(struct owners *owners, int64_t now_ns)
{
    struct sweep sweep = {owners, now_ns};
    owners->claimants = 0;
    map_sweep(&owners->tasks, on_swept_task, &sweep);
    map_sweep(&owners->folders, on_swept_folder, &sweep);
}

static struct entry *higher(struct entry *first, struct entry *second)
{
    return second && (!first || second->rank > first->rank) ? second : first;
}

struct hands {
    struct entry *before;
    struct entry *after;
    int64_t at_ns;
};

static struct entry *by_cgroup(const struct owners *owners, const struct stretch *stretch)
{
    const struct folder *folder = map_find(&owners->folders, stretch->cgroup_id);
    bool is_known = folder && folder->since_ns <= stretch->to_ns;
    return is_known ? folder->entry : &owners->roster->unattributed;
}

/* A record that already shows the new cgroup was made after the move, however late its notice. */
static bool ends_before_claim(const struct task *task, const struct stretch *stretch, bool is_seen)
{
    bool shows_move = is_seen && task->moved_to == stretch->cgroup_id;
    int64_t slack_ns = shows_move ? LATE_NOTICE_NS : task->is_move ? SAME_MOVE_NS : 0;
    return task->since_ns > stretch->to_ns + slack_ns;
}

/* True only if the task, should it be known, has been in its cgroup's hands all along. */
static bool cgroup_tells_all(const struct owners *owners, const struct stretch *stretch)
{
    return (owners->claimants & ~(UINT64_C(1) << owners->perf_hierarchy)) == 0 &&
           owners->handed_ns[(uint32_t)stretch->pid % OWNERS_PID_CLASSES] <= stretch->from_ns;
}

/* NULL stands for the system. */
static struct hands hands_of(const struct owners *owners, const struct stretch *stretch)
{
    bool has_cgroup = stretch->cgroup_id && owners->perf_hierarchy >= 0;
    struct entry *seen = has_cgroup ? by_cgroup(owners, stretch) : NULL;
    if (stretch->pid < 0 && owners->is_by_task)
        seen = higher(seen, &owners->roster->unattributed);
    const struct task *task = has_cgroup && cgroup_tells_all(owners, stretch)
                                  ? NULL
                                  : map_find(&owners->tasks, (uint64_t)stretch->pid);
    if (!task)
        return (struct hands){seen, seen, stretch->from_ns};
    /* The record's own cgroup is right even for a child that was born into another, unnoticed. */
    int seen_hierarchy = has_cgroup ? owners->perf_hierarchy : -1;
    bool is_seen = task->hierarchy == seen_hierarchy;
    struct entry *after = is_seen ? seen : higher(seen, task->now);
    struct entry *before =
        task->hierarchy_before == seen_hierarchy ? seen : higher(seen, task->before);
    if (ends_before_claim(task, stretch, is_seen))
        return (struct hands){before, before, stretch->from_ns};
    if (!task->is_move || task->since_ns <= stretch->from_ns)
        return (struct hands){after, after, stretch->from_ns};
    return (struct hands){is_seen ? task->before : before, after,
                          MIN(task->since_ns, stretch->to_ns)};
}

struct holders owners_of_stretch(const struct owners *owners, const struct stretch *stretch)
{
    struct hands hands = hands_of(owners, stretch);
    struct entry *system = &owners->roster->system;
    return (struct holders){&(hands.before ? hands.before : system)->account,
                            &(hands.after ? hands.after : system)->account, hands.at_ns};
}

uint64_t owners_run_at(const struct owners *owners, pid_t pid, uint64_t cgroup_id, int64_t time_ns)
{
    struct hands hands = hands_of(owners, &(struct stretch){pid, cgroup_id, time_ns, time_ns});
    return hands.before ? hands.before->job.run : RUN_SYSTEM;
}
