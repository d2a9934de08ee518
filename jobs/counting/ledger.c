#include "jobs/counting/ledger.h"

#include "host/clock.h"

enum {
    /* A CPU that makes more records than this in a second is blind for the rest of it. */
    CPU_ALLOWANCE = 50000,
    /* Once all together have made this many, so is each that is past an even share of it. */
    NODE_ALLOWANCE = 500000,
    SETTLED_AT_ONCE = 16,
    SETTLE_TRIES = 10,
};

#define SETTLE_WAIT_NS (300 * NS_PER_US)
#define KNOWN_FOR_NS (500 * NS_PER_MS)

struct station {
    struct ledger *ledger;
    int cpu;
    struct event *ring_filling; /* NULL while the post is closed */
    int64_t closed_ns;          /* since when its CPU has gone unwatched, or 0 */
    bool wants_settling;
    struct post post;
    struct group_notice *groups; /* the node's on this CPU, which outlast a post */
    size_t group_count;
};

struct ledger {
    struct event_base *loop;
    struct ledger_setup setup;
    struct post_plan plan;
    struct group_watcher watcher;
    struct station **stations; /* by CPU; NULL for one that was never there */
    size_t station_count;
    size_t open_count;
    int64_t followed_ns;   /* a CPU that is new may have been at work since then */
    int64_t known_ns;      /* of the last catching up */
    uint64_t record_count; /* in this second */
    struct ledger_losses losses;
    uint64_t scratch[RING_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

static struct station *station_of(struct ledger *ledger, int cpu)
{
    while (ledger->station_count <= (size_t)cpu)
        if (!ARRAY_PUSH(ledger->stations, ledger->station_count))
            return NULL;
    struct station **slot = &ledger->stations[cpu];
    if (!*slot && (*slot = calloc(1, sizeof **slot)))
        **slot = (struct station){.ledger = ledger, .cpu = cpu};
    return *slot;
}

/* The first open station above `after`, or of all if that is NULL. */
static struct station *open_next(const struct ledger *ledger, const struct station *after)
{
    for (size_t cpu = after ? (size_t)after->cpu + 1 : 0; cpu < ledger->station_count; cpu++)
        if (ledger->stations[cpu] && ledger->stations[cpu]->ring_filling)
            return ledger->stations[cpu];
    return NULL;
}

static bool is_over_allowance(const struct ledger *ledger, const struct post *post)
{
    return post->record_count > CPU_ALLOWANCE ||
           (ledger->record_count > NODE_ALLOWANCE &&
            post->record_count > NODE_ALLOWANCE / ledger->open_count);
}

static void station_drain(struct station *station, int64_t until_ns)
{
    struct ledger *ledger = station->ledger;
    struct post *post = &station->post;
    uint64_t before = post->record_count;
    post_drain(post, until_ns, ledger->scratch);
    ledger->record_count += post->record_count - before;
    ledger->losses.lost_ns += post->timeline.lost_ns;
    post->timeline.lost_ns = 0;
    ledger->losses.throttled_ns = MAX(ledger->losses.throttled_ns, post->timeline.throttled_ns);
}

static void station_tend(struct station *station, int64_t until_ns)
{
    struct post *post = &station->post;
    station_drain(station, until_ns);
    if (!post_is_blind(post) && is_over_allowance(station->ledger, post)) {
        post_set_blind(post, true);
        station->ledger->losses.storms++;
    }
    post_set_clocks(post, false);
}

static int64_t catch_up(struct ledger *ledger)
{
    return ledger->known_ns = ledger->setup.catch_up(ledger->setup.context);
}

/* Catching up looks at every CPU, so it is not done for each ring while an earlier one will do. */
static void on_ring_filling(int fd UNUSED, short what UNUSED, void *context)
{
    struct station *station = context;
    struct ledger *ledger = station->ledger;
    const struct ring *ring = &station->post.ring;
    bool is_recent = clock_monotonic_ns() - ledger->known_ns < KNOWN_FOR_NS;
    if (is_recent)
        station_drain(station, ledger->known_ns);
    bool has_room = is_recent && ring_free_bytes(ring) > ring->size_bytes / 8 * 7;
    station_tend(station, has_room ? ledger->known_ns : catch_up(ledger));
}

static void station_close(struct station *station)
{
    if (station->ring_filling) {
        event_free(TAKE(station->ring_filling));
        station->ledger->open_count--;
    }
    post_close(&station->post);
}

/* What the CPU has done since its last reading will never be known. */
static void station_fail(struct station *station)
{
    station->closed_ns = clock_monotonic_ns();
    station->ledger->losses.lost_ns += station->closed_ns - post_charged_ns(&station->post);
    station_close(station);
}

static int station_open(struct station *station)
{
    struct ledger *ledger = station->ledger;
    int status = post_open(&station->post, &ledger->plan, station->cpu);
    if (status == 0) {
        station->ring_filling = event_new(ledger->loop, post_ring_fd(&station->post),
                                          EV_READ | EV_PERSIST, on_ring_filling, station);
        ledger->open_count += station->ring_filling != NULL;
        if (!station->ring_filling || event_add(station->ring_filling, NULL) < 0)
            status = -ENOMEM;
    }
    for (size_t i = 0; i < station->group_count && status == 0; i++)
        post_add_group(&station->post, &station->groups[i]);
    int64_t now_ns = clock_monotonic_ns();
    int64_t since_ns = MAX(station->closed_ns, ledger->followed_ns);
    ledger->losses.lost_ns += since_ns ? now_ns - since_ns : 0;
    station->closed_ns = status < 0 ? now_ns : 0;
    if (status < 0)
        station_close(station);
    return status;
}

int ledger_follow_cpus(struct ledger *ledger, const struct cpu_set *cpus)
{
    for (size_t cpu = 0; cpu < ledger->station_count; cpu++) {
        struct station *station = ledger->stations[cpu];
        if (!station || cpu_set_has(cpus, (int)cpu))
            continue;
        if (station->ring_filling)
            station_drain(station, catch_up(ledger));
        station_close(station);
        station->closed_ns = 0;
    }
    int failure = 0;
    cpu_set_for_each(cpu, cpus) {
        struct station *station = station_of(ledger, cpu);
        int status = station ? 0 : -ENOMEM;
        if (station && !station->ring_filling)
            status = station_open(station);
        failure = status < 0 ? status : failure;
    }
    ledger->followed_ns = clock_monotonic_ns();
    return failure;
}

size_t ledger_cpu_count(const struct ledger *ledger)
{
    return ledger->open_count;
}

/* A group that cannot be tapped is measured for no job, which shows in their values. */
static void on_group_open(const struct group_notice *group, void *ledger)
{
    struct station *station = station_of(ledger, group->cpu);
    struct group_notice *groups =
        station ? reallocarray(station->groups, station->group_count + 1, sizeof *groups) : NULL;
    if (!groups)
        return;
    station->groups = groups;
    groups[station->group_count++] = *group;
    if (station->ring_filling)
        post_add_group(&station->post, group);
}

static void on_group_close(int cpu, int leader_fd, void *ledger)
{
    struct station *station = station_of(ledger, cpu);
    for (size_t i = 0; station && i < station->group_count; i++)
        if (station->groups[i].leader_fd == leader_fd)
            station->groups[i] = station->groups[--station->group_count];
    if (station && station->ring_filling) {
        station_drain(station, catch_up(ledger));
        post_remove_group(&station->post, leader_fd);
    }
}

const struct group_watcher *ledger_watcher(struct ledger *ledger)
{
    return &ledger->watcher;
}

static void own_append(struct own_group *group, const struct software_event *event)
{
    int index = group->members.size++;
    group->members.events[index] = event->event;
    group->members.scales[index] = 1;
    group->codes[index] = event->code;
}

static void software_plan(struct own_group *group, const struct ledger_setup *setup)
{
    for (size_t i = 0; i < setup->software_count; i++)
        own_append(group, &setup->software[i]);
    /* With no software event to count, the group still needs a leader. */
    if (group->members.size == 0)
        own_append(group, &(struct software_event){-1, perf_software(PERF_COUNT_SW_DUMMY)});
}

/* Gives the events to members that count them already, and the others to `rest`. */
static void own_renumber(struct own_group *group, const struct own_group *wanted,
                         struct own_group *rest)
{
    int *events = group->members.events;
    for (int i = 0; i < group->members.size; i++)
        events[i] = -1;
    for (int next = 0; next < wanted->members.size; next++) {
        struct software_event event = {wanted->members.events[next], wanted->codes[next]};
        int i = 0;
        while (i < group->members.size &&
               (events[i] >= 0 || !perf_code_equal(&group->codes[i], &event.code)))
            i++;
        if (i < group->members.size)
            events[i] = event.event;
        else
            own_append(rest, &event);
    }
}

void ledger_replan(struct ledger *ledger, const struct software_event *software, size_t count)
{
    struct own_group wanted = {0};
    struct own_group added = {0};
    struct own_group unplaced = {0};
    for (size_t i = 0; i < count; i++)
        own_append(&wanted, &software[i]);
    own_renumber(&ledger->plan.software, &wanted, &added);
    own_renumber(&ledger->plan.added, &added, &unplaced);
    bool has_other_added = unplaced.members.size > 0 || added.members.size == 0;
    if (has_other_added)
        ledger->plan.added = added;
    for (size_t cpu = 0; cpu < ledger->station_count; cpu++) {
        struct station *station = ledger->stations[cpu];
        while (station && station->group_count > 0)
            post_remove_group(&station->post, station->groups[--station->group_count].leader_fd);
        if (station && station->ring_filling)
            post_renumber(&station->post, has_other_added);
    }
}

struct ledger *ledger_create(struct event_base *loop, const struct ledger_setup *setup)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return NULL;
    ledger->loop = loop;
    ledger->setup = *setup;
    ledger->watcher = (struct group_watcher){on_group_open, on_group_close, ledger};
    struct post_plan *plan = &ledger->plan;
    plan->timeline =
        (struct timeline){setup->holders_of, setup->context, .has_cgroups = setup->has_cgroups};
    plan->style =
        (struct tap_style){timeline_sample_type(&plan->timeline), !setup->has_cgroups, setup->move};
    software_plan(&plan->software, setup);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t cpu = 0; cpu < ledger->station_count; cpu++) {
        if (!ledger->stations[cpu])
            continue;
        station_close(ledger->stations[cpu]);
        free(ledger->stations[cpu]->groups);
        free(ledger->stations[cpu]);
    }
    free(ledger->stations);
    free(ledger);
}

