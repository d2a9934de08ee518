#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "cli/diff/charged.h"
#include "cli/diff/summary.h"
#include "cli/shared/charge.h"
#include "cli/shared/layout.h"
#include "host/clock.h"
#include "host/output.h"
#include "reports/diff_page.h"

enum {
    OPTION_FAIL_OVER = 0x100,
    OPTION_WORK,
    OPTION_NOISE,
    OPTION_LIMIT,
    OPTION_BY,
    TEXT_LIMIT = 15,
    JSON_LIMIT = 100,
    PAGE_LIMIT = 1000,
    MAX_LIMIT = 100000,
};

struct arguments {
    char *dashed[SIDES]; /* stretches that begin with a dash, which argp is given without it */
    char *texts[SIDES];
    struct picking shared; /* --job, --run, --mine, --label and --debug-dir */
    struct operand operands[SIDES];
    struct wishes wishes;
    double fail_over_percent; /* negative if not given */
    size_t limit;             /* 0 if not given */
    const char *output;
    bool is_folded;
    bool has_format;
};

static double percent_parse(const struct argp_state *state, const char *option, const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (end[0] && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        argp_error(state, "%s takes a percentage, such as 10 or 2.5%%, not \"%s\"", option, text);
    return percent;
}

static void work_parse(const struct argp_state *state, const char *text, double work[SIDES])
{
    char *end;
    work[BEFORE] = strtod(text, &end);
    work[AFTER] = end[0] == ':' ? strtod(end + 1, &end) : 0;
    double ratio = work[BEFORE] / work[AFTER];
    if (end[0] || work[BEFORE] <= 0 || !(ratio >= 1e-9 && ratio <= 1e9))
        argp_error(state,
                   "--work takes the units of work that A and B did, such as 1000:1500, "
                   "not \"%s\"",
                   text);
}

/* Whether it is folded. */
static bool format_parse(const struct argp_state *state, const char *text)
{
    if (strcmp(text, "html") != 0 && strcmp(text, "folded") != 0)
        argp_error(state, "--format takes html or folded, not \"%s\"", text);
    return strcmp(text, "folded") == 0;
}

static enum rows rows_parse(const struct argp_state *state, const char *text)
{
    for (enum rows rows = ROWS_FUNCTION; rows <= ROWS_BINARY; rows++)
        if (strcasecmp(text, rows_name(rows)) == 0)
            return rows;
    argp_error(state, "--by takes function, class or binary, not \"%s\"", text);
    return ROWS_FUNCTION;
}

static void text_take(const struct argp_state *state, struct arguments *arguments, char *text)
{
    if (state->arg_num >= SIDES)
        argp_error(state, "give two things to compare, not more");
    for (enum side side = BEFORE; side < SIDES; side++)
        if (arguments->dashed[side] && text == arguments->dashed[side] + 1)
            text = arguments->dashed[side];
    arguments->texts[state->arg_num] = text;
}

static void operand_finish(const struct argp_state *state, struct arguments *arguments,
                           enum side side, int64_t now)
{
    struct operand *operand = &arguments->operands[side];
    const struct picking *shared = &arguments->shared;
    struct error err;
    int status = operand_parse(operand, arguments->texts[side], now, &err);
    if (status < 0) {
        error_wrap(&err, status, "%.200s", operand->text);
        text_make_printable(err.message);
        int exit_status = status == -ENODATA ? STATUS_NO_DATA : STATUS_FAILED;
        argp_failure(state, status == -EINVAL ? STATUS_USAGE : exit_status, 0, "%s", err.message);
    }
    if (shared->source.job && (operand_is_file(operand) || operand->picking.source.job))
        argp_error(state, "--job picks a job from two stretches of time; else write job:ID@T..T");
    if (shared->source.job) {
        operand->picking.source.job = shared->source.job;
        operand->picking.source.run = shared->source.run;
    }
    operand->picking.label = shared->label;
    operand->picking.is_folded_alloc = shared->is_folded_alloc;
    operand->picking.mine = shared->mine;
    operand->picking.is_wall = shared->is_wall;
    operand->picking.states = shared->states;
    operand->picking.keeps_idle = shared->keeps_idle;
    operand->picking.is_compared = true;
    operand->picking.debug_folders = shared->debug_folders;
    operand->picking.debug_folder_count = shared->debug_folder_count;
}

static void arguments_finish(const struct argp_state *state, struct arguments *arguments)
{
    if (!arguments->texts[AFTER]) {
        argp_error(state, "give two things to compare: the earlier, and then the later");
        return;
    }
    if (strcmp(arguments->texts[BEFORE], "-") == 0 && strcmp(arguments->texts[AFTER], "-") == 0)
        argp_error(state, "only one side can come from standard input");
    int64_t now = clock_wall_ns() / NS_PER_SEC;
    operand_finish(state, arguments, BEFORE, now);
    operand_finish(state, arguments, AFTER, now);
    if (arguments->has_format && !arguments->output)
        arguments->output = "-";
    if (!arguments->has_format && arguments->output)
        arguments->is_folded = text_ends_with(arguments->output, ".folded");
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    arguments->has_format |= key == 'f';
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &arguments->shared;
        state->child_inputs[1] = &arguments->shared.source;
    } else if (key == ARGP_KEY_ARG) {
        text_take(state, arguments, argument);
    } else if (key == OPTION_FAIL_OVER) {
        arguments->fail_over_percent = percent_parse(state, "--fail-over", argument);
    } else if (key == OPTION_NOISE) {
        arguments->wishes.variation = fmin(percent_parse(state, "--noise", argument) / 100, 1000);
    } else if (key == OPTION_WORK) {
        work_parse(state, argument, arguments->wishes.work);
    } else if (key == OPTION_LIMIT) {
        arguments->limit = verb_parse_number(state, "--limit", argument, 1, MAX_LIMIT);
    } else if (key == OPTION_BY) {
        arguments->wishes.rows = rows_parse(state, argument);
    } else if (key == 'f') {
        arguments->is_folded = format_parse(state, argument);
    } else if (key == 'o') {
        arguments->output = argument;
    } else if (key == ARGP_KEY_END) {
        arguments_finish(state, arguments);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"fail-over", OPTION_FAIL_OVER, "PCT", 0,
             "Exit 5 if the new cost is more than PCT percent of A's total", 0},
            {"work", OPTION_WORK, "A:B", 0, "How many units of work each side did", 0},
            {"noise", OPTION_NOISE, "PCT", 0,
             "How much slower a whole run can be by chance; by default 35, or more for one build",
             0},
            {"by", OPTION_BY, "WHAT", 0, "function, class or binary", 0},
            {"limit", OPTION_LIMIT, "N", 0, "At most N rows; by default 15, and 100 in JSON", 0},
            {"output", 'o', "FILE", 0, "Also write a differential flame graph", 0},
            {"format", 'f', "FORMAT", 0,
             "html, or folded for flamegraph.pl; by default html, unless FILE ends in .folded", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{.argp = &picking_frames_parser},
                                            {.argp = &source_job_parser},
                                            {0}},
    .args_doc = "A B",
    .doc = "Compare two jobs, stretches of time or recordings, in CPU seconds, waiting or bytes.\v"
           "A is the earlier and B the later. Each is one of:\n"
           "  job:ID        a job's latest run; job:ID~1 is the run before it\n"
           "  T..T          a stretch of time; either end may be left out\n"
           "  job:ID@T..T   the run of that job that was there then, in that stretch\n"
           "  FILE          a recording, or folded stacks\n\n"
           "T is -10m, 14:05, yesterday, 2025-12-24T14:05, now or epoch seconds. With --fail-over "
           "it exits 4 if there is too little data to tell.\n\nExamples:\n"
           "  perfgauge diff old.pgr new.pgr --fail-over 10\n"
           "  perfgauge diff job:4711 job:4712 -o diff.html\n"
           "  perfgauge diff -20m..-10m -10m..now --job web.service",
};

