#include "jobs/counting/post.h"

#include <stdlib.h>
#include <string.h>

#include "host/clock.h"

enum {
    RING_BYTES = 256 << 10,
    AHEAD_BYTES = 2048,
};

/* The periods are odd, so that they beat against no timer. */
#define HURRIED_PERIOD_NS (250 * NS_PER_US)
#define BLIND_PERIOD_NS (1009 * NS_PER_US)
/*
 * Turns on the PMU and on the CPU can keep in step, so that each stretch between two switches that
 * a group sees holds two jobs. A tick splits such a stretch, and one part is then one job's alone.
 */
#define TURNS_PERIOD_NS (7331 * NS_PER_US)
/* A group that has backed off runs for a few milliseconds at a time, which must not go to waste. */
#define SLICES_PERIOD_NS (1511 * NS_PER_US)
#define TURNS_MEMORY_NS (10 * NS_PER_SEC)

static int group_append(struct post *post, const struct group_notice *members)
{
    size_t count = post->timeline.group_count;
    struct tracked_group *groups = reallocarray(post->timeline.groups, count + 1, sizeof *groups);
    if (!groups)
        return -ENOMEM;
    post->timeline.groups = groups;
    struct tap *taps = reallocarray(post->taps, count + 1, sizeof *taps);
    if (!taps)
        return -ENOMEM;
    post->taps = taps;
    groups[count] = (struct tracked_group){.members = *members};
    post->timeline.group_count++;
    return tap_open(&taps[count], members, &post->plan->style);
}

static int last_group_start(struct post *post)
{
    size_t index = post->timeline.group_count - 1;
    struct tracked_group *group = &post->timeline.groups[index];
    struct tap *tap = &post->taps[index];
    int status = tap_start(tap, &group->members, &post->plan->style, post_ring_fd(post));
    if (status == 0 && post_is_blind(post))
        tap_hear_switches(tap, false);
    return status < 0 ? status : tap_read(tap, &group->members, &group->last);
}

/* If this fails, its events are measured for no job, which shows in their values. */
static void added_open(struct post *post, int cpu)
{
    struct group_notice members = post->plan->added.members;
    if (members.size == 0 ||
        counter_group_open(&post->added, post->plan->added.codes, members.size, cpu) < 0)
        return;
    counter_group_switch(&post->added, true);
    members.cpu = cpu;
    members.leader_fd = post->added.fds[0];
    post_add_group(post, &members);
}

int post_open(struct post *post, const struct post_plan *plan, int cpu)
{
    *post = (struct post){.plan = plan, .timeline = plan->timeline};
    struct group_notice members = plan->software.members;
    int status = counter_group_open(&post->software, plan->software.codes, members.size, cpu);
    if (status < 0)
        return status;
    counter_group_switch(&post->software, true);
    members.cpu = cpu;
    members.leader_fd = post->software.fds[0];
    status = group_append(post, &members);
    if (status == 0)
        status = ring_map(&post->ring, post_ring_fd(post), RING_BYTES);
    if (status == 0)
        status = last_group_start(post);
    if (status == 0)
        added_open(post, cpu);
    return status;
}

void post_close(struct post *post)
{
    ring_unmap(&post->ring);
    while (post->timeline.group_count > 0)
        tap_close(&post->taps[--post->timeline.group_count]);
    counter_group_close(&post->software);
    counter_group_close(&post->added);
    free(post->timeline.groups);
    free(post->taps);
    *post = (struct post){0};
}

int post_add_group(struct post *post, const struct group_notice *group)
{
    int status = group_append(post, group);
    if (status == 0)
        status = last_group_start(post);
    if (status < 0)
        post_remove_group(post, group->leader_fd);
    return status;
}

void post_remove_group(struct post *post, int leader_fd)
{
    struct timeline *timeline = &post->timeline;
    for (size_t i = 1; i < timeline->group_count; i++) {
        if (timeline->groups[i].members.leader_fd != leader_fd)
            continue;
        tap_close(&post->taps[i]);
        timeline->group_count--;
        timeline->groups[i] = timeline->groups[timeline->group_count];
        post->taps[i] = post->taps[timeline->group_count];
    }
}

int post_restyle(struct post *post)
{
    int status = 0;
    for (size_t i = 0; i < post->timeline.group_count && status == 0; i++) {
        status = tap_start(&post->taps[i], &post->timeline.groups[i].members, &post->plan->style,
                           post_ring_fd(post));
        if (status == 0 && post_is_blind(post))
            tap_hear_switches(&post->taps[i], false);
    }
    return status;
}

void post_renumber(struct post *post, bool has_other_added)
{
    if (has_other_added && post->added.size > 0) {
        post_remove_group(post, post->added.fds[0]);
        counter_group_close(&post->added);
    }
    for (size_t i = 0; i < post->timeline.group_count; i++) {
        const struct own_group *own = i == 0 ? &post->plan->software : &post->plan->added;
        memcpy(post->timeline.groups[i].members.events, own->members.events,
               sizeof own->members.events);
    }
    if (post->added.size == 0)
        added_open(post, post->timeline.groups[0].members.cpu);
}

void post_drain(struct post *post, int64_t until_ns, void *scratch)
{
    ring_load(&post->ring);
    const struct perf_event_header *record;
    while ((record = ring_peek(&post->ring, scratch)) &&
           timeline_consume(&post->timeline, record, until_ns)) {
        ring_prefetch(&post->ring, AHEAD_BYTES, record->size);
        ring_advance(&post->ring, record);
        post->record_count++;
    }
    ring_release(&post->ring);
}

void post_set_blind(struct post *post, bool is_blind)
{
    if (is_blind == post_is_blind(post))
        return;
    struct timeline *timeline = &post->timeline;
    if (is_blind) {
        timeline->blind_from_ns = clock_monotonic_ns();
        timeline->blind_until_ns = INT64_MAX;
    }
    for (size_t i = 0; i < timeline->group_count; i++)
        tap_hear_switches(&post->taps[i], !is_blind);
    if (!is_blind)
        timeline->blind_until_ns = clock_monotonic_ns();
}

static bool is_recent(const struct post *post, int64_t time_ns)
{
    return time_ns && post_charged_ns(post) - time_ns < TURNS_MEMORY_NS;
}

static int64_t period_needed(const struct post *post, size_t index)
{
    if (post_is_blind(post))
        return index == 0 ? BLIND_PERIOD_NS : 0;
    const struct tracked_group *group = &post->timeline.groups[index];
    if (!post->plan->has_jobs || !is_recent(post, group->took_turns_ns))
        return 0;
    return is_recent(post, group->rested_ns) ? SLICES_PERIOD_NS : TURNS_PERIOD_NS;
}

void post_set_clocks(struct post *post, bool is_hurried)
{
    /* The first group's goes last: once it has ticked, so have the others. */
    for (size_t i = post->timeline.group_count; i-- > 0;)
        tap_set_period(&post->taps[i], is_hurried ? HURRIED_PERIOD_NS : period_needed(post, i));
}

bool post_is_dead(const struct post *post)
{
    const struct group_notice *members = &post->timeline.groups[0].members;
    struct reading_of_group first;
    struct reading_of_group second;
    return tap_read(&post->taps[0], members, &first) < 0 ||
           tap_read(&post->taps[0], members, &second) < 0 || first.running_ns == second.running_ns;
}
