#include <string.h>

#include "base/log.h"
#include "cli/screen.h"
#include "cli/span.h"
#include "cli/verb.h"

enum {
    OPTION_BY = 0x100,
    OPTION_ONCE,
    DEFAULT_LIMIT = 20
};

struct arguments {
    struct source source;
    struct view view;
    bool is_once;
};

static void by_parse(const struct argp_state *state, const char *text, struct view *view)
{
    view->is_by_job = strcasecmp(text, "job") == 0;
    view->by = strcasecmp(text, "binary") == 0 ? RANK_BY_BINARY : RANK_BY_FUNCTION;
    if (!view->is_by_job && view->by == RANK_BY_FUNCTION && strcasecmp(text, "function") != 0)
        argp_error(state, "--by takes function, binary or job, not \"%s\"", text);
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = state->child_inputs[1] = &arguments->source;
    else if (key == ARGP_KEY_END && arguments->view.is_by_job && arguments->source.job)
        argp_error(state, "--by job divides the whole node, so it does not go with --job");
    else if (key == OPTION_BY)
        by_parse(state, argument, &arguments->view);
    else if (key == 'n')
        arguments->view.limit = verb_parse_number(state, "--limit", argument, 0, UINT32_MAX);
    else if (key == OPTION_ONCE)
        arguments->is_once = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"by", OPTION_BY, "WHAT", 0, "Add up by function (the default), binary or job", 0},
            {"limit", 'n', "N", 0, "Show at most N rows (20, or what fits the terminal)", 0},
            {"once", OPTION_ONCE, NULL, 0, "Print one window, even on a terminal", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{&source_time_parser, 0, "From history:", 1},
                                            {&source_job_parser, 0, NULL, 2},
                                            {0}},
    .doc = "Show the counters and hot functions of the last window, of a past time or of a job.\v"
           "With no time and no job, it stays open on a terminal and shows each new window; q "
           "quits. Otherwise, and with --json, it prints once. --job alone is the job's whole "
           "life. " SOURCE_TIME_HELP " It exits 3 if no agent is running and history cannot "
           "answer, and 4 if there is no such data.\n\nExamples:\n"
           "  perfgauge top --by job\n"
           "  perfgauge top --at 03:10 --for 20m --by binary\n"
           "  perfgauge top --job 4711 --since -10m",
};

static int span_print(const struct config *config, const struct source *source,
                      const struct view *view, bool is_json)
{
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    int status = history_ask(config, span_request(source, view), &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (answer.is_limited && !source->job)
        log_info(
            "other users' jobs and function names are for root and the config's trusted_users");
    if (is_json)
        return verb_finish(verb_print_json(json_incref(span_window(&answer))));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    span_show(&answer, view, &text);
    return verb_finish(verb_print(&text));
}

static int last_window_print(const struct config *config, const struct view *view, bool is_json)
{
    CLEANUP(feed_close) struct feed feed = FEED_CLOSED;
    CLEANUP(window_release) struct window *window = NULL;
    struct error err;
    int status = feed_open(&feed, config->socket, false, &err);
    if (status == 0)
        status = feed_next(&feed, REMOTE_PATIENCE_NS, &window, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (view->is_by_job) {
        struct source source = span_source_of(window);
        return span_print(config, &source, view, is_json);
    }
    if (feed.are_names_hidden)
        log_info(NAMES_HIDDEN_NOTE);
    if (is_json)
        return verb_finish(verb_print_json(show_window_json(window, view)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    show_window(window, view, &text);
    return verb_finish(verb_print(&text));
}

static int windows_follow(const struct config *config, const struct view *view)
{
    CLEANUP(feed_close) struct feed feed = FEED_CLOSED;
    struct error err;
    int status = feed_open(&feed, config->socket, true, &err);
    if (status == 0)
        status = screen_run(&feed, config->socket, *view, &err);
    return status < 0 ? verb_fail(status, &err) : STATUS_FINE;
}

static bool terminal_can_redraw(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

int verb_top(int argc, char **argv)
{
    struct arguments arguments = {.view = {.limit = SIZE_MAX, .columns = show_columns()}};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;

    bool is_past = source_is_given(&arguments.source);
    if (!is_past && !arguments.is_once && !common.is_json && terminal_can_redraw())
        return windows_follow(config, &arguments.view);
    if (arguments.view.limit == SIZE_MAX)
        arguments.view.limit = DEFAULT_LIMIT;
    return is_past ? span_print(config, &arguments.source, &arguments.view, common.is_json)
                   : last_window_print(config, &arguments.view, common.is_json);
}
