#include "counters/site.h"

#include <string.h>

#include "host/clock.h"

/* Many rotations of the kernel's multiplexing, which takes 1 to 10 ms a turn. */
#define NEVER_RUNS_NS (400 * NS_PER_MS)
#define CLOCK_SLACK_NS (2 * NS_PER_MS)
/*
 * Under some kernels, AMD's memory counters stick once they are full, which takes days. A tool
 * that writes the registers may leave any counter stopped. Reopening programs them anew.
 */
#define RENEW_AFTER_NS (6 * 3600 * NS_PER_SEC)
enum {
    MAX_WINDOWS_BEFORE_REJOIN = 64
};

/* What happened to a group, or to a duty, over some time. */
struct progress {
    struct group_counts moved;
    int64_t off_ns; /* switched off by us */
    int64_t unseen_ns;
    enum value_state gap;
};

struct site_group {
    struct counter_group kernel;
    enum value_state failure; /* why it is not open */
    int64_t off_since_ns;     /* 0 while it is on */
    int64_t off_ns;           /* since the last read */
    uint64_t waited_ns;       /* on, but not running, since it last ran */
    struct progress latest;   /* of the last read */
};

struct site {
    const struct layout *layout;
    int cpu;
    int socket;
    enum {
        SITE_CLOSED,
        SITE_OPEN,
        SITE_RETIRED
    } state;
    enum value_state closed_reason;
    enum grouping_level level;
    size_t running_count;
    int64_t opened_at_ns;
    int64_t read_at_ns;
    int64_t paused_ns;        /* in this window */
    double counters_in_use;   /* on average, between the last two reads */
    int windows_until_rejoin; /* doubles each time that a rejoin fails */
    int rejoin_patience;
    struct site_group *groups;
    struct progress tallies[]; /* by duty */
};

static const struct grouping *grouping_of(const struct site *site)
{
    return &site->layout->groupings[site->level];
}

static void groups_close(struct site *site)
{
    const struct group_watcher *watcher = site->layout->watcher;
    for (size_t i = 0; i < grouping_of(site)->count; i++) {
        struct counter_group *group = &site->groups[i].kernel;
        if (watcher && group->size > 0)
            watcher->on_close(site->cpu, group->fds[0], watcher->context);
        counter_group_close(group);
    }
}

void site_announce(const struct site *site)
{
    const struct group_watcher *watcher = site->layout->watcher;
    for (size_t i = 0; watcher && i < grouping_of(site)->count; i++) {
        if (site->groups[i].kernel.size == 0)
            continue;
        struct group_notice notice = layout_describe(site->layout, grouping_of(site), i);
        notice.cpu = site->cpu;
        notice.leader_fd = site->groups[i].kernel.fds[0];
        watcher->on_open(&notice, watcher->context);
    }
}

void site_destroy(struct site *site)
{
    if (!site)
        return;
    groups_close(site);
    free(site->groups);
    free(site);
}

int site_cpu(const struct site *site)
{
    return site->cpu;
}

int site_socket(const struct site *site)
{
    return site->socket;
}

bool site_is_retired(const struct site *site)
{
    return site->state == SITE_RETIRED;
}

bool site_is_split(const struct site *site)
{
    return site->level != GROUPING_MERGED;
}

int site_descriptor_count(const struct site *site)
{
    int count = 0;
    for (size_t i = 0; i < grouping_of(site)->count; i++)
        count += site->groups[i].kernel.size;
    return count;
}

void site_switch(struct site *site, size_t running_count)
{
    site->running_count = running_count;
    if (running_count == SITE_FITTING_GROUPS)
        running_count = grouping_of(site)->fitting_count;
    for (size_t i = 0; i < grouping_of(site)->count && site->state == SITE_OPEN; i++) {
        struct site_group *group = &site->groups[i];
        bool is_on = i < running_count;
        if (is_on == (group->off_since_ns == 0))
            continue;
        counter_group_switch(&group->kernel, is_on);
        int64_t now_ns = clock_monotonic_ns();
        group->off_ns += is_on ? now_ns - group->off_since_ns : 0;
        group->off_since_ns = is_on ? 0 : now_ns;
    }
}

