#include <string.h>

#include "base/log.h"
#include "cli/screen.h"
#include "cli/verb.h"

enum {
    OPTION_BY = 0x100,
    OPTION_ONCE,
    DEFAULT_LIMIT = 20
};

struct arguments {
    struct view view;
    bool is_once;
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_BY && strcasecmp(argument, "function") == 0)
        arguments->view.by = RANK_BY_FUNCTION;
    else if (key == OPTION_BY && strcasecmp(argument, "binary") == 0)
        arguments->view.by = RANK_BY_BINARY;
    else if (key == OPTION_BY)
        argp_error(state, "--by takes function or binary, not \"%s\"", argument);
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
            {"by", OPTION_BY, "WHAT", 0, "Add up samples by function (the default) or binary", 0},
            {"limit", 'n', "N", 0, "Show at most N hot rows (20, or what fits the terminal)", 0},
            {"once", OPTION_ONCE, NULL, 0, "Print one window, even on a terminal", 0},
            {0},
        },
    .parser = option_parse,
    .doc = "Show the counters and hot functions of the running agent's last window.\v"
           "On a terminal it stays open and shows each new window; q quits. Otherwise, and with "
           "--json, it prints once. It exits 3 if no agent is running, and 4 before the first "
           "window has ended.\n\nExample:\n  perfgauge top --by binary --limit 5 --once",
};

static int window_print_once(struct feed *feed, const struct view *view, bool is_json)
{
    CLEANUP(window_release) struct window *window = NULL;
    struct error err;
    int status = feed_next(feed, REMOTE_PATIENCE_NS, &window, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (feed->are_names_hidden)
        log_info(NAMES_HIDDEN_NOTE);
    if (is_json)
        return verb_finish(verb_print_json(show_window_json(window, view)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    show_window(window, view, &text);
    return verb_finish(verb_print(&text));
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

    bool is_live = !arguments.is_once && !common.is_json && terminal_can_redraw();
    CLEANUP(feed_close) struct feed feed = FEED_CLOSED;
    struct error err;
    int status = feed_open(&feed, config->socket, is_live, &err);
    if (status == 0 && is_live)
        status = screen_run(&feed, config->socket, arguments.view, &err);
    if (status < 0 || is_live)
        return status < 0 ? verb_fail(status, &err) : STATUS_FINE;
    if (arguments.view.limit == SIZE_MAX)
        arguments.view.limit = DEFAULT_LIMIT;
    return window_print_once(&feed, &arguments.view, common.is_json);
}
