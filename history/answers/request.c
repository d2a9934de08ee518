#include "history/answers/request.h"

#include <math.h>
#include <string.h>

enum {
    DEFAULT_LISTED = 100,
    DEFAULT_ROWS = 20,
    DEFAULT_POINTS = 500,
};

#define INSTANT_SECONDS 0.001

/* The first fault sticks. */
struct parser {
    const json_t *json;
    struct error *err;
    int status;
};

static void refuse(struct parser *parser, const char *key, const char *wanted)
{
    if (parser->status == 0)
        parser->status = error_set(parser->err, -EINVAL, "\"%s\" must be %s", key, wanted);
}

static const json_t *field(const struct parser *parser, const char *key)
{
    const json_t *value = json_object_get(parser->json, key);
    return json_is_null(value) ? NULL : value;
}

static const char *text_field(struct parser *parser, const char *key)
{
    const json_t *value = field(parser, key);
    if (value && json_string_length(value) == 0)
        refuse(parser, key, "a text that is not empty");
    return json_string_value(value);
}

static double time_field(struct parser *parser, const char *key, double fallback)
{
    const json_t *value = field(parser, key);
    if (value && !json_is_number(value))
        refuse(parser, key, "a time in epoch seconds");
    return value ? fmin(fmax(json_number_value(value), -0x1p40), 0x1p40) : fallback;
}

static uint64_t whole_field(struct parser *parser, const char *key, uint64_t fallback, int least)
{
    const json_t *value = field(parser, key);
    double number = json_number_value(value);
    if (!value)
        return fallback;
    if (json_is_number(value) && number >= least && number == floor(number))
        return (uint64_t)fmin(number, 0x1p63);
    refuse(parser, key, least ? "a whole number above 0" : "a whole number");
    return fallback;
}

/* The place of the field's text among `words`, which ends with NULL; or 0. */
static size_t word_field(struct parser *parser, const char *key, const char *const *words,
                         const char *wanted)
{
    const char *text = text_field(parser, key);
    for (size_t i = 0; text && words[i]; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    if (text)
        refuse(parser, key, wanted);
    return 0;
}

static void check_whole(struct parser *parser, struct request *request)
{
    if (!field(parser, "request"))
        refuse(parser, "request", "given");
    if (request->kind == REQUEST_JOB && !request_names_job(request))
        refuse(parser, "job", "given");
    if (request->kind == REQUEST_SERIES && !request->name)
        refuse(parser, "name", "given");
    if (request->is_wall && (request->kind != REQUEST_SPAN || request->is_by_job))
        refuse(parser, "event", "left out, but for a span that is not by job");
    if (request->to < request->from)
        refuse(parser, "to", "no earlier than \"from\"");
    if (request->to == request->from)
        request->to += INSTANT_SECONDS;
}

int request_parse(const json_t *json, struct viewer viewer, struct request *out, struct error *err)
{
    static const char *const kinds[] = {"jobs", "job", "span", "series", "findings", NULL};
    static const char *const rankings[] = {"function", "binary", "job", NULL};
    static const char *const states[] = {"running", "ended", NULL};
    static const char *const events[] = {"cpu", "wall", NULL};
    struct parser parser = {json, err, 0};
    *out = (struct request){.viewer = viewer};
    out->kind = (enum request_kind)word_field(&parser, "request", kinds,
                                              "jobs, job, span, series or findings");
    out->type = kinds[out->kind];
    out->from = time_field(&parser, "from", -INFINITY);
    out->to = time_field(&parser, "to", INFINITY);
    out->job = text_field(&parser, "job");
    out->run = whole_field(&parser, "run", 0, 1);
    if (field(&parser, "state"))
        out->state = states[word_field(&parser, "state", states, "running or ended")];
    out->user = text_field(&parser, "user");
    out->scheduler = text_field(&parser, "scheduler");
    out->name = text_field(&parser, "name");
    const char *by = rankings[word_field(&parser, "by", rankings, "function, binary or job")];
    out->by = strcmp(by, "binary") == 0 ? RANK_BY_BINARY : RANK_BY_FUNCTION;
    out->is_by_job = strcmp(by, "job") == 0;
    out->wants_profile = json_is_true(field(&parser, "profile"));
    out->is_wall = word_field(&parser, "event", events, "cpu or wall") == 1;
    out->wants_containers = json_is_true(field(&parser, "containers"));
    bool is_list = out->kind == REQUEST_JOBS || out->kind == REQUEST_FINDINGS;
    uint64_t limit = whole_field(&parser, "limit", is_list ? DEFAULT_LISTED : DEFAULT_ROWS, 0);
    uint64_t points = whole_field(&parser, "points", DEFAULT_POINTS, 1);
    out->limit = MIN(limit, REQUEST_MAX_LIMIT);
    out->points = MIN(points, REQUEST_MAX_POINTS);
    check_whole(&parser, out);
    return parser.status;
}

int64_t request_visible_uid(const struct request *request)
{
    if (request->viewer.is_trusted)
        return ANY_UID;
    return request->viewer.uid == JOB_NO_UID ? ANY_UID - 1 : (int64_t)request->viewer.uid;
}
