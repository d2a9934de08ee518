/* The config's wall section: which jobs it chooses, and what it refuses. */
#include "agent/wall_settings.h"
#include "profiler/protocol.h"
#include "tests/unit/unit.h"

static const struct job shop = {.run = 7,
                                .scheduler = "slurm",
                                .id = "4_1",
                                .alias = "5",
                                .name = "shop front",
                                .user = "alice"};

static int section_read(const char *body, cfg_t **root, struct wall_settings *out,
                        struct error *err)
{
    static const cfg_opt_t schema[] = {OPTIONAL_SECTION("wall", wall_schema), CFG_END()};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "wall {\n%s\n}\n", body);
    assert_ok(settings_parse("test.conf", &text, schema, root, err), err);
    return wall_settings_read(*root, out, err);
}

static const struct {
    const char *body;
    bool is_chosen;
} choices[] = {
    {"jobs = {\"4_1\"}", true},
    {"jobs = {\"5\"}", true},
    {"jobs = {\"4\"}", false},
    {"jobs = {\"slurm:4_*\"}", true},
    {"jobs = {\"pbs:4_*\"}", false},
    {"jobs = {\"sl*\"}", false},
    {"jobs = {\"shop*\"}", true},
    {"jobs = {\"id=shop*\"}", false},
    {"jobs = {\"id=4_?\"}", true},
    {"jobs = {\"name=shop?front\"}", true},
    {"jobs = {\"user=alice scheduler=slurm\"}", true},
    {"jobs = {\"user=bob name=shop*\"}", false},
    {"jobs = {\"user=bob\", \"name=shop*\"}", true},
};

TEST_LOOP(patterns_choose_jobs, ARRAY_SIZE(choices))
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct wall_settings settings;
    struct error err;
    assert_ok(section_read(choices[_i].body, &root, &settings, &err), &err);
    ck_assert_int_eq(wall_settings_choose(&settings, &shop), choices[_i].is_chosen);
}

TEST(what_is_no_job_is_never_chosen)
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct wall_settings settings;
    struct error err;
    assert_ok(section_read("jobs = {\"*\"}", &root, &settings, &err), &err);
    struct job system = job_stand_in(RUN_SYSTEM);
    ck_assert(wall_settings_choose(&settings, &shop));
    ck_assert(!wall_settings_choose(&settings, &system));
    ck_assert(!wall_settings_choose(&(struct wall_settings){0}, &shop));
}

static const struct {
    const char *body;
    const char *message;
} refusals[] = {
    {"frequency = 5", "needs 1 to 64 patterns"},
    {"jobs = {\"user=bob owner=x\"}", "test.conf:2: jobs: \"user=bob owner=x\" is no pattern"},
    {"jobs = {\"name=\"}", "is no pattern"},
    {"jobs = {\" \"}", "is no pattern"},
    {"jobs = {\"1\"} frequency = 0", "frequency"},
    {"jobs = {\"1\"} threads_per_tick = 0", "threads_per_tick"},
};

TEST_LOOP(bad_sections_are_refused, ARRAY_SIZE(refusals))
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct wall_settings settings;
    struct error err;
    ck_assert_int_eq(section_read(refusals[_i].body, &root, &settings, &err), -EINVAL);
    assert_contains(err.message, refusals[_i].message);
}

TEST(the_cap_reaches_the_profiler)
{
    struct profiler_options sent = {.frequency_hz = 3, .threads_per_tick = 64};
    struct profiler_options got;
    struct error err;
    CLEANUP(json_decref) json_t *json = profiler_options_to_json(&sent);
    assert_ok(profiler_options_from_json(json, &got, &err), &err);
    ck_assert_uint_eq(got.threads_per_tick, 64);
    ck_assert_uint_eq(got.frequency_hz, 3);
}
