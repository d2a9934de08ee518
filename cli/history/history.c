#include "base/log.h"
#include "base/text.h"
#include "cli/history/chart.h"
#include "cli/history/series.h"
#include "cli/shared/ask.h"
#include "cli/shared/show.h"
#include "cli/shared/source.h"
#include "cli/shared/verb.h"

enum {
    OPTION_CSV = 0x100,
    OPTION_POINTS,
    DEFAULT_COLUMNS = 80,
    MOST_POINTS = 4000,
};

struct arguments {
    struct source source;
    const char *name;
    bool is_csv;
    uint64_t points; /* 0 if it is not given */
};

static const char *name_parse(const struct argp_state *state, const char *text)
{
    struct error err;
    if (metric_check_name(text, &err) < 0) {
        text_make_printable(err.message);
        argp_error(state, "%s", err.message);
    }
    return text;
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = state->child_inputs[1] = &arguments->source;
    else if (key == ARGP_KEY_ARG && !arguments->name)
        arguments->name = name_parse(state, argument);
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a metric, such as cpu_seconds; `perfgauge metrics` lists them");
    else if (key == OPTION_CSV)
        arguments->is_csv = true;
    else if (key == OPTION_POINTS)
        arguments->points = verb_parse_number(state, "--points", argument, 1, MOST_POINTS);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"csv", OPTION_CSV, NULL, 0, "Print CSV, with time and value first", 0},
            {"points", OPTION_POINTS, "N", 0, "At most N points (what fits the chart, or 4000)", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{&source_time_parser, 0, "Which part:", 1},
                                            {&source_job_parser, 0, NULL, 2},
                                            {0}},
    .args_doc = "NAME",
    .doc = "Chart one metric of the node or of a job, by default over all of history.\v"
           "`perfgauge metrics` lists the names. The chart shows a count per second, while CSV "
           "and JSON give each point's sum. " SOURCE_TIME_HELP " It exits 4 if there is no such "
           "data.\n\nExamples:\n  perfgauge history ipc --since -6h\n"
           "  perfgauge history cpu_seconds --job 4711 --csv",
};

static int series_print(json_t *series, const struct arguments *arguments, bool is_json,
                        int columns)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    json_object_del(series, "type");
    if (is_json)
        json_write_line(series, &text);
    else if (arguments->is_csv)
        series_write_csv(series, &text);
    else
        series_show(series, arguments->source.job, columns, show_has_unicode(), &text);
    return verb_print(&text);
}

int verb_history(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    if (common.is_json && arguments.is_csv) {
        log_error("give --csv or --json, not both");
        return STATUS_USAGE;
    }
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    int columns = show_columns() ? show_columns() : DEFAULT_COLUMNS;
    if (arguments.points == 0)
        arguments.points =
            common.is_json || arguments.is_csv ? MOST_POINTS : chart_capacity(columns);

    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    json_t *fields =
        json_pack("{ss sI}", "name", arguments.name, "points", (json_int_t)arguments.points);
    int status =
        history_ask(config, source_request(&arguments.source, "series", fields), &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    return verb_finish(series_print(answer.message.body, &arguments, common.is_json, columns));
}
