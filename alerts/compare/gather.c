#include <string.h>

#include "alerts/compare/steps.h"
#include "base/intern.h"
#include "base/map.h"
#include "model/frame.h"

enum {
    MAX_CHANGES = SIDES * PROFILE_WIDE_FRAMES
};

bool change_is_nameless(const struct change *change)
{
    struct frame frame = change->frame;
    bool has_binary = frame.binary[0] && strcmp(frame.binary, FRAME_UNKNOWN) != 0;
    return strcmp(frame.function, FRAME_OVERFLOW) == 0 ||
           strcmp(frame.function, FRAME_HIDDEN) == 0 || (frame_is_unknown(frame) && !has_binary);
}

int comparing_caller(const struct comparing *comparing, enum side side, int stack)
{
    const int *change_of = comparing->change_of[side];
    int caller = stack;
    while (caller != PROFILE_NO_CALLER && change_of[caller] == change_of[stack])
        caller = profile_stack_caller(comparing->result->profiles[side], caller);
    return caller == PROFILE_NO_CALLER || change_of[caller] == NO_CHANGE ? PROFILE_NO_CALLER
                                                                         : caller;
}

static double stack_amount(const struct comparing *comparing, enum side side, int stack)
{
    return (double)profile_stack_tally(comparing->result->profiles[side], stack).weight *
           comparing->order->sides[side].scale;
}

static int change_number(struct comparing *comparing, struct intern *names, struct frame frame)
{
    struct comparison *result = comparing->result;
    if (!frame_is_code(frame))
        frame = (struct frame){FRAME_UNKNOWN, ""};
    if (comparing->order->is_by_binary && !change_is_nameless(&(struct change){.frame = frame}))
        frame.function = frame.binary;
    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_put_text(&key, frame.function);
    buffer_put_text(&key, frame.binary);
    int number = key.failed ? -ENOMEM : intern_add(names, key.data, key.size);
    if (number < 0 || (size_t)number < result->count)
        return number;
    struct change *change = ARRAY_PUSH(result->changes, result->count);
    if (!change)
        return -ENOMEM;
    change->frame = frame;
    return number;
}

/* Samples of unequal weights are as exact as fewer equal ones: (sum w)^2 / sum w^2. */
static void change_add(struct change *change, enum side side, double amount, double samples)
{
    double squares = amount * amount / samples;
    if (change->samples[side] > 0)
        squares += change->amount[side] * change->amount[side] / change->samples[side];
    change->amount[side] += amount;
    change->samples[side] = change->amount[side] * change->amount[side] / squares;
}

/* One that has its callers tells more than a heavier one that lost them. */
static bool stack_tells_more(const struct comparing *comparing, enum side side, int stack,
                             int other)
{
    bool has_caller = comparing_caller(comparing, side, stack) != PROFILE_NO_CALLER;
    if (other == 0 || has_caller != (comparing_caller(comparing, side, other) != PROFILE_NO_CALLER))
        return other == 0 || has_caller;
    return stack_amount(comparing, side, stack) > stack_amount(comparing, side, other);
}

static int side_gather(struct comparing *comparing, enum side side, struct intern *names)
{
    struct comparison *result = comparing->result;
    const struct profile *profile = result->profiles[side];
    int *change_of = calloc((size_t)profile_stack_count(profile), sizeof *change_of);
    if (!(comparing->change_of[side] = change_of))
        return -ENOMEM;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        int number = change_number(comparing, names, frame);
        if (number < 0)
            return number;
        change_of[stack] = frame_is_code(frame) ? number : NO_CHANGE;
        double amount = stack_amount(comparing, side, stack);
        double samples = (double)profile_stack_tally(profile, stack).samples /
                         MAX(comparing->order->sides[side].counts_per_sample, 1);
        if (amount <= 0 || samples <= 0)
            continue;
        struct change *change = &result->changes[number];
        change_add(change, side, amount, samples);
        change_add(&result->total, side, amount, samples);
        if (stack_tells_more(comparing, side, stack, change->heaviest_stack[side]))
            change->heaviest_stack[side] = stack;
        if (change_is_nameless(change) || frame_is_unknown(frame))
            result->nameless[side] += amount;
    }
    comparing->quantum[side] = result->total.samples[side] > 0
                                   ? result->total.amount[side] / result->total.samples[side]
                                   : comparing->order->sides[side].scale;
    return 0;
}

