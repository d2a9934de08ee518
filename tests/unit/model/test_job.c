#include "model/json.h"
#include "tests/unit/unit.h"

static struct job through_text(const struct job *job)
{
    CLEANUP(json_decref) json_t *json = job_to_json(job);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    json_write_line(json, &line);
    CLEANUP(json_decref) json_t *parsed = json_loads(buffer_text(&line), 0, NULL);
    ck_assert_ptr_nonnull(parsed);
    return job_from_json(parsed);
}

TEST(a_job_survives_json_but_for_its_mark)
{
    struct job job = {(UINT64_C(1) << 53) - 1,
                      9,
                      "slurm",
                      "4_1",
                      "5",
                      "a \"b\"\x1b\xff",
                      "ann",
                      4000000000U,
                      true,
                      100.5,
                      200.5};
    struct job copy = through_text(&job);
    ck_assert(copy.run == job.run && copy.mark == 0 && copy.uid == job.uid);
    ck_assert_str_eq(copy.scheduler, "slurm");
    ck_assert_str_eq(copy.id, "4_1");
    ck_assert_str_eq(copy.alias, "5");
    ck_assert_str_eq(copy.name, "a \"b\"??");
    ck_assert_str_eq(copy.user, "ann");
    ck_assert(copy.is_by_environment && copy.start == 100 && copy.end == 201);
}

TEST(what_is_not_known_of_a_job_is_null_and_an_unknown_user_is_not_root)
{
    struct job job = job_stand_in(RUN_SYSTEM);
    CLEANUP(json_decref) json_t *json = job_to_json(&job);
    static const char *const keys[] = {"scheduler", "user", "name", "alias", "uid", "end"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        ck_assert_msg(json_is_null(json_object_get(json, keys[i])), "%s", keys[i]);
    ck_assert_str_eq(json_get_text(json, "state"), "running");
    ck_assert_uint_eq(through_text(&job).uid, JOB_NO_UID);
    job.uid = 0;
    ck_assert_uint_eq(through_text(&job).uid, 0);
}

TEST(a_job_from_foreign_json_is_bounded_and_printable)
{
    char id[999] = {0};
    memset(id, '\n', sizeof id - 1);
    CLEANUP(json_decref) json_t *json = json_pack("{ss si ss}", "id", id, "name", 7, "uid", "0");
    struct job job = job_from_json(json);
    ck_assert_uint_eq(strspn(job.id, "?"), sizeof job.id - 1);
    ck_assert(job.name[0] == '\0' && job.uid == JOB_NO_UID && !run_is_job(job.run));
}
