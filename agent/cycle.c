/* The life of a window: opened, closed on the clock, joined by its profile, and published. */
#include <math.h>

#include "agent/changeover.h"
#include "agent/hot.h"
#include "agent/schedule.h"
#include "agent/state.h"
#include "host/clock.h"

/* Long enough for gmond to exec itself on SIGHUP and come back. */
#define GMOND_GRACE_NS (5 * NS_PER_SEC)

#define PROFILE_PATIENCE_NS (10 * NS_PER_SEC)
/* A window that is this near its end is not cut short for a reload. */
#define RELOAD_WAIT_NS (5 * NS_PER_SEC)
#define PEEK_PATIENCE_NS (400 * NS_PER_MS)
/* The counters wait for a wall-clock profile too, and so not as long. */
#define WALL_PATIENCE_NS (4 * NS_PER_SEC)
#define LAST_PATIENCE_NS (500 * NS_PER_MS)

static void window_publish(struct agent *agent)
{
    window_release(agent->last);
    agent->last = TAKE(agent->closing);
    agent->last_end_ns = agent->opened_ns;
    agent->window_count++;

    recall_store(agent->recall, agent->last);
    if (agent->spool)
        spool_publish(agent->spool, agent->last);
    if (!agent->tick)
        return; /* a scrap of a window would be a dip in every graph */
    requests_publish(agent);
    if (agent->statsd)
        statsd_publish(agent->statsd, agent->last);
    if (agent->prometheus)
        prometheus_publish(agent->prometheus, agent->last);
    const struct agent_options *options = agent->options;
    int status =
        options->on_window ? options->on_window(agent->last, agent->config, options->context) : 0;
    if (status < 0 || agent->window_count == options->count)
        agent_stop(agent, status < 0 && status != -EPIPE ? status : AGENT_STOPPED);
}

static void profile_join(const struct agent *agent, struct window *window,
                         struct profiler_result result, struct slots *slots)
{
    window->profile = result.profile;
    hot_charge(window, &agent->config->hot);
    hot_fill(window, agent->config->top, result.trust);
    slots_fill(slots, window);
}

/* The first window, the last, and those beside a reload may be too short to learn from. */
static bool is_scrap(const struct agent *agent, const struct window *window)
{
    return !agent->tick || window->seconds * NS_PER_SEC < (double)agent->config->interval_ns / 2;
}

static void cut_gather(struct agent *agent)
{
    if (--agent->cut.awaited > 0)
        return;
    struct profiler_result result = agent->cut.cpu;
    agent->cut.cpu.profile = NULL;
    profile_join(agent, agent->closing, result, &agent->slots);
    health_fill(agent, agent->closing, &result);
    alerting_observe(agent->alerting, agent->closing, is_scrap(agent, agent->closing));
    window_publish(agent);
    reload_note_published(agent->reload);
    cycle_go_on(agent);
}

static void on_profile(struct profiler_result result, void *context)
{
    struct agent *agent = context;
    agent->cut.cpu = result;
    agent->troubles.unreported += result.was_replaced;
    cut_gather(agent);
}

static void on_wall_profile(struct profiler_result result, void *context)
{
    struct agent *agent = context;
    bool is_lost = !result.profile && agent->wall.process_count > 0;
    agent->wall.dropped +=
        result.dropped + result.lost_samples + agent->wall.unfollowed_count + is_lost;
    agent->troubles.unreported += result.was_replaced;
    wall_watch_fill(agent, agent->closing, result);
    cut_gather(agent);
}

static struct profiler_result no_profile(void)
{
    return (struct profiler_result){.trust = value_missing(VALUE_UNSUPPORTED)};
}

/* A window from the opening until now, with no readings yet. The jobs' accounts are up to then. */
static struct window *window_measure(struct agent *agent, int64_t *end_ns)
{
    struct window *window = window_create(agent->setup->catalogue);
    if (!window)
        return NULL;
    accounting_settle(agent);
    *end_ns = clock_monotonic_ns();
    window->seconds = (double)(*end_ns - agent->opened_ns) / NS_PER_SEC;
    window->start = llround(clock_epoch_of(agent->opened_ns));
    return window;
}

static void window_open(struct agent *agent, int64_t now_ns)
{
    agent->opened_ns = now_ns;
    agent->end_wall_ns = schedule_end_ns(clock_wall_ns(), agent->interval_ns);
}

