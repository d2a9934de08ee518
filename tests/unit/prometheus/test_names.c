#include <stdio.h>

#include "prometheus/names.h"
#include "tests/unit/prometheus/windows.h"
#include "tests/unit/unit.h"

static const char *const cases[][2] = {
    {"system count cpu_seconds;", "perfgauge_cpu_seconds_total"},
    {"site count cycles;", "perfgauge_site_cycles_total"},
    {"ipc gauge cycles;", "perfgauge_site_cycles"},
    {"own gauge build_info;", "perfgauge_site_build_info_value"},
    {"site gauge TlbRatio;", "perfgauge_site_tlbratio"},
    {"energy gauge dram_watts; energy gauge dram_watts_socket0;", "perfgauge_socket_dram_watts"},
    {"site gauge a; site gauge a_socket0;", "perfgauge_site_a_socket0"},
    {"own gauge a; own gauge b; own gauge a_socket1;", "perfgauge_site_a_socket1"},
    {"hot gauge hot3_pct;", "perfgauge_hot_function_ratio"},
    {"site gauge hot3_pct;", "perfgauge_site_hot3_pct"},
    {"ipc count cycles; jobs count job12_cycles;", "perfgauge_job_cycles_per_second"},
    {"jobs gauge jobs_other_cores;", "perfgauge_job_cpu_cores"},
    {"jobs text job1_id;", ""},
    {"health gauge agent_age_sec;", ""},
};

TEST_LOOP(a_metric_has_its_family, ARRAY_SIZE(cases))
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_from(cases[_i][0]);
    struct family_name family = prometheus_family_of(catalogue, catalogue->count - 1);
    ck_assert_str_eq(family.text, cases[_i][1]);
}

static bool share_a_family(const struct prometheus_name *left, const struct prometheus_name *right)
{
    return strcmp(left->gauge, right->gauge) == 0 || strcmp(left->total, right->gauge) == 0 ||
           (left->total[0] && strcmp(left->total, right->total) == 0);
}

TEST(no_two_site_metrics_share_a_family)
{
    static const char *const ends[] = {"", "_total", "_per_second", "_value", "_count"};
    enum {
        COUNT = 2 * 5 * 5
    };
    char texts[COUNT][64];
    struct prometheus_name names[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(texts[i], sizeof texts[i], "x%s%s", ends[i / 10], ends[i / 2 % 5]);
        struct metric metric = {texts[i], i % 2 ? METRIC_COUNT : METRIC_GAUGE, "site", "", "", ""};
        names[i] = prometheus_name_in(SCOPE_NODE, &metric);
    }
    for (int i = 0; i < COUNT; i++)
        for (int j = 0; j < COUNT; j++)
            ck_assert_msg(strcmp(texts[i], texts[j]) == 0 || !share_a_family(&names[i], &names[j]),
                          "%s and %s", texts[i], texts[j]);
}
