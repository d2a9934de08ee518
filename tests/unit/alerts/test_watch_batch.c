/* Batch jobs, which change all the time, and who counts as the same workload. */
#include <math.h>
#include <stdio.h>

#include "alerts/watch/register.h"
#include "tests/unit/alerts/node.h"

#ifndef BATCH_DAYS
#define BATCH_DAYS 14
#endif

TEST_LOOP(short_runs_learn_together_and_a_slower_build_shows, 3)
{
    NODE(node, "");
    struct program *solver = node_batch(node, 500, "/opt/solver-1.2/solver-1.2", "wing");
    for (int run = 0; run < 24; run++) {
        if (run == 15) {
            TEXT_COPY(solver->path, "/opt/solver-1.3/solver-1.3");
            solver->costs[2].time = 9;
        }
        node_rerun(node, solver, run < 15 ? "1e2e" : "7806");
        node_run(node, 3);
    }
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].workload, "u500/solver");
    ck_assert_str_eq(node->news[0].function, "store");
    ck_assert_str_eq(node->news[0].usual_job, "115");
    ck_assert_str_eq(node->news[0].build_after, "7806");
}

TEST_LOOP(a_run_that_slows_is_a_finding_unless_it_is_another_input_or_phase, 4)
{
    NODE(node, "");
    struct program *solver = node_batch(node, 500, "/opt/solver", "wing");
    if (_i == 2)
        COSTS(solver, {"setup@[label];parse", 3}, {"setup@[label];render", 2});
    node_run(node, 60);
    solver->costs[1].time = 6;
    if (_i == 1)
        node_rerun(node, solver, "1e2e");
    if (_i == 2)
        COSTS(solver, {"solve@[label];parse", 3}, {"solve@[label];render", 6});
    if (_i == 3)
        solver->costs[4] = (struct cost){"main;checkpoint", 60};
    node_run(node, 50);
    assert_news(node, _i == 0 ? 1u : 0u);
}

TEST(a_level_that_a_job_has_had_before_is_no_finding)
{
    NODE(node, "");
    struct program *solver = node_batch(node, 500, "/opt/solver", "wing");
    for (int phase = 0; phase < 6; phase++) {
        solver->costs[1].time = phase % 2 ? 2 : 6;
        node_run(node, 50);
    }
    assert_news(node, 0);
}

TEST(a_rules_job_that_keeps_its_id_is_one_workload_under_any_file_name)
{
    NODE(node, "");
    struct program *web = node_batch(node, 0, "/tmp/fast", "fast");
    TEXT_COPY(web->job.scheduler, "site");
    TEXT_COPY(web->job.id, "web");
    node_run(node, 60);
    node_rerun(node, web, "7806");
    TEXT_COPY(web->path, "/tmp/slow");
    web->costs[1].time = 6;
    node_run(node, 20);
    assert_news(node, 1);
    ck_assert_str_eq(node->news[0].function, "render");
}

/* Each phase of each program has its own functions, and each input weighs them anew. */
static void phase_begin(struct node *node, struct program *program, int phase)
{
    static const char *const stacks[3][3] = {{"main;read", "main;mesh", "main;sort"},
                                             {"main;solve", "main;halo", "main;sort"},
                                             {"main;write", "main;pack", "main;halo"}};
    memset(program->costs, 0, sizeof program->costs);
    for (int i = 0; i < 3; i++)
        program->costs[i] = (struct cost){stacks[phase][i], (3 - i) * (0.4 + node_uniform(node))};
    program->ipc = 0.5 + 2 * node_uniform(node);
    program->faults = pow(10, 3 + 3 * node_uniform(node));
}

static struct program *stranger_start(struct node *node)
{
    static const char *const paths[] = {"/usr/bin/python3.11", "/opt/wrf", "/opt/lmp", "/a.out"};
    char name[32];
    snprintf(name, sizeof name, "try%d", (int)(node_uniform(node) * 12));
    return node_batch(node, 500 + (uid_t)(node_uniform(node) * 3),
                      paths[(int)(node_uniform(node) * 4)], name);
}

TEST(weeks_of_unrelated_and_phased_jobs_raise_nothing)
{
    CLEANUP(node_destroy) struct node *node = node_create("", 600, 11);
    node->frequency = 1.9;
    struct {
        struct program *program;
        int phase, left;
    } slots[2] = {{0}};
    for (int window = 0; window < BATCH_DAYS * 144; window++) {
        for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
            if (slots[i].left-- > 0)
                continue;
            if (slots[i].program && ++slots[i].phase == 3)
                node_end(node, TAKE(slots[i].program));
            if (!slots[i].program) {
                slots[i].program = stranger_start(node);
                slots[i].phase = (int)(node_uniform(node) * 3);
            }
            phase_begin(node, slots[i].program, slots[i].phase);
            slots[i].left = (int)pow(100, node_uniform(node));
        }
        node_run(node, 1);
    }
    assert_news(node, 0);
    ck_assert_uint_gt(watch_count(node->watch).series, 50);
}

