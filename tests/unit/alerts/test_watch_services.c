/* What a service's changes mean. Each case runs saturated and at a fixed rate, with some seeds. */
#include "tests/unit/alerts/node.h"

#ifndef SEEDS
#define SEEDS 4
#endif

static struct program *service_learn(struct node *node, int run)
{
    struct program *web = node_service(node, "web.service");
    web->rate = run % 2 ? 0.05 : 0;
    node_run(node, 60);
    return web;
}

static void assert_function(const struct node *node, const char *function)
{
    assert_news(node, 1);
    ck_assert_int_eq(node->news[0].kind, FINDING_FUNCTION);
    ck_assert_str_eq(node->news[0].function, function);
    ck_assert_str_eq(node->news[0].job.id, "web.service");
}

TEST_LOOP(a_slower_build_is_one_finding_with_its_evidence, SEEDS)
{
    NODE(node, "");
    struct program *web = service_learn(node, _i);
    uint64_t old_run = web->job.run;
    int64_t swapped_at = node->now;
    node_rerun(node, web, "7806");
    web->costs[1].time = 6;
    node_run(node, 16);
    assert_function(node, "render");
    const struct finding *f = &node->news[0];
    ck_assert_double_eq_tol(f->before, 20, 2);
    ck_assert_double_eq_tol(f->after, 43, 3);
    ck_assert_int_eq(f->since, swapped_at);
    ck_assert_int_eq(f->usual_to, swapped_at);
    ck_assert_uint_eq(f->usual_run, old_run);
    ck_assert_str_eq(f->build_before, "1e2e");
    ck_assert_str_eq(f->build_after, "7806");
    ck_assert_double_eq(window_get(node->window, "regressions").number, 1);
    assert_contains(node->window->readings[node->catalogue->count - 1].text, "render");

    node_run(node, 40);
    node_rerun(node, web, "1e2e");
    web->costs[1].time = 2;
    node_run(node, 60);
    assert_news(node, 2);
    ck_assert_uint_eq(node->news[1].id, f->id);
    ck_assert_int_eq(node->news[1].state, FINDING_RECOVERED);
    ck_assert_double_eq_tol(node->news[1].after, 43, 4);
    ck_assert_str_eq(node->window->readings[node->catalogue->count - 1].text, "(none)");
}

TEST_LOOP(a_spike_at_the_end_of_the_only_earlier_run_leaves_it_to_compare_with, SEEDS)
{
    NODE(node, "");
    struct program *web = service_learn(node, _i);
    uint64_t old_run = web->job.run;
    web->costs[1].time = 0.1;
    node_run(node, 1);
    node_rerun(node, web, "7806");
    web->costs[1].time = 6;
    node_run(node, 20);
    assert_function(node, "render");
    ck_assert_uint_eq(node->news[0].usual_run, old_run);
}

TEST_LOOP(one_of_two_functions_slows_and_recovers_twice_with_no_restart, SEEDS)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->rate = _i % 2 ? 0.05 : 0;
    COSTS(web, {"main;parse", 7}, {"main;render", 3});
    node_run(node, 60);
    for (size_t round = 0; round < 2; round++) {
        web->costs[1].time = 9;
        node_run(node, 50);
        assert_news(node, 2 * round + 1);
        ck_assert_str_eq(node->news[2 * round].function, "render");
        ck_assert_str_eq(node->news[2 * round].build_after, "");
        web->costs[1].time = 3;
        node_run(node, 60);
        assert_news(node, 2 * round + 2);
    }
}

TEST_LOOP(short_windows_with_few_samples_are_pooled, SEEDS)
{
    CLEANUP(node_destroy) struct node *node = node_create("", 1, _i + 1);
    node->frequency = _i % 4 < 2 ? 19 : 99;
    struct program *web = service_learn(node, _i);
    node_run(node, 120);
    node_rerun(node, web, "7806");
    web->costs[1].time = 10;
    node_run(node, 70);
    assert_function(node, "render");
}

