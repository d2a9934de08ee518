#include <string.h>
#include <time.h>

#include "base/moment.h"
#include "tests/unit/unit.h"

/* Rules, not names, so that no zone files are needed. The second zone jumps at midnight. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"
#define WINTER "2025-12-24 13:00:00" /* in UTC, as are all answers below */

static void zone_set(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static int64_t utc(const char *text)
{
    struct tm fields = {0};
    ck_assert_ptr_nonnull(strptime(text, "%Y-%m-%d %H:%M:%S", &fields));
    return timegm(&fields);
}

static const struct {
    const char *zone, *now, *text, *moment;
} good[] = {
    {BERLIN, WINTER, "now", WINTER},
    {BERLIN, WINTER, "-10m", "2025-12-24 12:50:00"},
    {BERLIN, WINTER, "10m", "2025-12-24 12:50:00"},
    {BERLIN, WINTER, "-90", "2025-12-24 12:58:30"},
    {BERLIN, WINTER, "1h30m ago", "2025-12-24 11:30:00"},
    {BERLIN, WINTER, "-5000w", "1970-01-01 00:00:00"},
    {BERLIN, WINTER, "14:00", WINTER},
    {BERLIN, WINTER, "14:05", "2025-12-23 13:05:00"},
    {BERLIN, WINTER, "9:05:30", "2025-12-24 08:05:30"},
    {BERLIN, WINTER, "12:30Z", "2025-12-24 12:30:00"},
    {BERLIN, WINTER, "12:30-02:00", "2025-12-23 14:30:00"},
    {BERLIN, WINTER, "today", "2025-12-23 23:00:00"},
    {BERLIN, WINTER, "Yesterday", "2025-12-22 23:00:00"},
    {BERLIN, WINTER, "yesterday 08:15", "2025-12-23 07:15:00"},
    {BERLIN, WINTER, "2025-07-01", "2025-06-30 22:00:00"},
    {BERLIN, WINTER, "2024-02-29T14:05", "2024-02-29 13:05:00"},
    {BERLIN, WINTER, "2025-07-01 14:05:30", "2025-07-01 12:05:30"},
    {BERLIN, WINTER, "2025-07-01T14:05:30.25Z", "2025-07-01 14:05:30"},
    {BERLIN, WINTER, "2025-07-01T14:05+05:30", "2025-07-01 08:35:00"},
    {BERLIN, WINTER, "2025-07-01 14:05 -0800", "2025-07-01 22:05:00"},
    {BERLIN, WINTER, "2025-07-01 14:05:30 CEST", "2025-07-01 12:05:30"},
    {BERLIN, WINTER, "20250701T140530Z", "2025-07-01 14:05:30"},
    {BERLIN, WINTER, "1766581200", WINTER},
    {BERLIN, WINTER, "1766581200.75", WINTER},
    {BERLIN, "2034-01-01 00:00:00", "2001010100", "2033-05-29 20:08:20"},
    {BERLIN, WINTER, "0", "1970-01-01 00:00:00"},
    {BERLIN, WINTER, "@60", "1970-01-01 00:01:00"},
    /* 02:30 did not come on 30 March, and came twice on 26 October. */
    {BERLIN, "2025-03-30 10:00:00", "02:30", "2025-03-29 01:30:00"},
    {BERLIN, "2025-03-30 23:00:00", "02:30", "2025-03-29 01:30:00"},
    {BERLIN, "2025-03-30 22:30:00", "yesterday", "2025-03-29 23:00:00"},
    {BERLIN, "2025-10-26 01:10:00", "02:30", "2025-10-26 00:30:00"},
    {BERLIN, "2025-10-26 10:00:00", "02:30", "2025-10-26 01:30:00"},
    {BERLIN, "2025-10-26 10:00:00", "today", "2025-10-25 22:00:00"},
    {BERLIN, WINTER, "2025-10-26 02:30 CET", "2025-10-26 01:30:00"},
    {HAVANA, WINTER, "2025-03-09", "2025-03-09 05:00:00"},
    {HAVANA, WINTER, "2025-11-02", "2025-11-02 04:00:00"},
};

TEST(times_are_read_in_every_form)
{
    for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
        zone_set(good[i].zone);
        struct error err;
        int64_t moment;
        assert_ok(moment_parse(good[i].text, utc(good[i].now), &moment, &err), &err);
        ck_assert_msg(moment == utc(good[i].moment), "%s is %ld s off", good[i].text,
                      moment - utc(good[i].moment));
    }
}

static const struct {
    const char *text;
    int status;
    const char *message;
} bad[] = {
    {"", -EINVAL, "is not a time"},
    {"-", -EINVAL, "is not a time"},
    {"soon", -EINVAL, "is not a time"},
    {"+10m", -EINVAL, "is not a time"},
    {"25:00", -EINVAL, "is not a time"},
    {"14:60", -EINVAL, "is not a time"},
    {"14:5", -EINVAL, "is not a time"},
    {"2025-02-29", -EINVAL, "is not a time"},
    {"2025-13-01", -EINVAL, "is not a time"},
    {"2025-12-01T", -EINVAL, "is not a time"},
    {"2025-12-01T10:00 PST", -EINVAL, "is not a time"},
    {"12/01/2025", -EINVAL, "is not a time"},
    {"10", -EINVAL, "could mean several times"},
    {"1405", -EINVAL, "could mean several times"},
    {"1766581200000", -EINVAL, "milliseconds"},
    {"2025-03-30T02:30", -EINVAL, "the clocks went forward"},
    {"2025-10-26T02:30", -EINVAL, "2025-10-26T02:30:00+0200 or 2025-10-26T02:30:00+0100"},
    {"2025-12-25", -ERANGE, "in the future: it is 2025-12-24 14:00:00 CET now"},
    {"today 14:01", -ERANGE, "in the future"},
    {"1766581201", -ERANGE, "in the future"},
};

TEST(a_bad_time_is_refused_with_the_reason)
{
    zone_set(BERLIN);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        struct error err;
        int64_t moment;
        int status = moment_parse(bad[i].text, utc(WINTER), &moment, &err);
        ck_assert_msg(status == bad[i].status, "\"%s\" gave %d", bad[i].text, status);
        assert_contains(err.message, bad[i].message);
    }
}

TEST(a_time_that_we_print_is_read_back)
{
    zone_set(BERLIN);
    uint64_t seed = 7;
    for (int i = 0; i < 2000; i++) {
        int64_t planted = utc(WINTER) - (int64_t)(unit_random(&seed) % 40000000), moment;
        struct error err;
        struct moment_text text = moment_format(planted, i % 2 ? "%FT%T%z" : "%F %T %Z");
        assert_ok(moment_parse(text.text, utc(WINTER), &moment, &err), &err);
        ck_assert_int_eq(moment, planted);
    }
}