TEST(one_users_flood_of_jobs_leaves_the_others_their_baselines)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    struct program *solver = node_batch(node, 501, "/opt/solver", "wing");
    node_run(node, 40);
    node_end(node, web);
    node_end(node, solver);
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 200; i++) {
            char path[32];
            snprintf(path, sizeof path, "/tmp/p%dx%d", round, i);
            node_batch(node, 666, path, "flood");
        }
        node_run(node, 1);
        while (node->program_count > 0)
            node_end(node, node->programs[0]);
    }
    ck_assert_uint_eq(watch_count(node->watch).workloads, REGISTER_SIZE);
    ck_assert_uint_gt(watch_count(node->watch).dropped, 900);
    web = node_service(node, "web.service");
    solver = node_batch(node, 501, "/opt/solver", "wing");
    web->costs[1].time = solver->costs[1].time = 6;
    solver->build = "7806";
    node_run(node, 20);
    assert_news(node, 2);
    CLEANUP(json_decref) json_t *own = watch_list(node->watch, 501);
    ck_assert_uint_eq(json_array_size(own), 5);
}

TEST(one_user_has_only_a_few_open_findings)
{
    NODE(node, "");
    for (char path[] = "/a"; path[1] < 'm'; path[1]++)
        node_batch(node, 666, path, "flood");
    node_run(node, 40);
    for (size_t i = 0; i < node->program_count; i++)
        node->programs[i]->costs[1].time = 6;
    node_run(node, 20);
    assert_news(node, DOCKET_MAX_OF_USER);
    ck_assert_uint_eq(watch_count(node->watch).dropped, 12 - DOCKET_MAX_OF_USER);
}

static const struct {
    const char *scheduler, *id, *name, *path, *workload;
} identities[] = {
    {"systemd", "web.service", "web", "/usr/bin/python3", "web.service"},
    {"systemd", "run-u17.service", "run-u17", "/bin/gzip", "ann/gzip"},
    {"kubernetes", "0a1b", "shop/web-7d4b9c8f6-x2x5k", "/app", "shop/web"},
    {"kubernetes", "0a1b", "shop/redis-cache-0", "/app", "shop/redis-cache"},
    {"slurm", "4_1", "wing", "/opt/2.1/solver-2.1.x (deleted)", "ann/solver.x"},
    {"slurm", "5", "wing", "/ci/solver_3fa9c01d", "ann/solver"},
    {"slurm", "6", "train_17", "/usr/bin/python3.11", "ann/python3/train"},
};

TEST_LOOP(a_workloads_name_outlasts_its_runs, ARRAY_SIZE(identities))
{
    struct job job = {.user = "ann"};
    TEXT_COPY(job.scheduler, identities[_i].scheduler);
    TEXT_COPY(job.id, identities[_i].id);
    TEXT_COPY(job.name, identities[_i].name);
    struct identity identity;
    ck_assert(identity_find(&job, &(struct build){.path = identities[_i].path}, &identity));
    ck_assert_str_eq(identity.name, identities[_i].workload);
}

TEST_LOOP(a_slow_run_of_the_same_build_counts_only_if_the_others_were_alike, 3)
{
    NODE(node, "");
    struct program *nightly = node_batch(node, 500, "/opt/report", "nightly");
    for (int run = 0; run < 8; run++) {
        nightly->costs[0].time = _i == 1 && run == 1 ? 9 : 3;
        node_run(node, 10);
        node_rerun(node, nightly, "1e2e");
    }
    if (_i == 2)
        TEXT_COPY(nightly->job.name, "yearly");
    nightly->costs[1].time = 6;
    node_run(node, 30);
    assert_news(node, _i == 0 ? 1u : 0u);
}

TEST(pods_of_one_name_and_two_users_share_no_names)
{
    NODE(node, "");
    for (uid_t uid = 500; uid < 502; uid++) {
        struct program *pod = node_batch(node, uid, "/app", uid % 2 ? "shop/web-1" : "shop/web-0");
        TEXT_COPY(pod->job.scheduler, "kubernetes");
        COSTS(pod, {uid % 2 ? "secret" : "own", 1});
    }
    node_run(node, 5);
    CLEANUP(json_decref) json_t *rows = watch_list(node->watch, 500);
    CLEANUP(free) char *text = json_dumps(rows, 0);
    assert_contains(text, "own");
    ck_assert_ptr_null(strstr(text, "secret"));
}
