#include "base/log.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/selftest/selftest.h"
#include "cli/shared/verb.h"

enum {
    OPTION_SELFTEST = 0x100
};

static error_t option_parse(int key, char *argument UNUSED, struct argp_state *state)
{
    if (key != OPTION_SELFTEST)
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"selftest", OPTION_SELFTEST, NULL, 0,
             "Instead, run loads with known answers and compare every preset's metrics with them",
             0},
            {0},
        },
    .parser = option_parse,
    .doc = "Try what the config asks for on this node, and give the remedy for what does not work. "
           "Run it as the user that the agent will run as.\v"
           "It counts and samples a short load of its own, and sends no metric. `warn` means that "
           "the agent would run with less, and `fail` that something needs mending; it exits 1 if "
           "anything fails.\n\n"
           "The self-test keeps one CPU busy for some seconds, and needs an otherwise idle node. "
           "It exits 1 if a metric is wrong, or may not be counted.",
};

static int selftest_print(const struct setup *configured, bool is_json)
{
    CLEANUP(setup_destroy) struct setup *whole = NULL;
    CLEANUP(results_deinit) struct results results = {0};
    struct error err;
    /* A config may use a name of a preset that it leaves out. */
    if (setup_create(configured->config, true, &whole, &err) < 0)
        log_warning("testing only the presets that the config lists, as with all of them: %s",
                    err.message);
    const struct setup *setup = whole ? whole : configured;
    int status = selftest_run(setup, &results, &err);
    if (status < 0)
        return verb_fail(status, &err);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    results_show(&results, setup->node, &text);
    int exit_status = verb_finish(is_json ? verb_print_json(results_to_json(&results, setup->node))
                                          : verb_print(&text));
    return results_are_ok(&results) ? exit_status : STATUS_FAILED;
}

static int checks_print(const struct setup *setup, bool is_json)
{
    CLEANUP(json_decref) json_t *report = json_array();
    check_node(setup, report);
    check_counters(setup, report);
    check_confined(setup, report);
    check_view(setup, report);
    check_history(setup, report);
    check_outputs(setup, report);

    bool is_ok = !report_has_failure(report);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    report_show(report, &text);
    int exit_status =
        verb_finish(is_json ? verb_print_json(json_pack("{sb sO}", "ok", is_ok, "checks", report))
                            : verb_print(&text));
    return is_ok ? exit_status : STATUS_FAILED;
}

int verb_doctor(int argc, char **argv)
{
    bool is_selftest = false;
    struct common_options common = verb_parse(&parser, argc, argv, &is_selftest);
    CLEANUP(config_destroy) struct config *config = NULL;
    CLEANUP(setup_destroy) struct setup *setup = NULL;
    int exit_status = verb_set_up(&common, &config, &setup);
    if (exit_status != STATUS_FINE)
        return exit_status;
    return is_selftest ? selftest_print(setup, common.is_json)
                       : checks_print(setup, common.is_json);
}
