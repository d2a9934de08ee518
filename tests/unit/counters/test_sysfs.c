#include <stdio.h>
#include <string.h>

#include "counters/events/event.h"
#include "tests/unit/unit.h"

static void pmu_write(const char *pmu, const char *file, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "sys/bus/event_source/devices/%s/%s", pmu, file);
    unit_write_file(path, text);
}

static void box_write(const char *pmu, const char *type)
{
    pmu_write(pmu, "type", type);
    pmu_write(pmu, "cpumask", "0\n");
    pmu_write(pmu, "format/event", "config:0-7\n");
    pmu_write(pmu, "format/umask", "config:8-15\n");
    pmu_write(pmu, "events/reads", "event=0x04,umask=0x0f\n");
    pmu_write(pmu, "events/reads.scale", "6.103515625e-5\n");
    pmu_write(pmu, "events/reads.unit", "MiB\n");
}

static void tree_write(void)
{
    unit_write_file("sys/devices/system/cpu/online", "0-1\n");
    box_write("uncore_imc_0", "20\n");
    box_write("uncore_imc_10", "21\n");
    box_write("uncore_imc_free_running_0", "22\n");
}

struct outcome {
    int status;
    size_t part_count;
    struct event_part last; /* its `pmu` is gone */
    struct error err;
};

static struct outcome resolve(const char *spec)
{
    struct outcome out = {0};
    CLEANUP(node_destroy) struct node *node = NULL;
    CLEANUP(event_deinit) struct event event = {0};
    assert_ok(node_create("sys", "test", &(struct cpu_set){0}, &node, &out.err), &out.err);
    out.status = event_resolve(node, spec, &event, &out.err);
    out.part_count = event.part_count;
    if (event.part_count > 0)
        out.last = event.parts[event.part_count - 1];
    return out;
}

static const struct {
    const char *spec;
    size_t part_count;
    uint32_t last_type;
    uint64_t config;
} good_specs[] = {
    {"uncore_imc/reads/", 2, 21, 0xf04},
    {"IMC/READS/", 2, 21, 0xf04},
    {"uncore_imc*/reads/", 2, 21, 0xf04},
    {"uncore_imc_0/reads,umask=3/", 1, 20, 0x304},
    {"uncore_imc/event=5, umask=0xcf/", 2, 21, 0xcf05},
    {"uncore_imc/config=0x123/", 2, 21, 0x123},
    {"uncore_imc_free_running/reads/", 1, 22, 0xf04},
};

TEST_LOOP(a_spec_covers_its_boxes_and_not_their_twins, ARRAY_SIZE(good_specs))
{
    tree_write();
    struct outcome out = resolve(good_specs[_i].spec);
    assert_ok(out.status, &out.err);
    ck_assert_uint_eq(out.part_count, good_specs[_i].part_count);
    ck_assert_uint_eq(out.last.code.type, good_specs[_i].last_type);
    ck_assert_uint_eq(out.last.code.config, good_specs[_i].config);
}

TEST(an_alias_brings_its_scale)
{
    tree_write();
    ck_assert_double_eq(resolve("imc/reads/").last.scale, 64.0 / (1 << 20));
    ck_assert_double_eq(resolve("imc/event=4/").last.scale, 1);
}

static const struct {
    const char *spec;
    int status;
    const char *message;
} bad_specs[] = {
    {"uncore_icm/reads/", -ENOENT, "did you mean \"uncore_imc\""},
    {"imc/raeds/", -ENOENT, "did you mean \"reads\""},
    {"imc/event=0x100/", -ENOENT, "does not fit"},
    {"imc/reads.scale/", -ENOENT, "has no event"},
    {"imc/event=four/", -EINVAL, "not a decimal"},
    {"imc/event=0x10000000000000000/", -EINVAL, "not a decimal"},
    {"imc/reads", -EINVAL, "not of the form"},
    {"imc/../type/", -EINVAL, "not of the form"},
    {"imc/reads/u", -EINVAL, "takes no modifier"},
};

TEST_LOOP(a_bad_spec_is_told_from_a_missing_event, ARRAY_SIZE(bad_specs))
{
    tree_write();
    struct outcome out = resolve(bad_specs[_i].spec);
    ck_assert_int_eq(out.status, bad_specs[_i].status);
    assert_contains(out.err.message, bad_specs[_i].message);
}

/* NULL is a file of 1 MB. */
static const struct {
    const char *file;
    const char *text;
} bad_files[] = {
    {"cpumask", "0,x\n"},
    {"cpumask", "1-0\n"},
    {"cpumask", "0-4000000000\n"},
    {"cpumask", "ff,ffffffff\n"},
    {"cpumask", NULL},
    {"format/umask", "config:8-99\n"},
    {"format/umask", "\n"},
    {"format/umask", NULL},
    {"events/reads", "event=\n"},
    {"events/reads", "\n"},
    {"events/reads", "what=1\n"},
    {"events/reads", "reads\n"},
    {"events/reads", "event=256"},
    {"events/reads", NULL},
    {"events/reads.scale", "\n"},
    {"events/reads.scale", "nan\n"},
    {"events/reads.scale", "-1\n"},
    {"events/reads.scale", "1e999\n"},
    {"events/reads.scale", "6,1"},
    {"events/reads.scale", NULL},
    {"events/reads.unit", "KiB\n"},
    {"events/reads.unit", NULL},
};

TEST_LOOP(one_broken_box_loses_the_event_and_is_named, 2 * ARRAY_SIZE(bad_files))
{
    static char huge[1 << 20];
    for (size_t i = 0; i < sizeof huge - 1; i++)
        huge[i] = "1,"[i % 2];
    const char *box = _i % 2 ? "uncore_imc_10" : "uncore_imc_0";
    tree_write();
    pmu_write(box, bad_files[_i / 2].file, bad_files[_i / 2].text ? bad_files[_i / 2].text : huge);
    struct outcome out = resolve("imc/reads/");
    ck_assert_int_eq(out.status, -ENOENT);
    ck_assert_uint_eq(out.part_count, 0);
    assert_contains(out.err.message, box);
}