bool ledger_is_by_task(const struct ledger *ledger)
{
    return ledger->plan.style.is_by_task;
}

void ledger_set_by_task(struct ledger *ledger, bool is_by_task)
{
    is_by_task |= !ledger->setup.has_cgroups;
    if (is_by_task == ledger_is_by_task(ledger))
        return;
    ledger->plan.style.is_by_task = is_by_task;
    for (struct station *station = NULL; (station = open_next(ledger, station));)
        if (post_restyle(&station->post) < 0)
            station_fail(station);
}

void ledger_set_has_jobs(struct ledger *ledger, bool has_jobs)
{
    ledger->plan.has_jobs = has_jobs;
}

void ledger_drain(struct ledger *ledger)
{
    int64_t until_ns = catch_up(ledger);
    for (struct station *station = NULL; (station = open_next(ledger, station));)
        station_tend(station, until_ns);
}

/* Returns how many of them have yet to tick. Those come first then. */
static size_t batch_wait(struct station **batch, size_t count, int64_t asked_ns)
{
    clock_sleep(SETTLE_WAIT_NS);
    int64_t until_ns = catch_up(batch[0]->ledger);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        station_drain(batch[i], until_ns);
        if (post_charged_ns(&batch[i]->post) < asked_ns)
            batch[left++] = batch[i];
        else
            post_set_clocks(&batch[i]->post, false);
    }
    return left;
}

