#include <string.h>

#include "cli/shared/job_table.h"
#include "cli/shared/layout.h"
#include "cli/shared/table.h"
#include "tests/unit/unit.h"

static void assert_table(int width, const char *expected)
{
    CLEANUP(table_deinit) struct table table = {0};
    table_add_column(&table, (struct column){.title = "ID", .fit = FIT_SPILL});
    table_add_column(&table, (struct column){.title = "NAME", .fit = FIT_CUT});
    table_add_column(&table, (struct column){.title = "N", .is_right = true});
    table_add_column(&table, (struct column){.title = "SPARE", .spare = 1});
    const char *cells[] = {
        "7", "größe\033[2J", "12345", "", "0123456789abcdefgh", "a rather long name!", "6", "x"};
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
        table_add_cell(&table, "%s", cells[i]);
    CLEANUP(buffer_deinit) struct buffer out = {0};
    table_show(&table, width, &out);
    ck_assert_str_eq(buffer_text(&out), expected);
}

TEST(a_table_with_room_is_whole_aligned_and_printable)
{
    assert_table(0, "ID                  NAME                     N  SPARE\n"
                    "7                   größe?[2J            12345  -\n"
                    "0123456789abcdefgh  a rather long name!      6  x\n");
}

TEST(a_narrow_table_cuts_names_and_spare_columns_but_no_id_or_number)
{
    assert_table(26, "ID         NAME          N\n"
                     "7          größe?[2J 12345\n"
                     "0123456789abcdefgh\n"
                     "           a rath...     6\n");
}

TEST(times_and_numbers_round_into_the_next_unit)
{
    ck_assert_str_eq(show_time_spent(0.416).text, "0.42s");
    ck_assert_str_eq(show_time_spent(59.7).text, "1m00s");
    ck_assert_str_eq(show_time_spent(3 * 3600 + 300).text, "3h05m");
    ck_assert_str_eq(show_time_spent(12 * 86400 + 4 * 3600).text, "12d04h");
    ck_assert_str_eq(show_short_number(999.7).text, "1k");
    ck_assert_str_eq(show_short_number(-1234567).text, "-1.23M");
}

static json_t *cpu(const char *state, double seconds)
{
    return json_pack("{s{sf ss sf}}", "cpu_seconds", "value", seconds, "state", state, "coverage",
                     1.0);
}

static json_t *job(const char *id, const char *found_by, double seconds, double gap,
                   json_t *metrics)
{
    return json_pack("{ss ss ss ss ss si sf sf so}", "id", id, "scheduler", "slurm", "user", "ann",
                     "state", "running", "found_by", found_by, "start", 3600, "seconds", seconds,
                     "gap_seconds", gap, "metrics", metrics);
}

TEST(the_list_of_jobs_marks_what_is_in_doubt)
{
    setenv("TZ", "UTC", 1);
    CLEANUP(json_decref)
    json_t *jobs = json_pack("[o o o]", job("1", "cgroup", 100, 0, cpu("exact", 150)),
                             job("2", "environment", 40, 20, cpu("estimated", 10)),
                             job("3", "cgroup", 5, 0, cpu("denied", 0)));
    CLEANUP(buffer_deinit) struct buffer out = {0};
    job_table_show(jobs, true, 4000, 80, &out);
    ck_assert_str_eq(buffer_text(&out),
                     "ID  SCHED   USER  NAME  STATE        START  ELAPSED     CPU  CORES\n"
                     "1   slurm   ann   -     running?  01:00:00    1m40s   2m30s   1.50\n"
                     "2   slurm*  ann   -     running?  01:00:00   !1m00s  ~10.0s  ~0.25\n"
                     "3   slurm   ann   -     running?  01:00:00    5.00s       -      -\n"
                     "* found by its processes' environment, as it has no cgroup\n"
                     "? when the agent last saw it; it may have ended since\n"
                     "! not watched all that time, so it may have used more\n"
                     "~ scaled or estimated\n");
}

TEST(the_cores_of_a_short_job_are_its_share_of_the_whole_span)
{
    CLEANUP(json_decref)
    json_t *span = json_pack("{sf so s[o] s{so} s{so} s{so}}", "seconds", 60.0, "metrics",
                             cpu("exact", 54), "jobs", job("1", "cgroup", 15, 0, cpu("exact", 30)),
                             "other_jobs", "metrics", cpu("exact", 15), "system", "metrics",
                             cpu("exact", 6), "unattributed", "metrics", cpu("exact", 3));
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    catalogue_add(catalogue, &(struct metric){"cpu_seconds", METRIC_COUNT, "system", "", "", ""},
                  NULL);
    CLEANUP(buffer_deinit) struct buffer out = {0};
    job_table_show_shares(span, catalogue, 80, &out);
    ck_assert_str_eq(buffer_text(&out), "ID              SCHED  USER  NAME    CPU  CORES\n"
                                        "1               slurm  ann   -     30.0s   0.50\n"
                                        "[other jobs]                       15.0s   0.25\n"
                                        "[system]                           6.00s   0.10\n"
                                        "[unattributed]                     3.00s   0.05\n"
                                        "whole node                         54.0s   0.90\n");
}

TEST(a_list_of_pods_fits_80_columns_with_their_whole_ids)
{
    const char *id = "0f6d3c1e-5b7a-4e0c-9d21-7a3b8c9e4f10";
    CLEANUP(json_decref)
    json_t *jobs = json_pack("[o]", job(id, "cgroup", 4000, 9, cpu("scaled", 9e4)));
    json_t *pod = json_array_get(jobs, 0);
    json_object_update_new(pod, json_pack("{ss ss ss}", "scheduler", "kubernetes", "user",
                                          "service-account", "name", "ingest-worker-7d9f"));
    json_t *metrics = json_object_get(pod, "metrics");
    json_object_set_new(metrics, "ipc", json_pack("{sf ss}", "value", 1.5, "state", "scaled"));
    CLEANUP(buffer_deinit) struct buffer out = {0};
    job_table_show(jobs, false, 200000, 80, &out);
    assert_contains(out.data, id);
    assert_contains(out.data, "~22.50 ~1.50\n");
    assert_contains(out.data, "No room for NAME");
    for (char *rest = out.data, *line; (line = strsep(&rest, "\n"));)
        ck_assert_msg(show_width(line) <= 80, "too wide: %s", line);
}
