#include <string.h>

#include "model/waits.h"
#include "tests/unit/unit.h"

#define JUC "java.util.concurrent."
#define IN_JVM ";?@libjvm.so;pthread_cond_wait@libc.so.6"
#define PARK ";" JUC "locks.LockSupport.park;jdk.internal.misc.Unsafe.park" IN_JVM
#define AWAIT ";" JUC "locks.AbstractQueuedSynchronizer$ConditionObject.await" PARK
#define TAKE_ONE ";" JUC "LinkedBlockingQueue.take" AWAIT
#define JAVA "start_thread@libc.so.6;?@libjvm.so;java.lang.Thread.run;"
#define WORKER JAVA JUC "ThreadPoolExecutor.runWorker;"
#define NATIVE "start_thread@libc.so.6;"
#define COND ";pthread_cond_wait@libc.so.6"

/* Frames are "function@binary", or Java's if they have a dot, or else the program's. */
static void plant(struct profile *profile, const char *frames, const char *state, uint64_t weight)
{
    CLEANUP(free) char *copy = strdup(frames);
    int stack = PROFILE_NO_CALLER;
    for (char *rest = copy, *binary; (binary = strsep(&rest, ";"));) {
        const char *name = strsep(&binary, "@");
        const char *usual = strchr(name, '.') ? BINARY_JAVA : "server";
        struct frame frame = {name[0] == '?' ? FRAME_UNKNOWN : name, binary ? binary : usual};
        stack = profile_stack(profile, stack, frame);
    }
    profile_add(profile, profile_stack(profile, stack, (struct frame){state, BINARY_STATE}),
                (struct tally){1, weight});
}

static const struct {
    const char *frames, *raw, *refined, *answer;
} cases[] = {
    {WORKER JUC "ThreadPoolExecutor.getTask" TAKE_ONE, "lock", "idle", NULL},
    {WORKER "a.Job.run" TAKE_ONE, "still lock", "lock", "a.Job.run"},
    {JAVA "a.Consumer.run" TAKE_ONE, "still lock", "idle", NULL},
    {JAVA "a.Consumer.run" TAKE_ONE, "lock", "lock", NULL},
    {JAVA "a.B.run;a.Db.getConnection" TAKE_ONE, "still lock", "lock", "a.Db.getConnection"},
    {JAVA "a.B.run;" JUC "Semaphore.acquire" PARK, "still lock", "lock", "a.B.run"},
    {JAVA "a.B.run;" JUC "locks.ReentrantLock.lock" PARK, "still lock", "lock", NULL},
    {JAVA "a.B.run" IN_JVM, "still lock", "monitor", "a.B.run"},
    {JAVA "a.B.run;_new_array_Java@[jvm]" IN_JVM, "lock", "stopped", NULL},
    {JAVA "a.B.run;java.lang.Thread.sleep" IN_JVM, "lock", "sleep", "a.B.run"},
    {JAVA "a.B.run;java.lang.Object.wait" IN_JVM, "lock", "lock", NULL},
    {JAVA "a.B.run;sun.nio.ch.FileDispatcherImpl.lock0;?@libnio.so;fcntl@libc.so.6", "still lock",
     "lock", "a.B.run"},
    {NATIVE "serve;Pyramid::build();PyEval_RestoreThread" COND, "lock", "lock", "Pyramid::build()"},
    {JAVA "a.B.run;solve" COND, "lock", "lock", "solve"},
    {JAVA "java.util.TimerThread.mainLoop;java.lang.Object.wait" IN_JVM, "lock", "idle", NULL},
    {JAVA "java.util.TimerThread.mainLoop;a.T.run;java.lang.Object.wait" IN_JVM, "lock", "lock",
     NULL},
    {JAVA "io.netty.channel.nio.NioEventLoop.select;epoll_wait@libc.so.6", "io", "idle", NULL},
    {JAVA "a.Client.readReply;sun.nio.ch.EPoll.wait", "io", "io", "a.Client.readReply"},
    {"?@libjvm.so;a.App.main;java.lang.Thread.join;java.lang.Object.wait" IN_JVM, "lock", "idle",
     NULL},
    {"[GC]@[jvm];start_thread@libc.so.6" IN_JVM, "lock", "idle", "[GC]"},
    {"[GC]@[jvm];start_thread@libc.so.6;?@libjvm.so", "running", "running", "[GC]"},
    {"short copy@[cut off]" IN_JVM, "still lock", "lock", NULL},
    {NATIVE "?@libgomp.so.1;?@libgomp.so.1", "lock", "idle", NULL},
    {NATIVE "serve" COND, "still lock", "idle", NULL},
    {NATIVE "serve;pthread_mutex_lock@libc.so.6", "still lock", "lock", "serve"},
    {NATIVE "serve;syscall@libc.so.6", "still lock", "lock", NULL},
    {NATIVE "serve;pool_get" COND, "still lock", "lock", "pool_get"},
    {NATIVE "serve;read@libc.so.6", "still io", "io", NULL},
    {NATIVE "serve;accept4@libc.so.6", "io", "idle", NULL},
    {"__libc_start_main@libc.so.6;main;sleep@libc.so.6", "still sleep", "sleep", "main"},
};

