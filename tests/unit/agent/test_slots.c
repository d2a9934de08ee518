#include <stdio.h>

#include "agent/hot.h"
#include "agent/slots.h"
#include "base/text.h"
#include "tests/unit/unit.h"

struct rig {
    cfg_t *section;
    struct jobs_options options;
    struct catalogue *catalogue;
    struct catalogue *used;
    struct slots slots;
    struct window *window;
    struct error err;
    char ids[256];
};

static int rig_init(struct rig *rig, const char *config)
{
    static const struct metric metrics[] = {{"cpu_seconds", METRIC_COUNT, "g", "", "", ""},
                                            {"ipc", METRIC_GAUGE, "g", "IPC", "", ""},
                                            {"watts", METRIC_GAUGE, "g", "", "W", ""}};
    *rig = (struct rig){.catalogue = catalogue_create(), .used = catalogue_create()};
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
        catalogue_add(rig->used, &metrics[i], NULL);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, config);
    assert_ok(settings_parse("conf", &text, jobs_schema, &rig->section, &rig->err), &rig->err);
    assert_ok(jobs_options_read(rig->section, &rig->options, &rig->err), &rig->err);
    assert_ok(hot_add_metrics(rig->catalogue, 0, false, &rig->err), &rig->err);
    rig->slots.options = &rig->options;
    return slots_add_metrics(rig->catalogue, &rig->options, rig->used, &rig->err);
}

static void rig_deinit_at_exit(struct rig *rig)
{
    window_release(rig->window);
    catalogue_release(rig->catalogue);
    catalogue_release(rig->used);
    cfg_free(rig->section);
}

#define RIG(config)                                                                                \
    CLEANUP(rig_deinit) struct rig rig;                                                            \
    assert_ok(rig_init(&rig, config), &rig.err)

static void window_begin(struct rig *rig)
{
    window_release(rig->window);
    rig->window = window_create(rig->catalogue);
    rig->window->seconds = 60;
}

/* It ran for only half of the window. */
static struct usage *plant(struct rig *rig, uint64_t run, const char *id, double cores)
{
    struct job job = {.run = run, .scheduler = "slurm", .user = "ann"};
    TEXT_COPY(job.id, id);
    struct usage *usage = window_add_usage(rig->window, &job, rig->used);
    usage->window->seconds = 30;
    window_set(usage->window, "cpu_seconds", value_exact(cores * 60));
    window_set(usage->window, "ipc", value_exact(1.5));
    window_set(usage->window, "watts", value_missing(VALUE_NODE_WIDE));
    return usage;
}

static void fill(struct rig *rig)
{
    plant(rig, RUN_SYSTEM, "[system]", 0.5);
    plant(rig, RUN_UNATTRIBUTED, "[unattributed]", 0.25);
    hot_fill(rig->window, 0,
             rig->window->profile ? value_make(VALUE_ESTIMATED, 0, 1)
                                  : value_missing(VALUE_PAUSED));
    slots_fill(&rig->slots, rig->window);
}

static const char *text_of(const struct rig *rig, const char *name)
{
    const struct reading *reading = &rig->window->readings[catalogue_find(rig->catalogue, name)];
    return reading->text ? reading->text : value_state_name(reading->value.state);
}

static double number_of(const struct rig *rig, const char *name)
{
    struct value value = window_get(rig->window, name);
    ck_assert_msg(value_is_present(value), "%s is %s", name, value_state_name(value.state));
    return value.number;
}

/* `jobs` is like "a4 b2", largest first, with services in capitals. Returns each slot's id. */
static const char *play(struct rig *rig, const char *jobs)
{
    window_begin(rig);
    double total = 0.75;
    for (char *next = (char *)jobs; *next; next += *next == ' ') {
        char id[] = {*next, '\0'};
        double cores = strtod(next + 1, &next);
        struct usage *usage = plant(rig, (uint64_t)id[0], id, cores);
        if (id[0] < 'a')
            TEXT_COPY(usage->job.scheduler, "systemd");
        total += cores;
    }
    fill(rig);
    double shown = number_of(rig, "jobs_other_cores") + number_of(rig, "jobs_system_cores") +
                   number_of(rig, "jobs_unattributed_cores");
    for (int slot = 0; slot < rig->options.slots; slot++) {
        char name[32];
        snprintf(name, sizeof name, "job%d_cores", slot + 1);
        shown += number_of(rig, name);
        snprintf(name, sizeof name, "job%d_id", slot + 1);
        rig->ids[slot] = strcmp(text_of(rig, name), "(none)") == 0 ? '-' : text_of(rig, name)[0];
    }
    ck_assert_double_eq_tol(shown, total, 1e-9);
    return rig->ids;
}

TEST(a_job_keeps_its_slot_while_others_come_and_go)
{
    RIG("slots = 3");
    ck_assert_str_eq(play(&rig, "a4 b2"), "ab-");
    ck_assert_str_eq(play(&rig, "c9 b5 a1"), "abc");
    ck_assert_str_eq(play(&rig, "c9 b5"), "-bc");
    ck_assert_str_eq(play(&rig, "d20 f10 c9 b5"), "dfc");
    ck_assert_double_eq(number_of(&rig, "jobs_other_cores"), 5);
    ck_assert_double_eq(number_of(&rig, "jobs_running"), 4);
    ck_assert_str_eq(play(&rig, ""), "---");
}

