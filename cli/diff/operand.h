/* One side of `diff`: a job, a stretch of time, both, or a file; and what is known of its work. */
#pragma once

#include "cli/shared/material.h"

/* It starts as {0}, and points into itself, so it must not be copied. */
struct operand {
    char *text; /* as it was given */
    struct picking picking;
    char job[sizeof((struct job){0}).scheduler + sizeof((struct job){0}).id];
    uint64_t runs_back; /* 0 for the id's latest run */
    struct material material;
};

/* `now` is in epoch seconds. -ENODATA for a time that has not come, else -EINVAL. */
int operand_parse(struct operand *operand, char *text, int64_t now, struct error *err);

static inline bool operand_is_file(const struct operand *operand)
{
    return operand->picking.file_count > 0;
}

/* Fails as material_load() does, and with -ENODATA if there are no samples. */
int operand_load(struct operand *operand, const struct config *config, struct error *err);

/* The fields that material.h gives for its file; NULL for history. */
const json_t *operand_file(const struct operand *operand);

/*
 * If it holds a piece of work from its start, what ended it: the same text for all that ran to
 * their end. NULL for a stretch of time.
 */
const char *operand_work_end(const struct operand *operand);

/* The most sampled; `path` is NULL if none is known. */
struct build operand_build(const struct operand *operand);
