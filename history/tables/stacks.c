#include "history/tables/stacks.h"

#include "base/hash.h"

void stacks_deinit(struct stacks *stacks)
{
    free(stacks->all);
    free(stacks->slots);
    *stacks = (struct stacks){0};
}

static uint32_t *slot_for(const struct stacks *stacks, const struct stack *stack)
{
    uint64_t key = stack->run + ((uint64_t)stack->caller << 44) + (stack->binary << 22);
    for (uint64_t probe = hash_mix(key + stack->function);; probe++) {
        uint32_t *slot = &stacks->slots[probe & (stacks->slot_count - 1)];
        const struct stack *other = *slot ? &stacks->all[*slot - 1] : NULL;
        if (!other || (other->function == stack->function && other->caller == stack->caller &&
                       other->binary == stack->binary && other->run == stack->run))
            return slot;
    }
}

/* Most stacks are only decoded and read, so the slots are made at the first addition. */
static bool slots_make_room(struct stacks *stacks)
{
    if (stacks->count < stacks->slot_count / 2)
        return true;
    size_t slot_count = 128;
    while (slot_count <= 3 * stacks->count)
        slot_count *= 2;
    free(stacks->slots);
    stacks->slots = calloc(slot_count, sizeof *stacks->slots);
    stacks->slot_count = stacks->slots ? slot_count : 0;
    for (size_t i = 0; stacks->slots && i < stacks->count; i++)
        *slot_for(stacks, &stacks->all[i]) = (uint32_t)i + 1;
    return stacks->slots;
}

bool stacks_reserve(struct stacks *stacks, size_t count)
{
    if (count <= stacks->capacity)
        return true;
    size_t capacity = MAX(count, stacks->capacity * 3 / 2 + 16);
    struct stack *all = reallocarray(stacks->all, capacity, sizeof *all);
    if (!all)
        return false;
    stacks->all = all;
    stacks->capacity = capacity;
    return true;
}

int32_t stacks_add(struct stacks *stacks, struct stack stack)
{
    if (stacks->failed || !slots_make_room(stacks) || !stacks_reserve(stacks, stacks->count + 1)) {
        stacks->failed = true;
        return PROFILE_NO_CALLER;
    }
    uint32_t *slot = slot_for(stacks, &stack);
    if (*slot) {
        stack_absorb(&stacks->all[*slot - 1], &stack);
    } else {
        stacks->all[stacks->count++] = stack;
        *slot = (uint32_t)stacks->count;
    }
    return (int32_t)*slot - 1;
}

int32_t stacks_add_leaf(struct stacks *stacks, struct stack stack)
{
    struct stack cut = {stack.run, NAME_CALLERS_NOT_KEPT, NAME_CUT_OFF, .caller = stack.caller};
    stack.caller = stacks_add(stacks, cut);
    return stacks_add(stacks, stack);
}

void stacks_add_overflow(struct stacks *stacks, uint64_t run, struct tally tally)
{
    if (tally.samples > 0)
        stacks_add(stacks, (struct stack){.run = run, .caller = PROFILE_NO_CALLER, .tally = tally});
}

struct tally stacks_total(const struct stacks *stacks)
{
    struct stack total = {0};
    for (size_t i = 0; i < stacks->count; i++)
        stack_absorb(&total, &stacks->all[i]);
    return total.tally;
}

void stacks_drop_empty(struct stacks *stacks)
{
    /* First whether each is needed, and then its new number. */
    CLEANUP(free) int32_t *marks = calloc(stacks->count + 1, sizeof *marks);
    stacks->failed |= !marks;
    if (stacks->failed)
        return;
    for (size_t i = stacks->count; i-- > 0;) {
        marks[i] |= stacks->all[i].tally.samples > 0;
        if (stacks->all[i].caller != PROFILE_NO_CALLER)
            marks[stacks->all[i].caller] |= marks[i];
    }
    size_t count = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        struct stack stack = stacks->all[i];
        if (!marks[i])
            continue;
        if (stack.caller != PROFILE_NO_CALLER)
            stack.caller = marks[stack.caller];
        marks[i] = (int32_t)count;
        stacks->all[count++] = stack;
    }
    stacks->count = count;
    free(TAKE(stacks->slots));
    stacks->slot_count = 0;
}

/* Readies `stacks` for samples of `event`. False if their weights cannot be added. */
static bool event_admit(struct stacks *stacks, const struct sampled_event *event)
{
    if (stacks->count == 0)
        stacks->event = *event;
    if (strcmp(stacks->event.name, event->name) == 0 && stacks->event.is_time == event->is_time)
        return true;
    stacks->event = (struct sampled_event){.name = EVENT_MIXED};
    for (size_t i = 0; i < stacks->count; i++)
        stacks->all[i].tally.weight = stacks->all[i].tally.samples;
    return false;
}

/* `copies` has, for each stack before this one, its number in `into`. */
static int32_t stack_copy(struct stacks *into, struct stack stack, enum stacks_choice choice,
                          const int32_t *copies)
{
    if (choice == STACKS_TAKE_NAMELESS)
        stack.function = stack.binary = NAME_NONE;
    if (choice != STACKS_TAKE)
        stack.caller = PROFILE_NO_CALLER;
    else if (stack.caller != PROFILE_NO_CALLER)
        stack.caller = copies[stack.caller];
    return choice == STACKS_TAKE || stack.tally.samples > 0 ? stacks_add(into, stack) : 0;
}

void stacks_merge(struct stacks *into, const struct stacks *from, stacks_choose_fn *choose,
                  const void *context)
{
    CLEANUP(free) int32_t *copies = calloc(from->count + 1, sizeof *copies);
    into->failed |= from->failed || !copies;
    enum stacks_choice choice = STACKS_TAKE;
    uint64_t run = 0;
    bool is_admitted = false;
    bool keeps_weights = true;
    for (size_t i = 0; i < from->count && !into->failed; i++) {
        struct stack stack = from->all[i];
        if (i == 0 || stack.run != from->all[i - 1].run) {
            run = stack.run;
            choice = choose ? choose(&run, context) : STACKS_TAKE;
        }
        if (choice == STACKS_SKIP)
            continue;
        if (!is_admitted)
            keeps_weights = event_admit(into, &from->event);
        is_admitted = true;
        stack.run = run;
        stack.tally.weight = keeps_weights ? stack.tally.weight : stack.tally.samples;
        copies[i] = stack_copy(into, stack, choice, copies);
    }
}

void stacks_mark_recent(struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        stacks->all[i].recent_weight = (float)stacks->all[i].tally.weight;
}

void stacks_count_uses(const struct stacks *stacks, struct names *names, int change)
{
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->all[i];
        names_count_use(names, stack->function, change);
        /* As in the encoding, a binary is only named where it changes. */
        if (stack->caller == PROFILE_NO_CALLER ||
            stack->binary != stacks->all[stack->caller].binary)
            names_count_use(names, stack->binary, change);
    }
}

static int compare_ranks(const void *left_rank, const void *right_rank)
{
    const struct rank *left = left_rank;
    const struct rank *right = right_rank;
    if (left->heat != right->heat)
        return left->heat > right->heat ? -1 : 1;
    return left->number - right->number;
}

void ranks_sort(struct rank *ranks, size_t count)
{
    qsort(ranks, count, sizeof *ranks, compare_ranks);
}
