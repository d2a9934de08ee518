/* The records of the events behind notices.h, and how this kernel lays them out. */
#pragma once

#include "jobs/finding/notices.h"

enum tracepoint_name {
    TRACEPOINT_MKDIR,
    TRACEPOINT_RMDIR,
    TRACEPOINT_ATTACH,
    TRACEPOINT_EXEC, /* only to wake us */
    TRACEPOINT_COUNT,
};

struct tracepoint {
    struct perf_code code;
    struct trace_field fields[5];
};

struct tracepoints {
    struct tracepoint list[TRACEPOINT_COUNT];
};

/* What the tracepoints, and the event that reports forks, execs and exits, must ask for. */
#define TRACEPOINT_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW)
#define FAMILY_SAMPLE_TYPE PERF_SAMPLE_TIME

int tracepoints_load(const struct mounts *mounts, struct tracepoints *out, struct error *err);

/* A malformed record comes out as NOTICE_OTHER. The notice points into the record. */
struct notice notice_decode(const struct perf_event_header *record,
                            const struct tracepoints *tracepoints);
