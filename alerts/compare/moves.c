#include <math.h>
#include <string.h>

#include "alerts/compare/steps.h"

enum {
    NEAR_CALLS = 3,
    MAX_TAKERS = 256, /* a rise below this part of all rises is not traced */
    MAX_GIVERS = 64,  /* of one kinship, for each taker */
};

/* How two functions are related, the surest first. */
enum kinship {
    KIN_RENAMED,  /* one is gone, and the other is new in its place at the same cost */
    KIN_CALLS,    /* one calls the other: it was inlined, or split off */
    KIN_REPLACES, /* they have one caller, and one of them is gone or new */
    KIN_TRADES,   /* one gained just what the other lost, and they are near or both changed name */
    KIN_NONE,
};

static int caller_change(const struct comparing *comparing, enum side side,
                         const struct change *change)
{
    int caller = comparing_caller(comparing, side, change->heaviest_stack[side]);
    return caller == PROFILE_NO_CALLER ? NO_CHANGE : comparing->change_of[side][caller];
}

static bool is_called_by(const struct comparing *comparing, enum side side,
                         const struct change *callee, const struct change *caller)
{
    int stack = callee->heaviest_stack[side];
    for (int depth = 0; depth < NEAR_CALLS; depth++) {
        stack = comparing_caller(comparing, side, stack);
        if (stack == PROFILE_NO_CALLER)
            return false;
        if (&comparing->result->changes[comparing->change_of[side][stack]] == caller)
            return true;
    }
    return false;
}

static double change_left(const struct change *change)
{
    return fabs(change_rise(change)) - change->moved;
}

/* A busy program whose one function gets dearer does less of all the others in the same time. */
static bool may_have_done_less(const struct comparing *comparing, const struct change *giver)
{
    double others = fmin(comparing->result->drift, 1);
    return !comparing->order->is_work_known &&
           (giver->verdict == VERDICT_SAME ||
            giver->amount[AFTER] >= giver->amount[BEFORE] * others * 2 / 3);
}

static enum kinship kinship_of(const struct comparing *comparing, const struct change *giver,
                               const struct change *taker)
{
    bool is_gone = giver->amount[AFTER] <= 0;
    bool is_new = taker->amount[BEFORE] <= 0;
    if (!is_gone && may_have_done_less(comparing, giver))
        return KIN_NONE;
    bool share_binary = strcmp(giver->frame.binary, taker->frame.binary) == 0;
    int caller = caller_change(comparing, BEFORE, giver);
    bool are_siblings =
        caller == caller_change(comparing, AFTER, taker) && (caller != NO_CHANGE || share_binary);
    double larger = fmax(change_left(giver), change_left(taker));
    bool are_equal = giver->verdict != VERDICT_SAME &&
                     fabs(change_left(giver) - change_left(taker)) <= larger / 3;
    if (is_gone && is_new && are_siblings && are_equal)
        return KIN_RENAMED;
    /* A large function can lose a small one within its own noise. */
    bool has_lost =
        is_gone || giver->verdict != VERDICT_SAME || change_left(giver) >= change_rise(taker) / 2;
    if (has_lost && (is_called_by(comparing, BEFORE, giver, taker) ||
                     is_called_by(comparing, AFTER, taker, giver)))
        return KIN_CALLS;
    if (are_siblings && giver->verdict != VERDICT_SAME && (is_gone || is_new))
        return KIN_REPLACES;
    return are_equal && (are_siblings || (is_gone && is_new && share_binary)) ? KIN_TRADES
                                                                              : KIN_NONE;
}

static bool can_give(const struct change *change)
{
    return change_rise(change) < 0 && change_left(change) > 0 && !change_is_nameless(change);
}

/* The one whose loss is nearest to what is left of the gain. */
static struct change *giver_find(const struct comparing *comparing, const struct change *taker,
                                 enum kinship kinship)
{
    struct change *best = NULL;
    double wanted = change_left(taker);
    for (size_t i = 0; i < comparing->result->count; i++) {
        struct change *giver = &comparing->result->changes[i];
        if (can_give(giver) &&
            (!best || fabs(change_left(giver) - wanted) < fabs(change_left(best) - wanted)) &&
            kinship_of(comparing, giver, taker) == kinship)
            best = giver;
    }
    return best;
}

static void cost_move(struct change *giver, struct change *taker)
{
    double amount = fmin(change_left(giver), change_left(taker));
    if (amount > taker->moved)
        taker->moved_from = giver->frame;
    if (amount > giver->moved)
        giver->moved_to = taker->frame;
    giver->moved += amount;
    taker->moved += amount;
    if (giver->amount[AFTER] > 0 && amount >= change_rise(taker) / 2)
        taker->giver_noise = giver->noise;
}

static bool has_risen(const struct change *change)
{
    return change->verdict == VERDICT_SLOWER || change->verdict == VERDICT_NEW;
}

/* What moved in is as uncertain as a function of that size. */
static double moved_noise(const struct comparing *comparing, const struct change *change)
{
    double quanta = comparing->quantum[BEFORE] + comparing->quantum[AFTER];
    double variation = comparing->order->variation;
    double drift = fmax(0, fmin(comparing->result->drift - 1, variation));
    double slack = comparing->result->drift > 0 ? variation / 2 : variation;
    return fmax(change->giver_noise, drift * change->moved + hypot(3 * sqrt(change->moved * quanta),
                                                                   slack * change->moved));
}

static void taker_fill(const struct comparing *comparing, struct change *taker,
                       enum kinship kinship)
{
    for (int turn = 0; turn < MAX_GIVERS && change_left(taker) > taker->noise / 16; turn++) {
        struct change *giver = giver_find(comparing, taker, kinship);
        if (!giver)
            return;
        cost_move(giver, taker);
    }
}

void changes_trace(struct comparing *comparing)
{
    struct comparison *result = comparing->result;
    double rises = 0;
    for (size_t i = 0; i < result->count; i++)
        rises += has_risen(&result->changes[i]) ? change_rise(&result->changes[i]) : 0;
    for (enum kinship kinship = 0; kinship < KIN_NONE; kinship++)
        for (size_t i = 0; i < result->count; i++)
            if (has_risen(&result->changes[i]) &&
                change_rise(&result->changes[i]) >= rises / MAX_TAKERS)
                taker_fill(comparing, &result->changes[i], kinship);
    for (size_t i = 0; i < result->count; i++) {
        struct change *change = &result->changes[i];
        if (has_risen(change) &&
            change_left(change) > change->noise + moved_noise(comparing, change))
            change->new_cost = change_left(change);
    }
}
