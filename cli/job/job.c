#include <strings.h>

#include "base/log.h"
#include "cli/job/job_report.h"
#include "cli/shared/charge.h"
#include "cli/shared/on_disk.h"
#include "cli/shared/source.h"
#include "cli/shared/verb.h"
#include "host/clock.h"

enum {
    OPTION_BY = 0x100,
    OPTION_RUN,
    OPTION_ENDING,
    DEFAULT_ROWS = 10,
    DEFAULT_JSON_ROWS = 20,
    FILE_COLUMNS = 80,
    JUST_ENDED_SEC = 10,
    DISK_PATIENCE_MS = 1000,
    ENDING_DISK_PATIENCE_MS = 150, /* a scheduler is waiting */
};

struct arguments {
    struct source source;
    struct view view;
    struct mine mine;
    bool is_ending;
};

static void arguments_deinit_at_exit(struct arguments *arguments)
{
    mine_deinit(&arguments->mine);
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->mine;
    else if (key == ARGP_KEY_ARG && !arguments->source.job)
        arguments->source.job = source_parse_job(state, argument);
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a job's id; `perfgauge jobs` lists them");
    else if (key == OPTION_RUN)
        arguments->source.run = source_parse_run(state, argument);
    else if (key == OPTION_BY && strcasecmp(argument, "function") == 0)
        arguments->view.by = RANK_BY_FUNCTION;
    else if (key == OPTION_BY && strcasecmp(argument, "binary") == 0)
        arguments->view.by = RANK_BY_BINARY;
    else if (key == OPTION_BY && strcasecmp(argument, "class") == 0)
        arguments->view.by = RANK_BY_CLASS;
    else if (key == OPTION_BY)
        argp_error(state, "--by takes function, class or binary, not \"%s\"", argument);
    else if (key == 'n')
        arguments->view.limit = verb_parse_number(state, "--limit", argument, 0, UINT32_MAX);
    else if (key == OPTION_ENDING)
        arguments->is_ending = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"run", OPTION_RUN, "N", 0, "Not the id's latest run, but this one", 0},
            {"by", OPTION_BY, "WHAT", 0,
             "Add up samples by function (the default), class or binary", 0},
            {"limit", 'n', "N", 0, "Show at most N hot rows (10, or 20 with --json)", 0},
            {"ending", OPTION_ENDING, NULL, 0, "Word it for the output of a job that is ending", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{.argp = &charge_parser}, {0}},
    .args_doc = "ID",
    .doc = "Report what a running or ended job used on this node, and its hot functions.\v"
           "ID is as `perfgauge jobs` lists it, or SCHEDULER:ID. A Slurm array task is found by "
           "either of its ids. Users other than root and the config's trusted_users see only their "
           "own jobs. It exits 4 if there is no such job.\n\nExample:\n  perfgauge job 4711",
};

/* If the agent missed the job that is ending, an older run of its id must not stand in for it. */
static int ending_check(const json_t *json, struct error *err)
{
    struct job job = job_from_json(json);
    if (job.end == 0 || job.end + JUST_ENDED_SEC > (double)clock_wall_ns() / NS_PER_SEC)
        return 0;
    return error_set(err, -ENODATA, "job %s is not ending: its latest run ended before", job.id);
}

static bool needs_stacks(const struct arguments *arguments)
{
    return arguments->mine.count > 0 || arguments->view.by == RANK_BY_CLASS;
}

static int hot_rank(struct answer *answer, const struct arguments *arguments, struct error *err)
{
    json_t *job = answer_get(answer, "job");
    int status = charge_profile(&answer->message.profile, &arguments->mine, err);
    /* The rest of the report is worth having, and a job's output cannot be asked for again. */
    if (status == -ENODATA && arguments->is_ending)
        log_warning("%s", err->message);
    else if (status < 0)
        return status;
    if (arguments->mine.count > 0)
        json_object_set_new(job, "mine", charge_to_json(&arguments->mine));
    json_t *hot = hot_to_json(answer->message.profile, arguments->view.by, arguments->view.limit);
    return json_object_set_new(job, "hot", hot) ? error_no_memory(err) : 0;
}

static int job_print(const struct answer *answer, const struct arguments *arguments, bool is_json)
{
    if (is_json)
        return verb_print_json(json_incref(answer_get(answer, "job")));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    job_report_show(answer, &arguments->view, arguments->is_ending, &text);
    return verb_print(&text);
}

int verb_job(int argc, char **argv)
{
    CLEANUP(arguments_deinit)
    struct arguments arguments = {.view = {.limit = SIZE_MAX, .columns = show_columns()}};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    arguments.view.config_path = common.config_path;
    if (arguments.view.limit == SIZE_MAX)
        arguments.view.limit = common.is_json ? DEFAULT_JSON_ROWS : DEFAULT_ROWS;
    if (arguments.is_ending && arguments.view.columns == 0)
        arguments.view.columns = FILE_COLUMNS;

    json_t *request = source_request(&arguments.source, "job", view_to_request(&arguments.view));
    if (needs_stacks(&arguments))
        json_object_set_new(request, "profile", json_true());
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    int status = history_ask(config, request, &answer, &err);
    if (status == 0 && arguments.is_ending)
        status = ending_check(answer_get(&answer, "job"), &err);
    if (status == 0 && needs_stacks(&arguments))
        status = hot_rank(&answer, &arguments, &err);
    if (status < 0)
        return verb_fail(status, &err);
    int64_t patience_ms = arguments.is_ending ? ENDING_DISK_PATIENCE_MS : DISK_PATIENCE_MS;
    on_disk_add(json_object_get(answer_get(&answer, "job"), "builds"),
                clock_monotonic_ns() + patience_ms * NS_PER_MS);
    return verb_finish(job_print(&answer, &arguments, common.is_json));
}