TEST_LOOP(a_change_of_the_sampling_rate_opens_and_closes_nothing, SEEDS)
{
    NODE(node, "");
    struct program *web = service_learn(node, _i);
    static const double rates_hz[] = {1, 19, 3, 1};
    for (size_t i = 0; i < ARRAY_SIZE(rates_hz); i++) {
        node->frequency = rates_hz[i];
        node_run(node, 50);
    }
    assert_news(node, 0);
    node_rerun(node, web, "7806");
    web->costs[1].time = 6;
    node_run(node, 40);
    assert_function(node, "render");
    for (size_t i = 1; i < ARRAY_SIZE(rates_hz); i++) {
        node->frequency = rates_hz[i];
        node_run(node, 40);
    }
    assert_news(node, 1);
}

TEST_LOOP(a_new_function_is_named_and_not_the_library_that_it_calls, SEEDS)
{
    NODE(node, "");
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
    struct program *web = node_service(node, "web.service");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        web->costs[i] = (struct cost){names[i], 1.5 - 0.1 * (double)i};
    web->rate = _i % 2 ? 0.05 : 0;
    node_run(node, 60);
    web->costs[12] = (struct cost){"main;audit;memcpy@libc.so.6", 2};
    web->costs[13] = (struct cost){"main;audit;write@libc.so.6;vfs_write@[kernel]", 2};
    node_run(node, 20);
    assert_function(node, "audit");
    ck_assert_double_lt(node->news[0].before, 1);
}

TEST_LOOP(a_large_rename_does_not_hide_a_slower_function, SEEDS)
{
    NODE(node, "");
    struct program *web = service_learn(node, _i);
    node_rerun(node, web, "7806");
    COSTS(web, {"main;parse", 3}, {"main;render", 4}, {"main;persist", 4}, {"main;log", 1});
    node_run(node, 20);
    assert_function(node, "render");
}

TEST(a_rust_function_keeps_its_past_when_its_hash_changes)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->costs[1].stack = "main;web::render::h0123456789abcdef";
    node_run(node, 60);
    node_rerun(node, web, "7806");
    web->costs[1] = (struct cost){"main;web::render::hfedcba9876543210", 6};
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_double_eq_tol(node->news[0].before, 20, 2);
}

static void change_harmlessly(struct program *web, int how)
{
    switch (how) {
    case 0: /* a rename */
        web->costs[2].stack = "main;persist";
        break;
    case 1: /* inlining */
        COSTS(web, {"main;parse", 7}, {"main;render", 2}, {"main;log", 1});
        break;
    case 2: /* part of a cost moves */
        COSTS(web, {"main;parse", 3}, {"main;render", 5}, {"main;store", 1}, {"main;log", 1});
        break;
    case 3: /* another function gets faster */
        web->costs[2].time = 0.5;
        break;
    case 4: /* more load */
        web->rate = 0.15;
        break;
    case 5: /* names are lost */
        web->costs[0].stack = web->costs[2].stack = "[unknown]";
        break;
    case 6: /* another program */
        COSTS(web, {"run;think", 6}, {"run;talk", 4});
        break;
    default: /* two functions become one */
        COSTS(web, {"main;handle", 7}, {"main;render", 2}, {"main;log", 1});
    }
}

TEST_LOOP(harmless_changes_raise_nothing, 8 * MAX(SEEDS / 2, 2))
{
    NODE(node, "");
    struct program *web = service_learn(node, _i / 8);
    node_rerun(node, web, "7806");
    change_harmlessly(web, _i % 8);
    node_run(node, 50);
    assert_news(node, 0);
}

TEST_LOOP(cpu_seconds_tell_which_of_two_functions_changed, SEEDS)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->rate = 0.08;
    COSTS(web, {"main;parse", 7}, {"main;render", 3});
    node_run(node, 60);
    web->costs[0].time = 3;
    node_run(node, 50);
    assert_news(node, 0);
}