static void dashes_hide(int argc, char **argv, struct arguments *arguments)
{
    for (int i = 1, count = 0; i < argc && count < SIDES; i++)
        if (argv[i][0] == '-' && isdigit(argv[i][1]) && strstr(argv[i], ".."))
            arguments->dashed[count++] = argv[i]++;
}

static int graph_write(const struct arguments *arguments, const struct terms *terms,
                       const struct comparison *comparison, struct scribe *scribe,
                       struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status;
    if (arguments->is_folded) {
        status = diff_fold(terms, comparison, &content);
        if (status < 0)
            return error_errno(err, status, "cannot fold the stacks");
    } else {
        CLEANUP(json_decref) json_t *summary = diff_summary(terms, comparison, PAGE_LIMIT);
        if (!summary)
            return error_no_memory(err);
        status = diff_page_write(summary, comparison->profiles[BEFORE], comparison->profiles[AFTER],
                                 &content, err);
    }
    return status < 0 ? status : scribe_write(scribe, &content, err);
}

static int summary_print(const struct arguments *arguments, bool is_json, const struct terms *terms,
                         const struct comparison *comparison)
{
    size_t limit = is_json ? JSON_LIMIT : TEXT_LIMIT;
    CLEANUP(json_decref)
    json_t *summary = diff_summary(terms, comparison, arguments->limit ? arguments->limit : limit);
    if (!summary)
        return -ENOMEM;
    if (is_json)
        return verb_print_json(TAKE(summary));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    diff_show(summary, show_columns(), &text);
    return verb_print(&text);
}

