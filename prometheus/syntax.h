/* Prometheus's text format, version 0.0.4. Any bytes will do as a label's value or as help. */
#pragma once

#include "base/buffer.h"
#include "model/metric.h"

/* Its HELP and TYPE lines go out with its first sample, so one without samples leaves no trace. */
struct family {
    struct buffer *out;
    const char *name;
    const char *help;
    const char *help_end; /* follows the help; may be NULL */
    bool is_counter;
    bool has_begun;
};

/* `labels` is what labels_add() made, or "". A number that is not finite is left out. */
void family_add(struct family *family, const char *labels, double number);

/* A gauge's family with one sample. */
void gauge_write(struct buffer *out, const char *name, const char *help, double number);

/* Adds name="value" to a list. An empty value is no label, as in Prometheus. */
void labels_add(struct buffer *labels, const char *name, const char *value);

/* The family of a catalogue's metric. It points into `name`. */
struct prometheus_name;
struct family family_of_gauge(const struct prometheus_name *name, const struct metric *metric,
                              struct buffer *out);
struct family family_of_total(const struct prometheus_name *name, const struct metric *metric,
                              struct buffer *out);
