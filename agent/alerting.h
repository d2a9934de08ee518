/* The agent's alerts: the watch, its saved state, and the findings' way to the log and the command.
 */
#pragma once

#include "agent/control.h"
#include "agent/setup.h"
#include "model/json.h"

struct agent;
struct alerting;

/* Adds the alerts' metrics to a catalogue that has all others, and checks the rules against it. */
int alerting_plan(const struct setup *setup, struct error *err);

/* `*out` stays NULL if the config has turned alerts off. All the functions below take that. */
int alerting_create(struct event_base *loop, const struct setup *setup, struct alerting **out,
                    struct error *err);

/* Saves the baselines and lets the command finish, waiting about a second for each at most. */
void alerting_destroy(struct alerting *alerting);
DEFINE_CLEANUP(alerting_destroy, struct alerting *)

/*
 * Takes `setup` for the one before, which must still be there. With `needs_watch`, baselines and
 * findings move to its rules; those of a rule that has gone lapse in the next window.
 */
int alerting_follow(struct alerting *alerting, const struct setup *setup, bool needs_watch,
                    struct error *err);

/* Every open finding lapses in the next window, even if that is a scrap. */
void alerting_wind_up(struct alerting *alerting);

/* Leaves only the command at work. What it returns takes just the next call, and being destroyed.
 */
struct alerting *alerting_retire(struct alerting *alerting);
bool alerting_is_delivering(const struct alerting *alerting);

/* Learns from a window, adds its findings, and delivers the news. A scrap is only shown them. */
void alerting_observe(struct alerting *alerting, struct window *window, bool is_scrap);

/* Adds the open findings, and no more. */
void alerting_show(const struct alerting *alerting, struct window *window);

uint64_t alerting_dropped(const struct alerting *alerting);
json_t *alerting_status(const struct alerting *alerting, bool is_trusted);

/* The finding as this client may see it. */
struct finding alerting_view(const struct finding *finding, const struct session *session);

/* The requests `alerts` and `accept`. */
void alerting_on_alerts(struct agent *agent, struct client *client, const json_t *request);
void alerting_on_accept(struct agent *agent, struct client *client, const json_t *request);
