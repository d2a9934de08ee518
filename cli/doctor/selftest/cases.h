/* Which load checks which metric, and what the metric must then read. */
#pragma once

#include "cli/doctor/selftest/loads.h"

enum {
    CASE_MAX_EXPECTATIONS = 5
};

enum expectation_kind {
    EXPECT_COUNT,    /* `figure` for each unit of work */
    EXPECT_RATE,     /* the same, per second */
    EXPECT_CPU_TIME, /* the time that the kernel charged to this process */
    EXPECT_QUOTIENT, /* `figure` times one metric of the case over another */
    EXPECT_POWER,    /* from `low` to `high` watts a socket, and more than when idle */
};

struct expectation {
    const char *metric;
    enum expectation_kind kind;
    double figure;
    double low; /* the range that passes, as multiples of the expected value */
    double high;
    const char *dividend;
    const char *divisor;
};

struct selftest_case {
    const char *name;
    load_step_fn *step;
    bool (*is_possible)(const struct stage *stage); /* NULL if it always is */
    bool needs_memory;
    struct expectation expectations[CASE_MAX_EXPECTATIONS + 1]; /* until one has no metric */
};

/* Ends with a case that has no name. */
extern const struct selftest_case selftest_cases[];

/* For the metrics that no case checks. */
extern const struct selftest_case selftest_mixed_case;
