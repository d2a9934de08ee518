#include "jobs/identity/ids.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define HOST_LETTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

static const char *after_span(const char *text, const char *letters, size_t least, size_t most)
{
    if (!text)
        return NULL;
    size_t length = strspn(text, letters);
    return length >= least && length <= most ? text + length : NULL;
}

const char *id_after(const char *text, const char *prefix)
{
    return text && text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

const char *id_after_number(const char *text)
{
    return after_span(text, DIGITS, 1, 19);
}

const char *id_read_uid(const char *text, uid_t *uid)
{
    const char *rest = id_after_number(text);
    uint64_t number = rest ? strtoull(text, NULL, 10) : JOB_NO_UID;
    if (number >= JOB_NO_UID)
        return NULL;
    *uid = (uid_t)number;
    return rest;
}

const char *id_after_indexed(const char *text)
{
    const char *rest = id_after_number(text);
    return rest && *rest == '[' ? id_after(id_after_number(rest + 1), "]") : rest;
}

const char *id_after_container(const char *text)
{
    return after_span(text, DIGITS "abcdef", 64, 64);
}

bool id_is_number(const char *text)
{
    return id_ends(id_after_number(text));
}

bool id_is_sluid(const char *text)
{
    return id_ends(after_span(id_after(text, "s"), DIGITS "ABCDEFGHJKMNPQRSTVWXYZ", 13, 13));
}

bool id_take_pbs(struct job *job, const char *text)
{
    const char *server = id_after_indexed(text);
    if (server && *server == '-') /* an element of an array, in an old Torque */
        server = id_after_number(server + 1);
    bool has_server = id_ends(after_span(id_after(server, "."), HOST_LETTERS, 1, SIZE_MAX));
    if (!has_server && !id_ends(server))
        return false;
    id_take_bytes(job, text, strlen(text));
    snprintf(job->alias, sizeof job->alias, "%.*s", has_server ? (int)(server - text) : 0, text);
    return true;
}

bool id_take_yarn(struct job *job, const char *text)
{
    const char *cluster = id_after(text, "container_");
    if (cluster && *cluster == 'e')
        cluster = id_after(id_after_number(cluster + 1), "_");
    const char *attempt = id_after_number(id_after(id_after_number(cluster), "_"));
    const char *sequence = id_after_number(id_after(attempt, "_"));
    if (!id_is_number(id_after(sequence, "_")))
        return false;
    TEXT_COPY(job->id, text);
    snprintf(job->alias, sizeof job->alias, "application_%.*s", (int)(attempt - cluster), cluster);
    return true;
}

void id_take_bytes(struct job *job, const char *bytes, size_t length)
{
    if (length < sizeof job->id)
        snprintf(job->id, sizeof job->id, "%.*s", (int)length, bytes);
    else
        snprintf(job->id, sizeof job->id, "%.*s~%08" PRIx32, (int)sizeof job->id - 10, bytes,
                 (uint32_t)hash_bytes(bytes, length, 0));
    text_make_printable(job->id);
}

void id_promote(struct job *job, const char *id)
{
    if (!TEXT_COPY(job->alias, job->id))
        job->alias[0] = '\0';
    TEXT_COPY(job->id, id);
}