static int gate_judge(double fail_over_percent, const struct comparison *comparison)
{
    if (fail_over_percent < 0)
        return STATUS_FINE;
    if (!comparison->is_conclusive) {
        log_error("there is too little data for --fail-over to pass or fail");
        return STATUS_NO_DATA;
    }
    double percent = 100 * comparison->new_cost / comparison->total.amount[BEFORE];
    if (!(percent > fail_over_percent))
        return STATUS_FINE;
    log_info("the new cost is %.1f%% of A's total, which is over %g%%", percent, fail_over_percent);
    return STATUS_REGRESSION;
}

/* Code that is new, or gone, is on one side only. */
static int mine_check(const struct arguments *arguments, struct error *err)
{
    const struct material *before = &arguments->operands[BEFORE].material;
    const struct material *after = &arguments->operands[AFTER].material;
    if (!after->uncharged)
        return 0;
    return charge_check(after->uncharged, &arguments->shared.mine,
                        before->mine_matched | after->mine_matched, err);
}

static int output_prepare(const struct arguments *arguments, struct scribe *scribe,
                          struct error *err)
{
    int status = 0;
    for (enum side side = BEFORE; side < SIDES && status == 0; side++)
        status = picking_check_output(&arguments->operands[side].picking, arguments->output, err);
    return status < 0 ? status : scribe_start(scribe, arguments->output, output_write, err);
}

/* History is asked first, because files are read under the filter, which allows no socket. */
static int operands_load(struct arguments *arguments, const struct config *config,
                         struct error *err)
{
    struct operand *operands = arguments->operands;
    operands[AFTER].picking.is_follow_up = !operand_is_file(&operands[BEFORE]);
    int status = 0;
    for (enum side side = BEFORE; side < SIDES && status == 0; side++)
        if (!operand_is_file(&operands[side]))
            status = operand_load(&operands[side], config, err);
    if (status == 0 && (operand_is_file(&operands[BEFORE]) || operand_is_file(&operands[AFTER])))
        status = verb_confine(0, err);
    for (enum side side = BEFORE; side < SIDES && status == 0; side++)
        if (operand_is_file(&operands[side]))
            status = operand_load(&operands[side], config, err);
    for (enum side side = BEFORE; side < SIDES && status == 0; side++)
        status = charged_prepare(&operands[side], arguments->wishes.rows, err);
    return status < 0 ? status : mine_check(arguments, err);
}

static int diff_run(struct arguments *arguments, const struct config *config, bool is_json)
{
    struct error err;
    struct terms terms;
    CLEANUP(comparison_deinit) struct comparison comparison = {0};
    CLEANUP(scribe_deinit) struct scribe scribe = {0};
    int status = arguments->output ? output_prepare(arguments, &scribe, &err) : 0;
    if (status == 0)
        status = operands_load(arguments, config, &err);
    if (status == 0)
        status = terms_settle(arguments->operands, &arguments->wishes, &terms, &err);
    if (status == 0 && comparison_init(&comparison, &terms.order) < 0)
        status = error_no_memory(&err);
    if (status == 0 && terms.is_wall)
        charged_judge(&comparison);
    if (status == 0 && arguments->output)
        status = graph_write(arguments, &terms, &comparison, &scribe, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (!arguments->output || strcmp(arguments->output, "-") != 0)
        status = summary_print(arguments, is_json, &terms, &comparison);
    int exit_status = verb_finish(status);
    return exit_status == STATUS_FINE ? gate_judge(arguments->fail_over_percent, &comparison)
                                      : exit_status;
}

int verb_diff(int argc, char **argv)
{
    struct arguments arguments = {.wishes.variation = -1, .fail_over_percent = -1};
    dashes_hide(argc, argv, &arguments);
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = STATUS_FINE;
    if (common.is_json && arguments.output && strcmp(arguments.output, "-") == 0) {
        log_error("--json and the graph cannot both go to standard output; give -o FILE");
        exit_status = STATUS_USAGE;
    }
    for (enum side side = BEFORE; side < SIDES && exit_status == STATUS_FINE && !config; side++)
        exit_status = picking_set_up(&arguments.operands[side].picking, &common, &config);
    if (exit_status == STATUS_FINE)
        exit_status = diff_run(&arguments, config, common.is_json);
    material_deinit(&arguments.operands[BEFORE].material);
    material_deinit(&arguments.operands[AFTER].material);
    picking_deinit(&arguments.shared);
    return exit_status;
}
