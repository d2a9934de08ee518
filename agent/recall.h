/* The agent's history: windows go in, and clients' questions are answered from it. */
#pragma once

#include "agent/control.h"
#include "history/archive.h"

struct agent;
struct recall;

/* Trouble with the disk is no failure here: it is logged, and shows in the status. */
int recall_create(struct agent *agent, struct recall **out, struct error *err);

/* Gives windows that are still queued a moment to reach the disk. */
void recall_destroy(struct recall *recall);

/* The jobs that an earlier agent left running. Waits a second at most. The caller frees them. */
size_t recall_running_jobs(struct recall *recall, struct job **out);

void recall_store(struct recall *recall, const struct window *window);

/* As archive_resize(). */
void recall_resize(struct recall *recall, int64_t max_bytes);

/* Takes the requests `jobs`, `job`, `span` and `series`. The answer follows later. */
void recall_on_question(struct agent *agent, struct client *client, const json_t *request);

/* Takes a NULL `recall`. */
void recall_forget_client(struct recall *recall, struct client *client);

/* For its status and counts. */
const struct archive *recall_archive(const struct recall *recall);
