#include "cli/doctor/selftest/selftest.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"

enum {
    MAX_RUNS = 3
};

struct tester {
    const struct setup *setup;
    struct results *results;
    struct error *err;
    struct stage *stage;
    int socket;
    bool is_first_socket; /* which stands for the whole node too */
    bool is_lacking[CATALOGUE_MAX_METRICS];
    bool has_result[CATALOGUE_MAX_METRICS];
};

/* The metrics that one case is about. */
struct choice {
    bool is_counted[CATALOGUE_MAX_METRICS];
    size_t first_result;
    const struct expectation *expectations[CATALOGUE_MAX_METRICS]; /* from that result on */
};

static struct result *result_add(struct tester *tester, size_t metric)
{
    struct result *result = ARRAY_PUSH(tester->results->list, tester->results->count);
    if (result)
        *result = result_make(tester->setup->plan, metric);
    tester->has_result[metric] = true;
    return result;
}

static int lacking_find(struct tester *tester)
{
    const struct plan *plan = tester->setup->plan;
    CLEANUP(counters_destroy) struct counters *counters = NULL;
    CLEANUP(window_release) struct window *window = window_create(tester->setup->catalogue);
    if (!window || counters_create(plan, &(struct counters_options){.is_quiet = true}, &counters,
                                   tester->err) < 0)
        return error_no_memory(tester->err);
    window->seconds = 1;
    counters_close_window(counters, window);
    for (size_t i = 0; i < plan->metric_count; i++) {
        struct value value = window_get(window, plan->metrics[i].name);
        if (value.state != VALUE_UNSUPPORTED && value.state != VALUE_DENIED)
            continue;
        struct result *result = result_add(tester, i);
        if (!result)
            return error_no_memory(tester->err);
        tester->is_lacking[i] = true;
        result->value = value;
        result->outcome = value.state == VALUE_DENIED ? OUTCOME_DENIED : OUTCOME_ABSENT;
        counters_explain(counters, i, &result->detail);
    }
    return 0;
}

/* The socket that is being tested answers for its own metrics, and the first for the whole node. */
static bool is_about(const struct tester *tester, const struct planned_metric *planned,
                     const char *name)
{
    char own[METRIC_MAX_NAME + 32];
    snprintf(own, sizeof own, "%s_socket%d", name, tester->socket);
    if (planned->socket != PLAN_WHOLE_NODE)
        return strcmp(planned->name, own) == 0;
    return tester->is_first_socket && planned->source && strcmp(planned->name, name) == 0;
}

static int choice_add(struct tester *tester, struct choice *choice, size_t metric,
                      const struct expectation *expectation)
{
    const struct plan *plan = tester->setup->plan;
    choice->is_counted[metric] = true;
    choice->expectations[tester->results->count - choice->first_result] = expectation;
    for (size_t i = 0; i < plan->metric_count && expectation && expectation->divisor; i++)
        choice->is_counted[i] |= strcmp(plan->metrics[i].name, expectation->divisor) == 0;
    return result_add(tester, metric) ? 0 : error_no_memory(tester->err);
}

static int choice_make(struct tester *tester, const struct selftest_case *test,
                       struct choice *choice)
{
    const struct plan *plan = tester->setup->plan;
    int status = 0;
    for (size_t i = 0; i < plan->metric_count && status == 0; i++) {
        const struct expectation *known = test->expectations;
        while (known->metric && !is_about(tester, &plan->metrics[i], known->metric))
            known++;
        if (known->metric && !tester->is_lacking[i])
            status = choice_add(tester, choice, i, known);
        else if (test == &selftest_mixed_case && !tester->has_result[i])
            status = choice_add(tester, choice, i, NULL);
    }
    return status;
}

static int runs_repeat(struct tester *tester, const struct selftest_case *test,
                       const struct choice *choice, struct trial *trial)
{
    struct result *results = &tester->results->list[choice->first_result];
    size_t count = tester->results->count - choice->first_result;
    bool is_final[CATALOGUE_MAX_METRICS] = {false};
    for (size_t run = 1, open = count; open > 0; run++) {
        log_info("%s on CPU %d%s", test->name, tester->stage->cpu, run > 1 ? ", again" : "");
        int status = trial_run(trial, test->step, tester->stage, tester->err);
        if (status < 0)
            return status;
        for (size_t i = 0; i < count; i++) {
            if (is_final[i])
                continue;
            struct result fresh = result_make(tester->setup->plan, results[i].metric);
            result_assess(&fresh, test, choice->expectations[i], trial, tester->stage);
            is_final[i] = result_confirm(&results[i], &fresh, run == MAX_RUNS);
            open -= is_final[i];
        }
    }
    return 0;
}

static int case_run(struct tester *tester, const struct selftest_case *test)
{
    const struct setup *setup = tester->setup;
    if (test->is_possible && !test->is_possible(tester->stage))
        return 0;
    struct choice choice = {.first_result = tester->results->count};
    int status = choice_make(tester, test, &choice);
    if (status < 0 || tester->results->count == choice.first_result)
        return status;
    if (test->needs_memory)
        status = stage_add_memory(tester->stage, setup->node, tester->err);
    CLEANUP(trial_deinit) struct trial trial = {0};
    if (status == 0)
        status = trial_open(&trial, setup->plan, setup->catalogue, choice.is_counted, tester->err);
    if (status == 0)
        status = runs_repeat(tester, test, &choice, &trial);
    return status < 0 ? error_wrap(tester->err, status, "%s", test->name) : 0;
}

static int socket_test(struct tester *tester, const struct cpu_set *cpus, bool is_last)
{
    CLEANUP(stage_deinit) struct stage stage = {0};
    int status = stage_enter(&stage, tester->setup->node, cpus, tester->socket);
    if (status == -ENODEV)
        return 0;
    if (status < 0)
        return error_errno(tester->err, status, "cannot move to CPU %d", stage.cpu);
    tester->stage = &stage;
    for (const struct selftest_case *test = selftest_cases; test->name && status == 0; test++)
        status = case_run(tester, test);
    if (status == 0 && is_last)
        status = case_run(tester, &selftest_mixed_case);
    tester->stage = NULL;
    tester->is_first_socket = false;
    return status;
}

int selftest_run(const struct setup *setup, struct results *results, struct error *err)
{
    struct tester tester = {setup, results, err, .is_first_socket = true};
    struct cpu_set cpus;
    int status = stage_find_cpus(setup->node, &cpus, err);
    if (status < 0 || (status = lacking_find(&tester)) < 0)
        return status;
    int last_socket = 0;
    cpu_set_for_each(cpu, &cpus) {
        int socket = node_socket_of(setup->node, cpu);
        last_socket = MAX(last_socket, socket);
    }
    for (; tester.socket <= last_socket && status == 0; tester.socket++)
        status = socket_test(&tester, &cpus, tester.socket == last_socket);
    thread_confine(&cpus);
    return status;
}
