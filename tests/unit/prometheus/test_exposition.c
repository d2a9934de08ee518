#include <stdio.h>

#include "base/text.h"
#include "prometheus/exposition.h"
#include "tests/unit/prometheus/windows.h"
#include "tests/unit/unit.h"

#define NODE                                                                                       \
    "system count page_faults; cache gauge llc_mpki; energy gauge dram_watts;"                     \
    "energy gauge dram_watts_socket0; energy gauge dram_watts_socket1; hot gauge hot1_pct;"        \
    "hot count profile_samples; health gauge agent_lost_pct;"

#define assert_lacks(text, part) ck_assert_msg(!strstr((text), (part)), "it has \"%s\"", (part))

struct rig {
    struct exposition exposition;
    struct window *window; /* the next one */
    struct catalogue *used;
    struct buffer page;
};

static struct rig rig_make(size_t jobs, size_t frames)
{
    struct rig rig = {.window = window_from(NODE),
                      .used = catalogue_from("system count cpu_seconds; ipc gauge ipc;")};
    exposition_init(&rig.exposition, 900);
    rig.exposition.caps = (struct name_caps){jobs, frames};
    return rig;
}

static void rig_deinit_at_exit(struct rig *rig)
{
    exposition_deinit(&rig->exposition);
    window_release(rig->window);
    catalogue_release(rig->used);
    buffer_deinit(&rig->page);
}

static const char *rig_publish(struct rig *rig)
{
    buffer_truncate(&rig->page, 0);
    exposition_count(&rig->exposition, rig->window);
    exposition_write(&rig->exposition, rig->window, &rig->page);
    window_release(rig->window);
    rig->window = window_from(NODE);
    return buffer_text(&rig->page);
}

static size_t count_of(const char *page, const char *part)
{
    size_t count = 0;
    for (; (page = strstr(page, part)); page++)
        count++;
    return count;
}

TEST(a_counter_has_a_gap_while_its_value_is_missing_and_then_goes_on)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(1, 1);
    window_set(rig.window, "page_faults", value_exact(123456789012));
    const char *page = rig_publish(&rig);
    assert_contains(page, " counter\nperfgauge_page_faults_total 123456789012\n");
    assert_contains(page, "\nperfgauge_page_faults_per_second 61728394506\n");
    assert_contains(page, "\nperfgauge_window_end_timestamp_seconds 1002\n");

    window_set(rig.window, "page_faults", value_missing(VALUE_PAUSED));
    page = rig_publish(&rig);
    assert_lacks(page, "perfgauge_page_faults");
    assert_contains(page, "{metric=\"page_faults\",state=\"paused\"} 0\n");

    window_set(rig.window, "page_faults", value_make(VALUE_SCALED, 8, 0.25));
    page = rig_publish(&rig);
    assert_contains(page, "\nperfgauge_page_faults_total 123456789020\n");
    assert_contains(page, "{metric=\"page_faults\",state=\"scaled\"} 0.25\n");
}

TEST(totals_follow_their_names_into_another_catalogue)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(1, 1);
    window_set(rig.window, "page_faults", value_exact(5));
    rig_publish(&rig);
    window_release(rig.window);
    rig.window = window_from("site gauge first; system count page_faults;");
    window_set(rig.window, "page_faults", value_exact(2));
    const char *page = rig_publish(&rig);
    assert_contains(page, "\nperfgauge_page_faults_total 7\n");
    ck_assert_int_eq(rig.exposition.totals.count, 1);
}

TEST(units_are_base_units_and_sockets_are_labels)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(1, 1);
    const char *names[] = {"llc_mpki",           "agent_lost_pct",     "dram_watts",
                           "dram_watts_socket0", "dram_watts_socket1", "hot1_pct"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        window_set(rig.window, names[i], value_exact(10 + (double)i));
    const char *page = rig_publish(&rig);
    assert_contains(page, "\nperfgauge_llc_misses_per_instruction 0.01\n");
    assert_contains(page, "\nperfgauge_agent_lost_samples_ratio 0.11\n");
    assert_contains(page, "\nperfgauge_dram_watts 12\n");
    assert_contains(page, "\nperfgauge_socket_dram_watts{socket=\"0\"} 13\n"
                          "perfgauge_socket_dram_watts{socket=\"1\"} 14\n");
    assert_lacks(page, "hot1");
}

static struct window *job_add(struct rig *rig, const char *id, double cores)
{
    struct job job = {RUN_FIRST_JOB + rig->window->usage_count, .scheduler = "slurm", .user = "al"};
    TEXT_COPY(job.id, id);
    struct window *used = window_add_usage(rig->window, &job, rig->used)->window;
    window_set(used, "cpu_seconds", value_exact(2 * cores));
    window_set(used, "ipc", value_exact(1.5));
    return used;
}

