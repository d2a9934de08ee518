#include "cli/shared/source.h"

#include <string.h>

#include "base/moment.h"
#include "base/text.h"
#include "cli/shared/verb.h"
#include "host/clock.h"

enum {
    OPTION_SINCE = 0x200,
    OPTION_UNTIL,
    OPTION_AT,
    OPTION_FOR,
    OPTION_JOB,
    OPTION_RUN,
};

static int64_t time_parse(const struct argp_state *state, const char *option, const char *text,
                          bool may_be_future)
{
    int64_t moment = 0;
    struct error err;
    int status = moment_parse(text, clock_wall_ns() / NS_PER_SEC, &moment, &err);
    if (status == 0 || (status == -ERANGE && may_be_future))
        return moment;
    text_make_printable(err.message);
    argp_failure(state, status == -ERANGE ? STATUS_NO_DATA : STATUS_USAGE, 0, "%s: %s", option,
                 err.message);
    return 0;
}

static void from_parse(const struct argp_state *state, const char *option, const char *text)
{
    struct source *source = state->input;
    if (source->from_option && strcmp(source->from_option, option) != 0)
        argp_error(state, "give --since or --at, not both");
    source->from_option = option;
    source->from = time_parse(state, option, text, false);
}

static int64_t length_parse(const struct argp_state *state, const char *text)
{
    int64_t duration_ns = 0;
    if (text_parse_duration(text, &duration_ns) < 0 || duration_ns < NS_PER_SEC)
        argp_error(state, "--for takes a second or more, such as 90s, 5m or 2h, not \"%s\"", text);
    return (duration_ns + NS_PER_SEC - 1) / NS_PER_SEC;
}

static void times_finish(const struct argp_state *state, struct source *source)
{
    bool is_at = source->from_option && strcmp(source->from_option, "--at") == 0;
    if (source->for_sec && !source->from_option)
        argp_error(state, "--for needs --at, to say when it starts");
    if (source->for_sec && source->has_to)
        argp_error(state, "give --for or --until, not both");
    if (source->for_sec || (is_at && !source->has_to)) {
        source->has_to = true;
        source->to = source->from + MAX(source->for_sec, 1);
    }
    if (source->from_option && source->has_to && source->to <= source->from)
        argp_error(state, "--until (%s) is not after %s (%s)",
                   moment_format(source->to, "%F %T").text, source->from_option,
                   moment_format(source->from, "%F %T").text);
}

static error_t time_option_parse(int key, char *argument, struct argp_state *state)
{
    struct source *source = state->input;
    if (key == OPTION_SINCE || key == OPTION_AT) {
        from_parse(state, key == OPTION_AT ? "--at" : "--since", argument);
    } else if (key == OPTION_UNTIL) {
        source->has_to = true;
        source->to = time_parse(state, "--until", argument, true);
    } else if (key == OPTION_FOR) {
        source->for_sec = length_parse(state, argument);
    } else if (key == ARGP_KEY_END) {
        times_finish(state, source);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp source_time_parser = {
    .options =
        (const struct argp_option[]){
            {"since", OPTION_SINCE, "T", 0, "From T until now", 0},
            {"until", OPTION_UNTIL, "T", 0, "Only up to T", 0},
            {"at", OPTION_AT, "T", 0, "At T, as finely as history still has it", 0},
            {"for", OPTION_FOR, "D", 0, "With --at: from T on, for this long", 0},
            {0},
        },
    .parser = time_option_parse,
};

const char *source_parse_job(const struct argp_state *state, const char *text)
{
    const size_t most = sizeof((struct job){0}).scheduler + sizeof((struct job){0}).id - 1;
    if (!text[0] || strlen(text) > most)
        argp_error(state, "a job's id has 1 to %zu bytes; `perfgauge jobs` lists them", most);
    return text;
}

uint64_t source_parse_run(const struct argp_state *state, const char *text)
{
    return verb_parse_number(state, "--run", text, RUN_FIRST_JOB, UINT64_C(1) << 53);
}

static error_t job_option_parse(int key, char *argument, struct argp_state *state)
{
    struct source *source = state->input;
    if (key == OPTION_JOB)
        source->job = source_parse_job(state, argument);
    else if (key == OPTION_RUN)
        source->run = source_parse_run(state, argument);
    else if (key == ARGP_KEY_END && source->run && !source->job)
        argp_error(state, "--run needs --job");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp source_job_parser = {
    .options =
        (const struct argp_option[]){
            {"job", OPTION_JOB, "ID", 0, "Only this job; SCHEDULER:ID also names its scheduler", 0},
            {"run", OPTION_RUN, "N", 0, "Not the id's latest run, but this one", 0},
            {0},
        },
    .parser = job_option_parse,
};

json_t *source_request(const struct source *source, const char *name, json_t *other)
{
    CLEANUP(json_decref) json_t *fields = other;
    CLEANUP(json_decref)
    json_t *request = json_pack("{ss so* so* so* so*}", "request", name, "from",
                                source->from_option ? json_integer(source->from) : NULL, "to",
                                source->has_to ? json_integer(source->to) : NULL, "job",
                                source->job ? json_from_text(source->job) : NULL, "run",
                                source->run ? json_integer((json_int_t)source->run) : NULL);
    return json_object_update(request, fields) == 0 ? TAKE(request) : NULL;
}
