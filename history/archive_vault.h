/*
 * A store that looks after itself: it takes the lock, reopens the file after a failure, sets a
 * damaged one aside, and falls back on memory. It logs each trouble and its end.
 *
 * Calls block on the disk, unless they say otherwise. One thread at a time. Like the store, it
 * never retains a window.
 */
#pragma once

#include "history/options.h"
#include "history/store.h"

#define VAULT_MEMORY_BYTES (INT64_C(4) << 20)

struct vault;

/* Does not block. NULL if memory runs out. */
struct vault *vault_create(const struct history_options *options);

/* Does not block after vault_close(). */
void vault_destroy(struct vault *vault);

/* The file is opened again with this cap when it is next needed. */
void vault_resize(struct vault *vault, int64_t max_bytes);

/* Opens the file, and lists the jobs that it has as running. The caller frees them. */
size_t vault_start(struct vault *vault, struct job **running);
void vault_close(struct vault *vault);

enum {
    VAULT_GIVEN_UP = 1
};

/* 0 if the window is stored, VAULT_GIVEN_UP if it never will be, and negative to try it again. */
int vault_append(struct vault *vault, const struct window *window);

/* Keeps a window that cannot wait for the disk in memory, until storing resumes. */
void vault_spill(struct vault *vault, const struct window *window);

/* Like store_answer(). While storing fails, the answer says why in `trouble`. */
int vault_answer(struct vault *vault, const struct question *question, struct message *out,
                 struct error *err);

struct vault_report {
    enum vault_state {
        VAULT_STARTING,
        VAULT_ACTIVE,
        VAULT_MEMORY,  /* by the config */
        VAULT_STANDBY, /* another agent has the file */
        VAULT_FAILED,
    } state;
    struct error reason;
    struct store_extent extent; /* bytes on disk, negative if unknown; drops since the start */
};

/* Does not block before vault_start(). */
struct vault_report vault_report(struct vault *vault);
