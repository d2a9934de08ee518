/* The pure parts of wall-clock sampling, and the order in which threads take turns. */

#include <stdio.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "profiler/unwind/frame_size.h"
#include "profiler/wall/account.h"
#include "profiler/wall/rota.h"
#include "tests/unit/unit.h"

static enum wait_kind kind_of(long number, unsigned second_argument, char task_state)
{
    char text[128];
    snprintf(text, sizeof text, "%ld 0x1 %#x 0x0 0x0 0x0 0x0 0x7ffe00000010 0x7f0000000020\n",
             number, second_argument);
    struct call call;
    ck_assert(call_parse(text, &call));
    ck_assert(call.stack_pointer == 0x7ffe00000010 && call.address == 0x7f0000000020);
    return call_wait_kind(&call, task_state);
}

TEST(a_wait_goes_by_the_call_and_the_state)
{
    ck_assert_int_eq(kind_of(SYS_futex, 0, 'S'), WAIT_LOCK);
    ck_assert_int_eq(kind_of(SYS_futex, 0, 'T'), WAIT_STOPPED);
    ck_assert_int_eq(kind_of(SYS_fsync, 0, 'D'), WAIT_IO);
    ck_assert_int_eq(kind_of(SYS_ppoll, 1, 'S'), WAIT_IO);
    ck_assert_int_eq(kind_of(SYS_ppoll, 0, 'S'), WAIT_SLEEP);
    ck_assert_int_eq(kind_of(SYS_wait4, 0, 'S'), WAIT_SLEEP);
    struct call call;
    ck_assert(call_parse("-1 0x7ffe00000010 0x401000\n", &call) && call.address == 0x401000);
    ck_assert_int_eq(call_wait_kind(&call, 'D'), WAIT_IO);
    ck_assert(!call_parse("running\n", &call) && !call_parse("", &call));
    ck_assert(!call_parse("202 0x1 0x2", &call));
}

static struct look look_at(enum sight sight, int at_ms, int ran_ms, int queued_ms, uint64_t turns)
{
    return (struct look){
        .sight = sight,
        .schedule = {at_ms * NS_PER_MS, ran_ms * NS_PER_MS, queued_ms * NS_PER_MS, turns}};
}

static void advance(struct account *account, struct look look)
{
    account_advance(account, &look);
}

static struct account blocked_account(void)
{
    struct look first = look_at(SIGHT_BLOCKED, 1000, 50, 5, 7);
    return account_open(&first, 10 * NS_PER_MS);
}

TEST(waits_that_no_look_saw_are_still_owed)
{
    struct account account = blocked_account();
    ck_assert_int_eq(account_draw(&account.blocked_ns), 10 * NS_PER_MS);
    advance(&account, look_at(SIGHT_RUNNING, 1010, 56, 6, 90));
    advance(&account, look_at(SIGHT_BLOCKED, 1100, 100, 15, 900));
    ck_assert_int_eq(account.running_ns, 50 * NS_PER_MS);
    ck_assert_int_eq(account.runnable_ns, 10 * NS_PER_MS);
    ck_assert_int_eq(account.blocked_ns, 40 * NS_PER_MS);
    ck_assert(!account_fits(&account, &(struct schedule){.turns = 1}));
}

TEST(stolen_time_does_not_pile_up_as_a_wait)
{
    struct account account = blocked_account();
    for (int i = 1; i <= 10000; i++)
        advance(&account, look_at(SIGHT_RUNNING, 1000 + 10 * i, 50 + 9 * i, 5, 8));
    ck_assert_int_lt(account.blocked_ns, NS_PER_SEC / 2);
}

TEST(a_thread_is_still_once_it_has_not_run_for_long_enough)
{
    struct account account = blocked_account();
    ck_assert(!account_is_still(&account));
    advance(&account, look_at(SIGHT_BLOCKED, 1010, 50, 5, 7));
    ck_assert(account_is_still(&account));
    advance(&account, look_at(SIGHT_BLOCKED, 60000, 51, 5, 8));
    advance(&account, look_at(SIGHT_BLOCKED, 61900, 51, 5, 8));
    ck_assert(!account_is_still(&account));
    advance(&account, look_at(SIGHT_BLOCKED, 62100, 51, 5, 8));
    ck_assert(account_is_still(&account));
}

TEST(a_round_has_each_process_once_and_drops_those_that_are_gone)
{
    struct rota rota = ROTA_EMPTY;
    pid_t gone = INT32_MAX - 1;
    rota_set(&rota, (pid_t[]){gone, getpid(), getppid(), getpid()}, 4);
    for (int round = 0; round < 2; round++) {
        int leaders = 0;
        for (pid_t tid; (tid = rota_next(&rota));)
            leaders += tid == rota.pid;
        ck_assert_int_eq(leaders, 2);
    }
    ck_assert(rota_has(&rota, getpid()) && !rota_has(&rota, gone));
    rota_deinit(&rota);
}

#define PROLOGUE "\x55\x48\x89\xe5\x53\x48\x83\xec\x18" /* a frame record, rbx and 24 bytes */
#define CALL "\xe8\0\0\0\0"
#define EPILOGUE "\x48\x83\xc4\x18\x5b\x5d\xc3"
#define SIZE_AT_END_OF(before, after)                                                              \
    frame_size_at((const uint8_t *)(before after), sizeof(before after) - 1, sizeof(before) - 2)

TEST(a_frames_size_comes_from_its_code)
{
    ck_assert_int_eq(SIZE_AT_END_OF(PROLOGUE CALL, EPILOGUE), 32);
    /* Two arguments are pushed. */
    ck_assert_int_eq(SIZE_AT_END_OF(PROLOGUE "\x6a\0\x50" CALL, "\x58\x5a" EPILOGUE), 48);
    /* A jump over the return. */
    ck_assert_int_eq(SIZE_AT_END_OF(PROLOGUE "\x74\x07" EPILOGUE CALL, EPILOGUE), 32);
    /* A jump over a call that has pushed arguments and never returns. */
    ck_assert_int_eq(SIZE_AT_END_OF(PROLOGUE "\x74\x07\x50\x50" CALL CALL, EPILOGUE), 32);
}

TEST(a_frame_of_no_fixed_size_has_none)
{
    /* alloca() after the call, an aligned stack, pushes in a loop, and code that is cut short. */
    ck_assert_int_lt(SIZE_AT_END_OF(PROLOGUE CALL, "\x48\x29\xc4\xc9\xc3"), 0);
    ck_assert_int_lt(SIZE_AT_END_OF(PROLOGUE "\x48\x83\xe4\xe0" CALL, "\xc9\xc3"), 0);
    ck_assert_int_lt(SIZE_AT_END_OF(PROLOGUE "\x74\x03\x50\x75\xfd" CALL, "\xc9\xc3"), 0);
    ck_assert_int_lt(SIZE_AT_END_OF(PROLOGUE CALL, "\x48\x83"), 0);
    ck_assert_int_lt(SIZE_AT_END_OF("\x50" CALL, "\x58\xc3"), 0);
}

TEST(any_bytes_can_be_taken_for_code)
{
    unsigned seed = 1;
    for (int i = 0; i < 5000; i++) {
        uint8_t code[24] = PROLOGUE;
        for (size_t at = sizeof PROLOGUE - 1; at < sizeof code; at++)
            code[at] = (uint8_t)rand_r(&seed);
        int32_t size = frame_size_at(code, sizeof code, 4);
        ck_assert(size == 0 || size == -1);
    }
}
