#include <stdio.h>
#include <string.h>

#include "host/clock.h"
#include "tests/unit/profiler/fake_jvm.h"
#include "tests/unit/unit.h"

struct scene {
    struct fake_jvm *fake;
    struct hotspots *all;
    struct hotspot *jvm;
    uint64_t outer, inner, code;
    int64_t sampled_ns; /* a time when the first code was in place */
    char text[4096];
};

static void scene_end(struct scene *scene)
{
    hotspot_close(scene->jvm);
    hotspots_destroy(scene->all);
    free(scene->fake);
}

static struct scene scene_begin(int seed)
{
    struct scene scene = {.fake = fake_jvm_create(seed + 1, seed % 2, NULL)};
    scene.outer = fake_method(scene.fake, "app/Line", "run");
    scene.inner = fake_method(scene.fake, "app/Stage$$Lambda$7+0x0800", "apply");
    scene.code = fake_compile(scene.fake, scene.outer, scene.inner);
    scene.all = hotspots_create(fake_jvm_memory(scene.fake));
    struct error err;
    assert_ok(hotspot_open(scene.all, 1, FAKE_BASE, &scene.jvm, &err), &err);
    hotspots_age(scene.all, clock_monotonic_ns());
    hotspot_code_at(scene.jvm, scene.code, clock_monotonic_ns());
    scene.sampled_ns = clock_monotonic_ns();
    return scene;
}

#define SCENE __attribute__((cleanup(scene_end))) struct scene scene = scene_begin(_i)
#define BOTH "app.Stage$$Lambda.apply;app.Line.run;"

static const char *named(struct scene *scene, int offset, bool is_return, int64_t time_ns)
{
    struct jvm_name names[3];
    size_t count =
        hotspot_methods_at(scene->jvm, scene->code + offset, is_return, time_ns, names, 3);
    scene->text[0] = 0;
    for (size_t i = 0, size = 0; i < count; i++)
        size += snprintf(scene->text + size, sizeof scene->text - size, "%s;", names[i].text);
    return scene->text;
}

TEST_LOOP(planted_java_names_come_back, 6)
{
    SCENE;
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    ck_assert_str_eq(named(&scene, FAKE_OUTER_CALL, true, scene.sampled_ns), "app.Line.run;");
    ck_assert_str_eq(named(&scene, FAKE_OUTER_CALL, false, scene.sampled_ns), BOTH);
    ck_assert_str_eq(named(&scene, FAKE_OUTER_CALL + 1, true, scene.sampled_ns), "");
    struct jvm_code code =
        hotspot_code_at(scene.jvm, scene.code + FAKE_CODE_BYTES - 8, scene.sampled_ns);
    ck_assert(code.kind == JVM_CODE_COMPILED && code.frame_bytes == 48 && code.is_deoptimized);
    uint64_t bytecode = fake_bytecode(scene.fake, scene.outer);
    ck_assert_str_eq(hotspot_method(scene.jvm, scene.outer, bytecode, scene.sampled_ns).text,
                     "app.Line.run");
    ck_assert_ptr_null(hotspot_method(scene.jvm, scene.inner, bytecode, scene.sampled_ns).text);
    ck_assert_str_eq(hotspot_class(scene.jvm, fake_class(scene.fake, "[[B"), scene.sampled_ns).text,
                     "byte[][]");
    size_t reads = scene.fake->reads;
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    ck_assert_uint_eq(scene.fake->reads, reads);
}

TEST(a_jvm_is_refused_with_what_it_lacks)
{
    CLEANUP(free) struct fake_jvm *fake = fake_jvm_create(1, false, "_pool_holder");
    struct hotspots *all = hotspots_create(fake_jvm_memory(fake));
    struct hotspot *jvm;
    struct error err;
    ck_assert_int_eq(hotspot_open(all, 1, FAKE_BASE, &jvm, &err), -ENOTSUP);
    assert_contains(err.message, "ConstantPool::_pool_holder");
    hotspots_destroy(all);
}

TEST_LOOP(new_code_does_not_name_older_samples, 4)
{
    SCENE;
    ck_assert_str_eq(named(&scene, _i < 2 ? FAKE_INNER_CALL : 20, false, scene.sampled_ns),
                     "app.Line.run;");
    fake_compile(scene.fake, scene.outer, fake_method(scene.fake, "New", "one"));
    hotspots_age(scene.all, clock_monotonic_ns());
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), "");
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, clock_monotonic_ns()),
                     "New.one;app.Line.run;");
}

TEST_LOOP(code_that_is_first_met_after_a_collection_does_not_name_older_samples, 2)
{
    SCENE;
    hotspot_close(scene.jvm);
    ck_assert_int_eq(hotspot_open(scene.all, 1, FAKE_BASE, &scene.jvm, NULL), 0);
    fake_collect(scene.fake);
    fake_compile(scene.fake, scene.outer, fake_method(scene.fake, "New", "one"));
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), "");
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, clock_monotonic_ns()),
                     "New.one;app.Line.run;");
}

TEST_LOOP(presumed_code_is_checked_in_one_read, 4)
{
    SCENE;
    bool is_replaced = _i >= 2;
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    if (is_replaced)
        fake_compile(scene.fake, scene.outer, fake_method(scene.fake, "New", "one"));
    else
        scene.fake->image[scene.fake->compiles - FAKE_BASE]++; /* something else was compiled */
    hotspots_age(scene.all, clock_monotonic_ns());
    size_t reads = scene.fake->reads;
    hotspot_presume(scene.jvm);
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    ck_assert(hotspot_confirm(scene.jvm) == !is_replaced);
    ck_assert_uint_eq(scene.fake->reads, reads + 2); /* the counters, and the code's header */
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns),
                     is_replaced ? "" : BOTH);
}