/* False if the kernel refused a group that could be split. */
static bool groups_try_open(struct site *site)
{
    bool is_settled = true;
    for (size_t i = 0; i < grouping_of(site)->count; i++) {
        const struct bundle *bundle = &grouping_of(site)->groups[i];
        struct site_group *group = &site->groups[i];
        struct perf_code codes[GROUP_MAX_MEMBERS];
        fit_codes(&site->layout->fit, bundle, codes);
        *group = (struct site_group){0};
        int status = counter_group_open(&group->kernel, codes, bundle->size, site->cpu);
        group->failure = status < 0 ? fit_state_of_failure(status) : VALUE_EXACT;
        is_settled &= group->failure != VALUE_UNSUPPORTED || bundle->size == 1;
    }
    return is_settled;
}

static void groups_open(struct site *site, enum grouping_level level)
{
    do {
        groups_close(site);
        site->level = level++;
    } while (!groups_try_open(site));
    site_announce(site);
    site->state = SITE_OPEN;
    site->opened_at_ns = site->read_at_ns = clock_monotonic_ns();
    for (size_t i = 0; i < grouping_of(site)->count; i++)
        site->groups[i].off_since_ns = site->read_at_ns;
    site_switch(site, site->running_count);
    /* The instant before the first switch is no time off: it would mark the window as scaled. */
    for (size_t i = 0; i < grouping_of(site)->count; i++)
        site->groups[i].off_ns = 0;
}

/* A descriptor dies when its CPU goes offline: it still reads, but its time stands still. */
static bool group_is_dead(struct site_group *group, int64_t on_ns)
{
    int64_t enabled_ns = (int64_t)group->latest.moved.enabled_ns;
    if (on_ns - enabled_ns < CLOCK_SLACK_NS)
        return false;
    if (group->off_since_ns)
        return enabled_ns == 0;
    struct counter_group copy = group->kernel;
    struct group_counts more;
    return counter_group_read(&copy, &more) < 0 || more.enabled_ns == 0;
}

/* Fills in `latest`. False if the group has died. */
static bool group_read(struct site_group *group, int64_t now_ns, int64_t elapsed_ns)
{
    struct progress *latest = &group->latest;
    *latest = (struct progress){.unseen_ns = elapsed_ns, .gap = group->failure};
    if (group->failure)
        return true;
    latest->gap = VALUE_UNAVAILABLE;
    if (counter_group_read(&group->kernel, &latest->moved) < 0)
        return false;
    latest->off_ns = group->off_ns + (group->off_since_ns ? now_ns - group->off_since_ns : 0);
    group->off_ns = 0;
    group->off_since_ns = group->off_since_ns ? now_ns : 0;

    int64_t on_ns = elapsed_ns - latest->off_ns;
    bool is_dead = group_is_dead(group, on_ns);
    latest->unseen_ns = is_dead ? on_ns - (int64_t)latest->moved.enabled_ns : 0;
    latest->gap = is_dead ? VALUE_OFFLINE : VALUE_STARVED;
    return !is_dead;
}

/* A ratio whose events are in different groups holds only if none of them ever had to wait. */
static struct progress bundle_progress(const struct site *site, const struct bundle *bundle)
{
    const struct grouping *grouping = grouping_of(site);
    int home = grouping_find(grouping, bundle);
    struct progress sum = {0};
    bool is_in_step = true;
    for (int i = 0; i < bundle->size; i++) {
        int event = bundle->events[i];
        int index = home >= 0 ? home : grouping_find(grouping, &(struct bundle){1, {event}});
        const struct progress *own = &site->groups[index].latest;
        sum.moved.counts[i] = own->moved.counts[bundle_find(&grouping->groups[index], event)];
        sum.moved.enabled_ns = MAX(sum.moved.enabled_ns, own->moved.enabled_ns);
        sum.moved.running_ns = MAX(sum.moved.running_ns, own->moved.running_ns);
        sum.off_ns = MAX(sum.off_ns, own->off_ns);
        sum.unseen_ns = MAX(sum.unseen_ns, own->unseen_ns);
        sum.gap = MAX(sum.gap, own->gap);
        is_in_step &= own->moved.running_ns == own->moved.enabled_ns && own->unseen_ns == 0;
    }
    if (home < 0 && !is_in_step)
        sum.moved = (struct group_counts){.enabled_ns = sum.moved.enabled_ns};
    return sum;
}

