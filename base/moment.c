/* A "reading" here is what a local clock shows, counted in seconds as if it were UTC. */
#include "base/moment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/macros.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum {
    /* Fewer digits are more likely minutes, a year or a time of day than the start of 1970. */
    LEAST_EPOCH_DIGITS = 5,
    MOST_EPOCH_DIGITS = 11,
};

struct moment_text moment_format(int64_t moment, const char *format)
{
    struct moment_text out;
    struct tm local;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (!localtime_r(&(time_t){moment}, &local) ||
        !strftime(out.text, sizeof out.text, format, &local))
        out.text[0] = '\0';
#pragma GCC diagnostic pop
    return out;
}

int64_t moment_zone_offset(int64_t moment)
{
    struct tm local;
    return localtime_r(&(time_t){moment}, &local) ? local.tm_gmtoff : 0;
}

static int64_t midnight_reading(int64_t moment)
{
    int64_t reading = moment + moment_zone_offset(moment);
    return reading - reading % SEC_PER_DAY;
}

int moment_find(int64_t reading, int64_t moments[2])
{
    int count = 0;
    for (int side = -1; side <= 1; side += 2) {
        int64_t moment = reading - moment_zone_offset(reading + side * SEC_PER_DAY);
        if (moment + moment_zone_offset(moment) == reading && (count == 0 || moment != moments[0]))
            moments[count++] = moment;
    }
    return count;
}

