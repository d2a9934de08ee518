/* The inside of a running agent, for the files that implement agent.h. */
#pragma once

#include "agent/accounting.h"
#include "agent/agent.h"
#include "agent/alerting.h"
#include "agent/control.h"
#include "agent/listener.h"
#include "agent/loop.h"
#include "agent/pauses.h"
#include "agent/profiler_link.h"
#include "agent/recall.h"
#include "agent/reload.h"
#include "agent/slots.h"
#include "agent/thrift.h"
#include "agent/troubles.h"
#include "agent/wall_watch.h"
#include "counters/counters.h"
#include "host/file.h"
#include "host/notify.h"
#include "jobs/jobs.h"
#include "reports/spool.h"

struct courtesy {
    struct pauses pauses;
    bool is_paused;
    bool samples_on_pmu;
    struct event *pauses_due;
    struct event *sharing_due;
};

typedef void peek_fn(struct agent *agent, const struct window *closing, const struct window *open);

/* What a reload has replaced, while it delivers the last that it holds. Each may be NULL. */
struct retired {
    struct alerting *alerting;
    struct statsd *statsd;
    struct spool *spool;
    int64_t since_ns; /* of the later of those two */
};

/* A cut or peek of both profilers, which is done when the later has answered. */
struct gathering {
    int awaited;
    struct profiler_result cpu; /* owns its profile until then */
};

struct agent {
    struct edition *edition;     /* in force */
    const struct setup *setup;   /* of that */
    const struct config *config; /* likewise */
    struct edition *counted;     /* whose plan the counters hold; it may be an older one */
    struct reload *reload;
    const struct agent_options *options;
    uint64_t dropped_capabilities;
    uint32_t fingerprint;
    int result;

    struct event_base *loop;
    struct event *tick; /* NULL once the agent is stopping */
    int64_t tick_due_ns;
    bool is_resting; /* the tick may be more than a second away */
    struct event *signals[3];
    struct notifier notifier;
    struct listener listener;
    int64_t listener_seen_ns; /* when it was last looked for */
    struct complaint lost_socket;
    struct access_list trusted;
    struct access_list vouched; /* of those, the ones that gmond runs as */
    struct control *control;    /* NULL if there is no socket */
    struct counters *counters;
    struct jobs *jobs;         /* NULL if they are not counted */
    struct error jobs_problem; /* why not, though the config wants them */
    struct slots slots;
    struct profiler_link *profiler; /* NULL if there is no profile */
    struct statsd *statsd;          /* NULL if it is off */
    struct prometheus *prometheus;  /* likewise */
    struct spool *spool;            /* likewise */
    struct alerting *alerting;      /* likewise */
    struct retired retired;
    struct troubles troubles;
    struct wall_watch wall;
    struct courtesy courtesy;
    struct thrift thrift;
    struct recall *recall;

    /* Times are monotonic unless they say otherwise. */
    int64_t started_ns;
    int64_t attended_ns;    /* when a gmond was last there */
    int64_t opened_ns;      /* of the open window */
    int64_t interval_ns;    /* of the open window */
    int64_t end_wall_ns;    /* of the open window */
    struct window *closing; /* has its counters, and waits for its profile */
    struct window *peeked;  /* likewise, of the open window */
    struct gathering cut, peek;
    peek_fn *on_peek; /* NULL unless a peek has been asked for */
    const struct window *last;
    int64_t last_end_ns;
    uint64_t window_count;
    int64_t close_cost_ns; /* of reading the counters for the last window */
    double coverage;       /* of the counters in that window */

    struct kept_file statm;
    int64_t ended_cpu_ns; /* of profilers that a reload has turned off */
    int64_t reported_cpu_ns;
    uint64_t reported_drops;
};

/* cycle.c: starts the first window. */
int cycle_start(struct agent *agent, struct error *err);

/* Runs the loop until agent_stop(). */
int cycle_run(struct agent *agent, struct error *err);

/* Stores what the open window has so far, so that a clean stop loses nothing. */
void cycle_finish(struct agent *agent);

/*
 * Makes a window of what has been measured since the last one closed, and disturbs nothing. `done`
 * is called once, perhaps at once, with a window that it may retain, or NULL. Every window before
 * it has been published by then, and none after it. One at a time.
 */
void cycle_peek(struct agent *agent, peek_fn *done);

/*
 * Ends a peek that waits for the window before it, which waits for a profiler. `done` then gets a
 * copy of that one too, and neither has a profile.
 */
void cycle_hasten_peek(struct agent *agent);

/* Ends the open window within a few seconds. */
void cycle_hasten(struct agent *agent);

/* Takes up a peek that had to wait. */
void cycle_go_on(struct agent *agent);

/* agent.c: retains `edition` and points to it. The caller releases the one before. */
void agent_take_edition(struct agent *agent, struct edition *edition);
int agent_create_counters(const struct setup *setup, bool is_paused, struct counters **out,
                          struct error *err);

/* If the setup has a profile. */
int agent_start_profiler(struct agent *agent, struct error *err);

/* Listens again if the socket has been removed. To be called once a second. */
void agent_keep_socket(struct agent *agent);

/* Tells the service manager that the agent is at work. `refusal` is a reload's, or NULL. */
void agent_announce(struct agent *agent, const char *refusal);

/* Leaves the loop; agent_run() returns `result`. */
void agent_stop(struct agent *agent, int result);

/* health.c: the cost of the agent and its profilers since the start. */
struct process_usage health_usage(const struct agent *agent);
struct process_usage health_profilers_usage(const struct agent *agent);
double health_lifetime_cpu_pct(const struct agent *agent);
uint64_t health_drops(const struct agent *agent);
void health_fill(struct agent *agent, struct window *window, const struct profiler_result *result);

/* courtesy.c */
int courtesy_start(struct agent *agent, struct error *err);
void courtesy_follow(struct agent *agent, const struct setup *setup);
void courtesy_on_pause(struct agent *agent, struct client *client, const json_t *request);
void courtesy_on_resume(struct agent *agent, struct client *client, const json_t *request);
void courtesy_on_close(struct client *client, void *agent);
json_t *courtesy_status(const struct agent *agent);

/* requests.c */
void requests_handle(struct client *client, const json_t *request, void *agent);
void requests_publish(struct agent *agent);

/* Judges each client by the new lists, and greets those subscribers again that have to know. */
void requests_follow(struct agent *agent, bool have_windows_changed);
bool requests_have_gmond(const struct agent *agent);
json_t *requests_state(const char *state, const char *reason);
double requests_seconds_since(int64_t then_ns);
