#include "tests/unit/counters/simulated/fake_kernel.h"

#include <stdio.h>

#include "host/clock.h"
#include "host/counter_group.h"
#include "host/rotation.h"
#include "tests/unit/unit.h"

enum {
    MAX_GROUPS_PER_CPU = 48
};

struct fake_group {
    int size; /* 0 if the place is free */
    bool is_hardware;
    bool is_box;
    bool is_on;
    bool is_dead;
    uint64_t configs[GROUP_MAX_MEMBERS];
    double enabled_ns;
    double running_ns;
};

struct fake_kernel fake = {.counters = 6, .silent_config = UINT64_MAX, .ceiling = UINT64_MAX};
static struct fake_group groups[FAKE_MAX_CPUS + 1][MAX_GROUPS_PER_CPU];
static int64_t now_ns = NS_PER_SEC;
static int cpu_end;

int64_t clock_monotonic_ns(void)
{
    return now_ns;
}

static struct fake_group *group_of(const struct counter_group *group)
{
    int cpu = group->fds[0] / MAX_GROUPS_PER_CPU;
    fake.cpus[cpu].calls++;
    return &groups[cpu][group->fds[0] % MAX_GROUPS_PER_CPU];
}

int counter_group_try(const struct perf_code *codes, int size, int cpu)
{
    fake.cpus[cpu].calls++;
    if (fake.cpus[cpu].is_offline)
        return -ENODEV;
    if (codes[0].type == PERF_TYPE_SOFTWARE)
        return 0;
    if (fake.cpus[cpu].refusal)
        return -fake.cpus[cpu].refusal;
    return size > fake.counters ? -EINVAL : 0;
}

int counter_group_open(struct counter_group *group, const struct perf_code *codes, int size,
                       int cpu)
{
    *group = (struct counter_group){0};
    int status = counter_group_try(codes, size, cpu);
    if (status < 0)
        return status;
    int place = 0;
    while (groups[cpu][place].size > 0)
        place++;
    struct fake_group *own = &groups[cpu][place];
    *own = (struct fake_group){.size = size, .is_hardware = codes[0].type != PERF_TYPE_SOFTWARE};
    own->is_box = codes[0].type == FAKE_BOX_TYPE;
    for (int i = 0; i < size; i++)
        own->configs[i] = codes[i].config & UINT32_MAX;
    *group = (struct counter_group){.size = size, .fds = {cpu * MAX_GROUPS_PER_CPU + place}};
    fake.descriptors += size;
    cpu_end = MAX(cpu_end, cpu + 1);
    return 0;
}

void counter_group_close(struct counter_group *group)
{
    if (group->size > 0)
        group_of(group)->size = 0;
    fake.descriptors -= group->size;
    group->size = 0;
}

void counter_group_switch(const struct counter_group *group, bool is_on)
{
    if (group->size > 0)
        group_of(group)->is_on = is_on;
}

int counter_group_read(struct counter_group *group, struct group_counts *delta)
{
    const struct fake_group *own = group_of(group);
    struct group_counts now = {(uint64_t)own->enabled_ns, (uint64_t)own->running_ns, {0}};
    *delta = (struct group_counts){
        now.enabled_ns - group->last.enabled_ns, now.running_ns - group->last.running_ns, {0}};
    int cpu = group->fds[0] / MAX_GROUPS_PER_CPU;
    for (int i = 0; i < own->size; i++) {
        if (!own->is_hardware || own->configs[i] != fake.silent_config)
            now.counts[i] = now.running_ns / 1000 * (own->configs[i] + 1) * (cpu + 1);
        now.counts[i] = MIN(now.counts[i], fake.ceiling);
        delta->counts[i] = now.counts[i] - group->last.counts[i];
    }
    delta->counts[0] += fake.cpus[cpu].jump;
    fake.cpus[cpu].jump = 0;
    group->last = now;
    return 0;
}

static bool wants_counters(const struct fake_group *group)
{
    return group->size > 0 && group->is_on && !group->is_dead && group->is_hardware &&
           !group->is_box;
}

static double box_share_on(int cpu)
{
    int wanted = 0;
    for (const struct fake_group *group = groups[cpu]; group < groups[cpu + 1]; group++)
        wanted += group->is_box ? group->size : 0;
    return (double)FAKE_BOX_COUNTERS / MAX(wanted, FAKE_BOX_COUNTERS);
}

/* The counters that our groups want, leaving out those larger than `largest`. */
static int demand_on(int cpu, int largest)
{
    int demand = 0;
    for (const struct fake_group *group = groups[cpu]; group < groups[cpu + 1]; group++)
        demand += wants_counters(group) && group->size <= largest ? group->size : 0;
    return demand;
}

