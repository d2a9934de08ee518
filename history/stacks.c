#include "history/stacks.h"

#include "base/hash.h"
#include "history/blob.h"

enum {
    MAX_DECODED_STACKS = 1 << 17,
};

void stacks_deinit(struct stacks *stacks)
{
    free(stacks->all);
    free(stacks->slots);
    *stacks = (struct stacks){0};
}

static uint32_t *slot_for(const struct stacks *stacks, const struct stack *stack)
{
    uint64_t place = hash_mix(stack->run + ((uint64_t)stack->caller << 32) + stack->binary);
    for (uint64_t probe = hash_mix(place + stack->function);; probe++) {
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

int32_t stacks_add(struct stacks *stacks, struct stack stack)
{
    uint32_t *slot = !stacks->failed && slots_make_room(stacks) ? slot_for(stacks, &stack) : NULL;
    if (!slot || (!*slot && !ARRAY_PUSH(stacks->all, stacks->count))) {
        stacks->failed = true;
        return PROFILE_NO_CALLER;
    }
    if (*slot) {
        const struct stack *known = &stacks->all[*slot - 1];
        stack.tally.samples += known->tally.samples;
        stack.tally.weight += known->tally.weight;
        stack.is_fresh |= known->is_fresh;
    } else {
        *slot = (uint32_t)stacks->count;
    }
    stacks->all[*slot - 1] = stack;
    return (int32_t)*slot - 1;
}

static void overflow_add(struct stacks *stacks, uint64_t run, struct tally tally)
{
    if (tally.samples > 0)
        stacks_add(stacks, (struct stack){.run = run, .caller = PROFILE_NO_CALLER, .tally = tally});
}

/* `copies` has, for each stack before this one, its number in `into`. */
static int32_t stack_copy(struct stacks *into, struct stack stack, const int32_t *copies)
{
    if (stack.caller != PROFILE_NO_CALLER)
        stack.caller = copies[stack.caller];
    return stacks_add(into, stack);
}

void stacks_merge(struct stacks *into, const struct stacks *from, stacks_choose_fn *choose,
                  const void *context)
{
    CLEANUP(free) int32_t *copies = calloc(from->count + 1, sizeof *copies);
    into->failed |= from->failed || !copies;
    for (size_t i = 0; i < from->count && !into->failed; i++) {
        struct stack stack = from->all[i];
        enum stacks_choice choice = choose ? choose(&stack.run, context) : STACKS_TAKE;
        if (choice == STACKS_TAKE)
            copies[i] = stack_copy(into, stack, copies);
        else if (choice == STACKS_TAKE_NAMELESS)
            overflow_add(into, stack.run, stack.tally);
    }
}

struct rank {
    uint64_t heat;
    int32_t number;
};

static int compare_ranks(const void *left_rank, const void *right_rank)
{
    const struct rank *left = left_rank;
    const struct rank *right = right_rank;
    if (left->heat != right->heat)
        return left->heat > right->heat ? -1 : 1;
    return left->number - right->number;
}

/* The fresh and then the hottest first. The caller frees it. */
static struct rank *stacks_rank(struct stacks *stacks)
{
    struct rank *ranks = calloc(stacks->count + 1, sizeof *ranks);
    stacks->failed |= !ranks;
    if (!ranks)
        return NULL;
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->all[i];
        uint64_t heat = stack->tally.weight | (uint64_t)stack->is_fresh << 63;
        ranks[i] = (struct rank){stack->function == NAME_NONE ? 0 : heat, (int32_t)i};
    }
    qsort(ranks, stacks->count, sizeof *ranks, compare_ranks);
    return ranks;
}

void stacks_mark_fresh(struct stacks *stacks, size_t count)
{
    CLEANUP(free) struct rank *ranks = stacks->count > count ? stacks_rank(stacks) : NULL;
    for (size_t i = 0; i < MIN(count, stacks->count); i++)
        stacks->all[ranks ? (size_t)ranks[i].number : i].is_fresh = true;
}

/* Keeps a stack if it and its callers fit in `room`, and returns the room that is left. */
static size_t stack_keep(const struct stacks *stacks, int32_t number, bool *is_kept, size_t room)
{
    size_t needed = 0;
    for (int32_t i = number; i >= 0 && !is_kept[i] && needed <= room; i = stacks->all[i].caller)
        needed++;
    if (needed > room)
        return room;
    for (int32_t i = number; i >= 0 && !is_kept[i]; i = stacks->all[i].caller)
        is_kept[i] = true;
    return room - needed;
}

void stacks_trim(struct stacks *stacks, size_t limit)
{
    if (stacks->count <= limit)
        return;
    CLEANUP(free) struct rank *ranks = stacks_rank(stacks);
    CLEANUP(free) bool *is_kept = calloc(stacks->count, sizeof *is_kept);
    CLEANUP(free) int32_t *copies = calloc(stacks->count, sizeof *copies);
    struct stacks kept = {.failed = stacks->failed || !ranks || !is_kept || !copies};
    for (size_t i = 0; i < stacks->count && !kept.failed && limit > 0; i++) {
        const struct stack *stack = &stacks->all[ranks[i].number];
        if (stack->function != NAME_NONE && stack->tally.samples > 0)
            limit = stack_keep(stacks, ranks[i].number, is_kept, limit);
    }
    for (size_t i = 0; i < stacks->count && !kept.failed; i++) {
        if (is_kept[i])
            copies[i] = stack_copy(&kept, stacks->all[i], copies);
        else
            overflow_add(&kept, stacks->all[i].run, stacks->all[i].tally);
    }
    stacks_deinit(stacks);
    *stacks = kept;
}

struct import {
    struct stacks *stacks;
    const struct profile *profile;
    struct names *names;
    struct buffer path;      /* int: the profile's stacks from a leaf to its root */
    const char *last_binary; /* a profile holds each name once, so the pointer tells */
    uint64_t last_binary_id;
};

static bool frame_is_overflow(struct frame frame)
{
    return !frame.binary[0] && strcmp(frame.function, FRAME_OVERFLOW) == 0;
}

/* Adds the frame on top of `stack`, and makes `stack` the result. False if it has no names. */
static bool import_frame(struct import *import, struct frame frame, struct stack *stack)
{
    if (frame_is_overflow(frame))
        return false;
    stack->function = names_add(import->names, frame.function);
    if (stack->function == NAME_NONE)
        return false;
    if (frame.binary != import->last_binary)
        import->last_binary_id = names_add(import->names, frame.binary);
    import->last_binary = frame.binary;
    stack->binary = import->last_binary_id;
    if (stack->binary == NAME_NONE)
        return false;
    stack->caller = stacks_add(import->stacks, *stack);
    return true;
}

static void import_portion(struct import *import, struct portion portion)
{
    buffer_truncate(&import->path, 0);
    for (int i = portion.stack; i >= 0; i = profile_stack_caller(import->profile, i))
        buffer_append(&import->path, &i, sizeof i);
    import->stacks->failed |= import->path.failed;
    struct stack stack = {.run = portion.run, .caller = PROFILE_NO_CALLER};
    for (size_t depth = import->path.size / sizeof(int); depth-- > 0;) {
        int number = ((const int *)import->path.data)[depth];
        if (depth == 0)
            stack.tally = portion.tally;
        if (import->stacks->count >= PROFILE_MAX_STACKS ||
            !import_frame(import, profile_stack_frame(import->profile, number), &stack)) {
            overflow_add(import->stacks, portion.run, portion.tally);
            return;
        }
    }
}

void stacks_add_profile(struct stacks *stacks, const struct profile *profile, struct names *names)
{
    int count = profile ? profile_portion_count(profile) : 0;
    CLEANUP(free) struct rank *ranks = calloc((size_t)count + 1, sizeof *ranks);
    stacks->failed |= !ranks;
    if (!ranks)
        return;
    for (int i = 0; i < count; i++)
        ranks[i] = (struct rank){profile_portion(profile, i).tally.weight, i};
    qsort(ranks, (size_t)count, sizeof *ranks, compare_ranks);
    struct import import = {.stacks = stacks, .profile = profile, .names = names};
    for (int i = 0; i < count; i++) {
        struct portion portion = profile_portion(profile, ranks[i].number);
        if (portion.tally.samples > 0)
            import_portion(&import, portion);
    }
    buffer_deinit(&import.path);
}

void stacks_count_uses(const struct stacks *stacks, struct names *names, int change)
{
    for (size_t i = 0; i < stacks->count; i++) {
        names_count_use(names, stacks->all[i].function, change);
        names_count_use(names, stacks->all[i].binary, change);
    }
}

/*
 * The encoding is the number of stacks, and for each: how far back its caller is, or 0 and its run;
 * its function, binary, samples and weight. All are varints.
 */
void stacks_encode(const struct stacks *stacks, struct buffer *out)
{
    out->failed |= stacks->failed;
    buffer_put_varint(out, stacks->count);
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->all[i];
        uint64_t fields[] = {0,
                             stack->run,
                             stack->function,
                             stack->binary,
                             stack->tally.samples,
                             stack->tally.weight};
        size_t first = 0;
        if (stack->caller != PROFILE_NO_CALLER)
            fields[++first] = i - (size_t)stack->caller;
        blob_put_varints(out, fields + first, ARRAY_SIZE(fields) - first);
    }
}

int stacks_decode(struct cursor *cursor, struct stacks *out)
{
    uint64_t count = blob_below(cursor, MAX_DECODED_STACKS);
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        struct stack *stack = ARRAY_PUSH(out->all, out->count);
        if (!stack)
            return -ENOMEM;
        uint64_t back = blob_below(cursor, i + 1);
        stack->caller = back ? (int32_t)(i - back) : PROFILE_NO_CALLER;
        stack->run = back ? out->all[i - back].run : cursor_varint(cursor);
        stack->function = blob_below(cursor, NAME_LIMIT);
        stack->binary = blob_below(cursor, NAME_LIMIT);
        stack->tally.samples = cursor_varint(cursor);
        stack->tally.weight = cursor_varint(cursor);
    }
    return cursor->failed ? -EBADMSG : 0;
}
