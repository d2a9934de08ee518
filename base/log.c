#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#include "base/text.h"

static bool sink_is_syslog(void)
{
    const char *sink = getenv("PERFGAUGE_LOG");
    return sink && strcmp(sink, "syslog") == 0;
}

void log_connect(void)
{
    if (sink_is_syslog())
        openlog(NULL, LOG_NDELAY, LOG_DAEMON);
}

PRINTF_LIKE(2, 0)
static void log_write_list(enum log_level level, const char *format, va_list arguments)
{
    static const struct {
        const char *label;
        int priority;
    } levels[] = {
        [LOG_LEVEL_ERROR] = {"error: ", LOG_ERR},
        [LOG_LEVEL_WARNING] = {"warning: ", LOG_WARNING},
        [LOG_LEVEL_INFO] = {"", LOG_INFO},
    };
    int saved = errno;
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);

    if (sink_is_syslog())
        syslog(LOG_DAEMON | levels[level].priority, "%s%s", levels[level].label, line);
    else
        fprintf(stderr, "perfgauge: %s%s\n", levels[level].label, line);
    errno = saved;
}

void log_write(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_write_list(level, format, arguments);
    va_end(arguments);
}

void complaint_raise(struct complaint *complaint, const char *format, ...)
{
    bool is_new = complaint->message[0] == '\0';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->message, sizeof complaint->message, format, arguments);
    va_end(arguments);
    if (is_new)
        log_warning("%s", complaint->message);
}

const char *complaint_cause(const struct complaint *complaint)
{
    const char *colon = strstr(complaint->message, ": ");
    return colon ? colon + 2 : complaint->message;
}

void complaint_clear(struct complaint *complaint, const char *format, ...)
{
    if (complaint->message[0] == '\0')
        return;
    complaint->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    log_write_list(LOG_LEVEL_INFO, format, arguments);
    va_end(arguments);
}
