#include "cli/shared/ask.h"

#include <string.h>

#include "agent/remote.h"
#include "base/log.h"
#include "history/store.h"

void answer_deinit(struct answer *answer)
{
    message_deinit(&answer->message);
    catalogue_release(answer->catalogue);
    *answer = (struct answer){0};
}

/* `err` says already that there is no agent. */
static int file_check(const struct config *config, struct error *err)
{
    const char *path = config->history.path;
    if (config->history.max_bytes == 0)
        return error_wrap(err, -ECONNREFUSED, "the config keeps no history on disk");
    if (eaccess(path, R_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return error_wrap(err, -ECONNREFUSED, "there is no history in %s", path);
    return error_set(err, -ECONNREFUSED,
                     "no agent is running on %s, and this user cannot read %s (%s); ask again "
                     "when the agent is back, or as root",
                     config->socket, path, strerror(errno));
}

static int file_ask(const struct history_options *history, const json_t *request,
                    struct message *out, struct error *err)
{
    struct store_options options = {history->path, history->max_bytes, .is_read_only = true};
    CLEANUP(store_close) struct store *store = NULL;
    int status = store_open(&options, &store, err);
    if (status < 0)
        return status;
    /* Nothing in the file can be kept from one who may read it. */
    struct question question = {.request = request, .viewer = {true, geteuid()}};
    return store_answer(store, &question, out, err);
}

static int answer_unpack(struct answer *answer, struct error *err)
{
    answer->is_limited = json_is_true(answer_get(answer, "names_hidden"));
    const json_t *catalogue = answer_get(answer, "catalogue");
    if (catalogue)
        return catalogue_from_json(catalogue, &answer->catalogue, err);
    answer->catalogue = catalogue_create();
    return answer->catalogue ? 0 : error_no_memory(err);
}

static void trouble_log(const struct answer *answer)
{
    const char *trouble = json_get_text(answer->message.body, "trouble");
    if (trouble[0])
        log_warning("this may lack some time, because history is failing: %s", trouble);
}

static int agent_ask(const char *socket, json_t *request, struct answer *out, struct error *err)
{
    answer_deinit(out);
    int status = remote_ask(socket, request, &out->message, err);
    return status < 0 ? status : answer_unpack(out, err);
}

int history_ask_agent(const char *socket, json_t *request, struct answer *out, struct error *err)
{
    int status = agent_ask(socket, request, out, err);
    trouble_log(out);
    return status;
}

int history_ask_again(const struct config *config, json_t *request, struct answer *out,
                      struct error *err)
{
    CLEANUP(json_decref) json_t *owned = request;
    int status = agent_ask(config->socket, json_incref(owned), out, err);
    if (status != -ECONNREFUSED)
        return status;
    out->is_from_file = true;
    status = file_check(config, err);
    if (status == 0)
        status = file_ask(&config->history, owned, &out->message, err);
    return status < 0 ? status : answer_unpack(out, err);
}

int history_ask(const struct config *config, json_t *request, struct answer *out, struct error *err)
{
    int status = history_ask_again(config, request, out, err);
    if (out->is_from_file && (status == 0 || status == -ENODATA))
        log_info("the agent is down, so this is from %s; jobs are known only as of its last window",
                 config->history.path);
    trouble_log(out);
    return status;
}
