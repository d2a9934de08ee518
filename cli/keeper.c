#include "agent/keeper.h"
#include "cli/shared/verb.h"
#include "host/process.h"

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    if (key != 'u')
        return ARGP_ERR_UNKNOWN;
    *(const char **)state->input = argument;
    return 0;
}

static const struct argp parser = {
    .options = (const struct argp_option[]){{"user", 'u', "USER", 0, "gmond's user", 0}, {0}},
    .parser = option_parse,
    .doc = "Keep an agent running for gmond. Only the gmond module starts this.",
};

int verb_keeper(int argc, char **argv)
{
    const char *user = "0";
    struct common_options common = verb_parse(&parser, argc, argv, &user);
    process_start_clean("perfgauge-keep");
    /* Out of gmond's family and session: it must outlive gmond's exec and a Ctrl-C meant for it. */
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? STATUS_FAILED : STATUS_FINE;
    setsid();
    return keeper_run(STDIN_FILENO, common.config_path, user) < 0 ? STATUS_FAILED : STATUS_FINE;
}
