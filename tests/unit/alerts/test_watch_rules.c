#include "alerts/quantity.h"
#include "tests/unit/alerts/node.h"

#define FAULTS_RULE                                                                                \
    "workloads = true  ignore = {\"*\"}\nrule faults { metric = page_faults direction = up }"
#define BANDWIDTH_RULE                                                                             \
    "rule bus { metric = mem_bytes_per_sec above = 180G duration = 5m severity = critical }"

TEST_LOOP(a_rule_on_the_node_names_the_job_that_changed_and_not_the_largest, 2)
{
    NODE(node, _i ? FAULTS_RULE : "rule faults { metric = page_faults }");
    node_service(node, "db.service")->faults = 5e6;
    struct program *web = node_service(node, "web.service");
    web->faults = 1e5;
    node_run(node, 60);
    web->faults = 5e5;
    struct program *solver = node_batch(node, 500, "/opt/solver", "wing");
    COSTS(solver, {"main;solve", 7}, {"main;checkpoint;clear_page@[kernel]", 3});
    solver->faults = 36e5;
    node_run(node, 20);
    const struct finding *f = node->news[0].rule[0] ? &node->news[0] : &node->news[1];
    ck_assert_str_eq(f->rule, "faults");
    ck_assert_str_eq(f->units, "faults/sec");
    ck_assert_double_eq_tol(f->before, 510e3, 20e3);
    ck_assert_str_eq(f->job.id, solver->job.id);
    ck_assert_double_eq_tol(f->job_percent, 90, 6);
    ck_assert_str_eq(f->function, "checkpoint");
}

TEST(a_change_that_all_share_names_nobody)
{
    NODE(node, FAULTS_RULE);
    struct program *one = node_service(node, "a.service"), *two = node_service(node, "b.service");
    one->faults = two->faults = 1e5;
    node_run(node, 60);
    one->faults = two->faults = 3e5;
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_uint_eq(node->news[0].job.run, RUN_UNATTRIBUTED);
    ck_assert_str_eq(node->news[0].function, "");
}

TEST(a_ratio_of_the_node_is_charged_to_the_job_that_pulls_it)
{
    NODE(node, "rule slow { metric = ipc direction = down }");
    node_service(node, "db.service")->ipc = 2;
    node_run(node, 60);
    node_batch(node, 500, "/opt/fine", "fine")->ipc = 2;
    node_batch(node, 500, "/opt/stream", "stream")->ipc = 0.2;
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].job.name, "stream");
}

TEST(a_limit_needs_its_duration_and_does_not_flap)
{
    NODE(node, BANDWIDTH_RULE);
    node_run(node, 3);
    ck_assert_str_eq(node_state(node, "mem_bytes_per_sec"), "missing");
    const struct {
        double bandwidth;
        int windows;
        size_t news;
    } steps[] = {{190e9, 4, 0}, {100e9, 1, 0}, {190e9, 4, 0}, {190e9, 1, 1},
                 {178e9, 9, 1}, {160e9, 2, 1}, {160e9, 1, 2}};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        node->bandwidth = steps[i].bandwidth;
        node_run(node, steps[i].windows);
        assert_news(node, steps[i].news);
    }
    ck_assert_int_eq(node->news[0].severity, FINDING_CRITICAL);
    ck_assert_double_eq(node->news[0].before, 180e9);
    ck_assert_int_eq(node->news[1].state, FINDING_RECOVERED);
}

TEST(a_limit_is_accepted_only_on_request_and_until_it_recovers)
{
    NODE(node, "accept_after = 10m\n" BANDWIDTH_RULE);
    node->bandwidth = 190e9;
    node_run(node, 40);
    assert_news(node, 1);
    ck_assert_int_eq(watch_accept(node->watch, node->news[0].id), 0);
    node_run(node, 20);
    assert_news(node, 2);
    ck_assert_str_eq(node_state(node, "mem_bytes_per_sec"), "accepted");
    node->bandwidth = 1e9;
    node_run(node, 3);
    node->bandwidth = 190e9;
    node_run(node, 5);
    assert_news(node, 3);
    node_restart(node, "");
    node_run(node, 1);
    ck_assert_int_eq(node->news[3].state, FINDING_LAPSED);
}

