/* The wall clock is set back, or the agent has been away. */
#include "tests/unit/alerts/node.h"

#define YEAR_SECONDS (365 * 86400)

TEST_LOOP(a_finding_lapses_though_the_clock_was_set_back, 2)
{
    NODE(node, _i ? "workloads = false  rule few { metric = ipc below = 1 job = \"web*\" }" : "");
    struct program *web = node_service(node, "web.service");
    web->ipc = 2;
    node_run(node, 60);
    web->ipc = 0.5;
    node_run(node, 20);
    assert_news(node, 1);
    node_end(node, web);
    node->now -= YEAR_SECONDS;
    node_run(node, 35);
    assert_news(node, 2);
    ck_assert_int_eq(node->news[1].state, FINDING_LAPSED);
    ck_assert_int_ge(node->news[1].closed_at, node->news[1].detected_at);
}

TEST_LOOP(a_regression_is_found_after_the_clock_was_set_back, 2)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    node_run(node, 60);
    web->costs[1].time = 6;
    node_run(node, 30);
    web->costs[1].time = 2;
    node_run(node, 60);
    assert_news(node, 2);
    /* It begins after the step, or five windows before it. */
    int64_t since = node->now - YEAR_SECONDS;
    web->costs[3].time = 6;
    node_run(node, 5 * _i);
    node_restart(node, "");
    node->now -= YEAR_SECONDS;
    node_run(node, 20);
    assert_news(node, 3);
    ck_assert_str_eq(node->news[2].function, "log");
    ck_assert_int_eq(node->news[2].since, since);
}

TEST(a_limits_duration_does_not_span_the_agents_downtime)
{
    NODE(node, "rule bus { metric = mem_bytes_per_sec above = 9G }");
    node->bandwidth = 10e9;
    node_run(node, 2);
    int64_t back_at = node->now += 86400;
    node_run(node, 3);
    assert_news(node, 1);
    ck_assert_int_eq(node->news[0].since, back_at);
}