/* Each take_ function moves past what it finds, and stays put if it finds nothing. */
static bool take_word(const char **next, const char *word)
{
    bool is_there = strncasecmp(*next, word, strlen(word)) == 0;
    *next += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_digits(const char **next, size_t count, int *number)
{
    if (strspn(*next, DIGITS) < count)
        return false;
    for (*number = 0; count > 0; count--)
        *number = *number * 10 + *(*next)++ - '0';
    return true;
}

static void take_fraction(const char **next)
{
    if ((**next == '.' || **next == ',') && isdigit((unsigned char)(*next)[1]))
        *next += 1 + strspn(*next + 1, DIGITS);
}

static bool take_field(const char **next, const char *separator, int *number)
{
    const char *at = *next;
    if (!take_word(&at, separator) || !take_digits(&at, 2, number))
        return false;
    *next = at;
    return true;
}

static bool take_date(const char **next, int64_t *reading)
{
    const char *at = *next;
    int year, month, day;
    if (!take_digits(&at, 4, &year))
        return false;
    const char *separator = *at == '-' ? "-" : "";
    if (!take_field(&at, separator, &month) || !take_field(&at, separator, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *reading = timegm(&date);
    if (year < 1970 || date.tm_mon != month - 1 || date.tm_mday != day)
        return false;
    *next = at;
    return true;
}

static bool take_day(const char **next, int64_t now, int64_t *reading)
{
    bool is_yesterday = take_word(next, "yesterday");
    if (!is_yesterday && !take_word(next, "today"))
        return take_date(next, reading);
    *reading = midnight_reading(now) - (is_yesterday ? SEC_PER_DAY : 0);
    return true;
}

static bool take_clock(const char **next, int64_t *seconds)
{
    const char *at = *next;
    int hour, minute = 0, second = 0;
    if (!take_digits(&at, 2, &hour) && !take_digits(&at, 1, &hour))
        return false;
    const char *separator = *at == ':' ? ":" : "";
    if (take_field(&at, separator, &minute) && take_field(&at, separator, &second))
        take_fraction(&at);
    *seconds = hour * 3600 + minute * 60 + second;
    if (minute > 59 || second > 59 || *seconds > SEC_PER_DAY)
        return false;
    *next = at;
    return true;
}

static bool zone_parse(const char *text, int64_t *offset)
{
    text += strspn(text, " ");
    *offset = 0;
    if (take_word(&text, "Z"))
        return !*text;
    if ((take_word(&text, "UTC") || take_word(&text, "GMT")) && !*text)
        return true;
    int sign = *text == '-' ? -1 : 1;
    if (!(take_word(&text, "+") || take_word(&text, "-")) || !take_clock(&text, offset))
        return false;
    *offset *= sign;
    return !*text;
}

/* The local zone's own short name, such as CEST, which is how we print times. */
static bool local_zone_parse(const char *text, int64_t reading, int64_t *offset)
{
    int64_t moments[2];
    for (int count = moment_find(reading, moments); count-- > 0;) {
        *offset = reading - moments[count];
        if (strcasecmp(text, moment_format(moments[count], " %Z").text) == 0)
            return true;
    }
    return false;
}

static int refuse(const char *text, struct error *err)
{
    return error_set(err, -EINVAL,
                     "\"%.60s\" is not a time; write it like -10m, 14:05, yesterday, "
                     "2025-12-24T14:05 or epoch seconds",
                     text);
}

/* Where the clocks jump at midnight, the day starts at the jump. */
static int64_t day_start(int64_t reading)
{
    int64_t moments[2];
    return moment_find(reading, moments) ? moments[0]
                                         : reading - moment_zone_offset(reading - SEC_PER_DAY);
}

/* Turns a time on a 12-hour clock into one on a 24-hour clock. */
static void take_half_of_day(const char **next, int64_t *seconds)
{
    const int64_t half = SEC_PER_DAY / 2;
    const char *at = *next;
    /* Browsers and spreadsheets put a narrow no-break space here. */
    if (!take_word(&at, " "))
        take_word(&at, "\u202f");
    bool is_late = take_word(&at, "PM");
    if ((!is_late && !take_word(&at, "AM")) || *seconds >= half + 3600)
        return;
    *seconds = *seconds % half + (is_late ? half : 0);
    *next = at;
}

int moment_find_on_day(int64_t day, const char *clock, int64_t moments[2])
{
    if (!*clock) {
        moments[0] = day_start(day);
        return 1;
    }
    int64_t seconds, offset;
    if (!take_clock(&clock, &seconds))
        return -EINVAL;
    take_half_of_day(&clock, &seconds);
    if (!*clock)
        return moment_find(day + seconds, moments);
    if (!zone_parse(clock, &offset) && !local_zone_parse(clock, day + seconds, &offset))
        return -EINVAL;
    moments[0] = day + seconds - offset;
    return 1;
}

/* `rest` is what follows the day in `text`. */
static int dated_parse(const char *text, const char *rest, int64_t day, int64_t *out,
                       struct error *err)
{
    if (*rest && (!(take_word(&rest, "T") || take_word(&rest, " ")) || !*rest))
        return refuse(text, err);
    int64_t moments[2];
    int count = moment_find_on_day(day, rest, moments);
    if (count < 0)
        return refuse(text, err);
    if (count == 0)
        return error_set(err, -EINVAL, "there was no \"%.60s\" here: the clocks went forward then",
                         text);
    if (count == 2)
        return error_set(
            err, -EINVAL, "\"%.60s\" came twice, as the clocks went back; write %s or %s", text,
            moment_format(moments[0], "%FT%T%z").text, moment_format(moments[1], "%FT%T%z").text);
    *out = moments[0];
    return 0;
}

static bool latest_clock_parse(const char *text, int64_t now, int64_t *out)
{
    int64_t seconds, offset;
    if (!strchr(text, ':') || !take_clock(&text, &seconds))
        return false;
    if (*text) {
        if (!zone_parse(text, &offset))
            return false;
        *out = now - ((now + offset - seconds) % SEC_PER_DAY + SEC_PER_DAY) % SEC_PER_DAY;
        return true;
    }
    for (int64_t days_ago = 0; days_ago <= 2; days_ago++) {
        int64_t moments[2];
        int count = moment_find(midnight_reading(now) - days_ago * SEC_PER_DAY + seconds, moments);
        while (count-- > 0)
            if ((*out = moments[count]) <= now)
                return true;
    }
    return false;
}

static bool is_plain_number(const char *text)
{
    const char *rest = text + strspn(text, DIGITS);
    take_fraction(&rest);
    return isdigit((unsigned char)*text) && !*rest;
}

static int epoch_parse(const char *text, int64_t *out, struct error *err)
{
    bool is_marked = take_word(&text, "@");
    size_t digits = strspn(text, DIGITS);
    if (digits > MOST_EPOCH_DIGITS)
        return error_set(err, -EINVAL, "%.60s is too large for epoch seconds; is it milliseconds?",
                         text);
    *out = strtoll(text, NULL, 10);
    if (digits < LEAST_EPOCH_DIGITS && *out != 0 && !is_marked)
        return error_set(err, -EINVAL,
                         "%.20s could mean several times; give it a unit as in -%.20sm, or write "
                         "a time of day as in 14:05",
                         text, text);
    return 0;
}

static bool ago_parse(const char *text, int64_t now, int64_t *out)
{
    char length[64];
    if (!TEXT_COPY(length, text + (*text == '-')))
        return false;
    if (text_ends_with(length, " ago"))
        length[strlen(length) - strlen(" ago")] = '\0';
    int64_t duration_ns;
    if (text_parse_duration(length, &duration_ns) < 0)
        return false;
    *out = MAX(now - duration_ns / NS_PER_SEC, 0);
    return true;
}

static int any_parse(const char *text, int64_t now, int64_t *out, struct error *err)
{
    const char *rest = text;
    int64_t day;
    /* Epoch seconds may start like a date without dashes. */
    if (take_day(&rest, now, &day) && !isdigit((unsigned char)*rest))
        return dated_parse(text, rest, day, out, err);
    if (is_plain_number(text + (*text == '@')))
        return epoch_parse(text, out, err);
    if (latest_clock_parse(text, now, out) || ago_parse(text, now, out))
        return 0;
    *out = now;
    return strcasecmp(text, "now") == 0 ? 0 : refuse(text, err);
}

int moment_parse(const char *text, int64_t now, int64_t *out, struct error *err)
{
    int status = any_parse(text, now, out, err);
    if (status < 0 || *out <= now)
        return status;
    return error_set(err, -ERANGE, "\"%.60s\" is in the future: it is %s now", text,
                     moment_format(now, "%F %T %Z").text);
}