TEST(a_state_is_refined_by_its_stack)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(profile_destroy) struct profile *raw = profile_create();
        plant(raw, cases[i].frames, cases[i].raw, 1);
        CLEANUP(profile_destroy) struct profile *refined = waits_select(raw, STATES_ALL, NULL);
        CLEANUP(profile_destroy) struct profile *charged = waits_charge(refined);
        int leaf = profile_stack_count(charged) - 1;
        const char *state = profile_stack_frame(charged, leaf).function;
        const char *answer = profile_stack_frame(charged, leaf - 1).function;
        ck_assert_msg(strcmp(state, cases[i].refined) == 0, "%s: %s", cases[i].frames, state);
        ck_assert_str_eq(answer, cases[i].answer ? cases[i].answer : answer);
    }
}

static uint64_t idle_weight_of(const struct profile *raw)
{
    struct waits_left_out left;
    profile_destroy(waits_select(raw, STATES_BUT_IDLE, &left));
    return left.idle.weight;
}

TEST(a_main_thread_is_idle_only_beside_real_workers_and_never_on_a_file_lock)
{
    CLEANUP(profile_destroy) struct profile *raw = profile_create();
    plant(raw, "__libc_start_main@libc.so.6;main;read@libc.so.6", STATE_STILL_IO, 1000);
    plant(raw, "__libc_start_main@libc.so.6;main;fcntl@libc.so.6", STATE_STILL_LOCK, 500);
    plant(raw, "short copy@[cut off];parse", STATE_RUNNING, 300);
    plant(raw, "?@[unknown]", STATE_RUNNABLE, 300);
    plant(raw, "_dl_init@ld-linux-x86-64.so.2;construct", STATE_RUNNING, 5);
    ck_assert_uint_eq(idle_weight_of(raw), 0);
    plant(raw, NATIVE "serve", STATE_RUNNING, 1500);
    ck_assert_uint_eq(idle_weight_of(raw), 1000);
}

TEST(starved_threads_are_not_idle_while_their_kin_work)
{
    CLEANUP(profile_destroy) struct profile *raw = profile_create();
    plant(raw, NATIVE "serve" COND, STATE_STILL_LOCK, 700);
    plant(raw, NATIVE "serve;query", STATE_IO, 100);
    plant(raw, NATIVE "spare" COND, STATE_STILL_LOCK, 4000);
    struct waits_left_out left;
    CLEANUP(profile_destroy) struct profile *locks = waits_select(raw, STATES_LOCK, &left);
    ck_assert_uint_eq(profile_total(locks).weight, 700);
    ck_assert_uint_eq(left.others.weight, 100);
    ck_assert_uint_eq(left.idle.weight, 4000);
    ck_assert_str_eq(left.guessed_in, "spare");
}
