/*
 * Messages for the operator, one line each, with control characters replaced.
 *
 * They go to standard error, or to syslog if the environment has PERFGAUGE_LOG=syslog, which child
 * processes inherit. Any thread may log.
 */
#pragma once

#include <stdint.h>

#include "base/macros.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
};

/* For a process that will soon be unable to make a socket. */
void log_connect(void);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)

/* A trouble that can last: logged when it starts and when it ends, not in every window. */
struct complaint {
    char message[768]; /* the latest cause, or empty while all is well */
};

void complaint_raise(struct complaint *complaint, const char *format, ...) PRINTF_LIKE(2, 3);

/* The message without the "PART: " that it starts with, for that part's status; or "". */
const char *complaint_cause(const struct complaint *complaint);

/* Logs the recovery, if there was a complaint. */
void complaint_clear(struct complaint *complaint, const char *format, ...) PRINTF_LIKE(2, 3);
