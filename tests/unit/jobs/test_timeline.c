/* A CPU in virtual time, whose records go through the real decoding into accounts. */
#include "jobs/counting/timeline.h"
#include "tests/unit/unit.h"

enum {
    FAULTS,
    INSTRUCTIONS,
    EVENTS,
    JOBS = 3, /* a job's number is its pid; 0 is idle */
};

#define STEP_NS (10 * NS_PER_US)

/* By job, in a step. */
static const int faults[JOBS] = {0, 1, 5};
static const int instructions[JOBS] = {0, 9000, 1000};

struct cpu {
    struct timeline timeline;
    struct tracked_group groups[EVENTS]; /* one event in each */
    struct account accounts[JOBS];
    int64_t now_ns;
    uint64_t counts[EVENTS];
    uint64_t running_ns[EVENTS];
    int steps[JOBS];
    bool is_hardware_first; /* of two records of one switch */
    int64_t moved_ns;       /* when job 2's task came from job 1, or 0 */
};

static struct holders holders_of(const struct stretch *stretch, void *context)
{
    struct cpu *cpu = context;
    ck_assert(stretch->pid >= 0 && stretch->pid < JOBS);
    struct account *account = &cpu->accounts[stretch->pid];
    if (cpu->moved_ns > stretch->from_ns)
        return (struct holders){&cpu->accounts[1], account, cpu->moved_ns};
    return (struct holders){account, account, stretch->from_ns};
}

static void cpu_init(struct cpu *cpu)
{
    *cpu = (struct cpu){.timeline = {holders_of, cpu, true, cpu->groups, EVENTS},
                        .now_ns = NS_PER_SEC};
    for (int i = 0; i < EVENTS; i++)
        cpu->groups[i] = (struct tracked_group){{.size = 1, .events = {i}, .scales = {1}},
                                                .last = {100 + i, cpu->now_ns}};
    for (int job = 0; job < JOBS; job++)
        account_init(&cpu->accounts[job], EVENTS);
}

static void cpu_deinit_at_exit(struct cpu *cpu)
{
    for (int job = 0; job < JOBS; job++)
        account_deinit(&cpu->accounts[job]);
}

struct sample {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time_ns, size, count, id, running_ns, clock_id, cgroup_id;
};

static struct sample sample_of(const struct cpu *cpu, int group, pid_t pid)
{
    return (struct sample){{PERF_RECORD_SAMPLE, 0, sizeof(struct sample)},
                           pid,
                           pid,
                           cpu->now_ns,
                           2,
                           cpu->counts[group],
                           100 + group,
                           cpu->running_ns[group],
                           7,
                           1};
}

static void record(struct cpu *cpu, int group, pid_t pid)
{
    struct sample sample = sample_of(cpu, group, pid);
    if (!timeline_consume(&cpu->timeline, &sample.header, cpu->now_ns))
        ck_abort_msg("a record was left");
}

static void switch_from(struct cpu *cpu, pid_t pid, bool is_on_pmu)
{
    if (is_on_pmu && cpu->is_hardware_first)
        record(cpu, INSTRUCTIONS, pid);
    record(cpu, FAULTS, pid);
    if (is_on_pmu && !cpu->is_hardware_first)
        record(cpu, INSTRUCTIONS, pid);
}

static void work(struct cpu *cpu, int job, int steps, bool is_on_pmu)
{
    cpu->now_ns += steps * STEP_NS;
    cpu->steps[job] += steps;
    cpu->counts[FAULTS] += (uint64_t)steps * faults[job];
    cpu->running_ns[FAULTS] += steps * STEP_NS;
    cpu->counts[INSTRUCTIONS] += is_on_pmu ? (uint64_t)steps * instructions[job] : 0;
    cpu->running_ns[INSTRUCTIONS] += is_on_pmu ? steps * STEP_NS : 0;
}

static struct value count_of(const struct cpu *cpu, int job, int event, enum value_state node)
{
    return account_count(&cpu->accounts[job], event, value_make(node, 1, 1));
}

