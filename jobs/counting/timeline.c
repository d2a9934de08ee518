#include "jobs/counting/timeline.h"

#include "base/cursor.h"

/* Less than any turn off the PMU, and more than two clocks that are read apart can differ. */
#define OFF_TOLERANCE_NS (300 * NS_PER_US)
#define LONG_OFF_NS (100 * NS_PER_MS)
/* Two groups' readings of one switch are at most this far apart. */
#define SAME_SWITCH_NS (50 * NS_PER_US)
/* A tool that overwrites a register makes the kernel add up to 2^48. */
#define MOST_PER_NS 400

uint64_t timeline_sample_type(const struct timeline *timeline)
{
    /* No id: events that fire together can be given each other's. The reading has its own. */
    return PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_READ |
           (timeline->has_cgroups ? PERF_SAMPLE_CGROUP : 0);
}

/* The kernel's form: the number of events, then a count and an id for each. */
struct read_entry {
    uint64_t count;
    uint64_t id;
};

struct read_list {
    const struct read_entry *entries;
    uint64_t size;
};

static struct read_list list_take(struct cursor *cursor)
{
    uint64_t size = cursor_u64(cursor);
    const struct read_entry *entries =
        cursor_bytes(cursor, MIN(size, UINT16_MAX) * sizeof *entries);
    return (struct read_list){entries, entries ? size : 0};
}

static bool list_read(struct read_list list, int size, struct reading_of_group *out)
{
    if (list.size <= (uint64_t)size)
        return false;
    out->id = list.entries[0].id;
    for (int i = 0; i < size; i++)
        out->counts[i] = list.entries[i].count;
    out->running_ns = list.entries[size].count;
    return true;
}

bool reading_decode(const void *bytes, size_t byte_count, int size, struct reading_of_group *out)
{
    struct cursor cursor = cursor_over(bytes, byte_count);
    return list_read(list_take(&cursor), size, out);
}

static void time_charge(struct account *account, int64_t from_ns, int64_t to_ns, bool is_blind)
{
    if (to_ns <= from_ns)
        return;
    account->time_ns += to_ns - from_ns;
    account->sampled_ns += is_blind ? to_ns - from_ns : 0;
    account->first_ns = account->first_ns ? MIN(account->first_ns, from_ns) : from_ns;
    account->last_ns = MAX(account->last_ns, to_ns);
}

static void counts_charge(struct account *account, const struct tracked_group *group,
                          const struct reading_of_group *reading, double share, int64_t running_ns)
{
    uint64_t most = MOST_PER_NS * (uint64_t)(running_ns + NS_PER_SEC);
    for (int i = 0; i < group->members.size; i++) {
        uint64_t moved = reading->counts[i] - group->last.counts[i];
        if (group->members.events[i] < 0 || moved > most)
            continue;
        struct meter *meter = &account->meters[group->members.events[i]];
        meter->count += (double)moved * group->members.scales[i] * share;
        meter->measured_ns += (int64_t)((double)running_ns * share);
    }
}

/* This holds whether or not the first group's reading of the same switch has come yet. */
static bool ran_alone(const struct timeline *timeline, const struct stretch *stretch,
                      struct holders holders)
{
    int64_t since_ns = timeline->holder == holders.after ? timeline->holder_since_ns
                                                         : timeline->groups[0].last.time_ns;
    return MAX(since_ns, holders.at_ns) <= stretch->from_ns + SAME_SWITCH_NS;
}

static void time_follow(struct timeline *timeline, const struct stretch *stretch,
                        struct holders holders, bool is_blind)
{
    time_charge(holders.before, stretch->from_ns, holders.at_ns, is_blind);
    time_charge(holders.after, holders.at_ns, stretch->to_ns, is_blind);
    if (holders.after != timeline->holder || holders.at_ns > stretch->from_ns)
        timeline->holder_since_ns = holders.at_ns;
    timeline->holder = holders.after;
}

