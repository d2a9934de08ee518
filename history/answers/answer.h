/* The answers of docs/socket.md, from the tables as an open transaction sees them. */
#pragma once

#include "history/answers/request.h"
#include "history/tables/tables.h"

/* Returns what is wrong with the question. What is wrong with the file is left in the db. */
int answer_request(struct store *store, const struct request *request, struct message *out,
                   struct error *err);

/* The rest is for the files of this folder. */
enum {
    ANSWER_MAX_LIST_BYTES = MESSAGE_MAX_LINE_BYTES - 4096
};

struct answer {
    struct store *store;
    struct db *db;
    const struct request *request;
    struct known_metrics known;
    struct message *message;
};

/* Each adds its fields to the message. */
int answer_jobs(struct answer *answer, struct error *err);
int answer_job(struct answer *answer, struct error *err);
int answer_span(struct answer *answer, struct error *err);
int answer_series(struct answer *answer, struct error *err);
int answer_findings(struct answer *answer, struct error *err);

/* Adds a job's latest findings to its JSON. */
struct selection;
void answer_add_findings(struct answer *answer, const struct selection *selection, json_t *job);

/* These give up `value`, and take NULL for a lack of memory. */
void answer_set(struct answer *answer, json_t *object, const char *key, json_t *value);
void answer_append(struct answer *answer, json_t *list, json_t *value);

/* As a line of the socket. */
size_t answer_json_bytes(const json_t *json);
