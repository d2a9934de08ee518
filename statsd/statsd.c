#include "statsd/statsd.h"

#include "host/clock.h"
#include "host/node_name.h"
#include "statsd/format.h"
#include "statsd/transport.h"

#define FLUSH_LIMIT_NS (500 * NS_PER_MS)
#define MIN_LINE_AGE_NS (3 * NS_PER_SEC)
/* Longer than a line can wait for a TCP server's acknowledgement. */
#define LINE_FLIGHT_NS (45 * NS_PER_SEC)

struct statsd {
    struct event_base *loop;
    struct formatter formatter;
    struct queue held; /* until this host's offset has passed */
    int64_t offset_ns;
    struct event *offset_timer;
    struct transport transport;
    struct event *wakeup;  /* whatever the transport waits for */
    int64_t flushed_by_ns; /* 0 until the farewell */
    bool has_warned_of_cap;
    bool has_warned_of_jobs;
    bool has_warned_of_traces;
};

static void on_wakeup(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct statsd *statsd = context;
    event_del(statsd->wakeup);
    struct socket_wait wait = transport_step(&statsd->transport);
    bool is_timed = wait.deadline_ns != NO_DEADLINE;
    if (wait.fd < 0 && !is_timed)
        return;
    short events = wait.fd < 0 ? 0 : wait.events == POLLOUT ? EV_WRITE : EV_READ;
    struct timeval delay =
        clock_timeval(is_timed ? clock_ms_until(wait.deadline_ns) * NS_PER_MS : 0);
    event_assign(statsd->wakeup, statsd->loop, wait.fd, events, on_wakeup, statsd);
    /* If this fails, the next window takes the next step. */
    event_add(statsd->wakeup, is_timed ? &delay : NULL);
}

static void on_offset(evutil_socket_t fd, short what, void *context)
{
    struct statsd *statsd = context;
    transport_submit(&statsd->transport, &statsd->held);
    on_wakeup(fd, what, statsd);
}

int statsd_create(struct event_base *loop, const struct statsd_options *options,
                  struct statsd **out, struct error *err)
{
    struct node_name node = node_name_read();
    struct address address;
    struct syntax syntax = {.dialect = dialect_find(options->dialect, err)};
    int status = syntax.dialect ? address_parse(options->address, &address, err) : -EINVAL;
    if (status == 0)
        status = syntax_set_prefix(&syntax, options->prefix, node.text, err);
    if (status < 0)
        return status;

    CLEANUP(statsd_destroy) struct statsd *statsd = calloc(1, sizeof *statsd);
    if (!statsd)
        return error_no_memory(err);
    statsd->loop = loop;
    statsd->offset_ns = window_send_offset_ns(node.text, options->interval_ns);
    formatter_init(&statsd->formatter, &syntax, (size_t)MAX(options->top, 0),
                   (size_t)MAX(options->max_frame_names, 0));
    /* Three windows cover the offset and the wait in the queue. */
    job_series_init(&statsd->formatter.jobs, options->jobs,
                    3 + (unsigned)(LINE_FLIGHT_NS / MAX(options->interval_ns, NS_PER_SEC)));
    traces_init(&statsd->formatter.traces, options->traces);
    /* A server books a count when it arrives, so a long backlog would show as a false peak. */
    transport_init(&statsd->transport, &address,
                   MAX(options->interval_ns * 3 / 2, MIN_LINE_AGE_NS));
    statsd->transport.frames_unix_streams = syntax.dialect->frames_unix_streams;
    statsd->offset_timer = evtimer_new(loop, on_offset, statsd);
    statsd->wakeup = evtimer_new(loop, on_wakeup, statsd);
    if (!statsd->offset_timer || !statsd->wakeup)
        return error_no_memory(err);
    *out = TAKE(statsd);
    return 0;
}

static void farewell_submit(struct statsd *statsd)
{
    /* Submitting comes first because it finds the zeros that have expired and are owed again. */
    transport_submit(&statsd->transport, &statsd->held);
    format_farewell(&statsd->formatter, &statsd->held);
    transport_submit(&statsd->transport, &statsd->held);
    statsd->flushed_by_ns = clock_monotonic_ns() + FLUSH_LIMIT_NS;
}

void statsd_wind_up(struct statsd *statsd)
{
    farewell_submit(statsd);
    statsd->transport.retry_ns = 0;
    on_wakeup(-1, 0, statsd);
}

