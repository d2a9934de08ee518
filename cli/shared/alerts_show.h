/* The answers to `alerts` and `findings`, for people. */
#pragma once

#include "base/buffer.h"
#include "cli/shared/show.h"
#include "model/json.h"

/* "no regressions in 12 series", "too little data yet (3 series learning)" and so on. */
struct verdict_text {
    char text[160];
};
struct verdict_text alerts_verdict(const json_t *alerts);

bool alerts_are_disabled(const json_t *alerts);

/* Whether windows have stopped coming, so that what is open may be out of date. */
bool alerts_are_stale(const json_t *alerts);

size_t findings_count_open(const json_t *findings);
bool findings_have_hidden(const json_t *findings);

/* Each finding with its id, its evidence and the next command, after an empty line. */
void findings_show(const json_t *findings, const struct view *view, struct buffer *out);

void alerts_show(const json_t *alerts, const struct view *view, struct buffer *out);
