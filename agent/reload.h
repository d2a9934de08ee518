/*
 * Taking another config while the agent runs. A thread reads it, so that no file system can stall
 * the loop. What changes the windows waits for the open one to end: the collectors change at that
 * instant, and the rest once that window has been published. It belongs to the loop's thread.
 */
#pragma once

#include "agent/control.h"
#include "agent/edition.h"

struct agent;
struct reload;

int reload_create(struct agent *agent, struct reload **out, struct error *err);

/* Finishes a reload that is half done, and gives up any other. It starts none from now on. */
void reload_stop(struct reload *reload);

/* A thread that still hangs is left behind with what it holds. */
void reload_destroy(struct reload *reload);

/* One that is asked for during another follows it. */
void reload_ask(struct reload *reload);
void reload_on_request(struct agent *agent, struct client *client, const json_t *request);

/* For the cycle: what is to begin when the open window ends, or NULL. */
struct changeover *reload_take_turn(struct reload *reload);

/* From then until that window has been published and the outputs have followed, none is measured.
 */
bool reload_is_turning(const struct reload *reload);
void reload_note_published(struct reload *reload);

/* The `reload` object of `perfgauge status --json`. */
json_t *reload_status(const struct reload *reload, bool is_trusted);