static bool has_room_for_all(int cpu)
{
    const struct fake_cpu *state = &fake.cpus[cpu];
    return demand_on(cpu, GROUP_MAX_MEMBERS) + state->pinned + state->task_rival <= fake.counters;
}

void rotation_reader_deinit(struct rotation_reader *reader UNUSED)
{
}

int rotation_read(struct rotation_reader *reader UNUSED, uint8_t timers[CPU_LIMIT])
{
    for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
        timers[cpu] =
            (uint8_t)(cpu < cpu_end ? !has_room_for_all(cpu) + (box_share_on(cpu) < 1) : 0);
    return fake.hides_timers ? -ENODATA : 0;
}

void fake_time_pass(int64_t duration_ns)
{
    now_ns += duration_ns;
    for (int cpu = 0; cpu < cpu_end; cpu++) {
        int room = fake.counters - fake.cpus[cpu].pinned;
        double share = MIN((double)room / MAX(demand_on(cpu, room), 1), 1);
        fake.cpus[cpu].rival_ns += has_room_for_all(cpu) ? duration_ns : 0;
        for (struct fake_group *group = groups[cpu]; group < groups[cpu + 1]; group++) {
            if (group->size == 0 || !group->is_on || group->is_dead)
                continue;
            group->enabled_ns += (double)duration_ns;
            if (group->is_box)
                group->running_ns += (double)duration_ns * box_share_on(cpu);
            else if (!group->is_hardware || group->size <= room)
                group->running_ns += (double)duration_ns * (group->is_hardware ? share : 1);
        }
    }
}

static void online_write(int cpu_count)
{
    struct cpu_set online = {0};
    for (int cpu = 0; cpu < cpu_count; cpu++)
        if (!fake.cpus[cpu].is_offline)
            cpu_set_add(&online, cpu);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cpu_set_format(&online, &text);
    unit_write_file("sys/devices/system/cpu/online", buffer_text(&text));
}

void fake_set_online(int cpu, bool is_online, int cpu_count)
{
    fake.cpus[cpu].is_offline = !is_online;
    for (int place = 0; place < MAX_GROUPS_PER_CPU && !is_online; place++)
        groups[cpu][place].is_dead = true;
    online_write(cpu_count);
}

void fake_tree_write(int cpu_count)
{
    online_write(cpu_count);
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        char path[96];
        snprintf(path, sizeof path, "sys/devices/system/cpu/cpu%d/topology/physical_package_id",
                 cpu);
        unit_write_file(path, "0");
    }
}

void rig_start(struct rig *rig, const char *text, const char *excluded, bool should_share)
{
    *rig =
        (struct rig){.catalogue = catalogue_create(), .share_due_ns = should_share ? 0 : INT64_MAX};
    CLEANUP(buffer_deinit) struct buffer content = {0};
    buffer_append_text(&content, text);
    struct cpu_set cpus;
    struct error err;
    assert_ok(cpu_set_parse(excluded, &cpus, &err), &err);
    assert_ok(settings_parse("text", &content, plan_schema, &rig->config, &err), &err);
    assert_ok(node_create("sys", "unknown", &cpus, &rig->node, &err), &err);
    struct plan_request request = {rig->config, SOURCE_DIR "/conf/presets", false};
    assert_ok(plan_create(rig->node, request, rig->catalogue, &rig->plan, &err), &err);
    struct counters_options options = {.interval_ns = 60 * NS_PER_SEC, .is_quiet = true};
    assert_ok(counters_create(rig->plan, &options, &rig->counters, &err), &err);
}

void rig_stop(struct rig *rig)
{
    window_release(rig->window);
    counters_destroy(rig->counters);
    plan_destroy(rig->plan);
    catalogue_release(rig->catalogue);
    node_destroy(rig->node);
    cfg_free(rig->config);
    ck_assert_int_eq(fake.descriptors, 0);
}

void rig_run(struct rig *rig, int seconds)
{
    for (int second = 0; second < seconds; second++) {
        int64_t tick_ns = now_ns + NS_PER_SEC;
        while (rig->share_due_ns < tick_ns) {
            fake_time_pass(MAX(rig->share_due_ns - now_ns, 0));
            int64_t delay_ns = counters_share(rig->counters);
            rig->share_due_ns = delay_ns < 0 ? INT64_MAX : now_ns + delay_ns;
        }
        fake_time_pass(tick_ns - now_ns);
        counters_tick(rig->counters);
    }
}

void rig_window(struct rig *rig, int seconds)
{
    rig_run(rig, seconds);
    window_release(rig->window);
    rig->window = window_create(rig->catalogue);
    rig->window->seconds = 60;
    counters_close_window(rig->counters, rig->window);
}
