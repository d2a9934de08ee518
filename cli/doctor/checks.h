/* The doctor's checks. Each tries something for real, and adds what it found to a report. */
#pragma once

#include "agent/setup.h"
#include "model/json.h"

enum verdict {
    VERDICT_OK,
    VERDICT_OFF,  /* not asked for */
    VERDICT_WARN, /* the agent runs, with less */
    VERDICT_FAIL, /* something that the config asks for cannot work as things are */
};

/* `report` is a JSON array of {"name", "verdict", "detail"}. */
void report_add(json_t *report, const char *name, enum verdict verdict, const char *format, ...)
    PRINTF_LIKE(4, 5);
bool report_has_failure(const json_t *report);
void report_show(const json_t *report, struct buffer *out);

void check_node(const struct setup *setup, json_t *report);
void check_counters(const struct setup *setup, json_t *report);
void check_profile(const struct setup *setup, json_t *report);
void check_java(const struct setup *setup, json_t *report);
void check_confined(const struct setup *setup, json_t *report); /* the two above, in a sandbox */
void check_view(const struct setup *setup, json_t *report);
void check_history(const struct setup *setup, json_t *report);
void check_outputs(const struct setup *setup, json_t *report);

/* `status` is the running agent's, or NULL. */
void check_alerts(const struct setup *setup, const json_t *status, json_t *report);
