#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cli/detect/trace.h"
#include "tests/unit/unit.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define T0 1766585100 /* 2025-12-24 14:05:00 UTC */

static void zone_set(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

/* Each has 1234.5 at T0 and 2.5 a minute later. */
static const struct {
    const char *text;
    struct sheet_options options;
} tables[] = {
    {.text = "1766585100,1234.5\n1766585160,2.5"},
    {.text = "time;ipc\n1766585100;1.234,5\n1766585160;2,5\n;\n;\n"},
    {.text = "time\tipc\n1766585100\t1\u00a0234,5\n1766585160\t2,5\n"},
    {.text = "time,ipc\n1766585100,\"1,234.5\"\n1766585130,\n1766585160,2.5\n"},
    {.text = "time | ipc\n1766585100 | 1'234.5\n1766585160 | +2.5\n"},
    {.text = "   sum\n\n1766585040: -nan\n1766585100: 1.2345e+03\n1766585160: 2.5e+00\n"},
    {.text = "  sum  num\n\n1766585100: 1,2345e+03 1,0e+00\n1766585160: 2,5e+00 1,0e+00\n"},
    {"  num  sum\n\n1766585100: 1 1234.5\n1766585160: 1 2.5\n", {.value_column = "sum"}},
    {.text = "Timestamp,n1 ipc  \n2025-12-24T15:05:00+01:00,1234.5\n2025-12-24T15:05:30+01:00,NaN\n"
             "2025-12-24T15:06:00+01:00,2.5\n"},
    {.text = "a.ipc,2025-12-24 14:04:00,\na.ipc,2025-12-24 14:05:00,1234.5\n"
             "a.ipc,2025-12-24 14:06:00,2.5\n"},
    {"a,1766585100,1\na,1766585160,1\nb,1766585100,1234.5\nb,1766585160,2.5\n", {.series = "b"}},
    {.text =
         "sep=,\n\"Time\",\"a \"\"b\"\",\nc\"\n1766585100000,1234.5 ms\n1766585160000,2.5 ms\n"},
    {.text = "1766585100000000,1234.5\n1766585160000000000,2.5\n"},
    {.text = "Load, node 7\nRows,2\n\ntime,load\ns,%\n1766585100,1234.5\n# \"note\n\n"
             "1766585160,2.5\nTotal,1237\n"},
    {"# time x load\n1766585100 0 1234.5\n1766585160\t0\t 2.5\n", {.value_column = "LOAD"}},
    {.text = "t,v\n1766585160,2.5\n1766585100,1234.5\n"},
    {.text = "t,v\n1766585100,1234.5\nt,v\n1766585100,1234.5\n1766585160,2.5\n"},
    {.text = "bytes,time\n1234.5,1766585100\n2.5,1766585160\n"},
    {.text = ",when,v\n0,1766585100,1234.5\n1,1766585160,2.5\n"},
    {.text = "time,host,v\n1766585100,n1,1234.5\n1766585160,n1,2.5\n"},
    {.text = "Date,Time,v\n12/24/2025,2:05 PM,1234.5\n12/24/2025,2:06 PM,2.5\n"},
    {.text = "2025-12-24 14:05:00 1234.5\n2025-12-24 14:06:00 2.5\n"},
    {.text = "24.12.25 14:05;1234,5\n24.12.25 14:06;2,5\n"},
    {.text = "46015.586805556,1234.5\n46015.5875,2.5\n"},
    {"25/12/24 14:05,1234.5\n25/12/24 14:06,2.5\n", {.date_order = ORDER_YMD}},
    {"a,b,c\n1234.5,7,1766585100\n2.5,8,1766585160\n", {.time_column = "3", .value_column = "a"}},
    {.text = "time,value,seconds,min,max,coverage,state,kind\n"
             "1766585100,74070,60,1,1,1,exact,count\n1766585130,9,30,1,1,0.01,scaled,count\n"
             "1766585160,2250,900,1,1,1,exact,count\n1766586060,,0,,,0,not_recorded,count\n"},
    {.text = "time,value,seconds,min,max,coverage,state,kind\n"
             "1766585100,1234.5,60,1,1,1,exact,gauge\n1766585160,2.5,900,1,1,1,exact,gauge\n"},
};

TEST_LOOP(every_form_of_a_table_gives_the_same_rows, ARRAY_SIZE(tables))
{
    zone_set("UTC");
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct error err;
    assert_ok(trace_read(tables[_i].text, &tables[_i].options, &trace, &err), &err);
    ck_assert_uint_eq(trace.count, 2);
    ck_assert_double_eq(trace.rows[0].time, T0);
    ck_assert_double_eq(trace.rows[0].value, 1234.5);
    ck_assert_double_eq(trace.rows[1].value, 2.5);
    ck_assert_double_eq(trace.step_sec, 60);
}

TEST(dates_are_read_in_their_usual_spellings)
{
    static const char *const dates[] = {
        "2025-12-24T14:05Z",
        "2025-12-24 15:05:00.000",
        "2025/12/24 15:05",
        "2025-12-24 19:35:00 +0530",
        "2025-12-24 15:05:00 CET",
        "24/12/2025 15:05",
        "24-12-2025, 15:05",
        "12/24/2025 3:05:00\u202fPM",
        "24 December 2025 15:05",
        "24-Dec-25 15:05",
        "Dec 24, 2025 @ 15:05:00.000",
        "Wed Dec 24 15:05:00 CET 2025",
        "Wed Dec 24 15:05:00 2025",
        "Wed, 24 Dec 2025 14:05:00 GMT",
        "24/Dec/2025:09:05:00 -0500",
        "20251224T140500Z",
        "20251224150500",
        "2025-12-24 16:05 UTC+02:00",
    };
    zone_set(BERLIN);
    for (size_t i = 0; i < ARRAY_SIZE(dates); i++) {
        char text[128];
        snprintf(text, sizeof text, "time;v\n%s;1\n", dates[i]);
        CLEANUP(trace_deinit) struct trace trace = {0};
        struct error err;
        assert_ok(trace_read(text, &(struct sheet_options){0}, &trace, &err), &err);
        ck_assert_msg(trace.count == 1 && trace.rows[0].time == T0, "%s", dates[i]);
    }
}

static void read_plainly(const char *text, struct trace *trace)
{
    struct error err;
    assert_ok(trace_read(text, &(struct sheet_options){0}, trace, &err), &err);
}

TEST(each_word_for_no_value_is_a_gap)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    read_plainly("1,0\n2,\n3,nan\n4,-nan\n5,NaN\n6,U\n7,null\n8,NA\n9,#N/A\n10,inf\n11\n12,−3\n",
                 &trace);
    ck_assert_uint_eq(trace.gaps, 10);
    ck_assert_double_eq(trace.rows[0].value, 0);
    ck_assert_double_eq(trace.rows[1].value, -3);
}

