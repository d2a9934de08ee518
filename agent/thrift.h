/*
 * Keeps to the CPU budget: tells agent/governor.h what each window has cost, and the profilers and
 * the operator what it has chosen. It belongs to the loop's thread.
 */
#pragma once

#include "agent/governor.h"
#include "base/log.h"
#include "model/json.h"

/* Starts as {0}. */
struct thrift {
    struct governor governor;
    int64_t agent_cpu_ns; /* until the last window's end */
    int64_t sampling_cpu_ns;
    struct complaint lowered;
    struct complaint stuck;
};

struct agent;

/* Takes up the config in force. With another budget or profile, it starts from the full rate. */
void thrift_follow(struct agent *agent, bool is_new_profile);

/* To be called just after the profilers were asked to cut, so that the rate changes with the
 * window. */
void thrift_close_window(struct agent *agent, double seconds);

/* The share of the config's rate that is in force. */
double thrift_pace(const struct thrift *thrift);

/* The `budget` object of `perfgauge status --json`. */
json_t *thrift_status(const struct agent *agent);
