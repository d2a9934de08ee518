/* The kernel's tracepoints: their ids for perf, and where a field lies in their records. */
#pragma once

#include "base/cursor.h"
#include "host/perf.h"

struct trace_field {
    uint16_t offset;
    uint16_t size;
};

/*
 * The root of the tracefs at `path`. If that is empty, of one in the usual places, or else of a
 * mount that nothing but this descriptor can reach.
 */
int tracefs_open(const char *path, struct error *err);

/* Whether that would make a mount of its own, which takes CAP_SYS_ADMIN. */
bool tracefs_needs_mounting(const char *path);

/* Looks up the tracepoint "GROUP/NAME" and the fields in `names`, which ends in NULL. */
int tracefs_describe(int tracefs, const char *tracepoint, struct perf_code *code,
                     const char *const *names, struct trace_field *fields);

/* The same from the text of its `format` file. */
int tracefs_parse(const char *format, struct perf_code *code, const char *const *names,
                  struct trace_field *fields);

/* A field of 4 or 8 bytes, and one that points to a string. A record that is too short fails. */
uint64_t trace_field_number(struct cursor *record, struct trace_field field);
const char *trace_field_text(struct cursor *record, struct trace_field field);