TEST_LOOP(with_the_pmu_free_each_job_gets_its_exact_counts, 4)
{
    uint64_t seed = _i;
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    cpu.is_hardware_first = _i % 2;
    for (int i = 0; i < 2000; i++) {
        int job = (int)(unit_random(&seed) % JOBS);
        work(&cpu, job, 1 + (int)(unit_random(&seed) % 500), true);
        switch_from(&cpu, job, true);
    }
    for (int job = 0; job < JOBS; job++) {
        ck_assert_int_eq(cpu.accounts[job].time_ns, cpu.steps[job] * STEP_NS);
        ck_assert_double_eq(count_of(&cpu, job, FAULTS, VALUE_EXACT).number,
                            (double)cpu.steps[job] * faults[job]);
        struct value value = count_of(&cpu, job, INSTRUCTIONS, VALUE_EXACT);
        ck_assert_int_eq(value.state, VALUE_EXACT);
        ck_assert_double_eq(value.number, (double)cpu.steps[job] * instructions[job]);
    }
}

/* Two jobs take 4 ms each, and so does the group on the PMU, `phase` steps out of step. */
static void take_turns(struct cpu *cpu, int phase, int slice, int tick_steps)
{
    for (int step = 0, steps_on = 0; step < 200000; step++) {
        int job = 1 + step / slice % 2;
        bool is_on = (step + phase) / 400 % 2 == 0;
        work(cpu, job, 1, is_on);
        if (is_on && tick_steps && ++steps_on % tick_steps == 0)
            record(cpu, INSTRUCTIONS, job);
        if ((step + 1) % slice == 0)
            switch_from(cpu, job, is_on);
    }
}

static const struct {
    int phase;
    int slice;
} rhythms[] = {{100, 400}, {200, 400}, {330, 400}, {0, 310}, {50, 1250}, {70, 25}};

TEST_LOOP(a_group_that_takes_turns_is_scaled_by_each_jobs_own_time, 2 * ARRAY_SIZE(rhythms))
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    cpu.is_hardware_first = _i % 2;
    take_turns(&cpu, rhythms[_i / 2].phase, rhythms[_i / 2].slice, 733);
    ck_assert_int_gt(cpu.groups[INSTRUCTIONS].took_turns_ns, 0);
    for (int job = 1; job < JOBS; job++) {
        struct value value = count_of(&cpu, job, INSTRUCTIONS, VALUE_SCALED);
        double truth = (double)cpu.steps[job] * instructions[job];
        ck_assert_int_eq(value.state, VALUE_SCALED);
        ck_assert_double_eq_tol(value.number, truth, truth / 1000);
        ck_assert_double_lt(value.coverage, 0.6);
    }
}

TEST(turns_that_keep_in_step_give_no_number_without_ticks)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    take_turns(&cpu, 500, 400, 0);
    ck_assert_int_eq(count_of(&cpu, 2, INSTRUCTIONS, VALUE_SCALED).state, VALUE_STARVED);
    ck_assert_int_eq(count_of(&cpu, 2, FAULTS, VALUE_EXACT).state, VALUE_EXACT);
}

TEST(ticks_in_a_storm_give_time_but_never_counts)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    work(&cpu, 1, 1000, true);
    switch_from(&cpu, 1, true);
    cpu.timeline.blind_from_ns = cpu.now_ns;
    cpu.timeline.blind_until_ns = INT64_MAX;
    work(&cpu, 2, 1000, true);
    record(&cpu, FAULTS, 1);
    struct value value = count_of(&cpu, 1, FAULTS, VALUE_EXACT);
    ck_assert_int_eq(value.state, VALUE_ESTIMATED);
    ck_assert_double_eq(value.number, 2000 * faults[1]);
    ck_assert_double_eq(value.coverage, 0.5);
    ck_assert_int_eq(account_cpu_seconds(&cpu.accounts[1]).state, VALUE_ESTIMATED);
}

TEST(what_was_counted_across_lost_records_is_nobodys)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    work(&cpu, 2, 1000, true);
    struct perf_event_header lost = {PERF_RECORD_LOST, 0, sizeof lost};
    timeline_consume(&cpu.timeline, &lost, cpu.now_ns);
    switch_from(&cpu, 1, true);
    ck_assert_int_eq(cpu.timeline.lost_ns, 1000 * STEP_NS);
    work(&cpu, 1, 10, true);
    switch_from(&cpu, 1, true);
    ck_assert_double_eq(count_of(&cpu, 1, FAULTS, VALUE_EXACT).number, 10);
    ck_assert_double_eq(count_of(&cpu, 1, INSTRUCTIONS, VALUE_EXACT).number, 90000);
}