static void stretch_charge(struct timeline *timeline, struct tracked_group *group,
                           const struct stretch *stretch, const struct reading_of_group *reading)
{
    struct holders holders = timeline->holders_of(stretch, timeline->context);
    bool is_blind =
        stretch->to_ns > timeline->blind_from_ns && stretch->from_ns < timeline->blind_until_ns;
    int64_t length_ns = stretch->to_ns - stretch->from_ns;
    int64_t running_ns =
        (int64_t)MIN(reading->running_ns - group->last.running_ns, (uint64_t)length_ns);
    if (group == timeline->groups) {
        time_follow(timeline, stretch, holders, is_blind);
        running_ns = length_ns;
    } else if (running_ns < length_ns - length_ns / 1000 - OFF_TOLERANCE_NS) {
        group->took_turns_ns = stretch->to_ns;
        if (length_ns - running_ns > LONG_OFF_NS)
            group->rested_ns = stretch->to_ns;
        is_blind |= !ran_alone(timeline, stretch, holders);
    } else {
        running_ns = length_ns;
    }
    if (is_blind)
        return;
    double share_before = 0;
    if (holders.at_ns > stretch->from_ns) {
        share_before = (double)(holders.at_ns - stretch->from_ns) / (double)MAX(length_ns, 1);
        counts_charge(holders.before, group, reading, share_before, running_ns);
    }
    counts_charge(holders.after, group, reading, 1 - share_before, running_ns);
}

static bool loss_begin(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->group_count; i++)
        timeline->groups[i].follows_a_loss = true;
    return true;
}

static void loss_charge(struct timeline *timeline, struct tracked_group *group,
                        const struct stretch *stretch)
{
    group->follows_a_loss = false;
    if (group != timeline->groups)
        return;
    timeline->lost_ns += stretch->to_ns - stretch->from_ns;
    timeline->holder = NULL;
}

static struct tracked_group *group_find(const struct timeline *timeline, struct read_list list)
{
    for (size_t i = 0; i < timeline->group_count && list.size > 0; i++)
        if (timeline->groups[i].last.id == list.entries[0].id)
            return &timeline->groups[i];
    return NULL;
}

static bool sample_consume(struct timeline *timeline, struct cursor *body, int64_t until_ns)
{
    struct stretch stretch = {.pid = (pid_t)cursor_u32(body)};
    cursor_u32(body);
    struct reading_of_group reading;
    reading.time_ns = (int64_t)cursor_u64(body);
    if (reading.time_ns > until_ns + PERF_FOREIGN_CLOCK_NS)
        return loss_begin(timeline);
    if (reading.time_ns > until_ns)
        return false;
    struct read_list list = list_take(body);
    stretch.cgroup_id = timeline->has_cgroups ? cursor_u64(body) : 0;
    struct tracked_group *group = group_find(timeline, list);
    if (body->failed || !group || !list_read(list, group->members.size, &reading) ||
        reading.running_ns < group->last.running_ns)
        return true;
    /* A process that is reaped before its last switch has no pid by then. */
    if (stretch.pid < 0 && timeline->exiting_pid > 0)
        stretch.pid = timeline->exiting_pid;
    stretch.from_ns = group->last.time_ns;
    stretch.to_ns = reading.time_ns = MAX(reading.time_ns, stretch.from_ns);
    if (group->follows_a_loss)
        loss_charge(timeline, group, &stretch);
    else
        stretch_charge(timeline, group, &stretch, &reading);
    group->last = reading;
    return true;
}

/* An idle CPU has no tick, so any clock is throttled there in time. It has nothing to count. */
static void throttle_follow(struct timeline *timeline, bool has_begun, struct cursor *body)
{
    int64_t time_ns = (int64_t)cursor_u64(body);
    cursor_bytes(body, 2 * sizeof(uint64_t)); /* the event's two ids */
    bool is_idle = cursor_u32(body) == 0;
    int64_t since_ns = timeline->throttled_since_ns;
    if (since_ns && time_ns > since_ns)
        timeline->throttled_ns += MIN(time_ns - since_ns, PERF_LONGEST_THROTTLE_NS);
    timeline->throttled_since_ns = has_begun && !is_idle ? MAX(time_ns, 0) : 0;
}

bool timeline_consume(struct timeline *timeline, const struct perf_event_header *record,
                      int64_t until_ns)
{
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    if (record->type == PERF_RECORD_SAMPLE)
        return sample_consume(timeline, &body, until_ns);
    if (record->type == PERF_RECORD_EXIT)
        timeline->exiting_pid = (pid_t)cursor_u32(&body);
    if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
        throttle_follow(timeline, record->type == PERF_RECORD_THROTTLE, &body);
    return record->type != PERF_RECORD_LOST || loss_begin(timeline);
}
