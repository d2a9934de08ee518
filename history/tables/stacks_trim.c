/* Which stacks stay whole, which are cut down to their leaf, and which become overflow. */
#include "history/tables/stacks.h"

/* A stack's part in a trim. A leaf is the stack that others fall back on. */
struct place {
    int32_t leaf; /* of a stack that has named samples */
    bool is_kept;
    /* Of a leaf: the stacks that still need it, itself among them, and what they weigh. */
    uint32_t dependents;
    float recent_weight;
    uint64_t weight;
};

struct trim {
    struct stacks *stacks;
    struct place *places;
    size_t room;
};

static bool has_named_samples(const struct stack *stack)
{
    return stack->tally.samples > 0 && stack->function != NAME_NONE;
}

/* Adds the leaves, with no samples yet. `phases` has room for each stack that is there now. */
static void leaves_add(struct trim *trim, int32_t *phases)
{
    for (int32_t i = 0, count = (int32_t)trim->stacks->count; i < count; i++) {
        struct stack stack = trim->stacks->all[i];
        if (stack.caller != PROFILE_NO_CALLER)
            phases[i] = phases[stack.caller];
        else
            phases[i] = stack.binary == NAME_LABEL ? i : PROFILE_NO_CALLER;
        if (!has_named_samples(&stack))
            continue;
        bool has_callers = stack.caller != phases[i] && stack.caller != PROFILE_NO_CALLER;
        struct stack empty = {stack.run, stack.function, stack.binary, .caller = phases[i]};
        int32_t number = has_callers ? stacks_add_leaf(trim->stacks, empty) : i;
        if (trim->stacks->failed)
            return;
        trim->places[i].leaf = number;
        trim->places[number].dependents++;
        trim->places[number].weight += stack.tally.weight;
        trim->places[number].recent_weight += stack.recent_weight;
    }
}

/* A leaf that nothing falls back on any more gives its room back. */
static void place_take(struct trim *trim, int32_t number)
{
    trim->places[number].is_kept = true;
    trim->room--;
    struct place *leaf = &trim->places[trim->places[number].leaf];
    if (!has_named_samples(&trim->stacks->all[number]) || leaf == &trim->places[number])
        return;
    if (--leaf->dependents == 0 && leaf->is_kept) {
        leaf->is_kept = false;
        trim->room++;
    }
}

/* Keeps a stack if it and its callers fit in `room`. */
static void stack_keep(struct trim *trim, int32_t number, size_t room)
{
    const struct stack *all = trim->stacks->all;
    size_t needed = 0;
    for (int32_t i = number; i >= 0 && !trim->places[i].is_kept; i = all[i].caller)
        if (++needed > room)
            return;
    for (int32_t i = number; needed-- > 0; i = all[i].caller)
        place_take(trim, i);
}

enum choice {
    RECENT_LEAVES,
    RECENT_STACKS,
    HOT_LEAVES,
    HOT_STACKS,
};

/* 0 if it is not up for that choice. */
static uint64_t heat_of(const struct trim *trim, size_t number, enum choice choice)
{
    const struct stack *stack = &trim->stacks->all[number];
    const struct place *place = &trim->places[number];
    bool is_of_leaves = choice == RECENT_LEAVES || choice == HOT_LEAVES;
    if (place->is_kept || !(is_of_leaves ? place->dependents > 0 : has_named_samples(stack)))
        return 0;
    if (choice == RECENT_LEAVES || choice == RECENT_STACKS)
        return (uint64_t)MIN(is_of_leaves ? place->recent_weight : stack->recent_weight, 0x1p62F);
    return MAX(is_of_leaves ? place->weight : stack->tally.weight, 1);
}

static void hottest_keep(struct trim *trim, enum choice choice, size_t most, struct rank *ranks)
{
    size_t spared = trim->room - MIN(most, trim->room);
    size_t count = 0;
    for (size_t i = 0; i < trim->stacks->count && trim->room > spared; i++) {
        ranks[count] = (struct rank){heat_of(trim, i, choice), (int32_t)i};
        count += ranks[count].heat > 0;
    }
    ranks_sort(ranks, count);
    for (size_t i = 0; i < count && trim->room > spared; i++)
        stack_keep(trim, ranks[i].number, trim->room - spared);
}

static void places_choose(struct trim *trim)
{
    CLEANUP(free) struct rank *ranks = malloc(trim->stacks->count * sizeof *ranks);
    trim->stacks->failed |= !ranks;
    if (trim->stacks->failed)
        return;
    size_t limit = trim->room;
    /* Otherwise what turns hot late in a long job would never get a place. */
    hottest_keep(trim, RECENT_LEAVES, limit / 16, ranks);
    hottest_keep(trim, RECENT_STACKS, limit / 4, ranks);
    hottest_keep(trim, HOT_LEAVES, limit / 2, ranks);
    hottest_keep(trim, HOT_STACKS, limit, ranks);
    hottest_keep(trim, HOT_LEAVES, limit, ranks);
}

/* Hands the samples of what is not kept to its leaf, or to the overflow. */
static void samples_move(const struct trim *trim)
{
    struct stacks *stacks = trim->stacks;
    for (size_t i = 0, count = stacks->count; i < count; i++) {
        struct stack stack = stacks->all[i];
        if (trim->places[i].is_kept || !has_named_samples(&stack))
            continue;
        int32_t leaf = trim->places[i].leaf;
        stacks->all[i].tally = (struct tally){0};
        if (trim->places[leaf].is_kept)
            stack_absorb(&stacks->all[leaf], &stack);
        else
            stacks_add_overflow(stacks, stack.run, stack.tally);
    }
}

void stacks_trim(struct stacks *stacks, size_t limit)
{
    if (stacks->count <= limit)
        return;
    /* Each stack may add a leaf, and each root the frame that stands for the callers. */
    size_t most = 2 * stacks->count;
    CLEANUP(free) struct place *places = calloc(most, sizeof *places);
    CLEANUP(free) int32_t *phases = calloc(stacks->count, sizeof *phases);
    stacks->failed |= !places || !phases;
    if (stacks->failed)
        return;
    struct trim trim = {stacks, places, limit};
    leaves_add(&trim, phases);
    places_choose(&trim);
    if (!stacks->failed)
        samples_move(&trim);
    stacks_drop_empty(stacks);
}
