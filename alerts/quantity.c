#include "alerts/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define MOST_SECONDS (366 * 86400.0)

/* What follows a finite decimal number and its spaces, or NULL. */
static const char *number_read(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    if (end == text || !isfinite(*out) || strpbrk(text, "xX"))
        return NULL;
    return end + strspn(end, " ");
}

/* A small m or p would be milli or pico to some, so only k and g may be small. */
static const char *prefix_read(const char *text, double *number)
{
    static const char prefixes[] = "KMGTP";
    int letter = *text && strchr("kgt", *text) ? toupper((unsigned char)*text) : *text;
    const char *prefix = letter ? strchr(prefixes, letter) : NULL;
    if (!prefix)
        return text;
    bool is_binary = text[1] == 'i';
    *number *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
    return text + 1 + is_binary;
}

static bool is_unit(const char *text)
{
    static const char *const units[] = {"", "%", "B", "B/s", "B/sec", "/s", "/sec", "W"};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (strcmp(text, units[i]) == 0)
            return true;
    return false;
}

int quantity_parse(const char *text, double *out, struct error *err)
{
    const char *rest = number_read(text, out);
    if (rest && is_unit(prefix_read(rest, out)) && isfinite(*out))
        return 0;
    return error_set(err, -EINVAL, "\"%.80s\" is not a number such as 0.5, 20k, 180G or 16Gi",
                     text);
}

int quantity_parse_effect(const char *text, double *out, struct error *err)
{
    const char *rest = number_read(text, out);
    if (!rest || *out < 0 || *out > 1e6 || (*rest && strcmp(rest, "%") != 0))
        return error_set(err, -EINVAL, "\"%.80s\" is not a share such as 20%% or 0.2", text);
    if (!*rest && *out >= 1)
        return error_set(err, -EINVAL, "\"%.80s\" is ambiguous; write %g%% or %g%%", text, *out,
                         *out * 100);
    *out /= *rest ? 100 : 1;
    return 0;
}

int quantity_parse_direction(const char *text, enum direction *out, struct error *err)
{
    static const char *const names[] = {
        [DIRECTION_UP] = "up", [DIRECTION_DOWN] = "down", [DIRECTION_BOTH] = "both"};
    for (int i = DIRECTION_UP; i <= DIRECTION_BOTH; i++)
        if (strcasecmp(text, names[i]) == 0) {
            *out = (enum direction)i;
            return 0;
        }
    return error_set(err, -EINVAL, "\"%.80s\" is not up, down or both", text);
}

int quantity_parse_seconds(const char *text, double *out, struct error *err)
{
    int64_t duration_ns = 0;
    int status = text_parse_duration(text, &duration_ns);
    *out = (double)duration_ns / NS_PER_SEC;
    if (status == 0 && *out > 0 && *out <= MOST_SECONDS)
        return 0;
    return error_set(err, -EINVAL,
                     "\"%.80s\" is not a time such as 90s, 10m or 1d, above 0 and up to a year",
                     text);
}
