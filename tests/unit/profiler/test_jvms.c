/* Finding JVMs, as far as that can be done without one. */

#include <unistd.h>

#include "profiler/jvm/jvms.h"
#include "profiler/jvm/roles.h"
#include "tests/unit/unit.h"

TEST(a_jvms_own_threads_are_known_by_their_names)
{
    ck_assert_str_eq(role_of_name("G1 Conc#0"), ROLE_GC);
    ck_assert_str_eq(role_of_name("C2 CompilerThre"), ROLE_COMPILER);
    ck_assert_str_eq(role_of_name("VM Thread"), ROLE_VM);
    ck_assert_ptr_null(role_of_name("pool-1-thread-1"));
}

TEST(a_process_without_the_library_is_no_jvm)
{
    struct error err;
    ck_assert_int_eq(jvm_check(getpid(), &err), -ENOENT);
    ck_assert(!jvm_is_launcher("sh"));
}

TEST(the_rings_are_hurried_only_after_a_jvm_has_begun)
{
    struct jvms jvms = {0};
    struct record map = {RECORD_MAP, NS_PER_SEC, .map.path = "/lib/libc.so.6"};
    jvms_apply(&jvms, &map);
    ck_assert_int_eq(jvms_patience_ns(&jvms, NS_PER_SEC), INT64_MAX);
    map.map.path = "/jdk/lib/server/libjvm.so";
    jvms_apply(&jvms, &map);
    ck_assert_int_eq(jvms_patience_ns(&jvms, 2 * NS_PER_SEC), 100 * NS_PER_MS);
    ck_assert_int_eq(jvms_patience_ns(&jvms, 60 * NS_PER_SEC), 400 * NS_PER_MS);
    ck_assert_int_eq(jvms_patience_ns(&jvms, 600 * NS_PER_SEC), INT64_MAX);
    ck_assert_ptr_null(jvms.hotspots);
}

TEST(the_jvm_that_was_sampled_longest_ago_makes_room)
{
    struct jvms jvms = {0};
    const pid_t first = 1 << 23; /* above every real pid */
    for (pid_t i = 0; i <= JVMS_MAX; i++)
        ck_assert_ptr_null(
            jvms_find(&jvms, &(struct record){RECORD_SAMPLE, i + 1, .pid = first + i}, 1));
    ck_assert_uint_eq(jvms.dropped, 1);
    ck_assert_ptr_null(map_find(&jvms.by_pid, first));
    jvms_apply(&jvms, &(struct record){RECORD_EXIT, .pid = first + 1, .tid = first + 1});
    ck_assert_uint_eq(jvms.by_pid.count, JVMS_MAX - 1);
    jvms_deinit(&jvms);
}
