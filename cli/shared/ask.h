/* The one way to put a question to history: to the agent, or to its file if none is running. */
#pragma once

#include "agent/config.h"
#include "base/cleanup.h"
#include "model/message.h"

struct answer {
    struct message message;
    struct catalogue *catalogue; /* empty if the answer has none */
    bool is_from_file;           /* then a running job is only known as of its last window */
    bool is_limited;             /* to the asker's own jobs and their names */
};

/*
 * `request` is one of docs/socket.md, and is given up. It logs that the agent is down, if so.
 * -ECONNREFUSED if there is no agent and no file that this user can read; -ENODATA for no such
 * data.
 */
int history_ask(const struct config *config, json_t *request, struct answer *out,
                struct error *err);

/* The same for a command's further questions: it logs nothing. */
int history_ask_again(const struct config *config, json_t *request, struct answer *out,
                      struct error *err);

/* As history_ask(), but only of the agent. */
int history_ask_agent(const char *socket, json_t *request, struct answer *out, struct error *err);

void answer_deinit(struct answer *answer);
DEFINE_VALUE_CLEANUP(answer_deinit, struct answer)

static inline json_t *answer_get(const struct answer *answer, const char *key)
{
    return json_object_get(answer->message.body, key);
}
