#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/shared/ask.h"
#include "cli/shared/material.h"
#include "cli/shared/waiting.h"
#include "host/node_name.h"
#include "model/waits.h"
#include "reports/exports.h"

enum {
    OPTION_WEIGHTS = 0x100,
    MAX_JOBS = 1000,
    NO_FORMAT = -1,
};

struct arguments {
    struct picking picking;
    int format;
    const char *output;
    bool is_by_weight;
};

struct job_list {
    struct job *jobs;
    size_t count;
};

static int format_of_name(const char *path)
{
    bool is_pprof = text_ends_with(path, ".pb.gz") || text_ends_with(path, ".pprof");
    return is_pprof ? EXPORT_PPROF : EXPORT_FOLDED;
}

static void arguments_finish(const struct argp_state *state, struct arguments *arguments)
{
    if (arguments->format == NO_FORMAT)
        arguments->format = format_of_name(arguments->output);
    if (arguments->format != EXPORT_PPROF)
        return;
    if (arguments->is_by_weight)
        argp_error(state, "--weights is for folded stacks; pprof always has samples and weights");
    if (strcmp(arguments->output, "-") == 0 && isatty(STDOUT_FILENO))
        argp_error(state, "pprof is binary, and not for a terminal; give -o FILE");
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->picking;
    else if (key == 'f' && export_format_parse(argument) < 0)
        argp_error(state, "--format takes folded or pprof, not \"%s\"", argument);
    else if (key == 'f')
        arguments->format = export_format_parse(argument);
    else if (key == 'o')
        arguments->output = argument;
    else if (key == OPTION_WEIGHTS)
        arguments->is_by_weight = true;
    else if (key == ARGP_KEY_END)
        arguments_finish(state, arguments);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"format", 'f', "FORMAT", 0,
             "folded or pprof; by default folded, unless FILE ends in .pb.gz or .pprof", 0},
            {"output", 'o', "FILE", 0, "Write there, not to standard output", 0},
            {"weights", OPTION_WEIGHTS, NULL, 0,
             "In folded stacks count nanoseconds or events, not samples", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{.argp = &picking_parser}, {0}},
    .args_doc = PICKING_ARGUMENTS,
    .doc = "Write the stacks of the last window, a past time, a job or files, for other tools.\v"
           "Each FILE is a recording or folded stacks, and several are merged; - is standard "
           "input. " SOURCE_TIME_HELP " It exits 4 if there are no samples.\n\nExamples:\n"
           "  perfgauge export --job 4711 | flamegraph.pl >job.svg\n"
           "  perfgauge export --format pprof --since -10m -o node.pb.gz\n"
           "  perfgauge export --label solve node*.pgr -o solve.folded",
};

static void job_push(struct job_list *list, const json_t *json)
{
    struct job *job = ARRAY_PUSH(list->jobs, list->count);
    if (job)
        *job = job_from_json(json);
}

/* The stacks are worth having even without their jobs. */
static void jobs_find(const struct config *config, const struct material *material,
                      struct job_list *out)
{
    if (material->resolved.job) {
        job_push(out, material->window);
        return;
    }
    struct source whole = material->resolved;
    whole.has_to = true;
    whole.to =
        MAX(whole.to, whole.from + 1 + (int64_t)json_get_number(material->window, "seconds"));
    CLEANUP(answer_deinit) struct answer answer = {0};
    struct error err;
    json_t *request = source_request(&whole, "jobs", json_pack("{si}", "limit", MAX_JOBS));
    int status = history_ask_again(config, request, &answer, &err);
    if (status < 0 && status != -ENODATA)
        log_warning("the samples will lack their jobs: %s", err.message);
    for (size_t i = 0; i < json_array_size(answer_get(&answer, "jobs")); i++)
        job_push(out, json_array_get(answer_get(&answer, "jobs"), i));
}

/* How much of a flame graph would be in the wrong place, if it went by samples. */
static double misplaced_share(const struct profile *profile)
{
    struct tally total = profile_total(profile);
    double share = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct tally tally = profile_stack_tally(profile, stack);
        share += MAX((double)tally.weight / (double)MAX(total.weight, 1) -
                         (double)tally.samples / (double)total.samples,
                     0);
    }
    return share;
}

static void counts_explain(const struct profile *profile, bool is_by_weight)
{
    const struct sampled_event *event = profile_event(profile);
    const char *unit = event->is_time ? "nanoseconds" : event->name;
    if (profile_is_alloc(profile))
        log_info("the counts are bytes");
    else if (is_by_weight && !unit[0])
        log_info("the event is not known, so the counts are samples");
    else if (!is_by_weight && misplaced_share(profile) > 0.01)
        log_info("the counts are samples, which here stand for unequal amounts; --weights counts "
                 "%s, as `top` does",
                 unit[0] ? unit : "those amounts");
}

static int material_export(const struct config *config, const struct material *material,
                           const struct arguments *arguments, struct scribe *scribe,
                           struct error *err)
{
    struct job_list jobs = {0};
    char host[256] = "";
    if (config && arguments->format == EXPORT_PPROF) {
        jobs_find(config, material, &jobs);
        TEXT_COPY(host, node_name_read().text);
    } else if (json_array_size(material->files) == 1) {
        TEXT_COPY(host, json_get_text(json_array_get(material->files, 0), "host"));
    }
    struct export_subject subject = {
        .profile = material->profile,
        .start = (int64_t)json_get_number(material->window, "start"),
        .seconds = material_sampled_seconds(material),
        .host = host,
        .jobs = jobs.jobs,
        .job_count = jobs.count,
        .is_by_weight = arguments->is_by_weight || profile_is_alloc(material->profile),
    };
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status = export_write((enum export_format)arguments->format, &subject, &content);
    free(jobs.jobs);
    if (status == -EFBIG)
        return error_set(err, status, "the stacks would take over %zu MiB; pick fewer",
                         EXPORT_MAX_BYTES >> 20);
    return status < 0 ? error_no_memory(err) : scribe_write(scribe, &content, err);
}

static int export_run(const struct config *config, const struct arguments *arguments,
                      struct error *err)
{
    CLEANUP(material_deinit) struct material material = {0};
    CLEANUP(scribe_deinit) struct scribe scribe = {0};
    int status = picking_prepare(&arguments->picking, arguments->output, &scribe, err);
    if (status == 0)
        status = material_load(config, &arguments->picking, &material, err);
    if (status == 0)
        status = material_require_samples(&material, err);
    if (status < 0)
        return status;
    if (material.is_limited && !material.resolved.job)
        log_info(OTHERS_HIDDEN_NOTE);
    CLEANUP(buffer_deinit) struct buffer folded = {0};
    waiting_put_folded(material.window, &folded);
    if (folded.size > 0)
        log_info("%s", buffer_text(&folded));
    if (arguments->format == EXPORT_FOLDED)
        counts_explain(material.profile, arguments->is_by_weight);
    return material_export(config, &material, arguments, &scribe, err);
}

int verb_export(int argc, char **argv)
{
    struct arguments arguments = {.format = NO_FORMAT, .output = "-"};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    struct error err;
    int exit_status = picking_set_up(&arguments.picking, &common, &config);
    if (exit_status == STATUS_FINE && common.is_json) {
        log_error("export has no JSON form; `perfgauge top --json` takes the same arguments");
        exit_status = STATUS_USAGE;
    }
    int status = exit_status == STATUS_FINE ? export_run(config, &arguments, &err) : 0;
    picking_deinit(&arguments.picking);
    return status < 0 ? verb_fail(status, &err) : exit_status;
}
