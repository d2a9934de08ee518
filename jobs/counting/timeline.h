/*
 * From one CPU's readings to charges. It knows nothing of descriptors, so records can be replayed.
 *
 * A reading is a group's running totals at one moment, with the task that was running. There is one
 * at each switch between jobs, so what moved since the last reading is that task's.
 *
 * The first group is of software events. It is never off the CPU, sees every switch, and so gives
 * each job's time. A hardware group that takes turns misses the switches between its turns. Its
 * counts are used only where the first group shows that one job ran all along, and the job's count
 * is later scaled from that share of its own time, not from the node's.
 */
#pragma once

#include <linux/perf_event.h>

#include "host/counter_group.h"
#include "jobs/counting/account.h"

/* A stretch of one CPU's time, and the task that was running at its end. */
struct stretch {
    pid_t pid;          /* 0 is the idle task; -1 one that is not known */
    uint64_t cgroup_id; /* 0 if the kernel does not tell */
    int64_t from_ns;
    int64_t to_ns;
};

/* A task can change hands while it runs. If it did not, `at_ns` is the stretch's start. */
struct holders {
    struct account *before;
    struct account *after;
    int64_t at_ns;
};

typedef struct holders holders_fn(const struct stretch *stretch, void *context);

struct reading_of_group {
    uint64_t id; /* the kernel's, of the leader */
    int64_t time_ns;
    uint64_t counts[GROUP_MAX_MEMBERS];
    uint64_t running_ns; /* the count of a clock that follows the members */
};

struct tracked_group {
    struct group_notice members;
    struct reading_of_group last;
    int64_t took_turns_ns; /* when it was last seen to have been off, or 0 */
    int64_t rested_ns;     /* the same, for far longer than a turn */
    bool follows_a_loss;
};

/* Starts as zeros, but for the first three fields. */
struct timeline {
    holders_fn *holders_of;
    void *context;
    bool has_cgroups; /* in its records */

    struct tracked_group *groups;
    size_t group_count;

    /* Between these times switches were not recorded, and readings come from ticks. */
    int64_t blind_from_ns;
    int64_t blind_until_ns;

    const struct account *holder; /* of the last stretch; only ever compared */
    int64_t holder_since_ns;
    pid_t exiting_pid;
    int64_t lost_ns; /* in which nothing is known, because records were lost */
    /* Recent kernels stop a whole group when they throttle its clock, and its times do not tell. */
    int64_t throttled_since_ns; /* or 0 */
    int64_t throttled_ns;
};

/* What its events must ask for. */
#define TIMELINE_READ_FORMAT (PERF_FORMAT_GROUP | PERF_FORMAT_ID)
uint64_t timeline_sample_type(const struct timeline *timeline);

/* Decodes what read() gives for a group of `size` members. */
bool reading_decode(const void *bytes, size_t byte_count, int size, struct reading_of_group *out);

/* False if the record is later than `until_ns`, and has been left for later. */
bool timeline_consume(struct timeline *timeline, const struct perf_event_header *record,
                      int64_t until_ns);
