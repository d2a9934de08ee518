/* Each measure of efficiency against its bars, and the values that must not count. */
#include "tests/unit/alerts/node.h"

static const struct {
    const char *metric;
    double ipc, before, after; /* as they are planted */
    double reported;           /* 0 if it is no finding */
} shifts[] = {
    {"llc_mpki", 1, 4, 8, 8},
    {"llc_mpki", 1, 4, 5, 0},
    {"llc_mpki", 1, 0.2, 0.8, 0},
    {"llc_mpki", 1, 8, 4, 0},
    {"branch_misses", 1, 5, 8, 8},
    {"branch_misses", 1, 5, 6.2, 0},
    {"branch_misses", 1, 0.3, 0.9, 0},
    {"major_faults", 1, 30, 300, 100}, /* for 3 billion instructions a second */
    {"major_faults", 1, 300, 480, 0},
    {"major_faults", 1, 3, 30, 0},
    {"major_faults", 0, 30, 300, 300},
    {"major_faults", 0, 3, 30, 0},
};

TEST_LOOP(misses_and_major_faults_must_pass_both_bars, ARRAY_SIZE(shifts))
{
    NODE(node, "");
    const char *metric = shifts[_i].metric;
    struct program *web = node_service(node, "web.service");
    double *planted = strcmp(metric, "llc_mpki") == 0        ? &web->llc_mpki
                      : strcmp(metric, "branch_misses") == 0 ? &web->branch_mpki
                                                             : &web->major_faults;
    web->ipc = shifts[_i].ipc;
    *planted = shifts[_i].before;
    node_run(node, 60);
    ck_assert_str_ne(node_state(node, metric), "");
    *planted = shifts[_i].after;
    node_run(node, 40);
    assert_news(node, shifts[_i].reported > 0 ? 1u : 0u);
    if (node->news_count == 0)
        return;
    ck_assert_str_eq(node->news[0].metric, metric);
    ck_assert_double_eq_tol(node->news[0].after, shifts[_i].reported, shifts[_i].reported / 20);
    *planted = shifts[_i].before;
    node_run(node, 40);
    assert_news(node, 2);
    ck_assert_int_eq(node->news[1].state, FINDING_RECOVERED);
}

TEST_LOOP(a_value_of_low_coverage_is_a_gap, 4)
{
    NODE(node, _i < 2 ? "" : "workloads = false  rule slow { metric = ipc job = \"web*\" }");
    struct program *web = node_service(node, "web.service");
    web->ipc = 2;
    node_run(node, 60);
    web->ipc = 1;
    web->ipc_coverage = _i % 2 ? 0.15 : 0.05;
    node_run(node, 25);
    assert_news(node, _i % 2 ? 1u : 0u);
}

TEST_LOOP(part_of_a_window_counts_only_if_it_is_most_of_a_run, 3)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->ipc = 2;
    node_run(node, 60);
    web->ipc = 1;
    web->absence = 0.5;
    /* It only begins; it ends a long run; it is all of a short one. */
    for (int i = 0; i < 25; i++) {
        node_rerun(node, web, "1e2e");
        web->job.start -= _i == 1 ? 600 : 0;
        web->job.end = _i ? (double)node->now + 30 : 0;
        node_run(node, 1);
    }
    assert_news(node, _i == 2 ? 1u : 0u);
}

TEST(a_service_that_runs_another_program_has_not_regressed)
{
    NODE(node, "");
    struct program *cron = node_service(node, "cron.service");
    COSTS(cron, {"[unknown]", 1});
    cron->ipc = 2;
    node_run(node, 60);
    TEXT_COPY(cron->path, "/usr/bin/find");
    cron->build = "7806";
    cron->ipc = 0.6;
    node_run(node, 40);
    assert_news(node, 0);
}

TEST_LOOP(two_programs_of_like_size_are_no_change_of_build, 4)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->helper_share = 1;
    node_run(node, 60);
    web->costs[1].time = 6;
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].build_after, "");
}
