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

/* Learns from a window, adds its findings, and delivers those that are news. */
void alerting_observe(struct alerting *alerting, struct window *window);

/* For a scrap of a window: adds the open findings, and no more. */
void alerting_show(const struct alerting *alerting, struct window *window);

uint64_t alerting_dropped(const struct alerting *alerting);
json_t *alerting_status(const struct alerting *alerting, bool is_trusted);

/* The finding as this client may see it. */
struct finding alerting_view(const struct finding *finding, const struct session *session);

/* The requests `alerts` and `accept`. */
void alerting_on_alerts(struct agent *agent, struct client *client, const json_t *request);
void alerting_on_accept(struct agent *agent, struct client *client, const json_t *request);
