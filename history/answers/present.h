/* Sums as the JSON of an answer. Each function gives a new json_t, or NULL. */
#pragma once

#include "history/answers/answer.h"
#include "history/tables/runs.h"

/* A window, or several as one. */
struct subject {
    int64_t start;
    const struct sums *sums;
    double gap_seconds;    /* that belong to it, but were not watched */
    bool is_single_window; /* so that texts and slots have a meaning */
};

/* 0 for what is no more than the rounding of times. */
double gap_of(double lasted_seconds, double watched_seconds);

/* Whether the viewer gets `denied` for it. */
bool present_is_denied(const struct answer *answer, const struct metric *metric);

/* A window without `hot`. */
json_t *present_window(struct answer *answer, struct subject subject);

/* A job without `hot`, with what `sums` say it used. */
json_t *present_job(struct answer *answer, const struct job *job, const struct sums *sums,
                    double gap_seconds);

/* With its totals, and the seconds of its life that those leave out. */
json_t *present_run(struct answer *answer, const struct run *run);
double present_run_gap(const struct answer *answer, const struct run *run);

/* A rate or the like, and not a ratio of two counts. */
bool present_is_mean_over_time(const struct metric *metric, const struct cell *cell);

/*
 * The sums of jobs that ran side by side count their seconds several times over. This makes them
 * sums over `seconds`, in which rates add up.
 */
void present_put_side_by_side(const struct answer *answer, struct sums *sums, double seconds);

/* The entries of the metrics that `window` has. */
json_t *present_catalogue(struct answer *answer, const json_t *window);
