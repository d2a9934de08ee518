#include "statsd/syntax.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "model/metric.h"

static const struct dialect plain = {.name = "plain"};
static const struct dialect dogstatsd = {"dogstatsd",
                                         "|#",
                                         ",",
                                         ":",
                                         .tags_end_line = true,
                                         .folds_case = true,
                                         .has_events = true,
                                         .frames_unix_streams = true};
static const struct dialect graphite = {"graphite", ";", ";", .tag_value = "="};
static const struct dialect influx = {"influx", ",", ",", "=", .drops_fractions = true};

static const struct {
    const char *name;
    const struct dialect *dialect;
} spellings[] = {
    {"plain", &plain},           {"dogstatsd", &dogstatsd},    {"graphite", &graphite},
    {"influx", &influx},         {"statsd", &plain},           {"etsy", &plain},
    {"datadog", &dogstatsd},     {"graphite-tag", &graphite},  {"graphite-tags", &graphite},
    {"graphite_tag", &graphite}, {"graphite_tags", &graphite}, {"influxdb", &influx},
    {"telegraf", &influx},
};

const struct dialect *dialect_find(const char *name, struct error *err)
{
    struct suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        if (strcasecmp(name, spellings[i].name) == 0)
            return spellings[i].dialect;
        suggestion_offer(&nearest, spellings[i].name);
    }
    error_format(err, 0,
                 "unknown statsd dialect \"%.60s\": use plain, dogstatsd, graphite or influx%s",
                 name, suggestion_hint(&nearest).text);
    return NULL;
}

bool syntax_keeps(char c, const char *also)
{
    bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    return is_letter || (c >= '0' && c <= '9') || c == '_' || (c && strchr(also, c));
}

void syntax_make_word(const char *text, const char *also, char *out, size_t size)
{
    size_t length = 0;
    for (const char *next = text; *next && length + 1 < size; next++) {
        if (syntax_keeps(*next, also))
            out[length++] = *next;
        else if (length > 0 && length + 2 < size && syntax_keeps(next[1], also))
            out[length++] = '_';
    }
    if (length == 0)
        out[length++] = '_';
    out[length] = '\0';
}

void syntax_make_tag(const char *text, char *out, size_t size)
{
    syntax_make_word(text[0] ? text : "unknown", "-.", out, size);
    if (!text[0] || strcmp(out, text) == 0)
        return;
    size_t length = MIN(strlen(out), size - sizeof "-01234567");
    snprintf(out + length, size - length, "-%08" PRIx32, (uint32_t)hash_text(text));
}

static int check_prefix(const char *prefix, struct error *err)
{
    size_t longest = 0;
    for (const char *next = prefix; *next; next++) {
        bool is_host = *next == '%';
        if (is_host && next[1] != 'h' && next[1] != 's')
            return error_set(err, -EINVAL,
                             "%% must start %%h (the host name) or %%s (its first part)");
        if (!is_host && !syntax_keeps(*next, "-."))
            return error_set(err, -EINVAL, "use only letters, digits, '_', '-', '.', %%h and %%s");
        longest += is_host ? HOST_NAME_MAX : 1;
        next += is_host;
    }
    if (prefix[0] == '.' || strstr(prefix, ".."))
        return error_set(err, -EINVAL, "there must be a name before each dot");
    if (longest > SYNTAX_MAX_PREFIX)
        return error_set(err, -EINVAL, "it can have %d bytes at most, a host name counting as %d",
                         SYNTAX_MAX_PREFIX, HOST_NAME_MAX);
    return 0;
}

/* `out` has room for HOST_NAME_MAX bytes and a NUL. Returns the new end. */
static char *put_host(char *out, const char *hostname, bool is_short)
{
    char name[HOST_NAME_MAX + 1];
    TEXT_COPY(name, hostname);
    if (is_short)
        *strchrnul(name, '.') = '\0';
    syntax_make_word(name, "-", out, sizeof name);
    return out + strlen(out);
}

int syntax_set_prefix(struct syntax *syntax, const char *prefix, const char *hostname,
                      struct error *err)
{
    if (check_prefix(prefix, err) < 0)
        return error_wrap(err, -EINVAL, "bad statsd prefix \"%.120s\"", prefix);
    char *end = syntax->prefix;
    for (const char *next = prefix; *next; next++) {
        if (*next == '%')
            end = put_host(end, hostname, *++next == 's');
        else
            *end++ = *next;
    }
    if (end > syntax->prefix && end[-1] != '.')
        *end++ = '.';
    *end = '\0';
    return 0;
}

struct statsd_series series_make(const struct syntax *syntax, const char *name,
                                 const struct tag *tags, size_t tag_count)
{
    const struct dialect *dialect = syntax->dialect;
    struct statsd_series series = {0};
    snprintf(series.head, sizeof series.head, "%s%s", syntax->prefix, name);
    char *text = dialect->tags_end_line ? series.tail : series.head;
    size_t size = dialect->tags_end_line ? sizeof series.tail : sizeof series.head;
    for (size_t i = 0; dialect->first_tag && i < tag_count; i++) {
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s%s%s%s",
                 i ? dialect->next_tag : dialect->first_tag, tags[i].key, dialect->tag_value,
                 tags[i].value);
    }
    return series;
}

enum {
    /* Room for two lines of any series, so that the queue, not snprintf(), refuses a long one. */
    LINE_ROOM_BYTES = 2 * (sizeof(struct statsd_series) + sizeof(struct number_text)),
};

void series_count(const struct statsd_series *series, double number, struct queue *out)
{
    char text[LINE_ROOM_BYTES];
    snprintf(text, sizeof text, "%s:%s|c%s\n", series->head, metric_format_number(number).text,
             series->tail);
    queue_add(out, text, NULL);
}

void series_gauge(const struct statsd_series *series, double number, bool *if_lost,
                  struct queue *out)
{
    char text[LINE_ROOM_BYTES];
    struct number_text value = metric_format_number(number);
    int length = 0;
    /* Servers take a signed gauge as a change, so it has to start from 0. */
    if (value.text[0] == '-')
        length = snprintf(text, sizeof text, "%s:0|g%s\n", series->head, series->tail);
    snprintf(text + length, sizeof text - (size_t)length, "%s:%s|g%s\n", series->head, value.text,
             series->tail);
    queue_add(out, text, if_lost);
}
