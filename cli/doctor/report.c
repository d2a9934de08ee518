#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/doctor/checks.h"
#include "cli/shared/layout.h"

enum {
    NAME_WIDTH = 16
};

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok",
    [VERDICT_OFF] = "off",
    [VERDICT_WARN] = "warn",
    [VERDICT_FAIL] = "fail",
};

void report_add(json_t *report, const char *name, enum verdict verdict, const char *format, ...)
{
    char detail[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    json_array_append_new(report,
                          json_pack("{so ss so}", "name", json_from_text(name), "verdict",
                                    verdict_names[verdict], "detail", json_from_text(detail)));
}

bool report_has_failure(const json_t *report)
{
    for (size_t i = 0; i < json_array_size(report); i++)
        if (strcmp(json_get_text(json_array_get(report, i), "verdict"), "fail") == 0)
            return true;
    return false;
}

void report_show(const json_t *report, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *check = json_array_get(report, i);
        size_t line_start = out->size;
        buffer_printf(out, "%-5s %-*s ", json_get_text(check, "verdict"), NAME_WIDTH,
                      json_get_text(check, "name"));
        show_wrapped(out, json_get_text(check, "detail"), (int)(out->size - line_start),
                     show_columns());
    }
}