TEST(what_full_caches_give_up_is_counted)
{
    SCENE;
    ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    ck_assert_uint_eq(hotspots_dropped(scene.all), 0);
    /* Each opening has entries of its own. */
    for (int i = 0; i < 600; i++) {
        hotspot_close(scene.jvm);
        ck_assert_int_eq(hotspot_open(scene.all, 1, FAKE_BASE, &scene.jvm, NULL), 0);
        ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), BOTH);
    }
    ck_assert_uint_ge(hotspots_dropped(scene.all), 600 - 512);
}

TEST_LOOP(code_replaced_within_a_batch_gives_no_name, 2)
{
    SCENE;
    ck_assert_int_eq(
        hotspot_code_at(scene.jvm, scene.code + FAKE_INNER_CALL, scene.sampled_ns).kind,
        JVM_CODE_COMPILED);
    fake_compile(scene.fake, scene.outer, fake_method(scene.fake, "New", "one"));
    for (int i = 0; i < 3; i++)
        ck_assert_str_eq(named(&scene, FAKE_INNER_CALL, true, scene.sampled_ns), "");
}

TEST_LOOP(a_new_method_does_not_name_older_samples, 2)
{
    SCENE;
    ck_assert_str_eq(hotspot_method(scene.jvm, scene.outer, 0, scene.sampled_ns).text,
                     "app.Line.run");
    fake_replace(scene.fake, scene.outer, "New", "one");
    hotspots_age(scene.all, clock_monotonic_ns());
    ck_assert_ptr_null(hotspot_method(scene.jvm, scene.outer, 0, scene.sampled_ns).text);
    ck_assert_str_eq(hotspot_method(scene.jvm, scene.outer, 0, clock_monotonic_ns()).text,
                     "New.one");
}

TEST_LOOP(a_new_class_does_not_name_older_allocations, 4)
{
    SCENE;
    uint64_t class = fake_class(scene.fake, "app/Old");
    bool was_met = _i >= 2;
    if (was_met)
        ck_assert_str_eq(hotspot_class(scene.jvm, class, scene.sampled_ns).text, "app.Old");
    fake_replace_class(scene.fake, class, "app/New");
    ck_assert_ptr_null(hotspot_class(scene.jvm, class, scene.sampled_ns).text);
    ck_assert_str_eq(hotspot_class(scene.jvm, class, clock_monotonic_ns()).text, "app.New");
}

#define ENDLESS_MAP (UINT64_C(1) << 40)

static int read_with_endless_map(void *context, pid_t pid, const struct memory_piece *pieces,
                                 size_t count)
{
    struct fake_jvm *fake = context;
    if (pieces[0].address < ENDLESS_MAP)
        return fake_jvm_memory(fake).read(fake, pid, pieces, count);
    fake->reads++;
    memset(pieces[0].out, 0xfe, pieces[0].size);
    return 0;
}

TEST(a_corrupt_map_of_segments_costs_a_walk_few_reads)
{
    CLEANUP(free) struct fake_jvm *fake = fake_jvm_create(1, false, NULL);
    fake_move_map(fake, ENDLESS_MAP, UINT64_C(1) << 32);
    struct hotspots *all = hotspots_create((struct jvm_memory){read_with_endless_map, fake});
    struct hotspot *jvm;
    ck_assert_int_eq(hotspot_open(all, 1, FAKE_BASE, &jvm, NULL), 0);
    fake->reads = 0;
    hotspot_presume(jvm);
    for (uint64_t word = 1; word <= 128; word++) {
        uint64_t address = fake->heap + (UINT64_C(1) << 32) - 4096 * word;
        ck_assert_int_eq(hotspot_code_at(jvm, address, clock_monotonic_ns()).kind, JVM_CODE_NONE);
    }
    ck_assert(fake->reads > 1000 && fake->reads < 2500);
    hotspot_close(jvm);
    hotspots_destroy(all);
}

TEST_LOOP(a_corrupt_jvm_is_read_within_bounds, 2)
{
    SCENE;
    CLEANUP(free) struct fake_jvm *whole = malloc(sizeof *whole);
    *whole = *scene.fake;
    uint64_t seed = _i + 1;
    int opened = 0;
    for (int round = 0; round < 300; round++) {
        *scene.fake = *whole;
        for (int hit = 0; hit < round % 60; hit++)
            scene.fake->image[unit_random(&seed) % whole->used_bytes] = (uint8_t)unit_random(&seed);
        hotspot_close(TAKE(scene.jvm));
        if (hotspot_open(scene.all, 1, FAKE_BASE, &scene.jvm, NULL) < 0)
            continue;
        opened++;
        for (int offset = 0; offset < FAKE_CODE_BYTES; offset += 50) {
            hotspots_age(scene.all, scene.sampled_ns);
            named(&scene, offset, offset % 100 == 0, scene.sampled_ns);
            hotspot_method(scene.jvm, scene.inner + offset, 0, scene.sampled_ns);
            hotspot_class(scene.jvm, scene.inner + offset, scene.sampled_ns);
        }
        ck_assert_uint_lt(scene.fake->reads, 200000);
    }
    ck_assert(opened > 10 && opened < 300);
}

TEST(java_names_are_put_in_standard_utf8)
{
    SCENE;
    uint64_t method = fake_method(scene.fake, "caf\xc3\xa9", "a\xed\xa0\xbd\xed\xb8\x80\xc0\x80z");
    ck_assert_str_eq(hotspot_method(scene.jvm, method, 0, clock_monotonic_ns()).text,
                     "caf\xc3\xa9.a\xf0\x9f\x98\x80?z");
}
