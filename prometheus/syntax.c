#include "prometheus/syntax.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "prometheus/names.h"

enum {
    MAX_TEXT_BYTES = 512
};

/* Line ends become '?' with the other control characters, so only `special` is left to escape. */
static void text_escape(struct buffer *out, const char *text, const char *special)
{
    char copy[MAX_TEXT_BYTES];
    TEXT_COPY(copy, text);
    text_make_printable(copy);
    for (const char *next = copy; *next; next++) {
        if (strchr(special, *next))
            buffer_append_text(out, "\\");
        buffer_append(out, next, 1);
    }
}

static void family_begin(struct family *family)
{
    buffer_printf(family->out, "# HELP %s ", family->name);
    text_escape(family->out, family->help, "\\");
    buffer_printf(family->out, "%s\n# TYPE %s %s\n", family->help_end ? family->help_end : "",
                  family->name, family->is_counter ? "counter" : "gauge");
    family->has_begun = true;
}

void family_add(struct family *family, const char *labels, double number)
{
    if (!isfinite(number))
        return;
    if (!family->has_begun)
        family_begin(family);
    buffer_printf(family->out, labels[0] ? "%s{%s} %.15g\n" : "%s%s %.15g\n", family->name, labels,
                  number == 0 ? 0 : number);
}

void gauge_write(struct buffer *out, const char *name, const char *help, double number)
{
    family_add(&(struct family){.out = out, .name = name, .help = help}, "", number);
}

void labels_add(struct buffer *labels, const char *name, const char *value)
{
    if (!value[0])
        return;
    buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    text_escape(labels, value, "\\\"");
    buffer_append_text(labels, "\"");
}

static const char *help_of(const struct prometheus_name *name, const struct metric *metric)
{
    if (name->help)
        return name->help;
    return metric->description[0] ? metric->description : metric->name;
}

struct family family_of_gauge(const struct prometheus_name *name, const struct metric *metric,
                              struct buffer *out)
{
    const char *end = metric->kind == METRIC_COUNT ? ", per second of the last window" : NULL;
    return (struct family){out, name->gauge, help_of(name, metric), .help_end = end};
}

struct family family_of_total(const struct prometheus_name *name, const struct metric *metric,
                              struct buffer *out)
{
    return (struct family){out, name->total, help_of(name, metric), .is_counter = true};
}
