/*
 * The events that we add to a counting group so that it is read into a ring: at each switch, at
 * each move between cgroups, and on a clock. They are software events and take no hardware counter.
 */
#pragma once

#include "jobs/counting/timeline.h"

/* What the taps of all CPUs have in common. */
struct tap_style {
    uint64_t sample_type;
    bool is_by_task;              /* every switch, and not only those between cgroups */
    const struct perf_code *move; /* the tracepoint, or NULL */
};

enum {
    TAP_DESCRIPTORS = 3
};

struct tap {
    int clock_fd;
    int move_fd;
    int switch_fd;
    int64_t period_ns; /* of the clock; 0 while it rests */
};

/* Joins the group. It records nothing until tap_start(). */
int tap_open(struct tap *tap, const struct group_notice *group, const struct tap_style *style);

/* Records into the ring that is mapped on `ring_fd`. It can be called again for a new style. */
int tap_start(struct tap *tap, const struct group_notice *group, const struct tap_style *style,
              int ring_fd);

void tap_close(struct tap *tap);

int tap_read(const struct tap *tap, const struct group_notice *group, struct reading_of_group *out);
void tap_set_period(struct tap *tap, int64_t period_ns);
void tap_hear_switches(const struct tap *tap, bool is_on);

/* Whether the kernel can report switches between cgroups (Linux 5.13). */
bool tap_can_follow_cgroups(int cpu);
