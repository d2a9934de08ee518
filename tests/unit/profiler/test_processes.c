#include <stdio.h>

#include "profiler/processes.h"
#include "tests/unit/unit.h"

/* Above any real pid, so that /proc has nothing to add. */
enum {
    PARENT = 5000000,
    CHILD,
    THREAD,
};

struct rig {
    struct binaries binaries;
    struct processes *processes;
    int64_t now_ns;
};

static void rig_init(struct rig *rig)
{
    binaries_init(&rig->binaries);
    rig->processes = processes_create(&rig->binaries);
    rig->now_ns = 1;
}

static void rig_deinit_at_exit(struct rig *rig)
{
    processes_destroy(rig->processes);
    ck_assert_uint_eq(rig->binaries.count, rig->binaries.idle_count);
    binaries_deinit(&rig->binaries);
}

#define RIG(name)                                                                                  \
    CLEANUP(rig_deinit) struct rig name;                                                           \
    rig_init(&(name))

static void happen(struct rig *rig, enum record_kind kind, pid_t pid, pid_t tid, pid_t parent)
{
    processes_apply(rig->processes,
                    &(struct record){kind, rig->now_ns++, pid, tid, .parent_pid = parent});
}

static void map(struct rig *rig, pid_t pid, uint64_t start, uint64_t end, const char *path)
{
    processes_apply(rig->processes, &(struct record){RECORD_MAP, rig->now_ns++, pid, pid,
                                                     .map = {start, end, 0, {.inode = 1}, path}});
}

static const struct mapping *find(struct rig *rig, pid_t pid, uint64_t address)
{
    struct record sample = {RECORD_SAMPLE, rig->now_ns++, pid, pid, .sample.address = address};
    struct process_view view = processes_view(rig->processes, &sample);
    const struct mapping *mapping = mappings_find(&view.mappings, address);
    return mapping && mapping->mapped_ns <= sample.time_ns ? mapping : NULL;
}

static const char *binary_at(struct rig *rig, pid_t pid, uint64_t address)
{
    const struct mapping *mapping = find(rig, pid, address);
    return mapping ? mapping->binary->name : "none";
}

TEST(overlapping_mappings_agree_with_a_plain_array)
{
    RIG(rig);
    uint64_t seed = 3;
    uint64_t offsets[64] = {0}; /* plus 1 */
    for (int round = 0; round < 500; round++) {
        uint64_t start = unit_random(&seed) % 54;
        uint64_t end = start + 1 + unit_random(&seed) % 10;
        map(&rig, PARENT, start, end, "/a");
        for (uint64_t at = start; at < end; at++)
            offsets[at] = at - start + 1;
        for (uint64_t at = 0; at < 64; at++) {
            const struct mapping *mapping = find(&rig, PARENT, at);
            if ((mapping ? at - mapping->start + mapping->offset + 1 : 0) != offsets[at])
                ck_abort_msg("address %lu is wrong in round %d", at, round);
        }
    }
}

TEST(a_fork_inherits_and_an_exec_or_a_reused_pid_does_not)
{
    RIG(rig);
    map(&rig, PARENT, 100, 200, "/bin/shell (deleted)");
    happen(&rig, RECORD_FORK, CHILD, CHILD, PARENT);
    ck_assert_str_eq(binary_at(&rig, CHILD, 150), "shell");
    happen(&rig, RECORD_EXEC, CHILD, CHILD, 0);
    ck_assert_str_eq(binary_at(&rig, CHILD, 150), "none");
    map(&rig, CHILD, 300, 400, "//anon");
    ck_assert_str_eq(binary_at(&rig, CHILD, 300), "[anon]");
    ck_assert_str_eq(binary_at(&rig, PARENT, 300), "none");
    happen(&rig, RECORD_FORK, CHILD, CHILD, PARENT);
    ck_assert_str_eq(binary_at(&rig, CHILD, 300), "none");
}

TEST(a_process_lasts_past_its_leader_until_it_is_gone)
{
    RIG(rig);
    happen(&rig, RECORD_EXEC, PARENT, PARENT, 0);
    map(&rig, PARENT, 100, 200, "/a");
    happen(&rig, RECORD_FORK, PARENT, THREAD, PARENT);
    happen(&rig, RECORD_EXIT, PARENT, PARENT, 0);
    processes_refresh(rig.processes, rig.now_ns);
    ck_assert_str_eq(binary_at(&rig, PARENT, 150), "a");
    processes_refresh(rig.processes, INT64_MAX);
    ck_assert_uint_eq(processes_count(rig.processes), 0);
}

TEST(nothing_from_before_or_during_a_gap_is_trusted)
{
    RIG(rig);
    map(&rig, PARENT, 100, 200, "/before");
    processes_apply(rig.processes, &(struct record){RECORD_GAP, .lost.until_ns = 50});
    map(&rig, PARENT, 200, 300, "/during");
    rig.now_ns = 50;
    map(&rig, PARENT, 300, 400, "/after");
    ck_assert_str_eq(binary_at(&rig, PARENT, 150), "none");
    ck_assert_str_eq(binary_at(&rig, PARENT, 250), "none");
    ck_assert_str_eq(binary_at(&rig, PARENT, 350), "after");
}

TEST(what_proc_shows_holds_only_from_then_on)
{
    RIG(rig);
    processes_scan(rig.processes, false);
    ck_assert_str_eq(binary_at(&rig, getpid(), (uintptr_t)rig_init), "none");
    rig.now_ns = INT64_MAX / 2;
    ck_assert_str_eq(binary_at(&rig, getpid(), (uintptr_t)rig_init), "unit_profiler");
}

TEST(with_partial_records_a_process_that_ends_unseen_is_forgotten)
{
    RIG(rig);
    processes_scan(rig.processes, true);
    happen(&rig, RECORD_EXEC, PARENT, PARENT, 0);
    map(&rig, PARENT, 100, 200, "/a");
    processes_refresh(rig.processes, rig.now_ns);
    ck_assert_str_eq(binary_at(&rig, PARENT, 150), "a");
    processes_refresh(rig.processes, INT64_MAX);
    ck_assert_str_eq(binary_at(&rig, PARENT, 150), "none");
}

TEST(tables_stay_under_their_caps_and_empty_again)
{
    RIG(rig);
    int count = PROCESSES_MAX + 100;
    for (int i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "/%d", i);
        happen(&rig, RECORD_EXEC, PARENT + i, PARENT + i, 0);
        map(&rig, PARENT + i, 100, 200, path);
    }
    ck_assert_uint_eq(processes_count(rig.processes), PROCESSES_MAX);
    ck_assert_uint_eq(processes_take_dropped(rig.processes), 100);
    ck_assert_uint_le(rig.binaries.entry_bytes, BINARIES_MAX_ENTRY_BYTES);
    ck_assert_uint_gt(rig.binaries.dropped, 0);
    for (int i = 0; i < count; i++)
        happen(&rig, RECORD_EXIT, PARENT + i, PARENT + i, 0);
    ck_assert_uint_eq(processes_count(rig.processes), 0);
    ck_assert_uint_le(rig.binaries.count, BINARIES_MAX_IDLE);
}
