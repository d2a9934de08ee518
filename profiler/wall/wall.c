#include "profiler/wall/wall.h"

#include "base/hash.h"
#include "base/map.h"
#include "host/clock.h"
#include "model/thread_state.h"
#include "profiler/wall/account.h"
#include "profiler/wall/kept.h"
#include "profiler/wall/lookout.h"
#include "profiler/wall/rota.h"

#if defined(__x86_64__)
#define REGISTER_OF_STACK 7
#else
#define REGISTER_OF_STACK 31
#endif

/* A thread that has run for so long without a CPU sample is charged without a stack. */
#define UNSAMPLED_NS (2 * NS_PER_SEC)

enum {
    REGISTER_COUNT = 33,
    ROUNDS_KEPT = 3,       /* a listing can skip a thread while others end */
    KERNEL_TICKS_OWED = 4, /* more than the noise of the CPU samples */
};

struct thread {
    pid_t pid;
    uint64_t round; /* of the last look */
    struct account account;
    int64_t held_ns; /* for `kept`, until the next look shows whether the thread is still */
    struct kept kept;
};

struct wall {
    struct wall_options options;
    struct rota rota;
    struct lookout *lookout;
    struct map threads;
    struct keeping keeping;
    struct look batch[LOOKOUT_BATCH];
    size_t batch_count;
    int64_t interval_ns;
    int64_t due_ns;
    int64_t start_ns;
    int64_t stream_ns; /* how far the owner's records have come */
    int64_t end_ns;    /* INT64_MAX unless we are settling */
    uint64_t round;
    int64_t round_start_ns;
    int64_t round_length_ns; /* from the last one's start to this one's */
    size_t round_threads;
    struct wall_counts counts;
};

static int scheduler_check(struct error *err)
{
    struct schedule own;
    if (schedule_read(getpid(), gettid(), &own) == 0 && own.turns > 0)
        return 0;
    return error_set(err, -ENOTSUP,
                     "wall-clock sampling needs the sums in /proc/PID/schedstat, which this kernel "
                     "does not keep; it takes CONFIG_SCHEDSTATS, or CONFIG_TASK_DELAY_ACCT with "
                     "delay accounting on");
}

int wall_create(const struct wall_options *options, struct wall **out, struct error *err)
{
    if (options->frequency_hz < 1 || options->frequency_hz > WALL_MAX_FREQUENCY_HZ ||
        options->threads_per_tick < 1)
        return error_set(err, -EINVAL,
                         "wall-clock sampling takes 1 to %d ticks a second, each of "
                         "one thread or more",
                         WALL_MAX_FREQUENCY_HZ);
    CLEANUP(wall_destroy) struct wall *wall = calloc(1, sizeof *wall);
    if (!wall)
        return error_no_memory(err);
    wall->options = *options;
    wall->rota = ROTA_EMPTY;
    wall->keeping = keeping_within(options->cache_bytes);
    wall->threads = MAP_OF(struct thread, WALL_MAX_THREADS);
    wall->interval_ns = NS_PER_SEC / (int64_t)options->frequency_hz;
    wall->start_ns = wall->round_start_ns = clock_monotonic_ns();
    wall->due_ns = wall->start_ns + wall->interval_ns / 2;
    wall->end_ns = INT64_MAX;
    int status = scheduler_check(err);
    if (status == 0)
        status = lookout_create(options->stack_bytes, &wall->lookout, err);
    if (status == 0)
        *out = TAKE(wall);
    return status;
}

void wall_set_rate(struct wall *wall, uint64_t frequency_hz, size_t threads_per_tick)
{
    wall->interval_ns = NS_PER_SEC / (int64_t)frequency_hz;
    wall->options.threads_per_tick = threads_per_tick;
}

static bool thread_drop(UNUSED uint64_t tid, void *thread, void *keeping)
{
    kept_forget(keeping, &((struct thread *)thread)->kept);
    return false;
}

void wall_destroy(struct wall *wall)
{
    if (!wall)
        return;
    map_sweep(&wall->threads, thread_drop, &wall->keeping);
    map_deinit(&wall->threads);
    lookout_destroy(wall->lookout);
    rota_deinit(&wall->rota);
    free(wall);
}

void wall_add_process(struct wall *wall, pid_t pid)
{
    rota_add(&wall->rota, pid);
}

void wall_set_processes(struct wall *wall, const pid_t *pids, size_t count)
{
    rota_set(&wall->rota, pids, count);
}

bool wall_has_process(const struct wall *wall, pid_t pid)
{
    return rota_has(&wall->rota, pid);
}

static void deliver(const struct wall *wall, struct record *record, const char *state,
                    int64_t weight_ns)
{
    record->sample.topping = (struct frame){state, BINARY_STATE};
    record->sample.weight = (uint64_t)weight_ns;
    if (weight_ns > 0)
        wall->options.deliver(record, wall->options.context);
}

