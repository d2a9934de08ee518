#include <string.h>

#include "base/log.h"
#include "cli/shared/charge.h"
#include "cli/shared/span.h"
#include "cli/shared/verb.h"
#include "cli/top/material_show.h"
#include "cli/top/screen.h"
#include "model/waits.h"

enum {
    OPTION_BY = 0x100,
    OPTION_ONCE,
    DEFAULT_LIMIT = 20
};

struct arguments {
    struct picking picking;
    struct view view;
    bool is_once;
};

static void by_parse(const struct argp_state *state, const char *text, struct view *view)
{
    view->is_by_job = strcasecmp(text, "job") == 0;
    view->is_by_state = strcasecmp(text, "state") == 0;
    if (view->is_by_job || view->is_by_state || strcasecmp(text, "function") == 0)
        view->by = RANK_BY_FUNCTION;
    else if (strcasecmp(text, "class") == 0)
        view->by = RANK_BY_CLASS;
    else if (strcasecmp(text, "binary") == 0)
        view->by = RANK_BY_BINARY;
    else if (strcasecmp(text, "label") == 0)
        view->by = RANK_BY_LABEL;
    else
        argp_error(state, "--by takes function, class, binary, job, label or state, not \"%s\"",
                   text);
}

static void by_job_check(const struct argp_state *state, const struct picking *picking)
{
    if (picking->is_wall)
        argp_error(state, "--by job divides CPU time; for one job's waits, give --job");
    const char *other = picking->label ? "--label" : "files";
    if (picking->source.job || picking->label || picking->file_count > 0)
        argp_error(state, "--by job divides the whole node, so it does not go with %s",
                   picking->source.job ? "--job" : other);
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->picking;
    else if (key == ARGP_KEY_END && arguments->view.is_by_job)
        by_job_check(state, &arguments->picking);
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
            {"by", OPTION_BY, "WHAT", 0,
             "Add up by function (the default), class, binary, job, label or state", 0},
            {"limit", 'n', "N", 0, "Show at most N rows (20, or what fits the terminal)", 0},
            {"once", OPTION_ONCE, NULL, 0, "Print one window, even on a terminal", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{.argp = &picking_parser}, {0}},
    .args_doc = PICKING_ARGUMENTS,
    .doc =
        "Show the counters and hot functions of the last window, a past time, a job or files.\v"
        "With no time, job, label or file, it stays open on a terminal and shows each new window; "
        "q "
        "quits. Otherwise, and with --json, it prints once. --job alone is the job's whole "
        "life. Each FILE is a recording or folded stacks, and several are merged. " SOURCE_TIME_HELP
        " It exits 3 if no agent is running and history cannot "
        "answer, and 4 if there is no such data.\n\nExamples:\n"
        "  perfgauge top --by job\n"
        "  perfgauge top --by class --mine com.acme\n"
        "  perfgauge top --at 03:10 --for 20m --by binary\n"
        "  perfgauge top --job 4711 --since -10m\n"
        "  perfgauge top --job shop.service --event wall\n"
        "  perfgauge top --by label node*.pgr",
};

/* Each job's costliest function of the user's own. */
static int jobs_charge(const struct config *config, const struct source *source,
                       const struct mine *mine, json_t *span, struct error *err)
{
    struct picking picking = {.source = *source, .mine = *mine, .is_follow_up = true};
    CLEANUP(material_deinit) struct material material = {0};
    int status = material_load(config, &picking, &material, err);
    if (status < 0)
        return status;
    json_object_set_new(span, "mine", charge_to_json(mine));
    return charge_jobs(span, material.profile, err);
}

static int span_print(const struct config *config, const struct source *source,
                      const struct view *view, bool is_json)
{
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    int status = history_ask(config, span_request(source, view), &answer, &err);
    if (status == 0 && view->mine)
        status = jobs_charge(config, source, view->mine, span_window(&answer), &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (answer.is_limited && !source->job)
        log_info(OTHERS_HIDDEN_NOTE);
    if (is_json)
        return verb_finish(verb_print_json(json_incref(span_window(&answer))));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    span_show(&answer, view, &text);
    return verb_finish(verb_print(&text));
}

static int material_print(const struct config *config, const struct picking *picking,
                          const struct view *view, bool is_json)
{
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    int status = picking_confine(picking, &err);
    if (status == 0)
        status = material_load(config, picking, &material, &err);
    bool is_wall = status == 0 && profile_is_wall(material.profile);
    if (status == 0 && picking->file_count > 0 && !is_wall)
        status = material_require_samples(&material, &err);
    if (status == 0 && view->is_by_state && !is_wall)
        status = error_set(&err, -EINVAL,
                           "--by state is for wall-clock profiles; make one with `perfgauge "
                           "record --event wall`, or give --event wall for the agent's");
    if (status < 0)
        return verb_fail(status, &err);
    if (material.is_limited && !picking->source.job)
        log_info(OTHERS_HIDDEN_NOTE);
    if (is_json)
        return verb_finish(verb_print_json(material_to_json(&material, view)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    material_show(&material, view, &text);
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
    if (view->mine && (status = charge_profile(&window->profile, view->mine, &err)) < 0)
        return verb_fail(status, &err);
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

static int top_run(struct arguments *arguments, const struct common_options *common)
{
    const struct picking *picking = &arguments->picking;
    struct view *view = &arguments->view;
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = picking_set_up(picking, common, &config);
    if (exit_status != STATUS_FINE)
        return exit_status;

    view->mine = picking->mine.count > 0 ? &picking->mine : NULL;
    if (view->by == RANK_BY_CLASS)
        view->by = view_class_ranking(view);
    bool history_can_rank = view->is_by_job || (!view->mine && view->by <= RANK_BY_BINARY);
    bool is_past = source_is_given(&picking->source);
    bool needs_stacks = picking->file_count > 0 || picking->label || (is_past && !history_can_rank);
    needs_stacks |= view->is_by_state || picking->states || picking->keeps_idle || picking->is_wall;
    if (!is_past && !needs_stacks && !arguments->is_once && !common->is_json &&
        terminal_can_redraw())
        return windows_follow(config, view);
    if (view->limit == SIZE_MAX)
        view->limit = DEFAULT_LIMIT;
    if (needs_stacks)
        return material_print(config, picking, view, common->is_json);
    return is_past ? span_print(config, &picking->source, view, common->is_json)
                   : last_window_print(config, view, common->is_json);
}

int verb_top(int argc, char **argv)
{
    struct arguments arguments = {.view = {.limit = SIZE_MAX, .columns = show_columns()}};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    int exit_status = top_run(&arguments, &common);
    picking_deinit(&arguments.picking);
    return exit_status;
}
