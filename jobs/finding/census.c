#include "jobs/finding/census.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/thread.h"

enum {
    SCAN_REST_FACTOR = 500, /* a scan is followed by this many times its cost without one */
};

#define LEAST_SCAN_REST_NS (100 * NS_PER_MS)
#define NO_INODE UINT64_MAX /* of a folder that was gone before we could look */

/* A folder of one hierarchy, and the job that it lies in. */
struct spot {
    struct census *census;
    int hierarchy;
    const char *path;
    int64_t time_ns;
    struct place place;
    struct entry *entry; /* NULL if it lies in none */
    bool is_populated;
};

static const char *mount_of(const struct census *census, int hierarchy)
{
    return census->hierarchies.list[hierarchy].mount;
}

void census_recount(struct census *census, struct entry *entry)
{
    int perf = census->owners->perf_hierarchy;
    bool is_hidden = !(perf >= 0 && entry->inodes[perf]) &&
                     (entry_has_folder(entry) || (entry->is_running && !entry->folder));
    census->hidden_count += (size_t)is_hidden - (size_t)entry->is_hidden;
    entry->is_hidden = is_hidden;
}

static void folder_drop(struct census *census, struct entry *entry, int hierarchy, int64_t time_ns)
{
    entry->inodes[hierarchy] = 0;
    entry->removed_from |= 1U << hierarchy;
    if (!entry_has_folder(entry)) {
        roster_unlist(census->roster, entry);
        if (entry->task_count > 0)
            entry->left_ns = time_ns; /* their exits went unseen */
    }
    census_recount(census, entry);
}

static void folders_drop(struct census *census, struct entry *entry, int64_t time_ns)
{
    for (int i = 0; i < MAX_HIERARCHIES; i++)
        folder_drop(census, entry, i, time_ns);
}

static void folder_keep(struct census *census, struct entry *entry, int hierarchy, uint64_t inode)
{
    entry->scanned_in |= 1U << hierarchy;
    if (entry->inodes[hierarchy])
        return;
    entry->inodes[hierarchy] = inode;
    const char *mount = mount_of(census, hierarchy);
    roster_mark(census->roster, entry, hash_bytes(mount, strlen(mount), inode),
                !census->scanned_ns);
    census_recount(census, entry);
}

static uint64_t inode_of(const char *mount, const char *folder)
{
    char path[PATH_MAX];
    struct stat info;
    snprintf(path, sizeof path, "%s%s", mount, folder);
    return stat(path, &info) == 0 ? info.st_ino : NO_INODE;
}

static uint64_t key_of(const struct spot *spot)
{
    return hash_bytes(spot->path, spot->place.folder_length, hash_text(spot->place.job.scheduler)) |
           1;
}

static bool is_own_folder(const struct spot *spot)
{
    return spot->path[spot->place.folder_length] == '\0';
}

/* A folder that is made again is another run, even if some hierarchy still has the old one. */
static bool is_another_run(const struct entry *entry, int hierarchy, uint64_t inode)
{
    uint64_t known = entry->inodes[hierarchy];
    if (known)
        return inode && known != NO_INODE && inode != known;
    return (entry->removed_from >> hierarchy & 1) && !entry->is_running;
}

/* `inode` is that of the spot's folder, or 0. */
static struct entry *entry_for(struct spot *spot, uint64_t inode)
{
    struct census *census = spot->census;
    inode = is_own_folder(spot) ? inode : 0;
    struct entry *entry = roster_find(census->roster, key_of(spot));
    if (entry && is_another_run(entry, spot->hierarchy, inode)) {
        folders_drop(census, entry, spot->time_ns);
        entry = NULL;
    }
    if (!entry) {
        CLEANUP(free) char *folder = strndup(spot->path, spot->place.folder_length);
        entry = folder ? roster_add(census->roster, key_of(spot), &spot->place.job,
                                    spot->place.rank, folder)
                       : NULL;
    }
    if (!entry_is_job(entry))
        return entry;
    if (!inode && !entry->inodes[spot->hierarchy])
        inode = inode_of(mount_of(census, spot->hierarchy), entry->folder);
    folder_keep(census, entry, spot->hierarchy, inode);
    return entry;
}

static bool spot_match(struct spot *spot)
{
    const struct census *census = spot->census;
    return layouts_match(census->layouts, mount_of(census, spot->hierarchy), spot->path,
                         &spot->place);
}

/* Learns of a folder, which may be known already. */
static void spot_enter(struct spot *spot, uint64_t inode)
{
    spot->entry = spot_match(spot) ? entry_for(spot, inode) : NULL;
    if (spot->entry && spot->place.is_overhead)
        spot->entry = NULL;
    if (spot->hierarchy == spot->census->owners->perf_hierarchy)
        owners_add_folder(spot->census->owners, inode, spot->entry, spot->time_ns);
}