void wall_take_cpu_sample(struct wall *wall, const struct record *sample)
{
    struct thread *thread = map_find(&wall->threads, (uint64_t)sample->tid);
    struct account *account = thread ? &thread->account : &(struct account){0};
    enum wall_cpu_samples kind = wall->options.cpu_samples;
    int64_t owed_ns = account_draw(&account->running_ns);
    int64_t weight_ns = kind == WALL_CPU_OTHER ? owed_ns : (int64_t)sample->sample.weight;
    if (kind == WALL_CPU_USER_TIME)
        account->running_ns += owed_ns - weight_ns;
    struct record record = *sample;
    deliver(wall, &record, STATE_RUNNING, weight_ns);
    deliver(wall, &record, STATE_RUNNABLE, account_draw(&account->runnable_ns));
}

static struct record sample_of(const struct wall *wall, pid_t pid, pid_t tid, enum sample_mode mode)
{
    return (struct record){.kind = RECORD_SAMPLE,
                           .time_ns = MIN(wall->stream_ns, wall->end_ns),
                           .pid = pid,
                           .tid = tid,
                           .sample.mode = mode};
}

static void charge(const struct wall *wall, pid_t pid, pid_t tid, const struct stop *stop,
                   const char *state, int64_t weight_ns)
{
    struct record record =
        sample_of(wall, pid, tid, stop->address ? SAMPLE_USER : SAMPLE_ELSEWHERE);
    uint64_t registers[REGISTER_COUNT] = {
        [REGISTER_OF_STACK] = stop->stack_pointer, [RECORD_REGISTER_OF_ADDRESS] = stop->address};
    record.sample.address = stop->address;
    if (stop->address && wall->options.stack_bytes)
        record.sample.stacks = (struct record_stacks){
            .registers = registers,
            .unknown_registers =
                ~(UINT64_C(1) << REGISTER_OF_STACK | UINT64_C(1) << RECORD_REGISTER_OF_ADDRESS),
            .is_32_bit = stop->is_32_bit,
            .copy = stop->copy,
            .copy_bytes = stop->copy_bytes,
            .is_copy_full = stop->is_copy_full,
        };
    deliver(wall, &record, state, weight_ns);
}

static void held_charge(const struct wall *wall, pid_t tid, struct thread *thread)
{
    if (thread->held_ns > 0)
        charge(wall, thread->pid, tid, &thread->kept.stop,
               wait_kind_word(thread->kept.stop.kind, false), account_draw(&thread->held_ns));
}

static bool is_settling(const struct wall *wall)
{
    return wall->end_ns != INT64_MAX;
}

static void blocked_charge(const struct wall *wall, struct thread *thread, const struct look *look)
{
    struct account *account = &thread->account;
    int64_t late_ns = is_settling(wall) ? MAX(look->schedule.time_ns - wall->end_ns, 0) : 0;
    account->blocked_ns += account_draw(&thread->held_ns) - late_ns;
    charge(wall, look->pid, look->tid, &look->stop,
           wait_kind_word(look->stop.kind, account_is_still(account)),
           account_draw(&account->blocked_ns));
    account->blocked_ns += late_ns;
    /* A thread that runs only briefly gets no CPU samples, and waits for a CPU where it woke. */
    if (account->runnable_ns >= wall->interval_ns || is_settling(wall))
        charge(wall, look->pid, look->tid, &look->stop, STATE_RUNNABLE,
               account_draw(&account->runnable_ns));
}

static void unsampled_charge(const struct wall *wall, struct account *account,
                             const struct look *look)
{
    bool is_in_kernel = wall->options.cpu_samples == WALL_CPU_USER_TIME;
    int64_t most_ns = is_in_kernel ? KERNEL_TICKS_OWED * wall->interval_ns : UNSAMPLED_NS;
    struct record record =
        sample_of(wall, look->pid, look->tid, is_in_kernel ? SAMPLE_KERNEL : SAMPLE_ELSEWHERE);
    if (account->running_ns > most_ns)
        deliver(wall, &record, STATE_RUNNING, account_draw(&account->running_ns));
    record.sample.mode = SAMPLE_ELSEWHERE;
    if (account->runnable_ns > UNSAMPLED_NS || is_settling(wall))
        deliver(wall, &record, STATE_RUNNABLE, account_draw(&account->runnable_ns));
}

static void thread_advance(struct wall *wall, struct thread *thread, const struct look *look)
{
    thread->round = wall->round;
    account_advance(&thread->account, look);
    if (look->sight == SIGHT_BLOCKED)
        blocked_charge(wall, thread, look);
    unsampled_charge(wall, &thread->account, look);
}

/*
 * A first look cannot tell an idle thread from one that waits in earnest, so its charge is put off.
 * Not so for a new process, which may be gone by the next look, and its mappings with it.
 */
