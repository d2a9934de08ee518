#include "cli/detect/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/macros.h"
#include "base/moment.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum {
    MOST_CELL_BYTES = 400, /* any double, written without an exponent */
};

bool cell_is_gap(const char *text)
{
    static const char *const words[] = {
        "",   "nan", "nan(ind)", "inf", "infinity", "∞",   "u",         "unkn", "unknown", "null",
        "na", "n/a", "<na>",     "nil", "none",     "\\n", "undefined", "-",    "–",       "—",
    };
    text += *text == '-' || *text == '+';
    if (isdigit((unsigned char)*text))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    /* A spreadsheet's errors, in any language: #N/A, #DIV/0!, #WERT! */
    return text[0] == '#' && isupper((unsigned char)text[1]);
}

static size_t space_size(const char *text)
{
    static const char *const spaces[] = {" ", "\u00a0", "\u202f", "\u2009"};
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
        if (*text == *spaces[i] && text_starts_with(text, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static size_t grouping_size(const char *text, char mark)
{
    if (*text == (mark == '.' ? ',' : '.') || *text == '\'')
        return 1;
    return text_starts_with(text, "’") ? strlen("’") : space_size(text);
}

static size_t digits_copy(const char **from, char **to)
{
    size_t count = 0;
    for (; isdigit((unsigned char)**from); count++)
        *(*to)++ = *(*from)++;
    return count;
}

static size_t whole_part_copy(const char **from, char mark, char **to)
{
    bool has_leading_zero = **from == '0';
    size_t count = digits_copy(from, to);
    if (count == 0 || count > 3 || has_leading_zero)
        return count;
    for (size_t size; (size = grouping_size(*from, mark)) && strspn(*from + size, DIGITS) == 3;) {
        *from += size;
        digits_copy(from, to);
    }
    return count;
}

static void exponent_copy(const char **from, char **to)
{
    const char *at = *from;
    if (*at != 'e' && *at != 'E')
        return;
    size_t size = at[1] == '-' || at[1] == '+' ? 2 : 1;
    if (!isdigit((unsigned char)at[size]))
        return;
    *to = mempcpy(*to, at, size);
    *from += size;
    digits_copy(from, to);
}

const char *cell_number(const char *text, char mark, double *out)
{
    char plain[MOST_CELL_BYTES];
    char *end = plain;
    if (strlen(text) >= sizeof plain)
        return NULL;
    size_t minus_size = text_starts_with(text, "−") ? strlen("−") : *text == '-';
    text += minus_size ? minus_size : *text == '+';
    size_t digits = whole_part_copy(&text, mark, &end);
    if (*text == mark) {
        text++;
        *end++ = '.';
        digits += digits_copy(&text, &end);
    }
    exponent_copy(&text, &end);
    *end = '\0';
    *out = (minus_size ? -1 : 1) * strtod(plain, NULL);
    text += space_size(text);
    bool is_unit = !*text || *text == '%' || *text == '/' || isalpha((unsigned char)*text) ||
                   (unsigned char)*text > 127;
    return digits > 0 && isfinite(*out) && is_unit && !strpbrk(text, DIGITS ",;") ? text : NULL;
}

bool cell_time_number(const char *text, double *out)
{
    char bare[64];
    if (!TEXT_COPY(bare, text))
        return false;
    if (text_ends_with(bare, ":"))
        bare[strlen(bare) - 1] = '\0';
    const char *unit = cell_number(bare, '.', out);
    if (!unit)
        unit = cell_number(bare, ',', out);
    return unit && !*unit;
}

static struct tm day_make(long year, long month, long day)
{
    if (year < 100)
        year += year < 70 ? 2000 : 1900;
    return (struct tm){.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
}

/* Each of these three returns what follows the day, or NULL. */
static const char *numeric_day_parse(const char *text, enum date_order order, struct tm *out)
{
    long parts[3];
    size_t sizes[3];
    char between = text[strspn(text, DIGITS)];
    if (between != '-' && between != '/' && between != '.')
        return NULL;
    for (size_t i = 0; i < 3; i++) {
        sizes[i] = strspn(text, DIGITS);
        if (sizes[i] == 0 || sizes[i] == 3 || sizes[i] > 4 || (i < 2 && text[sizes[i]] != between))
            return NULL;
        parts[i] = strtol(text, NULL, 10);
        text += sizes[i] + (i < 2);
    }
    bool is_year_first = sizes[0] == 4 || order == ORDER_YMD;
    if (is_year_first)
        *out = day_make(parts[0], parts[1], parts[2]);
    else
        *out = day_make(parts[2], parts[order == ORDER_DMY], parts[order != ORDER_DMY]);
    return sizes[is_year_first ? 0 : 2] > 1 ? text : NULL;
}

/* 20251224, 20251224T1405 or 20251224140530. Epoch times of our age have 10 or 13 digits. */
static const char *compact_day_parse(const char *text, struct tm *out)
{
    size_t size = strspn(text, DIGITS);
    if ((size != 8 && size != 12 && size != 14) || !text_starts_with(text, "20"))
        return NULL;
    char digits[9];
    TEXT_COPY(digits, text);
    long number = strtol(digits, NULL, 10);
    *out = day_make(number / 10000, number / 100 % 100, number % 100);
    return text + 8;
}

static const char *named_day_parse(const char *text, struct tm *out)
{
    static const char *const formats[] = {"%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%Y",
                                          "%d/%b/%Y", "%d. %b %Y", "%d%b%Y"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm day = {0};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        const char *rest = strptime(text, formats[i], &day);
#pragma GCC diagnostic pop
        /* In "Dec 24 14:05:30 2025" the hour is no year. */
        if (rest && (*rest != ':' || day.tm_year > 0)) {
            *out = day_make(day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
            return rest;
        }
    }
    return NULL;
}

/* date(1) and ctime() put the year last: "Dec 24 14:05:30 UTC 2025". It is cut off `text`. */
static const char *year_last_parse(char *text, struct tm *out)
{
    struct tm day = {0};
    const char *rest = strptime(text, "%b %d", &day);
    char *year = strrchr(text, ' ');
    if (!rest || !year || year <= rest || strlen(year) != 5 || strspn(year + 1, DIGITS) != 4)
        return NULL;
    *out = day_make(strtol(year, NULL, 10), day.tm_mon + 1, day.tm_mday);
    *year = '\0';
    return rest;
}

static const char *day_parse(char *text, enum date_order order, struct tm *out)
{
    const char *rest = isalpha((unsigned char)*text) ? strptime(text, "%a", out) : NULL;
    if (rest)
        text += (size_t)(rest - text) + strspn(rest, ", ");
    if ((rest = numeric_day_parse(text, order, out)) || (rest = compact_day_parse(text, out)) ||
        (rest = named_day_parse(text, out)))
        return rest;
    return year_last_parse(text, out);
}

bool cell_date(const char *text, enum date_order order, struct date *out)
{
    char copy[80];
    struct tm day = {0};
    const char *clock = TEXT_COPY(copy, text) ? day_parse(copy, order, &day) : NULL;
    if (!clock)
        return false;
    struct tm checked = day;
    int64_t midnight = timegm(&checked);
    if (midnight < 0 || checked.tm_mon != day.tm_mon || checked.tm_mday != day.tm_mday)
        return false;
    size_t between = strspn(clock, " ,T_:@");
    /* A bare number after a date is another cell, and no hour. */
    if (*clock && strchr(" ,", *clock) && !strchr(clock, ':'))
        return false;
    clock += between;
    const char *point = strpbrk(clock, ".,");
    char fraction[12] = ".";
    text_copy(fraction + 1, sizeof fraction - 1, point ? point + 1 : "");
    out->fraction = point ? strtod(fraction, NULL) : 0;
    out->count = moment_find_on_day(midnight, clock, out->moments);
    return out->count >= 0;
}

unsigned cell_date_orders(const char *text)
{
    unsigned orders = 0;
    struct date date;
    for (unsigned order = ORDER_DMY; order <= ORDER_YMD; order <<= 1)
        orders |= cell_date(text, order, &date) ? order : 0;
    /* Nobody writes 01.02.2025 with the month first. */
    return orders & ORDER_DMY && text[strspn(text, DIGITS)] == '.' ? ORDER_DMY : orders;
}

enum cell_kind cell_kind(const char *text)
{
    double number;
    if (cell_is_gap(text))
        return CELL_GAP;
    if (cell_time_number(text, &number))
        return CELL_NUMBER;
    if (cell_date_orders(text))
        return CELL_DATE;
    return cell_number(text, '.', &number) || cell_number(text, ',', &number) ? CELL_NUMBER
                                                                              : CELL_TEXT;
}
