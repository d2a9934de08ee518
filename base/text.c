#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

bool text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    bool is_whole = text[length] == '\0';
    memmove(out, text, length);
    out[length] = '\0';
    return is_whole;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

void text_cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

size_t text_decode_utf8(const char *text, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *code_point = code;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    bool breaks_or_reorders_lines = (code >= 0x2028 && code <= 0x202e) ||
                                    (code >= 0x2066 && code <= 0x2069) || code == 0x61c ||
                                    code == 0x200e || code == 0x200f;
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || breaks_or_reorders_lines;
}

void text_make_printable(char *text)
{
    while (*text) {
        uint32_t code = (uint8_t)*text;
        size_t length = code < 0x80 ? 1 : text_decode_utf8(text, &code);
        if (length == 0 || is_control(code)) {
            length = MAX(length, 1);
            memset(text, '?', length);
        }
        text += length;
    }
}

int text_parse_u64(const char *text, uint64_t *number)
{
    if (!isdigit((unsigned char)text[0]))
        return -EINVAL;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (*end != '\0')
        return -EINVAL;
    return errno ? -ERANGE : 0;
}

static double unit_seconds(const char *unit, size_t length)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1},    {"sec", 1},   {"m", 60},
                 {"min", 60},  {"h", 3600}, {"d", 86400}, {"w", 604800}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(unit, units[i].name, length) == 0)
            return units[i].seconds;
    return 0;
}

int text_parse_duration(const char *text, int64_t *duration_ns)
{
    double seconds = 0;
    const char *next = text;
    do {
        char *unit;
        double amount = strtod(next, &unit);
        if (unit == next || (size_t)(unit - next) != strspn(next, "0123456789."))
            return -EINVAL;
        unit += strspn(unit, " ");
        size_t length = strcspn(unit, "0123456789. ");
        bool is_bare_number = next == text && *unit == '\0';
        double factor = is_bare_number ? 1 : unit_seconds(unit, length);
        if (factor == 0)
            return -EINVAL;
        seconds += amount * factor;
        next = unit + length + strspn(unit + length, " ");
    } while (*next);
    if (seconds > 100 * 366 * 86400.0)
        return -ERANGE;
    *duration_ns = (int64_t)(seconds * 1e9 + 0.5);
    return 0;
}

int text_parse_size(const char *text, int64_t *size_bytes)
{
    static const char letters[] = "kmgt";
    if (!isdigit((unsigned char)text[0]))
        return -EINVAL;
    char *unit;
    double bytes = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *letter = *unit ? strchr(letters, tolower((unsigned char)*unit)) : NULL;
    if (letter) {
        bytes *= (double)(INT64_C(1) << (10 * (letter - letters + 1)));
        unit += strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0 ? 2 : 1;
    }
    if (*unit && strcasecmp(unit, "b") != 0)
        return -EINVAL;
    /* Less than a byte must not pass for 0, which often turns a thing off. */
    if (bytes >= 0x1p63 || (bytes > 0 && bytes < 1))
        return -ERANGE;
    *size_bytes = (int64_t)bytes;
    return 0;
}

static char letter_folded(char letter)
{
    return letter == '-' ? '_' : (char)tolower((unsigned char)letter);
}

/*
 * Edits between two names, with a swap of neighbours as one. Case, and - against _, are free. It
 * gives up with SIZE_MAX once they must be over `most`.
 */
static size_t edit_distance(const char *from, const char *to, size_t most)
{
    enum {
        MAX_LENGTH = 127
    };
    size_t from_length = strlen(from);
    size_t to_length = strlen(to);
    if (from_length > MAX_LENGTH || to_length > MAX_LENGTH ||
        MAX(from_length, to_length) - MIN(from_length, to_length) > most)
        return SIZE_MAX;
    size_t rows[3][MAX_LENGTH + 1] = {0};
    for (size_t i = 0; i <= from_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        size_t least = i;
        for (size_t j = 0; j <= to_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            size_t replaced =
                above[j - 1] + (letter_folded(from[i - 1]) != letter_folded(to[j - 1]));
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && letter_folded(from[i - 1]) == letter_folded(to[j - 2]) &&
                letter_folded(from[i - 2]) == letter_folded(to[j - 1]))
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
            least = MIN(least, row[j]);
        }
        if (least > most)
            return SIZE_MAX;
    }
    return rows[from_length % 3][to_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->wanted);
    size_t most = 1 + length / 3;
    bool is_abbreviation = length >= 3 && strncasecmp(candidate, suggestion->wanted, length) == 0;
    size_t distance = is_abbreviation ? strlen(candidate) - length
                                      : edit_distance(suggestion->wanted, candidate, most);
    if (distance > most && !is_abbreviation)
        return;
    if (suggestion->best[0] == '\0' || distance < suggestion->distance) {
        TEXT_COPY(suggestion->best, candidate);
        suggestion->distance = distance;
    }
}

struct hint suggestion_hint(const struct suggestion *suggestion)
{
    struct hint hint = {""};
    if (suggestion->best[0])
        snprintf(hint.text, sizeof hint.text, "; did you mean \"%s\"?", suggestion->best);
    return hint;
}
