/*
 * The stored findings: one row for each, which is written again only when it has something new to
 * say. All of these work within a transaction.
 */
#pragma once

#include "history/tables/tables.h"

/* False in a file of format 1, which a reader takes as it is. */
bool findings_have_table(struct store *store);

/* Stores the window's findings. Open ones that it does not list lapse. Returns how many closed. */
size_t findings_record(struct store *store, const struct window *window);

/* False if there is no such row. */
bool findings_load(struct store *store, int64_t id, struct finding *out);

/* How many closed ones there are beyond their share of the file. */
size_t findings_surplus(struct store *store);

void findings_delete(struct store *store, int64_t id);