/* Names can fail in one run and not in the other, as when one build is stripped. */
static void unknown_spread(struct comparison *result, struct change *unknown)
{
    double named_rise = 0;
    double rise = change_rise(unknown);
    for (size_t i = 0; i < result->count; i++) {
        struct change *change = &result->changes[i];
        /* Folded stacks give the binary of unnamed frames only. */
        bool may_be_there = strcmp(change->frame.binary, unknown->frame.binary) == 0 ||
                            strcmp(change->frame.binary, FRAME_UNKNOWN) == 0;
        if (frame_is_unknown(change->frame) || !may_be_there)
            continue;
        named_rise += change_rise(change);
        change->unseen[rise > 0 ? AFTER : BEFORE] += MAX(rise, -rise);
    }
    unknown->unseen[named_rise > 0 ? AFTER : BEFORE] += MAX(named_rise, -named_rise);
}

static void unseen_bound(struct comparing *comparing)
{
    struct comparison *result = comparing->result;
    double nameless[SIDES] = {0};
    for (size_t i = 0; i < result->count; i++) {
        struct change *change = &result->changes[i];
        if (change_is_nameless(change)) {
            nameless[BEFORE] += change->amount[BEFORE];
            nameless[AFTER] += change->amount[AFTER];
        } else if (frame_is_unknown(change->frame) && change_rise(change) != 0) {
            unknown_spread(result, change);
        }
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        double lost = comparing->order->sides[side].lost_samples * comparing->quantum[side];
        double excess = MAX(nameless[side] - nameless[side_other(side)], 0);
        result->total.unseen[side] = lost;
        for (size_t i = 0; i < result->count; i++) {
            struct change *change = &result->changes[i];
            change->unseen[side] += lost + (change->amount[side] > 0 ? excess : nameless[side]);
        }
    }
}

/* The caller's change; for the kernel and the system's libraries, the program's own function. */
static int owner_find(const struct comparing *comparing, enum side side, int stack)
{
    const struct profile *profile = comparing->result->profiles[side];
    int caller = comparing_caller(comparing, side, stack);
    if (frame_is_runtime(profile_stack_frame(profile, stack)))
        while (caller >= 0 && frame_is_runtime(profile_stack_frame(profile, caller)))
            caller = comparing_caller(comparing, side, caller);
    return caller < 0 ? NO_CHANGE : comparing->change_of[side][caller];
}

static uint64_t call_key(int change, int owner)
{
    return (uint64_t)(change + 1) << 32 | (uint32_t)(owner + 1);
}

struct calls {
    struct comparison *result;
    struct map amounts; /* double[SIDES], by call_key() */
};

static bool call_judge(uint64_t key, void *value, void *context)
{
    const struct calls *calls = context;
    const double *amount = value;
    int number = (int)(key >> 32) - 1;
    int owner = (int)(uint32_t)key - 1;
    struct change *change = &calls->result->changes[number];
    /* What had lost its callers before may have been under this one. */
    const double *orphans = map_find(&calls->amounts, call_key(number, NO_CHANGE));
    double rise = amount[AFTER] - amount[BEFORE] - (orphans ? orphans[BEFORE] : 0);
    if (owner != NO_CHANGE && change_rise(change) > 0 && rise > change_rise(change) / 2)
        change->caller = calls->result->changes[owner].frame;
    return true;
}

static int callers_find(struct comparing *comparing)
{
    struct calls calls = {comparing->result, MAP_OF(double[SIDES], SIDES *PROFILE_WIDE_STACKS)};
    int status = 0;
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (int stack = 1; stack < profile_stack_count(calls.result->profiles[side]); stack++) {
            int change = comparing->change_of[side][stack];
            if (change == NO_CHANGE || stack_amount(comparing, side, stack) <= 0)
                continue;
            double *amount =
                map_add(&calls.amounts, call_key(change, owner_find(comparing, side, stack)));
            if (amount)
                amount[side] += stack_amount(comparing, side, stack);
            else
                status = -ENOMEM;
        }
    }
    map_sweep(&calls.amounts, call_judge, &calls);
    map_deinit(&calls.amounts);
    return status;
}

int changes_gather(struct comparing *comparing)
{
    CLEANUP(intern_deinit) struct intern names;
    intern_init(&names, MAX_CHANGES + 1, UINT32_MAX);
    int status = side_gather(comparing, BEFORE, &names);
    if (status < 0 || (status = side_gather(comparing, AFTER, &names)) < 0)
        return status;
    unseen_bound(comparing);
    return callers_find(comparing);
}
