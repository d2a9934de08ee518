/* A question to history, checked and with its defaults filled in. */
#pragma once

#include "history/store.h"

enum {
    REQUEST_MAX_LIMIT = 1000,
    REQUEST_MAX_POINTS = 4000,
};

enum request_kind {
    REQUEST_JOBS,
    REQUEST_JOB,
    REQUEST_SPAN,
    REQUEST_SERIES,
    REQUEST_FINDINGS,
};

/* Its texts point into the JSON, and are NULL where that has none. */
struct request {
    enum request_kind kind;
    const char *type;
    struct viewer viewer;
    double from, to; /* infinite where there is none; `to` is above `from` */
    const char *job;
    uint64_t run; /* or 0 */
    const char *state;
    const char *user;
    const char *scheduler;
    const char *name;
    enum rank_by by;
    bool is_by_job;
    bool wants_profile;
    bool is_wall;          /* the stacks are those of the wall-clock profile */
    bool wants_containers; /* each on its own in a list of jobs, and not their applications */
    size_t limit;
    size_t points;
};

int request_parse(const json_t *json, struct viewer viewer, struct request *out, struct error *err);

static inline bool request_names_job(const struct request *request)
{
    return request->job || request->run;
}

/* For SQL: the uid whose jobs it sees, or ANY_UID. Jobs with no known uid are nobody's. */
#define ANY_UID INT64_C(-1)
int64_t request_visible_uid(const struct request *request);
