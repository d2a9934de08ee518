/*
 * What the agent and its profiler say to each other, as the bodies of model/message.h messages.
 *
 *   {"request": "start", "options", "pace"}   answered by "state"; also ends a pause
 *   {"request": "pace", ...}                  a start and a follow that change only the pace, which
 *                                             is the share of the options' samples to take
 *   {"request": "pause"}                      closes the events
 *   {"request": "cut", "end_ns", "deadline_ns"}    answered by "profile"
 *   {"request": "peek", "end_ns"}             answered by "peek", which is laid out as "profile"
 *   {"request": "owners", "wanted": true}     whether to ask whose samples are: profiler/owners.h
 *   {"request": "follow", "pids": [...]}      the processes of a wall-clock profile, after a start
 *
 *   {"type": "state", "failure": a value state or absent, "reason", "cpus", "ring_bytes", ...}
 *   {"type": "profile", "sampled_ns", "coverage", "lost_samples", "dropped", "tables": {...}}
 *
 * "sampled_ns" is how long the events were open in the window, and "coverage" the share of that
 * time and of the CPUs in which they ran. A wall-clock profile also has "looks": {...}.
 */
#pragma once

#include "model/json.h"
#include "profiler/options.h"

json_t *profiler_options_to_json(const struct profiler_options *options);
int profiler_options_from_json(json_t *json, struct profiler_options *out, struct error *err);

/* An object's integer member, or 0. Times in nanoseconds do not fit in a double. */
static inline int64_t protocol_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