static void throttle(struct cpu *cpu, uint32_t type, int64_t time_ms, pid_t pid)
{
    struct {
        struct perf_event_header header;
        int64_t time_ns, id, stream_id;
        pid_t pid, tid;
    } record = {{type, 0, sizeof record}, time_ms * NS_PER_MS, 1, 1, pid, pid};
    ck_assert(timeline_consume(&cpu->timeline, &record.header, INT64_MAX / 2));
}

TEST(throttled_time_is_counted_once_for_all_groups_for_a_tick_at_most_and_not_while_idle)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    throttle(&cpu, PERF_RECORD_THROTTLE, 100, 7);
    throttle(&cpu, PERF_RECORD_THROTTLE, 101, 7);
    throttle(&cpu, PERF_RECORD_UNTHROTTLE, 103, 7);
    throttle(&cpu, PERF_RECORD_UNTHROTTLE, 104, 7);
    ck_assert_int_eq(cpu.timeline.throttled_ns, 3 * NS_PER_MS);
    throttle(&cpu, PERF_RECORD_THROTTLE, 200, 7);
    throttle(&cpu, PERF_RECORD_UNTHROTTLE, 900, 7);
    ck_assert_int_eq(cpu.timeline.throttled_ns, 13 * NS_PER_MS);
    throttle(&cpu, PERF_RECORD_THROTTLE, 1000, 0);
    throttle(&cpu, PERF_RECORD_UNTHROTTLE, 1900, 7);
    ck_assert_int_eq(cpu.timeline.throttled_ns, 13 * NS_PER_MS);
}

TEST(a_task_that_changes_hands_is_split_at_that_moment)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    work(&cpu, 2, 300, true);
    cpu.moved_ns = cpu.now_ns;
    work(&cpu, 2, 100, true);
    switch_from(&cpu, 2, true);
    ck_assert_int_eq(cpu.accounts[1].time_ns, 300 * STEP_NS);
    ck_assert_int_eq(cpu.accounts[2].first_ns, cpu.moved_ns);
    ck_assert_double_eq(count_of(&cpu, 2, FAULTS, VALUE_EXACT).number, 100 * faults[2]);
}

TEST(a_process_without_a_pid_is_the_one_that_just_exited)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    work(&cpu, 2, 50, true);
    struct {
        struct perf_event_header header;
        uint32_t pid, parent;
    } exit = {{PERF_RECORD_EXIT, 0, sizeof exit}, 2, 1};
    timeline_consume(&cpu.timeline, &exit.header, cpu.now_ns);
    switch_from(&cpu, -1, true);
    ck_assert_int_eq(cpu.accounts[2].time_ns, 50 * STEP_NS);
}

TEST(an_overwritten_register_is_not_a_jobs_count)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    for (int i = 0; i < 2; i++) {
        work(&cpu, 1, 1000, true);
        cpu.counts[INSTRUCTIONS] += (uint64_t)i << 47;
        switch_from(&cpu, 1, true);
    }
    struct value value = count_of(&cpu, 1, INSTRUCTIONS, VALUE_ESTIMATED);
    ck_assert_int_eq(value.state, VALUE_SCALED);
    ck_assert_double_eq(value.number, 2000 * instructions[1]);
}

TEST(records_wait_for_their_time_and_cut_ones_are_passed_over)
{
    CLEANUP(cpu_deinit) struct cpu cpu;
    cpu_init(&cpu);
    work(&cpu, 1, 10, true);
    struct sample sample = sample_of(&cpu, FAULTS, 1);
    ck_assert(!timeline_consume(&cpu.timeline, &sample.header, cpu.now_ns - 1));
    for (sample.header.size = 8; sample.header.size < sizeof sample; sample.header.size += 8)
        ck_assert(timeline_consume(&cpu.timeline, &sample.header, cpu.now_ns));
    sample.size = UINT64_MAX;
    ck_assert(timeline_consume(&cpu.timeline, &sample.header, cpu.now_ns));
    sample.time_ns += 60 * NS_PER_SEC;
    ck_assert(timeline_consume(&cpu.timeline, &sample.header, cpu.now_ns));
    ck_assert_int_eq(cpu.accounts[1].time_ns, 0);
}
