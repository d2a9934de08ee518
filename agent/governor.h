/*
 * Chooses the sampling rate that keeps the agent within its CPU budget. It reads no clock and
 * changes nothing: each step is a function of the last state and of what a window has cost.
 *
 * Halving the rate at most halves what the profilers cost, and doubling it at most doubles that. So
 * a step aimed at four fifths of the budget never passes that mark in either direction, and a
 * steady load comes to rest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct governor_limits {
    double budget_pct; /* of one core; 0 if there is none */
    uint64_t top_rate; /* in any unit, and at least 1 */
};

struct spending {
    double seconds;
    double agent_seconds;    /* CPU time that the rate has little bearing on */
    double sampling_seconds; /* that of the profilers */
};

/* Of one core. */
struct cost {
    double agent_pct;
    double sampling_pct;
};

struct governor {
    struct governor_limits limits;
    uint64_t rate;
    bool is_stuck; /* over the budget, and a lower rate is no way out */

    struct spending open; /* windows are pooled into periods of some seconds */
    bool has_started;
    struct cost over; /* of the last period that was over the budget */
    int over_age;     /* periods since then; 0 if there was none at this rate */
    struct cost calm; /* the highest of the periods in a row that left room */
    int calm_count;
    double unit_pct; /* the profilers' cost over the rate, when that last fell */
    int patience;    /* how many of those it takes to raise the rate */
    int raise_age;   /* periods since it was raised; 0 if it has been lowered since */
};

struct governor governor_start(struct governor_limits limits);
struct governor governor_step(struct governor governor, struct spending window);
