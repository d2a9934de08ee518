#include "agent/agent.h"
#include "agent/keeper.h"
#include "cli/shared/show.h"
#include "cli/shared/verb.h"

enum {
    OPTION_PRINT = 0x100,
    OPTION_COUNT,
    OPTION_FOR_GMOND
};

struct arguments {
    struct agent_options agent;
    bool should_print;
    bool is_json;
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_PRINT)
        arguments->should_print = true;
    else if (key == OPTION_COUNT)
        arguments->agent.count = verb_parse_number(state, "--count", argument, 1, UINT32_MAX);
    else if (key == OPTION_FOR_GMOND)
        arguments->agent.gmond_user = argument;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"print", OPTION_PRINT, NULL, 0, "Show each window; with --json, one object a line", 0},
            {"count", OPTION_COUNT, "N", 0, "Stop after N windows", 0},
            {"for-gmond", OPTION_FOR_GMOND, "USER", OPTION_HIDDEN, NULL, 0},
            {0},
        },
    .parser = option_parse,
    .doc = "Run the agent in the foreground: count, sample, and publish a window every interval to "
           "statsd, Prometheus and a gmond that has the module.\v"
           "It needs root, or the capabilities that `perfgauge doctor` names. SIGINT and SIGTERM "
           "stop it, and SIGHUP reloads its config. The first window is shorter than the rest, "
           "because windows end on multiples of "
           "the interval.\n\nExample:\n  perfgauge agent --print --count 1",
};

static int window_print(const struct window *window, const struct config *config, void *context)
{
    const struct arguments *arguments = context;
    struct view view = {.limit = (size_t)config->top, .columns = show_columns()};
    if (arguments->is_json)
        return verb_print_json(show_window_json(window, &view));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    show_window(window, &view, &text);
    buffer_append_text(&text, "\n");
    return verb_print(&text);
}

int verb_agent(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    struct edition *edition;
    struct error err;
    verb_prepare_lookups();
    int status = edition_load(common.config_path, &edition, &err);
    if (status < 0)
        return verb_fail_config(status, &err);

    arguments.is_json = common.is_json;
    if (arguments.should_print || common.is_json) {
        arguments.agent.on_window = window_print;
        arguments.agent.context = &arguments;
    }
    status = agent_run(edition, &arguments.agent, &err);
    if (arguments.agent.gmond_user && (status == AGENT_NOT_NEEDED || status == -EADDRINUSE))
        return KEEPER_AGENT_NOT_NEEDED;
    return status < 0 ? verb_fail(status, &err) : STATUS_FINE;
}