#define SLURM ",scheduler=\"slurm\",user=\"al\",found_by=\"cgroup\"} "

TEST_LOOP(a_thousand_jobs_stay_under_the_cap_and_add_up, 3)
{
    size_t top = (size_t[]){0, 10, PROMETHEUS_MAX_TOP}[_i];
    CLEANUP(rig_deinit) struct rig rig = rig_make(top, 0);
    for (int i = 0; i < 1000; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", i);
        job_add(&rig, id, 0.25);
    }
    for (uint64_t run = 0; run < RUN_FIRST_JOB; run++) {
        struct job job = job_stand_in(run);
        window_set(window_add_usage(rig.window, &job, rig.used)->window, "cpu_seconds",
                   value_exact((double)run));
    }
    const char *page = rig_publish(&rig);
    char other[64];
    snprintf(other, sizeof other, "{job_id=\"[other]\"} %g\n", (double)(1000 - top) * 0.25);
    assert_contains(page, other);
    assert_contains(page, "{job_id=\"[system]\"} 0.5\n");
    ck_assert_int_eq(count_of(page, "\nperfgauge_job_cpu_cores{"), top + 3);
    ck_assert_int_eq(count_of(page, "\nperfgauge_job_instructions_per_cycle{"), top);
}

TEST(runs_that_look_alike_share_a_series_and_idle_ones_have_none)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(5, 0);
    job_add(&rig, "a\"\\\xff", 2);
    job_add(&rig, "a\"\\\n", 1);
    job_add(&rig, "idle", 0.001);
    const char *page = rig_publish(&rig);
    assert_contains(page, "\nperfgauge_job_cpu_cores{job_id=\"a\\\"\\\\?\"" SLURM "3\n");
    assert_contains(page, "{job_id=\"[other]\"} 0.001\n");
    assert_lacks(page, "per_cycle");
}

TEST(a_sum_with_a_missing_part_is_missing)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(1, 0);
    job_add(&rig, "1", 2);
    job_add(&rig, "2", 1);
    window_set(job_add(&rig, "3", 1), "cpu_seconds", value_missing(VALUE_UNAVAILABLE));
    const char *page = rig_publish(&rig);
    ck_assert_int_eq(count_of(page, "\nperfgauge_job_cpu_cores{"), 1);
    assert_lacks(page, "[other]");
}

static void frames_add(struct window *window)
{
    char long_names[2][400] = {0};
    for (int i = 0; i < 2; i++) {
        memset(long_names[i], 'x', 398);
        long_names[i][300] = "ab"[i];
    }
    const char *functions[] = {"f<int>(char)", long_names[0], long_names[1], "cold"};
    window->profile = profile_create();
    for (int i = 0; i < 4; i++) {
        struct frame frame = {functions[i], "app"};
        profile_add(window->profile, profile_stack(window->profile, PROFILE_NO_CALLER, frame),
                    (struct tally){4 - i, 4 - i});
    }
    window_set(window, "profile_samples", value_exact(10));
}

TEST(frames_past_the_cap_are_the_rest_and_long_names_stay_apart)
{
    CLEANUP(rig_deinit) struct rig rig = rig_make(0, 3);
    frames_add(rig.window);
    const char *page = rig_publish(&rig);
    assert_contains(page, "{function=\"f<int>(char)\",binary=\"app\"} 0.4\n");
    assert_contains(page, "\",binary=\"app\"} 0.3\n");
    assert_contains(page, "\",binary=\"app\"} 0.2\n");
    assert_contains(page, "{function=\"[other]\"} 0.1\n");
}

TEST_LOOP(a_cap_of_0_hides_those_names_everywhere, 4)
{
    bool shows_jobs = _i & 1;
    bool shows_frames = _i & 2;
    CLEANUP(rig_deinit) struct rig rig = rig_make(shows_jobs, shows_frames);
    frames_add(rig.window);
    job_add(&rig, "web.service", 1);
    struct finding finding = {7,
                              .severity = FINDING_CRITICAL,
                              .metric = "ipc",
                              .since = 950,
                              .workload = "web.service",
                              .job = rig.window->usages[0].job,
                              .function = "parse",
                              .binary = "app"};
    window_add_finding(rig.window, &finding);
    window_add_finding(rig.window, &(struct finding){8, .state = FINDING_RECOVERED});
    const char *page = rig_publish(&rig);
    assert_contains(page, "{finding=\"7\",severity=\"critical\",metric=\"ipc\"");
    assert_contains(page, "} 950\n");
    assert_lacks(page, "finding=\"8\"");
    ck_assert_int_eq(count_of(page, "web.service"), 4 * shows_jobs);
    ck_assert_int_eq(count_of(page, "user="), 3 * shows_jobs);
    ck_assert_int_eq(count_of(page, "\"app\""), 2 * shows_frames);
    ck_assert_int_eq(count_of(page, "parse"), shows_frames);
}