static void spot_leave(struct spot *spot, uint64_t inode)
{
    struct census *census = spot->census;
    if (spot->hierarchy == census->owners->perf_hierarchy)
        owners_remove_folder(census->owners, inode, spot->time_ns);
    if (!spot_match(spot) || !is_own_folder(spot))
        return;
    struct entry *entry = roster_find(census->roster, key_of(spot));
    if (entry && !is_another_run(entry, spot->hierarchy, inode))
        folder_drop(census, entry, spot->hierarchy, spot->time_ns);
}

static void job_enter(struct census *census, struct entry *entry, pid_t pid, int64_t time_ns)
{
    if (!entry_is_job(entry))
        return;
    entry->asking.is_refilled |= entry->reported_ns && entry->task_count == 1 && pid;
    entry_begin(entry, time_ns);
    census->on_arrival(entry, pid, census->context);
}

static bool is_overhead(const struct spot *spot, const char *command)
{
    return spot->place.overhead_command && strcmp(command, spot->place.overhead_command) == 0;
}

static void on_move(struct spot *spot, const struct notice *notice)
{
    struct census *census = spot->census;
    struct entry *entry = spot->entry && is_overhead(spot, notice->command) ? NULL : spot->entry;
    struct claim claim = {entry, spot->hierarchy, notice->time_ns, true};
    if (owners_claim(census->owners, notice->pid, claim))
        owners_note_destination(census->owners, notice->pid, notice->inode);
    else if (!entry || owners_of_process(census->owners, notice->pid))
        return; /* but with no room for the process, the job must still begin */
    census->has_moved_another |= notice->actor != notice->pid;
    job_enter(census, entry, notice->pid, notice->time_ns);
}

void census_note_loss(struct census *census)
{
    census->wants_scan = census->is_behind = true;
}

void census_apply(struct census *census, const struct notice *notice)
{
    struct spot spot = {census, .time_ns = notice->time_ns};
    spot.hierarchy = hierarchies_find(&census->hierarchies, notice->hierarchy_number);
    if (spot.hierarchy < 0) {
        census->wants_scan = true; /* which also finds a hierarchy that has been mounted since */
        return;
    }
    spot.path = hierarchy_locate(&census->hierarchies.list[spot.hierarchy], notice->path);
    if (!spot.path)
        return;
    uint64_t inode = census->has_cgroup_ids ? notice->inode : 0;
    if (notice->kind == NOTICE_FOLDER_REMOVED)
        spot_leave(&spot, inode);
    else
        spot_enter(&spot, inode);
    if (notice->kind == NOTICE_MOVE)
        on_move(&spot, notice);
}

static void on_listed_process(pid_t pid, void *context)
{
    struct spot *spot = context;
    struct census *census = spot->census;
    struct entry *entry = spot->entry;
    spot->is_populated = true;
    struct claim claim = {entry, spot->hierarchy, spot->time_ns, false};
    if (!owners_claim(census->owners, pid, claim))
        return;
    entry->began_unseen |= !entry->reported_ns && !entry->account.first_ns;
    entry->is_rough |= census->scanned_ns && (entry->is_hidden || entry->began_unseen);
    job_enter(census, entry, pid,
              entry->account.first_ns ? entry->account.first_ns : spot->time_ns);
}

static void on_overhead_candidate(pid_t pid, void *context)
{
    struct spot *spot = context;
    char command[32] = "";
    file_read_line(command, sizeof command, "/proc/%d/comm", pid);
    if (is_overhead(spot, command))
        spot->entry = NULL;
}

static void on_walked_folder(const char *path, uint64_t inode, void *context)
{
    struct spot *spot = context;
    const char *mount = mount_of(spot->census, spot->hierarchy);
    spot->path = path;
    spot_enter(spot, inode);
    /* What lies beside the scheduler's own process is its child, not yet moved to a step. */
    if (spot->entry && spot->place.overhead_command)
        cgroup_list_processes(mount, path, on_overhead_candidate, spot);
    if (spot->entry && cgroup_list_processes(mount, path, on_listed_process, spot))
        spot->is_populated = true;
}

void census_split(struct census *census, struct entry *entry)
{
    struct spot spot = {census, .time_ns = clock_monotonic_ns()};
    const struct entry old = *entry;
    folders_drop(census, entry, spot.time_ns);
    for (spot.hierarchy = 0; spot.hierarchy < MAX_HIERARCHIES; spot.hierarchy++)
        if (old.inodes[spot.hierarchy])
            cgroup_walk(mount_of(census, spot.hierarchy), old.folder, on_walked_folder, &spot);
    entry->left_ns = old.left_ns;
    entry->is_rough = true; /* it may have the newcomer's first moment */
}

