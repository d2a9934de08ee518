/* A profile in the formats of other tools. */
#pragma once

#include "model/profile.h"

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
};

/* Appends a whole file. Any thread may call it. */
int export_write(enum export_format format, const struct export_subject *subject,
                 struct buffer *out);