static struct progress duty_progress(const struct site *site, const struct duty *duty,
                                     int64_t elapsed_ns)
{
    if (duty->gap)
        return (struct progress){.unseen_ns = elapsed_ns, .gap = duty->gap};
    if (site->state == SITE_OPEN)
        return bundle_progress(site, &duty->need->bundle);
    if (site->closed_reason == VALUE_PAUSED)
        return (struct progress){.off_ns = elapsed_ns, .gap = VALUE_PAUSED};
    return (struct progress){.unseen_ns = elapsed_ns, .gap = site->closed_reason};
}

static void progress_add(struct progress *sum, const struct progress *more)
{
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        sum->moved.counts[i] += more->moved.counts[i];
    sum->moved.enabled_ns += more->moved.enabled_ns;
    sum->moved.running_ns += more->moved.running_ns;
    sum->off_ns += more->off_ns;
    sum->unseen_ns += more->unseen_ns;
    sum->gap = MAX(sum->gap, more->gap);
}

/* Books the time since the last read. False if a group has died. */
static bool site_collect(struct site *site, bool is_leaving)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t elapsed_ns = now_ns - site->read_at_ns;
    site->read_at_ns = now_ns;
    bool is_alive = true;
    for (size_t i = 0; i < grouping_of(site)->count && site->state == SITE_OPEN; i++) {
        struct site_group *group = &site->groups[i];
        is_alive &= group_read(group, now_ns, elapsed_ns);
        if (!fit_is_possible(&site->layout->fit, &group->latest.moved))
            group->latest = (struct progress){.unseen_ns = elapsed_ns, .gap = VALUE_UNAVAILABLE};
        if (is_leaving && group->latest.gap == VALUE_OFFLINE)
            group->latest.unseen_ns = 0; /* an offline CPU does no work */
    }
    for (size_t i = 0; i < site->layout->duty_count; i++) {
        struct progress progress = duty_progress(site, &site->layout->duties[i], elapsed_ns);
        progress_add(&site->tallies[i], &progress);
    }
    if (site->state == SITE_CLOSED && site->closed_reason == VALUE_PAUSED)
        site->paused_ns += elapsed_ns;
    return is_alive;
}

struct site *site_create(const struct layout *layout, int cpu, size_t running_count,
                         enum value_state gap)
{
    size_t most_groups = 1;
    for (int level = 0; level < GROUPING_LEVELS; level++)
        most_groups = MAX(most_groups, layout->groupings[level].count);
    CLEANUP(free) struct site_group *groups = calloc(most_groups, sizeof *groups);
    struct site *site =
        groups ? calloc(1, sizeof *site + layout->duty_count * sizeof(struct progress)) : NULL;
    if (!site)
        return NULL;
    site->layout = layout;
    site->cpu = cpu;
    site->socket = node_socket_of(layout->fit.plan->node, cpu);
    site->closed_reason = gap;
    site->running_count = running_count;
    site->read_at_ns = clock_monotonic_ns();
    site->groups = TAKE(groups);
    if (gap == VALUE_EXACT)
        groups_open(site, GROUPING_MERGED);
    return site;
}

void site_resume(struct site *site)
{
    if (site->state != SITE_CLOSED || site->closed_reason != VALUE_PAUSED)
        return;
    site_collect(site, false);
    groups_open(site, site->level);
}

void site_pause(struct site *site)
{
    if (site->state != SITE_OPEN)
        return;
    site_collect(site, false);
    groups_close(site);
    site->state = SITE_CLOSED;
    site->closed_reason = VALUE_PAUSED;
}

void site_retire(struct site *site)
{
    if (site->state != SITE_RETIRED)
        site_collect(site, true);
    groups_close(site);
    site->state = SITE_RETIRED;
}

void site_note_unseen(struct site *site, int64_t duration_ns)
{
    for (size_t i = 0; i < site->layout->duty_count; i++)
        site->tallies[i].unseen_ns += duration_ns;
}