static void thread_begin(struct wall *wall, struct thread *thread, const struct look *look)
{
    int64_t span_ns = wall->round ? wall->round_length_ns : look->schedule.time_ns - wall->start_ns;
    thread->pid = look->pid;
    thread->round = wall->round;
    thread->account = account_open(look, span_ns);
    bool can_wait = wall->round == 0 || (thread->kept.is_set && look->tid != look->pid);
    if (look->sight != SIGHT_BLOCKED)
        return;
    if (is_settling(wall) || !can_wait)
        blocked_charge(wall, thread, look);
    else if (thread->kept.is_set)
        thread->held_ns = account_draw(&thread->account.blocked_ns);
}

static void look_apply(struct wall *wall, const struct look *look)
{
    if (look->sight == SIGHT_GONE)
        return;
    struct thread *thread = map_add(&wall->threads, (uint64_t)look->tid);
    wall->counts.denied_looks += look->is_denied;
    if (!thread) {
        wall->counts.dropped++;
        return;
    }
    held_charge(wall, look->tid, thread);
    kept_forget(&wall->keeping, &thread->kept);
    if (look->sight == SIGHT_BLOCKED && look->is_lasting)
        kept_set(&wall->keeping, &thread->kept, &look->stop);
    if (thread->pid == look->pid && account_fits(&thread->account, &look->schedule))
        thread_advance(wall, thread, look);
    else
        thread_begin(wall, thread, look);
}

static void stream_catch_up(struct wall *wall)
{
    wall->stream_ns = clock_monotonic_ns();
    wall->options.catch_up(wall->stream_ns, wall->options.context);
}

static void batch_take(struct wall *wall)
{
    if (wall->batch_count == 0)
        return;
    wall->counts.hung_looks += lookout_take(wall->lookout, wall->batch, wall->batch_count);
    stream_catch_up(wall);
    for (size_t i = 0; i < wall->batch_count; i++)
        look_apply(wall, &wall->batch[i]);
    wall->batch_count = 0;
}

static void thread_visit(struct wall *wall, pid_t pid, pid_t tid)
{
    wall->counts.looks++;
    wall->round_threads++;
    struct look look = {.pid = pid, .tid = tid};
    struct thread *thread = map_find(&wall->threads, (uint64_t)tid);
    if (thread && thread->pid == pid &&
        kept_recall(&wall->keeping, &thread->kept, &thread->account.schedule, &look)) {
        thread_advance(wall, thread, &look);
        return;
    }
    wall->batch[wall->batch_count++] = look;
    if (wall->batch_count == LOOKOUT_BATCH)
        batch_take(wall);
}

static bool thread_review(uint64_t tid, void *value, void *context)
{
    struct wall *wall = context;
    struct thread *thread = value;
    if (thread->round == wall->round)
        return true;
    held_charge(wall, (pid_t)tid, thread);
    charge(wall, thread->pid, (pid_t)tid, &thread->kept.stop, STATE_RUNNABLE,
           account_draw(&thread->account.runnable_ns));
    kept_forget(&wall->keeping, &thread->kept);
    return wall->round - thread->round < ROUNDS_KEPT;
}

static void round_begin(struct wall *wall)
{
    wall->round_length_ns = wall->stream_ns - wall->round_start_ns;
    wall->round_start_ns = wall->stream_ns;
    wall->round_threads = 0;
}

static void round_end(struct wall *wall)
{
    map_sweep(&wall->threads, thread_review, wall);
    wall->round++;
    wall->counts.threads = wall->round_threads;
}

static void threads_visit(struct wall *wall, size_t most)
{
    stream_catch_up(wall);
    if (wall->rota.pid == 0)
        round_begin(wall);
    pid_t tid = 0;
    for (size_t count = 0; count < most && (tid = rota_next(&wall->rota)); count++)
        thread_visit(wall, wall->rota.pid, tid);
    batch_take(wall);
    wall->counts.most_threads = MAX(wall->counts.most_threads, wall->round_threads);
    if (tid == 0)
        round_end(wall);
}

int64_t wall_due_ns(const struct wall *wall)
{
    return wall->due_ns;
}

void wall_tick(struct wall *wall)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < wall->due_ns)
        return;
    wall->counts.ticks++;
    threads_visit(wall, wall->options.threads_per_tick);
    /* Anywhere within a whole interval, so that the ticks keep step with no program's rhythm. */
    int64_t jitter_ns = (int64_t)(hash_mix((uint64_t)now_ns) % (uint64_t)wall->interval_ns);
    /* Ticks that take longer than they should leave half of the time to others. */
    int64_t done_ns = clock_monotonic_ns();
    int64_t rested_ns = done_ns + MIN(done_ns - now_ns, wall->interval_ns);
    wall->due_ns = MAX(now_ns + wall->interval_ns / 2 + jitter_ns, rested_ns);
}

void wall_settle(struct wall *wall, int64_t end_ns)
{
    wall->end_ns = end_ns;
    rota_restart(&wall->rota);
    threads_visit(wall, SIZE_MAX);
    wall->end_ns = INT64_MAX;
}

struct wall_counts wall_count(const struct wall *wall)
{
    struct wall_counts counts = wall->counts;
    counts.dropped += wall->rota.dropped;
    return counts;
}