TEST(a_rule_with_a_job_sums_each_workload_that_fits)
{
    NODE(node, "workloads = false\nrule many { metric = page_faults above = 15k job = \"wi*\" }");
    node_service(node, "db.service")->faults = 9e5;
    node_batch(node, 500, "/opt/solver", "wing")->faults = 1e5;
    node_run(node, 10);
    assert_news(node, 0);
    node_batch(node, 500, "/opt/solver", "wing")->faults = 1e5;
    node_run(node, 3);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].workload, "u500/solver");
    ck_assert_double_eq_tol(node->news[0].after, 20e3, 1e3);
}

static const char *const refusals[][2] = {
    {"rule a { metric = page_fault }", "a.conf:2: rule a: there is no metric \"page_fault\"; did"},
    {"rule a { metric = perf_ipc }", "did you mean \"ipc\""},
    {"rule a { above = 1 }", "needs metric"},
    {"rule a { metric = regression_text }", "is a text"},
    {"rule a { metric = regressions }", "comes from the rules"},
    {"rule a { metric = regressions job = x }", "a job has no metric"},
    {"rule a { metric = ipc\n above = 1\n below = 2 }", "a.conf:4: rule a: above and below"},
    {"rule a { metric = ipc below = 1 direction = up }", "below and direction"},
    {"rule a { metric = ipc above = 1m }", "rule a: above: \"1m\" is not a number"},
    {"rule a { metric = ipc above = nan }", "is not a number"},
    {"rule a { metric = ipc direction = left }", "not up, down or both"},
    {"rule a { metric = ipc severity = high }", "not warning or critical"},
    {"rule a { metric = ipc duraton = 1m }", "did you mean \"duration\""},
    {"min_effect = 20", "a.conf:2: min_effect: \"20\" is ambiguous; write 20% or 2000%"},
    {"duration = 0", "a.conf:2: duration"},
    {"accept_after = soon", "is not a time"},
};

TEST_LOOP(a_bad_rule_is_refused_with_its_place_and_cause, ARRAY_SIZE(refusals))
{
    NODE(node, "");
    struct error err;
    ck_assert_int_eq(node_configure(node, refusals[_i][0], &err), -EINVAL);
    assert_contains(err.message, refusals[_i][1]);
}

TEST(numbers_take_suffixes)
{
    const struct {
        const char *text;
        double number;
    } cases[] = {{"-2e3", -2e3}, {"20k", 2e4}, {"180 GB/s", 180e9}, {"2Ki", 2048}, {"90%", 90}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        double number;
        ck_assert_int_eq(quantity_parse(cases[i].text, &number, NULL), 0);
        ck_assert_double_eq(number, cases[i].number);
    }
}

TEST(a_job_that_grows_past_a_limit_is_named)
{
    NODE(node, "rule many { metric = page_faults above = 100k }");
    node_service(node, "db.service")->faults = 2e5;
    node_run(node, 40);
    struct program *solver = node_batch(node, 500, "/opt/solver", "wing");
    solver->faults = 7e5;
    node_run(node, 3);
    solver->faults = 9e5;
    node_run(node, 3);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].job.name, "wing");
}

TEST(a_workload_with_a_rules_finding_keeps_its_place)
{
    NODE(node, "rule many { metric = page_faults above = 5k job = wing }");
    node_batch(node, 500, "/opt/solver", "wing")->faults = 1e5;
    node_run(node, 5);
    assert_news(node, 1);
    for (int i = 0; i < 60; i++) {
        char path[32];
        snprintf(path, sizeof path, "/opt/p%d", i);
        node_batch(node, i < 50 ? 500 : 501, path, "other");
    }
    node_run(node, 5);
    assert_news(node, 1);
}
