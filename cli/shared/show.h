/* A window for people and for scripts, as `top`, `job` and `agent --print` show it. */
#pragma once

#include "cli/shared/layout.h"
#include "model/json.h"
#include "model/mine.h"

struct view {
    enum rank_by by;
    bool is_by_job;          /* then `by` does not count */
    bool is_by_state;        /* likewise; for a wall-clock profile */
    size_t limit;            /* hot rows, or jobs */
    int columns;             /* 0 for no limit */
    const char *config_path; /* the -c for suggested commands, or NULL */
    const struct mine *mine; /* what a live window's profile has been charged to, or NULL */
};

/* The ranking for --by class. With --mine, it is the user's classes that allocate. */
static inline enum rank_by view_class_ranking(const struct view *view)
{
    return view->mine ? RANK_BY_CODE_CLASS : RANK_BY_CLASS;
}

/* The fields `by` and `limit` of a question to history. */
json_t *view_to_request(const struct view *view);

void show_window(const struct window *window, const struct view *view, struct buffer *out);
json_t *show_window_json(const struct window *window, const struct view *view);

/* The parts of show_window(), from the JSON of a window or a job. */
void show_heading(const json_t *window, struct buffer *out);
void show_counters(const json_t *window, const struct catalogue *catalogue, int columns,
                   struct buffer *out);
void show_hot(const json_t *window, bool is_job, const struct view *view, struct buffer *out);

/* Whether it belongs in a table of counters. */
bool show_is_counter(const struct metric *metric);

/* The value of one of a window's `metrics`. */
struct value show_metric_of(const json_t *window, const char *name);

/* "2025-12-24 14:05:00 to 14:06:00 CET" */
struct period_text {
    char text[104];
};
struct period_text show_period(int64_t start, int64_t end);

/* The `alerts` of the agent's status in a line, which tells too little data from no change. */
struct finding_text show_alerts_summary(const json_t *alerts);
