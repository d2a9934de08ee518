#include "gmond_module/vitals.h"
#include "gmond_module/wording.h"
#include "model/health.h"
#include "tests/unit/unit.h"

TEST(an_operators_words_are_made_safe)
{
    struct metric metric = {"bus", METRIC_GAUGE, "r&d", "<b>Bus</b>", "\"\xce\xbcs\"", ""};
    struct wording wording = wording_of(&metric);
    ck_assert_str_eq(wording.name, "perf_bus");
    ck_assert_str_eq(wording.group, "perf r@d");
    ck_assert_str_eq(wording.title, "{b}Bus{/b}");
    ck_assert_str_eq(wording.units, "`mus`");
    ck_assert_str_eq(wording.description, wording.title);
}

/* The table that gmond reads would end at a vital that the model does not describe. */
TEST(the_model_describes_every_vital)
{
    CLEANUP(catalogue_release) struct catalogue *health = catalogue_create();
    struct error err;
    assert_ok(catalogue_add_health(health, &err), &err);
    int found = 0;
    for (size_t i = 0; i < health->count; i++)
        found += vital_find(health->metrics[i].name) >= 0;
    ck_assert_int_eq(found, VITAL_COUNT);
}

TEST(a_number_that_can_have_a_fraction_has_four_decimals_or_more)
{
    struct metric cores = {"job1_cores", METRIC_GAUGE, "jobs", "", "cores", ""};
    ck_assert_str_eq(wording_pad_number(&cores, "0").text, "0.0000");
    ck_assert_str_eq(wording_pad_number(&cores, "-1.5").text, "-1.5000");
    ck_assert_str_eq(wording_pad_number(&cores, "0.00000015").text, "0.00000015");
    struct metric jobs = {"jobs_running", METRIC_GAUGE, "jobs", "", "jobs", ""};
    ck_assert_str_eq(wording_pad_number(&jobs, "3").text, "3");
    struct metric faults = {"page_faults", METRIC_COUNT, "system", "", "faults", ""};
    ck_assert_str_eq(wording_pad_number(&faults, "3").text, "3");
}
