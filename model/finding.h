/*
 * A lasting change for the worse, with its evidence. A plain value, whose texts are printable. It
 * keeps its id from when it opens until it closes, through restarts.
 */
#pragma once

#include <jansson.h>

#include "model/job.h"
#include "model/metric.h"

enum {
    FINDINGS_MAX_OPEN = 64,
    FINDING_TEXT_SIZE = 768,
};

/* In these three the names are published; the numbers are not. */
enum finding_kind {
    FINDING_SHIFT,     /* a metric left its usual level */
    FINDING_FUNCTION,  /* a function takes more of its workload's time; the values are percent */
    FINDING_THRESHOLD, /* a metric is past a rule's limit, which is in `before` */
};

enum finding_state {
    FINDING_OPEN,
    FINDING_RECOVERED,
    FINDING_ACCEPTED, /* the new level is the usual one now */
    FINDING_LAPSED,   /* its workload or its rule has gone, so nobody can tell */
};

enum finding_severity {
    FINDING_WARNING,
    FINDING_CRITICAL,
};

/* Texts are empty, and numbers 0, where nothing is known. */
struct finding {
    uint64_t id; /* random and below 2^53 */
    enum finding_kind kind;
    enum finding_state state;
    enum finding_severity severity;
    bool is_news;   /* it opened or closed in the window that carries it; not in its JSON */
    bool is_hidden; /* finding_hide() has taken its names */

    char rule[32]; /* the config's rule; empty for what is watched by default */
    char metric[METRIC_MAX_NAME + 1];
    char title[96]; /* the metric in words: "page faults" */
    char units[48];
    char workload[192]; /* whose metric it is: "web.service"; empty for the node's */
    double before;
    double after;

    /* Epoch seconds. */
    int64_t usual_from; /* a stretch at the usual level, to compare with */
    int64_t usual_to;
    int64_t since; /* when the level changed */
    int64_t detected_at;
    int64_t closed_at;

    struct job job;      /* who; its run is RUN_UNATTRIBUTED if no job stands out */
    double job_percent;  /* of the node's change that is this job's */
    uint64_t usual_run;  /* the run of that stretch, if it was another one */
    char usual_job[128]; /* and its id */
    char function[256];  /* where */
    char binary[128];
    char build_before[48]; /* build ids, or the like; both empty unless the build changed */
    char build_after[48];
};

struct finding_text {
    char text[FINDING_TEXT_SIZE];
};

/*
 * One line: what changed, since when, by how much, who and where, and how it closed. The job and
 * the function lie within its first 200 bytes. Times are local, with a date unless they are on the
 * day of `now`. Of the characters < > & " ' it has only those that are in names.
 */
struct finding_text finding_describe_at(const struct finding *finding, int64_t now);
struct finding_text finding_describe(const struct finding *finding);

/* What to run next, with every word safe to paste into a shell. It may be empty. */
struct finding_text finding_command(const struct finding *finding);

/* The same with `-c config_path`, unless that is NULL or does not fit. */
struct finding_text finding_command_with(const struct finding *finding, const char *config_path);

/*
 * For a text metric: the description in the safe letters of model/label.h, less its last clauses if
 * `size` is short. "; see COMMAND" follows if all of it fits and it needs no quotes.
 */
void finding_summarize(const struct finding *finding, int64_t now, char *out, size_t size);

/* Leaves what anyone may know: the numbers and times, but no workload, job, function or build. */
void finding_hide(struct finding *finding);

/* Whether its names are for a user who is not trusted. */
static inline bool finding_belongs_to(const struct finding *finding, uid_t uid)
{
    return run_is_job(finding->job.run) && finding->job.uid == uid && uid != JOB_NO_UID;
}

const char *finding_state_name(enum finding_state state);
const char *finding_severity_name(enum finding_severity severity);

/* docs/findings.md has the fields. Two of them, "text" and "command", are only written. */
json_t *finding_to_json(const struct finding *finding);
struct finding finding_from_json(const json_t *json);
