/* The JSON forms of the model. Functions that return a json_t give a new one, or NULL. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "model/ranking.h"
#include "model/window.h"

DEFINE_CLEANUP(json_decref, json_t *)

/* A string made printable, so that any bytes will do. */
json_t *json_from_text(const char *text);

/* The same, but null for an empty one. */
json_t *json_text_or_null(const char *text);

/* Null for 0. */
json_t *json_integer_or_null(int64_t number);

/* A whole number as an integer, anything else as a real. */
json_t *json_from_number(double number);

/* An object's member, or "" and 0 if it is absent or of another type. */
const char *json_get_text(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);

/* Copies a member into an array of char, made printable. */
#define TEXT_FROM_JSON(array, json, key)                                                           \
    (TEXT_COPY(array, json_get_text((json), (key))), text_make_printable(array))

/* Use it in place of json_loadb(). -EBADMSG or -ENOMEM, and then `*out` is NULL. */
int json_parse(const char *text, size_t size, json_t **out);

/* Appends one compact line. */
void json_write_line(const json_t *json, struct buffer *out);

/* The value in {"value", "state", "coverage"}. */
struct value value_from_json(const json_t *reading);

/* [{"name", "kind", "group", "title", "units", "description"}, ...] */
json_t *catalogue_to_json(const struct catalogue *catalogue);
int catalogue_from_json(const json_t *json, struct catalogue **out, struct error *err);

/*
 * {"id", "scheduler", "user", "state": "running" or "ended", "name", "alias", "uid", "run",
 * "found_by": "cgroup" or "environment", "start", "end"}. What is not known is null. The mark is
 * left out.
 */
json_t *job_to_json(const struct job *job);
struct job job_from_json(const json_t *json);

/* [{"function", "binary", "percent", "samples"}, ...], with "total_percent" where stacks tell it.
 */
json_t *hot_to_json(const struct profile *profile, enum rank_by by, size_t limit);

/* {"start", "seconds", "metrics": {NAME: {"value", "state", "coverage"}}, "hot": [...]} */
json_t *window_to_json(const struct window *window, enum rank_by by, size_t limit);

/* The same with "findings", which only a window straight from the agent knows. */
json_t *live_window_to_json(const struct window *window, enum rank_by by, size_t limit);

/* The window has no profile. Metrics that `catalogue` lacks are passed over. */
int window_from_json(const json_t *json, struct catalogue *catalogue, struct window **out,
                     struct error *err);