static void window_close(struct agent *agent, int64_t patience_ns)
{
    int64_t began_ns = clock_monotonic_ns();
    int64_t end_ns;
    struct window *window = window_measure(agent, &end_ns);
    if (!window)
        return; /* it stays open, and the next tick tries again */
    struct changeover *changeover = reload_take_turn(agent->reload);
    if (changeover && changeover->counters)
        counters_hand_over(agent->counters, changeover->counters, window);
    else
        counters_close_window(agent->counters, window);
    agent->coverage = counters_coverage(agent->counters);
    accounting_fill(agent, counters_last_counts(agent->counters), end_ns, window);
    if (agent->jobs)
        jobs_start_window(agent->jobs, end_ns);
    agent->close_cost_ns = clock_monotonic_ns() - began_ns;
    agent->closing = window;
    double seconds = window->seconds;
    window_set(window, "agent_sampling_pct", value_exact(100 * thrift_pace(&agent->thrift)));
    if (changeover)
        changeover_turn_counting(agent, changeover);
    window_open(agent, end_ns);

    agent->cut.awaited = agent->wall.link ? 2 : 1;
    if (agent->wall.link)
        profiler_link_cut(agent->wall.link, end_ns, MIN(patience_ns, WALL_PATIENCE_NS),
                          on_wall_profile, agent);
    if (agent->profiler)
        profiler_link_cut(agent->profiler, end_ns, patience_ns, on_profile, agent);
    else
        on_profile(no_profile(), agent);
    thrift_close_window(agent, seconds);
    if (changeover)
        changeover_turn_sampling(agent, changeover);
}

static bool can_measure(const struct agent *agent)
{
    return !agent->closing && !reload_is_turning(agent->reload);
}

static void tick_set(struct agent *agent, int64_t due_ns)
{
    agent->tick_due_ns = due_ns;
    timer_start(agent->tick, MAX(due_ns - clock_monotonic_ns(), 0));
}

/* Whether nothing needs a look each second. On a quiet node, waking is most of what we cost. */
static bool may_rest(const struct agent *agent)
{
    const struct retired *retired = &agent->retired;
    return counters_may_rest(agent->counters) && (!agent->jobs || jobs_may_rest(agent->jobs)) &&
           !agent->config->wall.section && !agent->lost_socket.message[0] && !retired->alerting &&
           !retired->statsd && !retired->spool &&
           (!agent->options->gmond_user || requests_have_gmond(agent)) &&
           notifier_may_rest(&agent->notifier, SCHEDULE_REST_NS);
}

static void rest_end(struct agent *agent)
{
    if (!agent->is_resting || !agent->tick)
        return;
    agent->is_resting = false;
    int64_t now_ns = clock_monotonic_ns();
    agent->attended_ns = now_ns; /* gmond's leaving would have ended the rest sooner */
    tick_set(agent, MIN(agent->tick_due_ns, now_ns + schedule_tick_delay_ns(clock_wall_ns())));
}

void cycle_hasten(struct agent *agent)
{
    rest_end(agent);
    int64_t wall_ns = clock_wall_ns();
    /* On a whole second, as every window's start is. */
    if (agent->end_wall_ns - wall_ns > RELOAD_WAIT_NS)
        agent->end_wall_ns = schedule_end_ns(wall_ns, NS_PER_SEC);
}

static void peek_complete(const struct agent *agent, struct window *window,
                          struct profiler_result result)
{
    struct slots slots = agent->slots;
    profile_join(agent, window, result, &slots);
    alerting_show(agent->alerting, window);
}

static void peek_gather(struct agent *agent)
{
    if (--agent->peek.awaited > 0)
        return;
    struct profiler_result result = agent->peek.cpu;
    agent->peek.cpu.profile = NULL;
    CLEANUP(window_release) struct window *window = TAKE(agent->peeked);
    peek_complete(agent, window, result);
    TAKE(agent->on_peek)(agent, NULL, window);
}

static void on_peeked_profile(struct profiler_result result, void *context)
{
    struct agent *agent = context;
    agent->peek.cpu = result;
    peek_gather(agent);
}

static void on_peeked_wall_profile(struct profiler_result result, void *context)
{
    struct agent *agent = context;
    wall_watch_fill(agent, agent->peeked, result);
    peek_gather(agent);
}

static struct window *peek_count(struct agent *agent, int64_t *end_ns)
{
    struct counts counts;
    CLEANUP(window_release) struct window *window = window_measure(agent, end_ns);
    if (!window || counters_peek(agent->counters, window, &counts) < 0)
        return NULL;
    accounting_fill(agent, &counts, *end_ns, window);
    return TAKE(window);
}

void cycle_peek(struct agent *agent, peek_fn *done)
{
    agent->on_peek = done;
    if (!can_measure(agent))
        return; /* until cycle_go_on() */
    int64_t end_ns;
    agent->peeked = peek_count(agent, &end_ns);
    if (!agent->peeked) {
        TAKE(agent->on_peek)(agent, NULL, NULL);
        return;
    }
    agent->peek.awaited = agent->wall.link ? 2 : 1;
    if (agent->wall.link)
        profiler_link_peek(agent->wall.link, end_ns, PEEK_PATIENCE_NS, on_peeked_wall_profile,
                           agent);
    if (agent->profiler)
        profiler_link_peek(agent->profiler, end_ns, PEEK_PATIENCE_NS, on_peeked_profile, agent);
    else
        on_peeked_profile(no_profile(), agent);
}