TEST_LOOP(the_hour_that_came_twice_keeps_its_order, 3)
{
    static const char *const texts[] = {
        "26.10.2025 01:30,0\n26.10.2025 02:00,1\n26.10.2025 02:30,2\n26.10.2025 02:00,3\n"
        "26.10.2025 02:30,4\n26.10.2025 03:00,5\n",
        "26.10.2025 03:00,5\n26.10.2025 02:30,4\n26.10.2025 02:00,3\n26.10.2025 02:30,2\n"
        "26.10.2025 02:00,1\n26.10.2025 01:30,0\n",
        "26.10.2025 00:00,0\n26.10.2025 01:00,1\n26.10.2025 02:00,2\n26.10.2025 02:00,3\n"
        "26.10.2025 03:00,4\n26.10.2025 04:00,5\n",
    };
    zone_set(BERLIN);
    CLEANUP(trace_deinit) struct trace trace = {0};
    read_plainly(texts[_i], &trace);
    ck_assert_uint_eq(trace.count, 6);
    for (int i = 0; i < 6; i++) {
        ck_assert_double_eq(trace.rows[i].value, i);
        ck_assert_double_eq(trace.rows[i].time - trace.rows[0].time, i * (_i == 2 ? 3600 : 1800));
    }
}

TEST_LOOP(a_later_row_settles_the_order_of_dates, 3)
{
    static const char *const texts[] = {
        "01/02/2024 23:59,1\n02/02/2024 00:00,1\n",
        "02/01/2024 23:59,1\n02/02/2024 00:00,1\n",
        "01/02/2024 23:59,1\n13/02/2024 00:00,1\n",
    };
    zone_set("UTC");
    CLEANUP(trace_deinit) struct trace trace = {0};
    read_plainly(texts[_i], &trace);
    ck_assert_double_eq(trace.rows[0].time, 1706831940);
}

TEST(a_later_row_settles_the_decimal_mark)
{
    CLEANUP(trace_deinit) struct trace point = {0}, comma = {0};
    read_plainly("1;1.234\n2;0.987\n", &point);
    read_plainly("1;1.234\n2;987,5\n", &comma);
    ck_assert_double_eq(point.rows[0].value, 1.234);
    ck_assert_double_eq(comma.rows[0].value, 1234);
    ck_assert_uint_eq(point.notes.size + comma.notes.size, 0);
}

