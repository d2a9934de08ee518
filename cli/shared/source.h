/* SOURCE: the options with which verbs pick a stretch of history, a job, or both. */
#pragma once

#include <argp.h>

#include "model/json.h"

/* It starts as {0}, which picks nothing. */
struct source {
    const char *from_option; /* "--since" or "--at"; NULL if `from` is not set */
    int64_t from;            /* epoch seconds */
    bool has_to;
    int64_t to;
    int64_t for_sec;
    const char *job;
    uint64_t run; /* 0 for the job's latest */
};

/* Children for a verb's parser, which gives each the same struct source as its input. */
extern const struct argp source_time_parser; /* --since, --until, --at and --for */
extern const struct argp source_job_parser;  /* --job and --run */

#define SOURCE_TIME_HELP                                                                           \
    "T is -10m, 14:05, yesterday, 2025-12-24, 2025-12-24T14:05 (with or without a zone) or epoch " \
    "seconds. D is 90s, 5m or 2h."

/* For a parser: these check a job's id and a run's number. */
const char *source_parse_job(const struct argp_state *state, const char *text);
uint64_t source_parse_run(const struct argp_state *state, const char *text);

static inline bool source_is_given(const struct source *source)
{
    return source->from_option || source->has_to || source->job;
}

/* A new request of that name for what `source` picks, or NULL. It gives up the `other` fields. */
json_t *source_request(const struct source *source, const char *name, json_t *other);
