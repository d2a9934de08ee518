/* The tables that `detect` reads. */
#include <math.h>

#include "base/plain_text.h"
#include "cli/detect/outcome.h"
#include "tests/fuzz/fuzz.h"

static const struct sheet_options choices[] = {
    {0},
    {.time_column = "1", .value_column = "3"},
    {.time_column = "time", .value_column = "value", .series = "n1"},
    {.decimal_mark = ',', .date_order = ORDER_DMY},
    {.decimal_mark = '.', .date_order = ORDER_MDY, .time_unit_sec = 0.001},
    {.kind = "count"},
    {.kind = "gauge"},
    {.series = "n1"},
};

static void trace_require_sound(const struct trace *trace, const struct buffer *text)
{
    require(trace->count + trace->gaps <= text->size);
    require(isfinite(trace->step_sec) && trace->step_sec >= 0 && is_printable(trace->title));
    for (size_t i = 0; i < trace->count; i++) {
        const struct trace_row *row = &trace->rows[i];
        require(isfinite(row->value) && fabs(row->time) < 1e18);
        require(i == 0 || row[-1].time <= row->time);
    }
}

/* A byte that chooses the options and the rule, and then the file. */
static bool table_run(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append(&text, input.next, input.left);
    if (plain_text_decode(&text) < 0)
        return false;
    CLEANUP(free) char *exact = strdup(buffer_text(&text));
    CLEANUP(trace_deinit) struct trace trace = {0};
    struct error err = {""};
    if (!is_taken(trace_read(exact, &choices[choice % ARRAY_SIZE(choices)], &trace, &err), &err))
        return false;
    trace_require_sound(&trace, &text);
    struct recipe recipe;
    struct recipe_words words = {.duration = choice & 16 ? "3rows" : NULL,
                                 .above = choice & 8 ? "2" : NULL};
    require(recipe_read(&words, &recipe, NULL) == 0);
    struct outcome outcome = {.shifts = json_array()};
    is_taken(outcome_find(&trace, &recipe, &outcome, &err), &err);
    require(json_array_size(outcome.shifts) <= trace.count);
    json_decref(outcome.shifts);
    return true;
}

static void tables_sow(struct seeds *seeds)
{
    struct buffer step = {0}, wide = {0};
    buffer_append_text(&step, "0");
    for (int row = 0; row < 150; row++)
        buffer_printf(&step, "%d,%d\n", row * 60, (row < 120 ? 10 : 50) + row % 3);
    seeds_take(seeds, &step);
    buffer_append_text(&wide, "0\xff\xfe");
    for (const char *letter = "t\tv\r\n1\t2\r\n2\t3\r\n"; *letter; letter++)
        buffer_append(&wide, (char[]){*letter, 0}, 2);
    seeds_take(seeds, &wide);
}

static bool cell_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    double number;
    for (const char *mark = ".,"; *mark; mark++)
        require(!cell_number(text, *mark, &number) || isfinite(number));
    require(!cell_time_number(text, &number) || isfinite(number));
    unsigned orders = cell_date_orders(text);
    for (unsigned order = ORDER_DMY; order <= ORDER_YMD; order *= 2) {
        struct date date;
        if (orders & order) {
            require(cell_date(text, order, &date) && date.count >= 0 && date.count <= 2);
            require(date.fraction >= 0 && date.fraction <= 1);
        }
    }
    return cell_kind(text) != CELL_TEXT;
}

static const struct fuzz_parser parsers[] = {
    {"table", table_run,
     TEXTS("0time,value\n1700000000,1.5\n1700000060,NaN\n1700000120,\"1,234.5\"\n",
           "3\xef\xbb\xbfsep=;\nZeit;Wert\r\n26.10.2025 02:30;1.234,5\r\n26.10.2025 02:10;2,5\r\n",
           "0         sum\n\n1700000000: 1.0e+00\n1700000015: -nan\n1700000030: 2.0e+00\n",
           "2# host,time,value\nn1,2025-01-02T03:04:05Z,7%\nn2,2025-01-02T03:04:05Z,8%\n",
           "4Linux 6.1 (n1)\n\n01/02/25 11:59:01 PM 3.5\n01/03/25 12:00:01 AM 4\nAverage: 3\n",
           "5time,seconds,value,state,coverage\n2025-01-02T03:04:00+01:00,60,9,exact,1\n",
           "9a|b|c\n3|x|1\n2|\"y\"\"\n\"|5\n1|z|7\n1|z|7\n0|z|9\n"),
     tables_sow},
    {"cell", cell_run,
     TEXTS("1'234.5 MB", "-1 234,5e3", "N/A", "1700000000:", "Thu Jan  2 03:04:05 2025",
           "2 Jan 2025 3:04 PM", "2025/01/02 03:04:05.678 +0100", "20250102T030405")},
};
FUZZ_TARGET(csv, parsers);