static void on_scan_begin(struct entry *entry, void *context)
{
    const struct census *census = context;
    entry->scanned_in = 0;
    entry->is_rough |= census->is_behind && entry->is_hidden;
}

static void on_scan_end(struct entry *entry, void *context)
{
    struct census *census = context;
    for (int i = 0; i < MAX_HIERARCHIES; i++)
        if (entry->inodes[i] && !(entry->scanned_in >> i & 1))
            folder_drop(census, entry, i, census->scanned_ns);
    census_recount(census, entry);
}

static void scan(struct census *census, int64_t now_ns)
{
    hierarchies_load(&census->hierarchies, "/proc/self", census->mounts.cgroupfs);
    census->owners->perf_hierarchy = census->has_cgroup_ids ? census->hierarchies.of_perf : -1;
    owners_begin_scan(census->owners);
    roster_visit(census->roster, on_scan_begin, census);
    bool is_whole = true;
    for (int i = 0; i < census->hierarchies.count; i++)
        is_whole &= cgroup_walk(mount_of(census, i), "/", on_walked_folder,
                                &(struct spot){census, i, .time_ns = now_ns});
    census->scanned_ns = now_ns;
    census->is_behind = false;
    if (!is_whole)
        return;
    roster_visit(census->roster, on_scan_end, census);
    owners_end_scan(census->owners, now_ns);
}

void census_scan(struct census *census)
{
    int64_t cpu_ns = thread_cpu_ns();
    census->wants_scan = false;
    scan(census, clock_monotonic_ns());
    census->scan_cost_ns = thread_cpu_ns() - cpu_ns;
}

void census_scan_if_due(struct census *census)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t rest_ns = MAX(census->scan_cost_ns * SCAN_REST_FACTOR, LEAST_SCAN_REST_NS);
    bool is_wanted = census->wants_scan || census->always_scans;
    if (!census->scanned_ns || (is_wanted && now_ns - census->scanned_ns >= rest_ns))
        census_scan(census);
}

/* A child can be born right into a folder, and a process can outlive its first thread. */
static bool is_populated(struct census *census, struct entry *entry)
{
    if (!entry->folder)
        return process_has_other_threads(entry->left_pid);
    struct spot spot = {census, .time_ns = clock_monotonic_ns()};
    if (spot.time_ns < entry->populated_until_ns && entry_has_folder(entry))
        return true;
    int64_t cpu_ns = thread_cpu_ns();
    for (int i = 0; i < MAX_HIERARCHIES && !spot.is_populated; i++) {
        spot.hierarchy = i;
        if (entry->inodes[i])
            cgroup_walk(mount_of(census, i), entry->folder, on_walked_folder, &spot);
    }
    entry->checked_ns = spot.time_ns;
    if (spot.is_populated && entry->task_count == 0)
        entry->populated_until_ns = spot.time_ns + (thread_cpu_ns() - cpu_ns) * SCAN_REST_FACTOR;
    return spot.is_populated;
}

static void entry_review(struct census *census, struct entry *entry)
{
    const struct account *account = &entry->account;
    bool is_present = entry->task_count > 0 && (!entry->folder || entry_has_folder(entry));
    bool has_worked = account->last_ns > MAX(entry->checked_ns, entry->ended_ns);
    if (!is_present && (entry->is_running || has_worked))
        is_present = is_populated(census, entry);
    entry->is_rough |= census->is_behind && entry->is_hidden;
    if (!entry->is_running && account->first_ns)
        job_enter(census, entry, 0, account->first_ns);
    if (entry->is_running && !is_present) {
        entry_end(entry, MAX(entry->left_ns, account->last_ns));
        if (!entry->folder)
            roster_unlist(census->roster, entry);
    }
    census_recount(census, entry);
}

static void on_review(struct entry *entry, void *context)
{
    struct buffer *list = context;
    if (entry->is_running || entry->account.first_ns)
        buffer_append(list, &entry, sizeof(struct entry *));
}

void census_review(struct census *census)
{
    /* Work in a folder that we do not know. */
    census->wants_scan |= census->roster->unattributed.account.time_ns > 0;
    /* A search can find new jobs, which a visit must not add. */
    CLEANUP(buffer_deinit) struct buffer list = {0};
    roster_visit(census->roster, on_review, &list);
    for (size_t i = 0; i < list.size / sizeof(struct entry *); i++)
        entry_review(census, ((struct entry **)list.data)[i]);
}
