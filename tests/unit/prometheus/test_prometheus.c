#include <stdio.h>

#include "host/file.h"
#include "prometheus/prometheus.h"
#include "tests/unit/prometheus/windows.h"
#include "tests/unit/unit.h"

DEFINE_CLEANUP(event_base_free, struct event_base *)

static bool file_has(const char *path, const char *part)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return file_read(path, 1 << 20, &text) == 0 && strstr(buffer_text(&text), part);
}

/* Check's own time limit ends a wait in vain. */
static void file_await(struct event_base *loop, const char *path, const char *part)
{
    while (!file_has(path, part))
        event_base_loop(loop, EVLOOP_ONCE);
}

static struct prometheus *start(struct event_base *loop, int64_t interval_ns)
{
    struct prometheus *prometheus;
    struct error err;
    struct prometheus_options options = {.textfile = "a.prom", .interval_ns = interval_ns};
    assert_ok(prometheus_create(loop, &options, &prometheus, &err), &err);
    return prometheus;
}

static void faults_publish(struct prometheus *prometheus, double faults)
{
    CLEANUP(window_release) struct window *window = window_from("system count page_faults;");
    window_set(window, "page_faults", value_exact(faults));
    prometheus_publish(prometheus, window);
}

TEST(new_options_keep_the_counters_and_remove_the_old_file)
{
    CLEANUP(event_base_free) struct event_base *loop = event_base_new();
    CLEANUP(prometheus_destroy) struct prometheus *prometheus = start(loop, NS_PER_SEC);
    faults_publish(prometheus, 5);
    file_await(loop, "a.prom", "\nperfgauge_page_faults_total 5\n");
    struct prometheus_options options = {.textfile = "b.prom", .interval_ns = NS_PER_SEC};
    ck_assert_int_eq(prometheus_configure(prometheus, &options, NULL), 0);
    file_await(loop, "b.prom", "\nperfgauge_page_faults_total 5\n");
    faults_publish(prometheus, 2);
    file_await(loop, "b.prom", "\nperfgauge_page_faults_total 7\n");
    ck_assert_int_eq(prometheus_configure(prometheus, &(struct prometheus_options){0}, NULL), 0);
    prometheus_destroy(TAKE(prometheus));
    ck_assert(access("a.prom", F_OK) < 0 && access("b.prom", F_OK) < 0);
}

TEST(an_overdue_window_takes_the_measurements_off_the_page)
{
    CLEANUP(event_base_free) struct event_base *loop = event_base_new();
    /* This cancels the ten seconds of grace. */
    CLEANUP(prometheus_destroy) struct prometheus *prometheus = start(loop, -5 * NS_PER_SEC);
    faults_publish(prometheus, 5);
    file_await(loop, "a.prom", "\nperfgauge_agent_up 0\n");
    ck_assert(!file_has("a.prom", "page_faults"));
    ck_assert(file_has("a.prom", "\nperfgauge_window_end_timestamp_seconds 1002\n"));
    CLEANUP(json_decref) json_t *status = prometheus_status(prometheus);
    ck_assert_str_eq(json_get_text(status, "state"), "failed");
}

TEST(links_in_the_folder_are_replaced_and_not_followed)
{
    unit_write_file("precious", "kept");
    ck_assert(symlink("precious", "a.prom") == 0 && symlink("precious", "a.prom.new") == 0);
    CLEANUP(event_base_free) struct event_base *loop = event_base_new();
    CLEANUP(prometheus_destroy) struct prometheus *prometheus = start(loop, NS_PER_SEC);
    file_await(loop, "a.prom", "perfgauge_build_info");
    ck_assert(!file_has("a.prom", "agent_up"));
    ck_assert(file_has("precious", "kept"));
}