/* The size of the smallest group that never ran and could be split, or 0. */
static int groups_judge(struct site *site, struct site_report *report)
{
    int stuck_size = 0;
    site->counters_in_use = 0;
    for (size_t i = 0; i < grouping_of(site)->count; i++) {
        const struct group_counts *moved = &site->groups[i].latest.moved;
        int size = grouping_of(site)->groups[i].size;
        if (moved->enabled_ns == 0)
            continue;
        double share = (double)moved->running_ns / (double)moved->enabled_ns;
        site->counters_in_use += size * share;
        report->was_crowded |= share < 0.98;
        uint64_t *waited_ns = &site->groups[i].waited_ns;
        *waited_ns = share > 0 ? 0 : *waited_ns + moved->enabled_ns;
        if (*waited_ns >= NEVER_RUNS_NS && size > 1)
            stuck_size = stuck_size ? MIN(stuck_size, size) : size;
    }
    return stuck_size;
}

struct site_report site_read(struct site *site)
{
    struct site_report report = {0};
    if (site->state == SITE_RETIRED)
        return report;
    bool is_alive = site_collect(site, false);
    if (site->state != SITE_OPEN)
        return report;
    int stuck_size = groups_judge(site, &report);
    enum grouping_level level = site->level;
    while (stuck_size && level < GROUPING_SINGLE &&
           site->layout->groupings[level].largest >= stuck_size)
        level++;
    report.was_split = level != site->level;
    if (report.was_split) {
        site->windows_until_rejoin = site->rejoin_patience;
        site->rejoin_patience = MIN(site->rejoin_patience * 2 + 1, MAX_WINDOWS_BEFORE_REJOIN);
    }
    if (report.was_split || !is_alive)
        groups_open(site, level);
    return report;
}

void site_add_shares(const struct site *site, struct total *totals)
{
    const struct fit *fit = &site->layout->fit;
    for (size_t i = 0; i < site->layout->duty_count; i++) {
        const struct need *need = site->layout->duties[i].need;
        const struct progress *tally = &site->tallies[i];
        struct share share = {
            .running_ns = (double)tally->moved.running_ns,
            .span_ns = (double)tally->moved.enabled_ns + (double)tally->off_ns,
            .unseen_ns = (double)tally->unseen_ns,
            .gap = tally->gap,
        };
        /* People pause to run something special, which the rest of the window says little about. */
        if ((double)site->paused_ns > share.span_ns / 2)
            share.running_ns = 0;
        for (int member = 0; member < need->bundle.size; member++) {
            const struct event *event = &fit->plan->events[need->bundle.events[member]].event;
            const struct event_part *part = event_part_on(event, fit->pmu);
            share.count = part ? (double)tally->moved.counts[member] * part->scale : 0;
            total_add(&totals[need->first_slot + (size_t)member], share);
        }
    }
}

/* The best level whose groups would fit the counters that we were really given. */
static enum grouping_level level_affordable(struct site *site)
{
    enum grouping_level level = GROUPING_MERGED;
    if (site->level == GROUPING_MERGED)
        site->rejoin_patience /= 2;
    else if (site->windows_until_rejoin > 0 && site->windows_until_rejoin--)
        return site->level;
    while (level < site->level &&
           site->layout->groupings[level].largest > site->counters_in_use + 0.2)
        level++;
    return level;
}

void site_start_window(struct site *site)
{
    memset(site->tallies, 0, site->layout->duty_count * sizeof *site->tallies);
    site->paused_ns = 0;
    if (site->state != SITE_OPEN)
        return;
    enum grouping_level level = level_affordable(site);
    bool is_old = site->read_at_ns - site->opened_at_ns >= RENEW_AFTER_NS;
    bool should_reopen = level != site->level || (is_old && pmu_is_hardware(site->layout->fit.pmu));
    for (size_t i = 0; i < grouping_of(site)->count; i++)
        should_reopen |= site->groups[i].failure && site->groups[i].failure < VALUE_DENIED;
    if (should_reopen) {
        site_collect(site, false);
        groups_open(site, level);
    }
}
