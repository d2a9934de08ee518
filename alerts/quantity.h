/*
 * The values of a rule, as people write them in a config or on a command line. Each reader returns
 * 0 or -EINVAL, with a message that quotes the text and gives examples but names no key.
 */
#pragma once

#include "alerts/detector.h"
#include "base/error.h"

/* "1.5", "-2e3", "90%", "180G", "180 GB/s". k, M, G, T and P are powers of 1000; Ki ... of 1024. */
int quantity_parse(const char *text, double *out, struct error *err);

/* "20%" or "0.2" give 0.2. A bare number of 1 or more could mean either, and is refused. */
int quantity_parse_effect(const char *text, double *out, struct error *err);

/* "up", "down" or "both". */
int quantity_parse_direction(const char *text, enum direction *out, struct error *err);

/* "90s", "10m", "1d"; above 0 and up to a year. */
int quantity_parse_seconds(const char *text, double *out, struct error *err);
