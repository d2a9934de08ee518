#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void error_append(struct error *err, const char *separator, const char *text)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s%s", separator, text);
}

void error_format(struct error *err, int described_code, const char *format, ...)
{
    if (!err)
        return;
    /* Formatted aside, because an argument may be the old message. */
    struct error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    if (described_code < 0) {
        char space[128];
        error_append(&fresh, ": ", strerror_r(-described_code, space, sizeof space));
    }
    *err = fresh;
}

void error_prepend(struct error *err, const char *format, ...)
{
    if (!err)
        return;
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    error_append(err, ": ", cause.message);
}
