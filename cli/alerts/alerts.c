#include <inttypes.h>

#include "agent/remote.h"
#include "base/log.h"
#include "cli/alerts/nagios.h"
#include "cli/shared/alerts_show.h"
#include "cli/shared/ask.h"
#include "cli/shared/layout.h"
#include "cli/shared/source.h"
#include "cli/shared/verb.h"

enum {
    OPTION_WATCHED = 0x100,
    OPTION_ACCEPT,
    OPTION_NAGIOS,
    DEFAULT_PAST = 40,
    DEFAULT_JSON_PAST = 500,
    MOST_PAST = 1000,
};

struct arguments {
    struct source source;
    size_t limit; /* 0 if not given */
    bool wants_watched;
    bool accepts;
    uint64_t id;
    struct view view;
};

static void choices_check(const struct argp_state *state, const struct arguments *arguments)
{
    bool is_past = source_is_given(&arguments->source);
    if (is_past + arguments->wants_watched + arguments->accepts > 1)
        argp_error(state, "give only one of --watched, --accept, and a time or job");
    if (arguments->limit && !is_past)
        argp_error(state, "--limit is for past findings; add --since or --job");
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = state->child_inputs[1] = &arguments->source;
    } else if (key == OPTION_WATCHED) {
        arguments->wants_watched = true;
    } else if (key == OPTION_ACCEPT) {
        if (arguments->accepts)
            argp_error(state, "--accept takes one finding at a time");
        arguments->accepts = true;
        arguments->id = verb_parse_number(state, "--accept", argument, 0, UINT64_C(1) << 53);
    } else if (key == 'n') {
        arguments->limit = verb_parse_number(state, "--limit", argument, 1, MOST_PAST);
    } else if (key == ARGP_KEY_END) {
        choices_check(state, arguments);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"watched", OPTION_WATCHED, NULL, 0, "Also list the series and their states", 0},
            {"accept", OPTION_ACCEPT, "ID", 0, "Close a finding: its level is the usual one now",
             0},
            {"limit", 'n', "N", 0, "Show at most N past findings (40, or 500 with --json)", 0},
            {"nagios", OPTION_NAGIOS, NULL, 0, "Be a Nagios plugin; see --nagios --help", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{.argp = &source_time_parser},
                                            {.argp = &source_job_parser},
                                            {0}},
    .doc = "Show the open regressions, with their evidence and the command to run next.\v"
           "With a time or a job it shows those in history too, and how they closed; --job covers "
           "every run of the id. " SOURCE_TIME_HELP " It exits 5 if a finding that it shows is "
           "open.\n\nExamples:\n  perfgauge alerts\n  perfgauge alerts --since -7d",
};

/* Prints the one or the other, and returns the exit status. */
static int findings_print(json_t *body, const struct buffer *text, bool is_json)
{
    json_object_del(body, "type");
    int exit_status = verb_finish(is_json ? verb_print_json(json_incref(body)) : verb_print(text));
    bool has_open = findings_count_open(json_object_get(body, "findings")) > 0;
    return exit_status == STATUS_FINE && has_open ? STATUS_REGRESSION : exit_status;
}

static int open_run(const struct config *config, const struct arguments *arguments, bool is_json)
{
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    json_t *request =
        json_pack("{ss sb}", "request", "alerts", "watched", arguments->wants_watched);
    int status = remote_ask(config->socket, request, &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (alerts_are_stale(answer.body))
        log_warning("this may be out of date: the last window ended %s ago; see `perfgauge status`",
                    show_duration(json_get_number(answer.body, "age")).text);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    alerts_show(answer.body, &arguments->view, &text);
    return findings_print(answer.body, &text, is_json);
}

static void past_show(const struct answer *answer, const struct view *view, struct buffer *out)
{
    const json_t *findings = answer_get(answer, "findings");
    size_t count = json_array_size(findings);
    if (count == 0)
        buffer_append_text(out, "no findings in history for that time or job\n");
    else
        buffer_printf(out, "%zu finding%s, %zu %s\n", count, count == 1 ? "" : "s",
                      findings_count_open(findings),
                      answer->is_from_file ? "open when the agent stopped" : "still open");
    findings_show(findings, view, out);
}

static int past_run(const struct config *config, const struct arguments *arguments, bool is_json)
{
    size_t limit = arguments->limit ? arguments->limit : is_json ? DEFAULT_JSON_PAST : DEFAULT_PAST;
    json_t *request =
        source_request(&arguments->source, "findings", json_pack("{si}", "limit", (int)limit));
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    int status = history_ask(config, request, &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    double more = json_get_number(answer.message.body, "more");
    if (more > 0)
        log_info("%.0f earlier ones are left out; raise --limit, or add --until", more);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    past_show(&answer, &arguments->view, &text);
    return findings_print(answer.message.body, &text, is_json);
}

static int accept_run(const struct config *config, uint64_t id, bool is_json)
{
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    json_t *request = json_pack("{ss sI}", "request", "accept", "id", (json_int_t)id);
    int status = remote_ask(config->socket, request, &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (is_json)
        return verb_finish(verb_print_json(json_pack("{sI}", "accepted", (json_int_t)id)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "finding %" PRIu64 " is accepted, and closes with the next window\n", id);
    return verb_finish(verb_print(&text));
}

int verb_alerts(int argc, char **argv)
{
    if (nagios_is_wanted(argc, argv))
        return nagios_run(argc, argv);
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    arguments.view = (struct view){.columns = show_columns(), .config_path = common.config_path};
    if (arguments.accepts)
        return accept_run(config, arguments.id, common.is_json);
    if (source_is_given(&arguments.source))
        return past_run(config, &arguments, common.is_json);
    return open_run(config, &arguments, common.is_json);
}