TEST(equals_do_not_take_turns_and_a_clearly_larger_job_gets_in_at_once)
{
    RIG("slots = 2");
    ck_assert_str_eq(play(&rig, "a1 b0.99 c0.98"), "ab");
    ck_assert_str_eq(play(&rig, "c1.02 a1 b0.97"), "ab");
    ck_assert_str_eq(play(&rig, "c1.2 b1 a0.9"), "cb");
}

TEST(an_idle_job_takes_only_a_free_slot_and_an_idle_service_none)
{
    RIG("slots = 2");
    ck_assert_str_eq(play(&rig, "S0.005 a0 T0"), "a-");
    ck_assert_double_eq(number_of(&rig, "jobs_running"), 1);
    ck_assert_str_eq(play(&rig, "S0.5 b0.005 a0"), "aS");
    ck_assert_str_eq(play(&rig, "S0.5 b0.02 a0"), "bS");
    ck_assert_str_eq(play(&rig, "b0 S0"), "b-");
}

TEST(without_slots_the_totals_still_add_up)
{
    RIG("slots = 0");
    ck_assert_str_eq(play(&rig, "a4 b2"), "");
}

TEST(a_window_without_usages_has_no_values_and_costs_no_job_its_slot)
{
    RIG("slots = 2");
    play(&rig, "a2 b1");
    window_begin(&rig);
    slots_fill(&rig.slots, rig.window);
    for (size_t i = 0; i < rig.catalogue->count; i++)
        ck_assert_int_eq(rig.window->readings[i].value.state, VALUE_UNAVAILABLE);
    ck_assert_str_eq(play(&rig, "b2 a1"), "ab");
}

static void plant_frame(struct rig *rig, uint64_t run, const char *function, uint64_t samples)
{
    struct profile *profile = rig->window->profile;
    int stack = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){function, "bin"});
    profile_add_portion(profile, (struct portion){run, stack, {samples, samples}});
}

TEST(texts_are_safe_and_each_jobs_own)
{
    RIG("slots = 3");
    window_begin(&rig);
    plant(&rig, 2, "4_1", 2)->job.end = 1;
    struct job *posing = &plant(&rig, 3, "<b>&\"\xc3\xa9", 1)->job;
    posing->is_by_environment = true;
    posing->user[0] = '\0';
    rig.window->profile = profile_create();
    plant_frame(&rig, 2, "solve", 90);
    plant_frame(&rig, 3, "solve", 1);
    plant_frame(&rig, 3, "f<int>", 2);
    plant_frame(&rig, RUN_UNATTRIBUTED, "stray", 500);
    fill(&rig);
    ck_assert_str_eq(text_of(&rig, "job1_id"), "4_1");
    ck_assert_str_eq(text_of(&rig, "job1_user"), "ann");
    ck_assert_str_eq(text_of(&rig, "job1_frame"), "solve [bin]");
    ck_assert_ptr_null(strpbrk(text_of(&rig, "job2_id"), "<>&\"\xc3"));
    ck_assert_str_eq(text_of(&rig, "job2_user"), "(unknown) (by environment)");
    ck_assert(text_starts_with(text_of(&rig, "job2_frame"), "f{int}~"));
    ck_assert_str_eq(text_of(&rig, "job3_user"), "(none)");
    ck_assert_str_eq(text_of(&rig, "job3_frame"), "(none)");
    ck_assert_double_eq(number_of(&rig, "jobs_running"), 1);

    play(&rig, "a1");
    ck_assert_str_eq(text_of(&rig, "job1_frame"), "paused");
}

TEST(slot_metrics_are_the_jobs_or_a_placeholder_where_a_job_could_have_them)
{
    RIG("slots = 2  slot_metrics = {ipc, watts}");
    play(&rig, "a1");
    ck_assert_double_eq(number_of(&rig, "job1_ipc"), 1.5);
    ck_assert_double_eq(number_of(&rig, "job2_ipc"), 0);
    ck_assert_int_eq(window_get(rig.window, "job1_watts").state, VALUE_NODE_WIDE);
    ck_assert_int_eq(window_get(rig.window, "job2_watts").state, VALUE_NODE_WIDE);
}

TEST(a_job_whose_time_is_missing_is_not_counted_as_zero)
{
    RIG("slots = 1");
    window_begin(&rig);
    plant(&rig, 2, "a", 1);
    window_set(plant(&rig, 3, "b", 0)->window, "cpu_seconds", value_missing(VALUE_DENIED));
    fill(&rig);
    ck_assert_int_eq(window_get(rig.window, "jobs_other_cores").state, VALUE_DENIED);
}

static const char *const mistakes[][2] = {
    {"\nslot_metrics = {ipcs}", "conf:2: slot_metrics: \"ipcs\" is not a metric"},
    {"slot_metrics = {wats}", "did you mean \"watts\""},
    {"slot_metrics = {ipc, ipc}", "already has a metric \"job1_ipc\""},
};

TEST_LOOP(a_mistake_in_slot_metrics_is_named, ARRAY_SIZE(mistakes))
{
    CLEANUP(rig_deinit) struct rig rig;
    ck_assert_int_eq(rig_init(&rig, mistakes[_i][0]), -EINVAL);
    assert_contains(rig.err.message, mistakes[_i][1]);
}

TEST(with_jobs_off_there_are_no_job_metrics)
{
    RIG("enabled = false");
    ck_assert_int_eq(catalogue_find(rig.catalogue, "jobs_running"), -ENOENT);
}