TEST_LOOP(what_is_assumed_is_said, 4)
{
    static const char *const cases[][2] = {
        {"1;1.234\n2;1.240\n", "line 1: \"1.234\" is read as 1.234; if it is 1234, give --decimal"},
        {"1,5\n2,6\nSum,11\n", "line 3: \"Sum\" is not a time"},
        {"1,5\n2,6\n2,7\n", "lines 2 and 3 have the same time"},
        {"a,1766585100,5\n", "times are from column 2 and values from column 3"},
    };
    CLEANUP(trace_deinit) struct trace trace = {0};
    read_plainly(cases[_i][0], &trace);
    assert_contains(buffer_text(&trace.notes), cases[_i][1]);
}

static const char *const refusals[][2] = {
    {"t,v\n01/02/2024 10:00,1\n01/02/2024 10:01,1\n",
     "line 2: \"01/02/2024 10:00\" may be 01 February 2024 or 02 January 2024; give --date-order"},
    {"13/02/2024,1\n02/14/2024,1\n15/02/2024,1\n", "line 2: \"02/14/2024\" has its day and month"},
    {"13/02/2024,1\n14/02/2024,1\n02/15/2024,1\n", "line 3: \"02/15/2024\" has its day and month"},
    {"1;987\n2;1.234\n", "line 2: \"1.234\" may be 1.234 or 1234; give --decimal"},
    {"1,987\n2,\"1,234\"\n", "line 2: \"1,234\" may be 1234 or 1.234; give --decimal"},
    {"1;1.5\n2;1,5\n", "line 2: \"1,5\" has no decimal point"},
    {"t,v\n1,1,5\n2,1,6\n", "line 2 has 3 cells and the header has 2"},
    {"t,v\n1,950 ms\n2,1.2 s\n", "line 3: \"1.2 s\" has another unit"},
    {"t,v\n1,5\n2,five\n3,5\n", "line 3: \"five\" in column 2 is not a number"},
    {"t,v\n1,5\n2,1e999\n3,5\n", "line 3: \"1e999\""},
    {"t,v\n1,5\nsoon,5\n3,5\n", "line 3: \"soon\" in column 1 is not a time"},
    {"t,v\n2025-02-30,5\n2025-03-01,5\n2025-03-02,5\n", "line 2: \"2025-02-30\""},
    {"2025-03-30 02:30,1\n", "line 1: there was no such time here"},
    {"46015,1\n46016,2\n", "line 1: 46015 may be seconds or a spreadsheet's date"},
    {"a,1766585100,1\nb,1766585100,2\n", "for \"a\" and \"b\"; choose one with --series"},
    {"t,v\n1,5\n2,\"6\n3,7\n", "line 3: a quote is not closed"},
    {"time,value,seconds,min,max,coverage,state\n1,5,60,1,1,1,exact\n", "--kind count"},
    {"v\n1.5\n1.6\n", "line 2: \"1.5\" is not a time and a value"},
    {"<?xml version=\"1.0\"?>\n<xport>\n", "this is XML"},
    {"time,value\n", "too little data"},
};

TEST_LOOP(a_refusal_names_the_line_and_the_cause, ARRAY_SIZE(refusals))
{
    zone_set(BERLIN);
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct error err;
    ck_assert_int_lt(trace_read(refusals[_i][0], &(struct sheet_options){0}, &trace, &err), 0);
    assert_contains(err.message, refusals[_i][1]);
}

TEST(a_damaged_table_gives_ordered_finite_rows_or_a_message)
{
    static const char letters[] = "0123456789,;.:-/\"# \t\nTe\xe2";
    uint64_t seed = 6;
    for (int round = 0; round < 2000; round++) {
        size_t which = unit_random(&seed) % ARRAY_SIZE(tables);
        CLEANUP(free) char *text = strdup(tables[which].text);
        for (int i = 0; i <= round % 4; i++)
            text[unit_random(&seed) % strlen(tables[which].text)] =
                letters[unit_random(&seed) % sizeof letters];
        CLEANUP(trace_deinit) struct trace trace = {0};
        struct error err = {""};
        if (trace_read(text, &tables[which].options, &trace, &err) < 0) {
            ck_assert_str_ne(err.message, "");
            continue;
        }
        for (size_t i = 0; i < trace.count; i++)
            ck_assert(isfinite(trace.rows[i].value) &&
                      trace.rows[i].time >= (i ? trace.rows[i - 1].time : -86400));
    }
}