void cycle_hasten_peek(struct agent *agent)
{
    if (!agent->on_peek || agent->peeked || !agent->closing)
        return;
    struct profiler_result nothing = {.trust = value_missing(VALUE_UNAVAILABLE)};
    int64_t end_ns;
    CLEANUP(window_release) struct window *closing = window_copy_counts(agent->closing);
    /* In a reload's turn, the counters have a newer plan than the setup. */
    CLEANUP(window_release)
    struct window *open =
        closing && !reload_is_turning(agent->reload) ? peek_count(agent, &end_ns) : NULL;
    if (closing)
        peek_complete(agent, closing, nothing);
    if (open)
        peek_complete(agent, open, nothing);
    TAKE(agent->on_peek)(agent, closing, open);
}

void cycle_go_on(struct agent *agent)
{
    if (agent->on_peek && !agent->peeked)
        cycle_peek(agent, agent->on_peek);
}

static void attendance_check(struct agent *agent)
{
    int64_t now_ns = clock_monotonic_ns();
    if (requests_have_gmond(agent))
        agent->attended_ns = now_ns;
    if (now_ns - agent->attended_ns > GMOND_GRACE_NS - NS_PER_SEC / 2)
        agent_stop(agent, AGENT_NOT_NEEDED);
}

/* A window lasts an interval and a half at most, and then waits for its profile. */
static bool is_stuck(const struct agent *agent)
{
    return clock_monotonic_ns() - agent->opened_ns >
           2 * MAX(agent->interval_ns, agent->config->interval_ns) + PROFILE_PATIENCE_NS;
}

static void on_tick(int fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    int64_t age_ns = clock_monotonic_ns() - agent->opened_ns;
    int64_t wall_ns = clock_wall_ns();
    int64_t now_ns = clock_monotonic_ns(); /* after that, so that no tick comes before its second */
    troubles_tick(&agent->troubles, agent->tick_due_ns);
    agent->end_wall_ns =
        schedule_correct_ns(agent->end_wall_ns, wall_ns, age_ns, agent->interval_ns);
    wall_watch_retire(agent);
    if (wall_ns >= agent->end_wall_ns && can_measure(agent))
        window_close(agent, MIN(agent->config->interval_ns * 9 / 10, PROFILE_PATIENCE_NS));
    else
        counters_tick(agent->counters);
    if (agent->jobs)
        jobs_tick(agent->jobs, counters_cpus(agent->counters));
    wall_watch_tick(agent);
    agent_keep_socket(agent);
    if (agent->options->gmond_user)
        attendance_check(agent);
    changeover_tick(agent);
    notifier_tick(&agent->notifier, !is_stuck(agent));
    agent->is_resting = may_rest(agent);
    /* From before the work, or a second that began meanwhile would be slept through. */
    tick_set(agent,
             now_ns + (agent->is_resting ? schedule_rest_delay_ns(wall_ns, agent->end_wall_ns)
                                         : schedule_tick_delay_ns(wall_ns)));
}

int cycle_start(struct agent *agent, struct error *err)
{
    agent->tick = evtimer_new(agent->loop, on_tick, agent);
    if (!agent->tick)
        return error_no_memory(err);
    agent->interval_ns = agent->config->interval_ns;
    thrift_follow(agent, true);
    /* The counters and the jobs began one after the other, and must begin the window together. */
    accounting_settle(agent);
    window_open(agent, clock_monotonic_ns());
    counters_restart_window(agent->counters);
    if (agent->jobs)
        jobs_start_window(agent->jobs, agent->opened_ns);
    agent->attended_ns = agent->opened_ns;
    event_active(agent->tick, EV_TIMEOUT, 0);
    return 0;
}

int cycle_run(struct agent *agent, struct error *err)
{
    do {
        if (agent->is_resting && !may_rest(agent))
            rest_end(agent);
        if (event_base_loop(agent->loop, EVLOOP_ONCE) < 0)
            return error_errno(err, last_errno(), "the event loop failed");
    } while (!event_base_got_break(agent->loop));
    return 0;
}

static void closing_await(struct agent *agent)
{
    while (agent->closing && event_base_loop(agent->loop, EVLOOP_ONCE) == 0)
        continue;
}

void cycle_finish(struct agent *agent)
{
    notifier_stopping(&agent->notifier);
    event_discard(TAKE(agent->tick));
    closing_await(agent);
    reload_stop(agent->reload);
    if (agent->options->count == 0 || agent->window_count < agent->options->count)
        window_close(agent, LAST_PATIENCE_NS);
    closing_await(agent);
}
