/* pprof's format: a gzipped protocol buffer, as its profile.proto defines it. */
#pragma once

#include "reports/exports.h"

/* For export_write(). */
int pprof_write(const struct export_subject *subject, struct buffer *out);
