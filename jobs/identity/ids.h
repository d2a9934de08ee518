/*
 * What the schedulers' ids look like. The functions that return text step over a part and return
 * what follows it, or NULL if that part is not there. They take NULL, so that they can be chained.
 */
#pragma once

#include "model/job.h"

const char *id_after(const char *text, const char *prefix);

/* From 1 to 19 decimal digits. */
const char *id_after_number(const char *text);
const char *id_read_uid(const char *text, uid_t *uid);

/* 123 or 123[4], as PBS and LSF write them. */
const char *id_after_indexed(const char *text);

/* The 64 hex digits of a container. */
const char *id_after_container(const char *text);

/* Whether a chain has used up its text. */
static inline bool id_ends(const char *rest)
{
    return rest && !*rest;
}

bool id_is_number(const char *text);
bool id_is_sluid(const char *text);

/* These set the id and the alias, or return false and leave them. */
bool id_take_pbs(struct job *job, const char *text);
bool id_take_yarn(struct job *job, const char *text);

/* Any bytes as the id. One that is too long ends in a hash of the whole, and so stays distinct. */
void id_take_bytes(struct job *job, const char *bytes, size_t length);

/* Gives the job the id that its user knows. The one that it had becomes the alias. */
void id_promote(struct job *job, const char *id);
