/* The life of a window: opened, closed on the clock, joined by its profile, and published. */
#include "agent/hot.h"
#include "agent/schedule.h"
#include "agent/state.h"
#include "host/clock.h"

/* Long enough for gmond to exec itself on SIGHUP and come back. */
#define GMOND_GRACE_NS (5 * NS_PER_SEC)

static void window_publish(struct agent *agent)
{
    window_release(agent->last);
    agent->last = TAKE(agent->closing);
    agent->last_end_ns = agent->opened_ns;
    agent->window_count++;

    recall_store(agent->recall, agent->last);
    requests_publish(agent);
    if (agent->statsd)
        statsd_publish(agent->statsd, agent->last);
    const struct agent_options *options = agent->options;
    int status = options->on_window ? options->on_window(agent->last, options->context) : 0;
    if (status < 0 || agent->window_count == options->count)
        agent_stop(agent, status < 0 && status != -EPIPE ? status : AGENT_STOPPED);
}

static void on_profile(struct profiler_result result, void *context)
{
    struct agent *agent = context;
    agent->closing->profile = result.profile;
    hot_fill(agent->closing, agent->config->top, result.trust);
    health_fill(agent, agent->closing, &result);
    window_publish(agent);
}

static void window_open(struct agent *agent, int64_t now_ns)
{
    agent->opened_ns = now_ns;
    agent->end_wall_ns = schedule_end_ns(clock_wall_ns(), agent->config->interval_ns);
}

static void window_close(struct agent *agent)
{
    struct window *window = window_create(agent->setup->catalogue);
    if (!window)
        return; /* it stays open, and the next tick tries again */
    int64_t now_ns = clock_monotonic_ns();
    int64_t length_ns = now_ns - agent->opened_ns;
    window->seconds = (double)length_ns / NS_PER_SEC;
    window->start = (clock_wall_ns() - length_ns + NS_PER_SEC / 2) / NS_PER_SEC;
    counters_close_window(agent->counters, window);
    agent->close_cost_ns = clock_monotonic_ns() - now_ns;
    agent->closing = window;
    window_open(agent, now_ns);

    int64_t patience_ns = MIN(agent->config->interval_ns * 9 / 10, 10 * NS_PER_SEC);
    if (agent->profiler)
        profiler_link_cut(agent->profiler, now_ns, patience_ns, on_profile, agent);
    else
        on_profile((struct profiler_result){.trust = value_missing(VALUE_UNSUPPORTED)}, agent);
}

void cycle_peek(struct agent *agent, peek_fn *done)
{
    done(agent, NULL);
}

static void attendance_check(struct agent *agent)
{
    int64_t now_ns = clock_monotonic_ns();
    if (requests_have_gmond(agent))
        agent->attended_ns = now_ns;
    if (now_ns - agent->attended_ns > GMOND_GRACE_NS - NS_PER_SEC / 2)
        agent_stop(agent, AGENT_NOT_NEEDED);
}

static void on_tick(int fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    int64_t wall_ns = clock_wall_ns();
    /* First, or a second that begins while we work would be slept through. */
    timer_start(agent->tick, schedule_tick_delay_ns(wall_ns));
    agent->end_wall_ns =
        schedule_correct_ns(agent->end_wall_ns, wall_ns, agent->config->interval_ns);
    if (wall_ns >= agent->end_wall_ns && !agent->closing)
        window_close(agent);
    else
        counters_tick(agent->counters);
    if (agent->options->gmond_user)
        attendance_check(agent);
}

int cycle_start(struct agent *agent, struct error *err)
{
    agent->tick = evtimer_new(agent->loop, on_tick, agent);
    if (!agent->tick)
        return error_no_memory(err);
    window_open(agent, clock_monotonic_ns());
    agent->attended_ns = agent->opened_ns;
    event_active(agent->tick, EV_TIMEOUT, 0);
    return 0;
}
