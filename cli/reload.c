#include <string.h>

#include "agent/edition.h"
#include "agent/remote.h"
#include "base/log.h"
#include "cli/shared/verb.h"

static const struct argp parser = {
    .doc = "Make the running agent read its config again, and wait until that is in force.\v"
           "No window or job is lost. If the agent refuses the config, it keeps the old one, and "
           "this exits 2 with the file, line and cause. It exits 3 if no agent is running. SIGHUP "
           "to the agent does the same, but only logs the result.",
};

static int reload_request(const char *socket, struct message *answer, struct error *err)
{
    CLEANUP(remote_close) struct remote remote = REMOTE_CLOSED;
    int status = remote_open(&remote, socket, json_pack("{ss}", "request", "reload"), err);
    if (status == -ECONNREFUSED)
        return error_set(err, status,
                         "no agent is running on %s; if you have changed `socket`, that needs a "
                         "restart",
                         socket);
    return status < 0 ? status : remote_receive(&remote, RELOAD_PATIENCE_NS, answer, err);
}

/* A port that is taken is no fault of the config, but whoever reloads needs to hear of it. */
static void failed_parts_warn(const char *socket, const json_t *changed)
{
    CLEANUP(message_deinit) struct message status = {0};
    struct error err;
    if (remote_ask(socket, json_pack("{ss}", "request", "status"), &status, &err) < 0)
        return;
    for (size_t i = 0; i < json_array_size(changed); i++) {
        const char *name = json_string_value(json_array_get(changed, i));
        const json_t *part = json_object_get(status.body, name);
        if (strcmp(json_get_text(part, "state"), "failed") == 0)
            log_warning("%s: %s", name, json_get_text(part, "reason"));
    }
}

int verb_reload(int argc, char **argv)
{
    struct common_options common = verb_parse(&parser, argc, argv, NULL);
    char socket[PATH_MAX];
    int exit_status = verb_find_agent(&common, socket);
    if (exit_status != STATUS_FINE)
        return exit_status;
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    int status = reload_request(socket, &answer, &err);
    if (status == -EINVAL) {
        log_error("%s", err.message);
        log_info("the agent goes on with its old config");
        return STATUS_USAGE;
    }
    if (status < 0)
        return verb_fail(status, &err);

    const char *reason = json_get_text(answer.body, "reason");
    if (reason[0])
        log_warning("%s", reason);
    else
        failed_parts_warn(socket, json_object_get(answer.body, "changed"));
    json_object_del(answer.body, "type");
    if (common.is_json)
        return verb_finish(verb_print_json(TAKE(answer.body)));
    const char *config = json_get_text(answer.body, "config");
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "Reloaded %s; ", config[0] ? config : "the defaults");
    changes_describe(json_object_get(answer.body, "changed"), &text);
    buffer_append_text(&text, ".\n");
    return verb_finish(verb_print(&text));
}