void statsd_destroy(struct statsd *statsd)
{
    if (!statsd)
        return;
    if (statsd->offset_timer)
        event_free(statsd->offset_timer);
    if (statsd->wakeup)
        event_free(statsd->wakeup);
    if (!statsd->flushed_by_ns)
        farewell_submit(statsd);
    transport_flush(&statsd->transport, statsd->flushed_by_ns);
    transport_deinit(&statsd->transport);
    formatter_deinit(&statsd->formatter);
    free(statsd);
}

static void warn_of_cap(struct statsd *statsd)
{
    const struct formatter *formatter = &statsd->formatter;
    if (statsd->has_warned_of_cap || !formatter->frames_without_name || !formatter->frames.count)
        return;
    statsd->has_warned_of_cap = true;
    log_warning("statsd: %zu functions have been sent by name, so new ones go to %shot.other; "
                "raise max_frame_names if the server can hold more",
                formatter->frames.count, formatter->syntax.prefix);
}

static void warn_of_jobs(struct statsd *statsd)
{
    const struct job_series *jobs = &statsd->formatter.jobs;
    if (statsd->has_warned_of_jobs || !jobs->without_name || !jobs->names.count)
        return;
    statsd->has_warned_of_jobs = true;
    log_warning(
        "statsd: %u jobs have been sent by id, so new ones are summed as the job \"other\"; "
        "set max_job_names = \"unlimited\" if the server forgets idle series",
        jobs->names.count);
}

static void warn_of_traces(struct statsd *statsd, const struct profile *profile)
{
    const struct traces *traces = &statsd->formatter.traces;
    bool has_no_clock = traces->top && profile && !profile_event(profile)->is_time;
    if (statsd->has_warned_of_traces || !(has_no_clock || traces->without_name))
        return;
    statsd->has_warned_of_traces = true;
    if (has_no_clock)
        log_warning("statsd: top_traces sends CPU time, so it needs the profile's event to be "
                    "cpu-clock");
    else
        log_warning("statsd: %zu stacks have been sent by name, so new ones are left out; raise "
                    "max_trace_names if the server can hold more",
                    traces->gauges.count);
}

void statsd_publish(struct statsd *statsd, const struct window *window)
{
    /* A window that was cut short can end before the one before it has left. */
    if (statsd->held.first)
        on_offset(-1, EV_TIMEOUT, statsd);
    format_window(&statsd->formatter, window, &statsd->held);
    warn_of_cap(statsd);
    warn_of_jobs(statsd);
    warn_of_traces(statsd, window->profile);
    struct timeval offset = clock_timeval(statsd->offset_ns);
    if (evtimer_add(statsd->offset_timer, &offset) < 0)
        on_offset(-1, EV_TIMEOUT, statsd);
}

static uint64_t lines_lost(const struct statsd *statsd)
{
    return statsd->held.lost + transport_lines_lost(&statsd->transport);
}

uint64_t statsd_dropped(const struct statsd *statsd)
{
    return lines_lost(statsd) + statsd->formatter.frames_without_name +
           statsd->formatter.jobs.without_name + statsd->formatter.traces.without_name;
}

json_t *statsd_status(const struct statsd *statsd)
{
    const struct transport *transport = &statsd->transport;
    const struct formatter *formatter = &statsd->formatter;
    const char *reason = transport->complaint.message;
    const char *state = reason[0] ? "failed" : transport->lines_sent ? "active" : "starting";
    size_t queued = statsd->held.count + transport->waiting.count + transport->in_flight.count;
    /* clang-format off */
    return json_pack("{ss so so ss ss sf sI sI sI sI sI sI sI sI sI sI}",
                     "state", state,
                     "reason", json_from_text(reason),
                     "address", json_from_text(transport->dialer.address.text),
                     "dialect", formatter->syntax.dialect->name,
                     "prefix", formatter->syntax.prefix,
                     "offset_sec", (double)statsd->offset_ns / NS_PER_SEC,
                     "lines_sent", (json_int_t)transport->lines_sent,
                     "lines_queued", (json_int_t)queued,
                     "lines_dropped", (json_int_t)lines_lost(statsd),
                     "frame_names", (json_int_t)formatter->frames.count,
                     "max_frame_names", (json_int_t)formatter->frames.max_count,
                     "frames_without_name", (json_int_t)formatter->frames_without_name,
                     "job_names", (json_int_t)formatter->jobs.names.count,
                     "jobs_without_name", (json_int_t)formatter->jobs.without_name,
                     "trace_names", (json_int_t)formatter->traces.gauges.count,
                     "traces_without_name", (json_int_t)formatter->traces.without_name);
    /* clang-format on */
}
