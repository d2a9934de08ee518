#include <math.h>
#include <string.h>

#include "cli/history/series.h"
#include "cli/shared/layout.h"
#include "tests/unit/unit.h"

#define NOON 1766577600

static json_t *series_make(const char *kind, int step)
{
    setenv("TZ", "UTC", 1);
    return json_pack("{s{ss ss ss ss} si s[]}", "metric", "name", "faults", "kind", kind, "title",
                     "Faults", "units", "faults", "step", step, "points");
}

static void point_add(json_t *series, int64_t after_noon, double seconds, double value,
                      double least, double most)
{
    json_array_append_new(json_object_get(series, "points"),
                          json_pack("{sI sf sf sf sf ss sf}", "start",
                                    (json_int_t)NOON + after_noon, "seconds", seconds, "value",
                                    value, "min", least, "max", most, "state", "exact", "coverage",
                                    1.0));
}

/* A minute at 8 a second, an idle one, none, a paused one, and half a minute at 8 a second. */
static json_t *eventful_series(void)
{
    json_t *series = series_make("count", 60);
    point_add(series, 0, 60, 480, 120, 720);
    point_add(series, 60, 60, 0, 0, 0);
    json_array_append_new(json_object_get(series, "points"),
                          json_pack("{si si sn ss si}", "start", NOON + 180, "seconds", 60, "value",
                                    "state", "paused", "coverage", 0));
    point_add(series, 240, 30, 240, 240, 240);
    return series;
}

TEST(a_chart_tells_zero_from_a_gap_and_draws_counts_per_second)
{
    CLEANUP(json_decref) json_t *series = eventful_series();
    CLEANUP(buffer_deinit) struct buffer out = {0};
    series_show(series, NULL, 55, false, &out);
    ck_assert_str_eq(buffer_text(&out), "faults: Faults, in faults/sec\n"
                                        "2025-12-24 12:00:00 to 12:04:30 UTC, in steps of 60 s\n"
                                        "\n"
                                        "     12 +^^^^^^^^^^\n"
                                        "        |\n"
                                        "        |\n"
                                        "      9 +\n"
                                        "        |##########                              #####\n"
                                        "        |##########                              #####\n"
                                        "      6 +##########                              #####\n"
                                        "        |##########                              #####\n"
                                        "        |##########                              #####\n"
                                        "      3 +##########                              #####\n"
                                        "        |##########                              #####\n"
                                        "        |##########__________                    #####\n"
                                        "      0 ++---------+---------+---------+---------+----\n"
                                        "       12:00     12:01     12:02     12:03     12:04\n"
                                        "         ^ highest window   blank: no value\n"
                                        "\n"
                                        "Mean 4.8, lowest 0 (12:01:00), highest 12 (12:00:00);\n"
                                        "720 faults in all.\n"
                                        "No value for 60 s (paused), 60 s (not recorded).\n");
}

TEST(csv_leaves_a_gap_empty)
{
    CLEANUP(json_decref) json_t *series = eventful_series();
    CLEANUP(buffer_deinit) struct buffer out = {0};
    series_write_csv(series, &out);
    ck_assert_str_eq(buffer_text(&out), "time,value,seconds,min,max,coverage,state,kind\n"
                                        "1766577600,480,60,120,720,1,exact,count\n"
                                        "1766577660,0,60,0,0,1,exact,count\n"
                                        "1766577720,,0,,,0,not_recorded,count\n"
                                        "1766577780,,60,,,0,paused,count\n"
                                        "1766577840,240,30,240,240,1,exact,count\n");
}

TEST(any_chart_fits_its_width_and_has_times)
{
    uint64_t seed = 11;
    for (int round = 0; round < 150; round++) {
        int step = 1 << (unit_random(&seed) % 20);
        int columns = 40 + (int)(unit_random(&seed) % 200);
        double scale = pow(10, (double)(unit_random(&seed) % 24) - 7);
        CLEANUP(json_decref) json_t *series = series_make("gauge", step);
        for (int64_t i = (int64_t)(unit_random(&seed) % 100) + 2; i > 0; i--) {
            double value = ((double)(unit_random(&seed) % 1000) - round % 3 * 400) * scale;
            point_add(series, -i * step, step, value, value, value);
        }
        CLEANUP(buffer_deinit) struct buffer out = {0};
        series_show(series, "4_1", columns, true, &out);
        assert_contains(out.data, "█");
        assert_contains(out.data, "┬");
        ck_assert_ptr_null(strstr(out.data, "blank"));
        for (char *rest = out.data, *line; (line = strsep(&rest, "\n"));)
            ck_assert_msg(show_width(line) <= columns, "over %d columns: %s", columns, line);
    }
}