static void batch_settle(struct station **batch, size_t count)
{
    for (size_t i = 0; i < count; i++)
        post_set_clocks(&batch[i]->post, true);
    int64_t asked_ns = clock_monotonic_ns();
    for (int try = 0; try < SETTLE_TRIES && count > 0; try++)
        count = batch_wait(batch, count, asked_ns);
    for (size_t i = 0; i < count; i++) {
        post_set_clocks(&batch[i]->post, false);
        if (post_is_dead(&batch[i]->post)) {
            const struct ledger_setup *setup = &batch[i]->ledger->setup;
            setup->on_cpu_lost(batch[i]->cpu, setup->context);
            station_fail(batch[i]);
        }
    }
}

static void stations_settle(struct ledger *ledger)
{
    struct station *batch[SETTLED_AT_ONCE];
    size_t count = 0;
    for (struct station *station = NULL; (station = open_next(ledger, station));) {
        if (!station->wants_settling)
            continue;
        station->wants_settling = false;
        batch[count++] = station;
        if (count == SETTLED_AT_ONCE) {
            batch_settle(batch, count);
            count = 0;
        }
    }
    batch_settle(batch, count);
}

void ledger_settle(struct ledger *ledger)
{
    ledger_drain(ledger);
    for (struct station *station = NULL; (station = open_next(ledger, station));)
        station->wants_settling = true;
    stations_settle(ledger);
}

void ledger_settle_long_stretches(struct ledger *ledger)
{
    ledger_drain(ledger);
    int64_t lasts_ns = (int64_t)(ledger->open_count / SETTLED_AT_ONCE) * SETTLE_WAIT_NS;
    for (struct station *station = NULL; (station = open_next(ledger, station));)
        station->wants_settling = ledger->known_ns - post_charged_ns(&station->post) >= lasts_ns;
    stations_settle(ledger);
}

void ledger_tick(struct ledger *ledger)
{
    int64_t until_ns = catch_up(ledger);
    for (struct station *station = NULL; (station = open_next(ledger, station));) {
        station_drain(station, until_ns);
        station->post.record_count = 0;
        /* If the storm is over, the stretch that began in the dark could go on for long. */
        station->wants_settling = post_is_blind(&station->post);
        post_set_blind(&station->post, false);
        post_set_clocks(&station->post, false);
    }
    ledger->record_count = 0;
    stations_settle(ledger);
}

bool ledger_may_rest(const struct ledger *ledger)
{
    return ledger->record_count < CPU_ALLOWANCE / 20;
}

struct ledger_losses ledger_losses(const struct ledger *ledger)
{
    return ledger->losses;
}

void ledger_start_window(struct ledger *ledger)
{
    ledger->losses = (struct ledger_losses){0};
    for (struct station *station = NULL; (station = open_next(ledger, station));)
        station->post.timeline.throttled_ns = 0;
}
