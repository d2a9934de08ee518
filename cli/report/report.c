#include "cli/report/report_data.h"
#include "cli/shared/verb.h"
#include "reports/page.h"

struct arguments {
    struct picking picking;
    const char *output;
};

static void arguments_deinit_at_exit(struct arguments *arguments)
{
    picking_deinit(&arguments->picking);
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->picking;
    else if (key == 'o')
        arguments->output = argument;
    else if (key == ARGP_KEY_END && !arguments->output)
        argp_error(state, "say where the page goes, such as -o report.html");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"output", 'o', "FILE", 0, "Write the page to FILE; - is standard output", 0},
            {0},
        },
    .parser = option_parse,
    .children = (const struct argp_child[]){{&picking_parser, 0, NULL, 1}, {0}},
    .args_doc = PICKING_ARGUMENTS,
    .doc = "Write one HTML page with trends, jobs, a flame graph and the hot functions.\v"
           "It is of a time, of a job, or of recordings and folded files, merged; by default of "
           "the last window. The page needs no network and no other file. With --json, FILE gets "
           "the page's data instead. " SOURCE_TIME_HELP " It exits 4 if there is no such data.\n\n"
           "Examples:\n  perfgauge report --since -1h -o hour.html\n"
           "  perfgauge report --job 4711 -o job.html\n"
           "  perfgauge report node1.folded node2.folded -o both.html",
};

static int report_write(const struct config *config, const struct arguments *arguments,
                        bool is_json, struct error *err)
{
    CLEANUP(json_decref) json_t *data = NULL;
    CLEANUP(scribe_deinit) struct scribe scribe = {0};
    int status = picking_prepare(&arguments->picking, arguments->output, &scribe, err);
    if (status == 0)
        status = report_data_gather(config, &arguments->picking, &data, err);
    if (status < 0)
        return status;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (is_json)
        json_write_line(data, &text);
    else
        status = page_write(data, &text);
    if (status < 0 || text.failed)
        return error_no_memory(err);
    return scribe_write(&scribe, &text, err);
}

int verb_report(int argc, char **argv)
{
    CLEANUP(arguments_deinit) struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = picking_set_up(&arguments.picking, &common, &config);
    if (exit_status != STATUS_FINE)
        return exit_status;
    struct error err;
    int status = report_write(config, &arguments, common.is_json, &err);
    return status < 0 ? verb_fail(status, &err) : STATUS_FINE;
}
