/* From a profile's texts to the numbers of names. */
#include "base/map.h"
#include "history/tables/stacks.h"
#include "model/frame.h"

enum {
    MAX_IMPORTED_STACKS = 2 * PROFILE_MAX_STACKS, /* runs that share stacks each get a copy */
};

struct import {
    struct stacks *stacks;
    const struct profile *profile;
    struct names *names;
    struct map ids;  /* by the address of a text, as a profile holds each once */
    int32_t *copies; /* for each stack of the profile, its latest copy plus 1, or 0 */
    int *path;       /* room for the deepest stack */
};

static uint64_t name_import(struct import *import, const char *text)
{
    const uint64_t *known = map_find(&import->ids, (uintptr_t)text);
    if (known)
        return *known;
    uint64_t id = names_add(import->names, text);
    uint64_t *place = map_add(&import->ids, (uintptr_t)text);
    if (place)
        *place = id;
    return id;
}

/* Gives `stack` the names of the profile's stack `number`. False if there are none for it. */
static bool frame_import(struct import *import, int number, struct stack *stack)
{
    struct frame frame = profile_stack_frame(import->profile, number);
    if (frame_is_overflow(frame))
        return false;
    stack->binary = name_import(import, frame.binary);
    stack->function = name_import(import, frame.function);
    return stack->function != NAME_NONE && stack->binary != NAME_NONE;
}

static bool is_copied(const struct import *import, int number, uint64_t run)
{
    int32_t copy = import->copies[number];
    return copy > 0 && import->stacks->all[copy - 1].run == run;
}

static bool whole_import(struct import *import, struct portion portion)
{
    size_t depth = 0;
    int known = portion.stack;
    for (; known >= 0 && !is_copied(import, known, portion.run); depth++) {
        import->path[depth] = known;
        known = profile_stack_caller(import->profile, known);
    }
    struct stack stack = {.run = portion.run};
    stack.caller = known < 0 ? PROFILE_NO_CALLER : import->copies[known] - 1;
    if (import->stacks->count + depth > MAX_IMPORTED_STACKS)
        return false;
    while (depth-- > 0) {
        if (!frame_import(import, import->path[depth], &stack))
            return false;
        stack.caller = stacks_add(import->stacks, stack);
        import->copies[import->path[depth]] = stack.caller + 1;
    }
    if (!import->stacks->failed)
        stack_absorb(&import->stacks->all[stack.caller], &(struct stack){.tally = portion.tally});
    return true;
}

static bool leaf_import(struct import *import, struct portion portion)
{
    struct stack leaf = {.run = portion.run, .caller = PROFILE_NO_CALLER, .tally = portion.tally};
    if (!frame_import(import, portion.stack, &leaf))
        return false;
    int root = portion.stack;
    while (profile_stack_caller(import->profile, root) != PROFILE_NO_CALLER)
        root = profile_stack_caller(import->profile, root);
    struct stack phase = {.run = portion.run, .caller = PROFILE_NO_CALLER};
    if (frame_import(import, root, &phase) && phase.binary == NAME_LABEL)
        leaf.caller = stacks_add(import->stacks, phase);
    stacks_add_leaf(import->stacks, leaf);
    return true;
}

static void portions_import(struct import *import, const struct rank *ranks, size_t count)
{
    /* Room for names may run out, and leaves have the first claim on it. */
    for (size_t i = 0; i < count; i++)
        frame_import(import, profile_portion(import->profile, ranks[i].number).stack,
                     &(struct stack){0});
    bool is_whole = true;
    for (size_t i = 0; i < count && !import->stacks->failed; i++) {
        struct portion portion = profile_portion(import->profile, ranks[i].number);
        if (whole_import(import, portion))
            continue;
        is_whole = false;
        if (!leaf_import(import, portion))
            stacks_add_overflow(import->stacks, portion.run, portion.tally);
    }
    if (!is_whole)
        stacks_drop_empty(import->stacks);
}

void stacks_import(struct stacks *out, const struct profile *profile, struct names *names)
{
    if (!profile)
        return;
    out->event = *profile_event(profile);
    size_t stack_count = (size_t)profile_stack_count(profile);
    CLEANUP(free) struct rank *ranks = calloc(profile_portion_count(profile), sizeof *ranks);
    CLEANUP(free) int32_t *copies = calloc(stack_count, sizeof *copies);
    CLEANUP(free) int *path = malloc(stack_count * sizeof *path);
    out->failed |= !ranks || !copies || !path;
    if (out->failed)
        return;
    size_t count = 0;
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct tally tally = profile_portion(profile, i).tally;
        if (tally.samples > 0)
            ranks[count++] = (struct rank){tally.weight, i};
    }
    ranks_sort(ranks, count);
    struct import import = {out, profile, names, MAP_OF(uint64_t, SIZE_MAX), copies, path};
    portions_import(&import, ranks, count);
    map_deinit(&import.ids);
}