TEST_LOOP(spikes_idle_stretches_and_another_sampling_event_raise_nothing, SEEDS)
{
    NODE(node, "");
    struct program *web = service_learn(node, _i);
    web->costs[1].time = 20;
    node_run(node, 4);
    web->costs[1].time = 2;
    web->is_idle = true;
    node_run(node, 40);
    ck_assert_str_eq(node_state(node, "function_share"), "idle");
    web->is_idle = false;
    node_run(node, 30);
    node->event = "cache-misses";
    web->costs[1].time = 8;
    node_run(node, 10);
    ck_assert_str_eq(node_state(node, "function_share"), "learning");
    node_run(node, 40);
    assert_news(node, 0);
}

TEST_LOOP(faults_lead_the_finding_that_they_cause, SEEDS)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    web->faults = 10e3;
    web->ipc = _i % 2 ? 1.5 : 0;
    node_run(node, 60);
    web->faults = 2e6;
    web->ipc *= 0.7;
    web->costs[4] = (struct cost){"main;store;handle_mm_fault@[kernel]", 5};
    node_run(node, 60);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].metric, "page_faults");
    ck_assert_str_eq(node->news[0].function, "store");
    assert_contains(node->news[0].units, _i % 2 ? "instructions" : "CPU second");
}

TEST_LOOP(a_fall_of_ipc_names_no_function_if_none_stands_out, SEEDS)
{
    NODE(node, "");
    node->frequency = _i % 2 ? 19 : 0;
    struct program *web = node_service(node, "web.service");
    web->ipc = 2;
    node_run(node, 60);
    web->ipc = 1.4;
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].metric, "ipc");
    ck_assert_str_eq(node->news[0].function, "");
    ck_assert_double_eq_tol(node->news[0].after, 1.4, 0.05);
}

TEST(a_second_cause_is_a_second_finding)
{
    NODE(node, "");
    struct program *web = service_learn(node, 0);
    web->costs[1].time = 6;
    node_run(node, 50);
    web->costs[3].time = 6;
    node_run(node, 30);
    ck_assert_uint_ge(node->news_count, 2);
    ck_assert_str_eq(node->news[1].function, "log");
    ck_assert_uint_eq(watch_open_count(node->watch), 2);
}

TEST_LOOP(a_finding_is_accepted_in_time_or_on_request_or_lapses, 4)
{
    NODE(node, _i == 0 ? "accept_after = 30m" : "");
    struct program *web = service_learn(node, 0);
    web->costs[1].time = 6;
    node_run(node, 20);
    assert_function(node, "render");
    ck_assert_int_eq(watch_accept(node->watch, 5), -ENOENT);
    if (_i == 1)
        ck_assert_int_eq(watch_accept(node->watch, node->news[0].id), 0);
    if (_i == 2)
        node_end(node, web);
    if (_i == 3)
        node_restart(node, "ignore = {\"web*\"}");
    node_run(node, 70);
    assert_news(node, 2);
    ck_assert_int_eq(node->news[1].state, _i < 2 ? FINDING_ACCEPTED : FINDING_LAPSED);
    ck_assert_int_gt(node->news[1].closed_at, node->news[1].detected_at);
}

TEST_LOOP(the_section_sets_effect_and_duration, 3)
{
    const char *const configs[] = {"min_effect = \"60%\"", "duration = 45m", "workloads = false"};
    NODE(node, configs[_i]);
    struct program *web = service_learn(node, 0);
    web->costs[1].time = 6;
    node_run(node, 40);
    assert_news(node, 0);
    node_run(node, 10);
    assert_news(node, _i == 1 ? 1u : 0u);
}

TEST_LOOP(samples_without_mappings_do_not_thin_the_shares, 2)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    COSTS(web, {"main;parse", 4}, {"main;render", 2}, {"main;store", 4},
          {"[unknown]@[unknown]", 6});
    node_run(node, 60);
    COSTS(web, {"main;parse", 4}, {"main;render", 12}, {"main;store", 4});
    node_rerun(node, web, "7806");
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].function, "render");
    ck_assert_double_eq_tol(node->news[0].before, 20, 3);
}
