/*
 * A measurement that knows how far it can be trusted. Either it has a finite number, or its state
 * is the reason why not: nothing in between, such as a 0 or a NaN for "missing", can be made.
 */
#pragma once

#include <stdbool.h>

/* From best to worst. The names are published; the numbers are not. */
enum value_state {
    VALUE_EXACT,
    VALUE_SCALED,    /* counted for part of the time, and scaled up to all of it */
    VALUE_ESTIMATED, /* from samples, or with some CPU or stretch of time left out */
    /* From here on there is no number. */
    VALUE_UNDEFINED,    /* a formula divided by zero */
    VALUE_UNAVAILABLE,  /* its source did not answer in this window */
    VALUE_OFFLINE,      /* no CPU that counts it was online */
    VALUE_STARVED,      /* others held the counters all the time */
    VALUE_PAUSED,       /* the counters were given up on request */
    VALUE_NOT_COUNTING, /* it opens and runs, but does not move under load */
    VALUE_SHED,         /* there were too few file descriptors for it */
    VALUE_DENIED,       /* the agent may not open it, or the reader may not see it */
    VALUE_UNSUPPORTED,  /* this node has no source for it */
    VALUE_NODE_WIDE,    /* it is counted for a socket or the node, and no job has a share of it */
};

struct value {
    enum value_state state;
    double number;   /* 0 when missing */
    double coverage; /* the share of the time and CPUs that was really counted, 0 to 1 */
};

static inline bool value_is_present(struct value value)
{
    return value.state <= VALUE_ESTIMATED;
}

static inline struct value value_missing(enum value_state reason)
{
    return (struct value){.state = reason};
}

/* Undefined unless `number` is finite. */
struct value value_make(enum value_state state, double number, double coverage);

static inline struct value value_exact(double number)
{
    return value_make(VALUE_EXACT, number, 1);
}

/* `number`, computed from two values: it gets the worse state and the lower coverage. */
struct value value_derive(double number, struct value left, struct value right);

const char *value_state_name(enum value_state state);

/* VALUE_UNAVAILABLE for a name that this release does not know. */
enum value_state value_state_parse(const char *name);
