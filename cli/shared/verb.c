#include "cli/shared/verb.h"

#include <inttypes.h>
#include <string.h>

#include "agent/remote.h"
#include "base/log.h"
#include "base/text.h"
#include "host/sandbox.h"

enum {
    OPTION_JSON = 0x1000
};

struct inputs {
    struct common_options common;
    void *own;
};

static error_t common_parse(int key, char *argument, struct argp_state *state)
{
    struct inputs *inputs = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = inputs->own;
    else if (key == 'c')
        inputs->common.config_path = argument;
    else if (key == OPTION_JSON)
        inputs->common.is_json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

struct common_options verb_parse(const struct argp *own, int argc, char **argv, void *input)
{
    static const struct argp_option options[] = {
        {"config", 'c', "FILE", 0, "The config; by default " CONFIG_DEFAULT_PATH, 0},
        {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
        {0},
    };
    const struct argp_child children[] = {{.argp = own}, {0}};
    const struct argp all = {.options = options, .parser = common_parse, .children = children};
    struct inputs inputs = {.own = input};
    char name[64];
    snprintf(name, sizeof name, "perfgauge %s", argv[0]);
    char *verb = argv[0];
    argv[0] = name;
    argp_parse(&all, argc, argv, 0, NULL, &inputs);
    argv[0] = verb;
    return inputs.common;
}

uint64_t verb_parse_number(const struct argp_state *state, const char *option, const char *text,
                           uint64_t least, uint64_t most)
{
    uint64_t number = 0;
    if (text_parse_u64(text, &number) < 0 || number < least || number > most)
        argp_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                   option, least, most, text);
    return number;
}

int verb_fail(int status, const struct error *err)
{
    log_error("%s", err->message);
    if (status == -ECONNREFUSED)
        return STATUS_NO_AGENT;
    return status == -ENODATA ? STATUS_NO_DATA : STATUS_FAILED;
}

int verb_fail_config(int status, const struct error *err)
{
    log_error("%s", err->message);
    return status == -ENOMEM ? STATUS_FAILED : STATUS_USAGE;
}

int verb_fail_command(int status, const char *program)
{
    struct error err;
    verb_fail(error_errno(&err, status, "cannot run %s", program), &err);
    return status == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

void verb_prepare_lookups(void)
{
    /* With this set, libpfm4 encodes events of other CPUs, which here count something else. */
    unsetenv("LIBPFM_ENCODE_INACTIVE");
}

int verb_set_up(const struct common_options *common, struct config **config, struct setup **setup)
{
    struct error err;
    int status = config_load(common->config_path, config, &err);
    if (status == 0 && setup) {
        verb_prepare_lookups();
        status = setup_create(*config, common->wants_all_presets, setup, &err);
    }
    return status < 0 ? verb_fail_config(status, &err) : STATUS_FINE;
}

int verb_confine(pid_t child, struct error *err)
{
    log_connect();
    /* `doctor` tells where there is no seccomp. A lack of memory is something that users can cause.
     */
    int status = sandbox_enter_as_parent(child, err);
    return status == -ENOMEM ? status : 0;
}

/* Whether the agent that a broken config seems to name was started on that very file. */
static bool agent_runs_on(const char *path, char *socket)
{
    bool is_default = strcmp(path, CONFIG_DEFAULT_PATH) == 0;
    CLEANUP(message_deinit) struct message answer = {0};
    if ((config_find_socket(path, socket) < 0 && !is_default) ||
        remote_ask(socket, json_pack("{ss}", "request", "status"), &answer, NULL) < 0)
        return false;
    CLEANUP(free) char *ours = realpath(path, NULL);
    CLEANUP(free) char *theirs = realpath(json_get_text(answer.body, "config_source"), NULL);
    return ours && theirs && strcmp(ours, theirs) == 0;
}

int verb_find_agent(const struct common_options *common, char *socket)
{
    CLEANUP(config_destroy) struct config *config = NULL;
    struct error err;
    int status = config_load(common->config_path, &config, &err);
    if (status == 0)
        text_copy(socket, PATH_MAX, config->socket);
    else if (!agent_runs_on(common->config_path ? common->config_path : CONFIG_DEFAULT_PATH,
                            socket))
        return verb_fail_config(status, &err);
    return STATUS_FINE;
}

int verb_print(const struct buffer *text)
{
    if (text->failed)
        return -ENOMEM;
    if (fwrite(buffer_text(text), 1, text->size, stdout) < text->size || fflush(stdout) != 0)
        return last_errno();
    return 0;
}

int verb_print_json(json_t *json)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    json_write_line(json, &line);
    json_decref(json);
    /* JSON escapes only the controls of ASCII, and this may have come from a user's process. */
    if (!line.failed) {
        buffer_truncate(&line, line.size - 1);
        text_make_printable(line.data);
        buffer_append_text(&line, "\n");
    }
    return verb_print(&line);
}

int verb_finish(int print_status)
{
    if (print_status == 0)
        return STATUS_FINE;
    struct error err;
    return verb_fail(error_errno(&err, print_status, "cannot print the result"), &err);
}
