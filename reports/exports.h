/* A profile in the formats of other tools. */
#pragma once

#include "model/profile.h"

/* Both formats spell out every stack, so a small profile can make a large file. */
#define EXPORT_MAX_BYTES ((size_t)1 << 30)

enum export_format {
    EXPORT_FOLDED,
    EXPORT_PPROF, /* gzipped */
};

/* The format, or -EINVAL. */
int export_format_parse(const char *name);

/* "folded" or "pb.gz" */
const char *export_format_suffix(enum export_format format);

struct export_subject {
    const struct profile *profile;
    int64_t start; /* epoch seconds; 0 if it is not known */
    double seconds;
    const char *host;       /* or NULL */
    const struct job *jobs; /* those of the profile's runs that are known */
    size_t job_count;
    bool is_by_weight; /* folded stacks then count events or nanoseconds, not samples */
    size_t max_bytes;  /* before any compression; 0 for EXPORT_MAX_BYTES */
};

/* Appends a whole file, or fails with -EFBIG or -ENOMEM. Any thread may call it. */
int export_write(enum export_format format, const struct export_subject *subject,
                 struct buffer *out);
