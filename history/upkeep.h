/* What leaves the store, and when: by age, and early to stay under the cap. */
#pragma once

#include "history/tables/tables.h"

/* Within a transaction: deletes a few of the rows that are past their time. */
void upkeep_expire(struct store *store, size_t max_runs);

/* Within a transaction: deletes some of the closed findings that are past their share. */
void upkeep_trim_findings(struct store *store);

/* In transactions of its own: gives up rows until `free_bytes` of the file's budget are free. */
void upkeep_make_room(struct store *store, int64_t free_bytes);

/*
 * If the db failed with DB_AT_CAP, forgets that and empties the journal for another try. False if
 * there is to be none; a reader that stays in an old transaction makes the failure -EBUSY.
 */
bool upkeep_empty_journal(struct store *store);

/* Shrinks a file that was written under a higher cap, and from then on holds it to this one. */
void upkeep_enforce_cap(struct store *store);

/* Sets how far the file may grow. */
void upkeep_limit_file(struct store *store, int64_t bytes);
