#include "cli/doctor/checks.h"
#include "cli/verb.h"

static const struct argp parser = {
    .doc = "Try what the config asks for on this node, and give the remedy for what does not work. "
           "Run it as the user that the agent will run as.\v"
           "It counts and samples a short load of its own, and sends no metric. `warn` means that "
           "the agent would run with less, and `fail` that something needs mending; it exits 1 if "
           "anything fails.",
};

int verb_doctor(int argc, char **argv)
{
    struct common_options common = verb_parse(&parser, argc, argv, NULL);
    CLEANUP(config_destroy) struct config *config = NULL;
    CLEANUP(setup_destroy) struct setup *setup = NULL;
    int exit_status = verb_set_up(&common, &config, &setup);
    if (exit_status != STATUS_FINE)
        return exit_status;

    CLEANUP(json_decref) json_t *report = json_array();
    check_node(setup, report);
    check_counters(setup, report);
    check_profile(setup, report);
    check_outputs(setup, report);

    bool is_ok = !report_has_failure(report);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    report_show(report, &text);
    exit_status = verb_finish(
        common.is_json ? verb_print_json(json_pack("{sb sO}", "ok", is_ok, "checks", report))
                       : verb_print(&text));
    return is_ok ? exit_status : STATUS_FAILED;
}
