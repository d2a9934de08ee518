#include "base/log.h"
#include "cli/shared/ask.h"
#include "cli/shared/job_table.h"
#include "cli/shared/layout.h"
#include "cli/shared/source.h"
#include "cli/shared/verb.h"
#include "host/clock.h"

enum {
    OPTION_RUNNING = 0x100,
    OPTION_ENDED,
    OPTION_SCHEDULER,
    OPTION_CONTAINERS,
    DEFAULT_ROWS = 40,
    MOST_JOBS = 500,
};

struct arguments {
    struct source source;
    bool wants_running;
    bool wants_ended;
    bool wants_containers;
    const char *user;
    const char *scheduler;
    uint64_t limit; /* 0 if it is not given */
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->source;
    else if (key == OPTION_RUNNING)
        arguments->wants_running = true;
    else if (key == OPTION_ENDED)
        arguments->wants_ended = true;
    else if (key == OPTION_CONTAINERS)
        arguments->wants_containers = true;
    else if ((key == 'u' || key == OPTION_SCHEDULER) && !argument[0])
        argp_error(state, "%s takes a name", key == 'u' ? "--user" : "--scheduler");
    else if (key == 'u')
        arguments->user = argument;
    else if (key == OPTION_SCHEDULER)
        arguments->scheduler = argument;
    else if (key == 'n')
        arguments->limit = verb_parse_number(state, "--limit", argument, 1, UINT32_MAX);
    else if (key == ARGP_KEY_ARG)
        argp_error(state, "it takes no id; for one job, use `perfgauge job %s`", argument);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"running", OPTION_RUNNING, NULL, 0, "Only jobs that are running", 0},
            {"ended", OPTION_ENDED, NULL, 0, "Only jobs that have ended", 0},
            {"user", 'u', "USER", 0, "Only this user's jobs", 0},
            {"scheduler", OPTION_SCHEDULER, "NAME", 0, "Only those of this scheduler or rule", 0},
            {"containers", OPTION_CONTAINERS, NULL, 0, "YARN's containers, not its applications",
             0},
            {"limit", 'n', "N", 0, "List at most N jobs (40, or 500 with --json)", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{&source_time_parser, 0, "Jobs that ran:", 1}, {0}},
    .doc = "List this node's jobs: the running by CPU time, then the ended, the latest first.\v"
           "CPU is a job's CPU time on this node, and CORES is that over the time that it was "
           "watched. Root and the config's trusted_users see all jobs, and others their "
           "own. " SOURCE_TIME_HELP
           "\n\nExample:\n  perfgauge jobs --ended --since yesterday --user ann",
};

static json_t *request_make(const struct arguments *arguments)
{
    const char *state = arguments->wants_running ? "running" : "ended";
    return source_request(
        &arguments->source, "jobs",
        json_pack("{sI sb ss* so* so*}", "limit", (json_int_t)arguments->limit, "containers",
                  arguments->wants_containers, "state",
                  arguments->wants_running != arguments->wants_ended ? state : NULL, "user",
                  arguments->user ? json_from_text(arguments->user) : NULL, "scheduler",
                  arguments->scheduler ? json_from_text(arguments->scheduler) : NULL));
}

static int jobs_print(const struct answer *answer, uint64_t limit, bool is_json)
{
    json_t *jobs = answer_get(answer, "jobs");
    double more = json_get_number(answer->message.body, "more");
    const char *remedy = json_array_size(jobs) < limit
                             ? "one answer holds no more, so narrow it with --until or --user"
                             : "raise --limit to see them";
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (is_json)
        json_write_line(jobs, &text);
    else if (json_array_size(jobs) > 0)
        job_table_show(jobs, answer->is_from_file, clock_wall_ns() / NS_PER_SEC, show_columns(),
                       &text);
    else
        log_info("no jobs found");
    if (more > 0 && is_json)
        log_info("there are %s more; %s", show_number(more).text, remedy);
    else if (more > 0)
        buffer_printf(&text, "%s more; %s.\n", show_number(more).text, remedy);
    if (answer->is_limited)
        log_info("only your own jobs are listed");
    return verb_print(&text);
}

int verb_jobs(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    if (arguments.limit == 0)
        arguments.limit = common.is_json ? MOST_JOBS : DEFAULT_ROWS;
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    int status = history_ask(config, request_make(&arguments), &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    return verb_finish(jobs_print(&answer, arguments.limit, common.is_json));
}
