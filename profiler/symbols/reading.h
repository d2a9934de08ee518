/*
 * One visit to a mapped file: reach it, prove that it is the one that ran, read names, close it.
 * A reading owns all that it uses, so it can run on a thread of its own and be left behind there.
 */
#pragma once

#include <limits.h>

#include "base/cleanup.h"
#include "profiler/symbols/functions.h"
#include "profiler/symbols/reach.h"

struct file_reading {
    char path[PATH_MAX];
    struct file_identity identity;
    bool is_vdso;
    struct witness witness;
    struct offsets wanted;
    /* If the file still has this stamp, no names are needed. All zero to read them anyway. */
    struct file_stamp known_stamp;

    int status;
    struct file_stamp stamp;
    bool is_still_mapped; /* by the witness */
    uint64_t file_symbol_count;
    struct symbol_table symbols;
};

void file_reading_destroy(struct file_reading *reading);
DEFINE_CLEANUP(file_reading_destroy, struct file_reading *)

/* Fills the second half. It blocks for as long as the file system does. */
void file_reading_run(struct file_reading *reading);
