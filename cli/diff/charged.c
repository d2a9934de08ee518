#include "cli/diff/charged.h"

#include <string.h>

#include "model/class.h"
#include "model/frame.h"
#include "model/waits.h"

/* A lock that is no longer fought over is still met now and then. */
#define GONE_SHARE 0.02

enum {
    STATES_HELD_UP = STATES_LOCK | STATES_MONITOR | STATES_STOPPED,
    STATE_ROOM = 16,
};

static int leaf_join(struct profile *into, const struct profile *from, int stack, const int *copies)
{
    int below = profile_stack_caller(from, stack);
    struct frame frame = profile_stack_frame(from, MAX(below, 0));
    int caller = below < 0 ? below : profile_stack_caller(from, below);
    if (below < 0 || !frame_is_code(frame)) {
        frame = (struct frame){FRAME_UNKNOWN, ""};
        caller = below;
    }
    char name[PROFILE_MAX_NAME + 1];
    if (profile_is_wall(from)) {
        int length = (int)MIN(function_stem_length(frame.function), PROFILE_MAX_NAME - STATE_ROOM);
        snprintf(name, sizeof name, "%.*s (%s)", length, frame.function,
                 profile_stack_frame(from, stack).function);
        frame.function = name;
    }
    return profile_stack(into, caller < 0 ? caller : copies[caller], frame);
}

/* With `is_by_allocated` an allocated class stays, as a callee of the method that made it. */
static struct profile *toppings_join(const struct profile *profile, bool is_by_allocated)
{
    CLEANUP(profile_destroy) struct profile *joined = profile_create_like(profile);
    CLEANUP(free) int *copies = calloc((size_t)profile_stack_count(profile), sizeof *copies);
    if (!joined || !copies)
        return NULL;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        int caller = profile_stack_caller(profile, stack);
        if (is_by_allocated && frame_is_topping(frame))
            frame.binary = BINARY_JAVA;
        copies[stack] = frame_is_topping(frame)
                            ? leaf_join(joined, profile, stack, copies)
                            : profile_stack(joined, caller < 0 ? caller : copies[caller], frame);
    }
    profile_add_moved(joined, profile, copies);
    return TAKE(joined);
}

static bool profile_replace(struct profile **profile, struct profile *next)
{
    profile_destroy(*profile);
    *profile = next;
    return next != NULL;
}

int charged_prepare(struct operand *operand, enum rows rows, struct error *err)
{
    struct profile **profile = &operand->material.profile;
    bool is_wall = profile_is_wall(*profile);
    bool is_alloc = profile_is_alloc(*profile);
    bool has_mine = operand->picking.mine.count > 0;
    bool is_by_allocated = rows == ROWS_CLASS && is_alloc && !has_mine;
    if (is_wall && !has_mine && !profile_replace(profile, waits_charge(*profile)))
        return error_no_memory(err);
    if (rows == ROWS_CLASS && !is_by_allocated &&
        !profile_replace(profile, profile_of_classes(*profile)))
        return error_no_memory(err);
    if ((is_wall || is_alloc) &&
        !profile_replace(profile, toppings_join(*profile, is_by_allocated)))
        return error_no_memory(err);
    return 0;
}

/* Returns the length of the function in "function (state)", or of all if that has no state. */
static size_t name_split(const char *name, char state[STATE_ROOM])
{
    const char *open = strrchr(name, '(');
    state[0] = '\0';
    if (open && open > name && sscanf(open, "(%15[a-z])", state) == 1 && waits_state_bit(state))
        return (size_t)(open - name) - 1;
    state[0] = '\0';
    return strlen(name);
}

static bool is_held_up(const struct change *change)
{
    char state[STATE_ROOM];
    name_split(change->frame.function, state);
    return waits_state_bit(state) & STATES_HELD_UP;
}

/*
 * Threads that are let through spend their time elsewhere, so a rise in their work is no new cost.
 * A rise in being held up is one, unless another such wait fell by as much.
 */
void charged_judge(struct comparison *comparison)
{
    double held_rise = 0;
    for (size_t i = 0; i < comparison->count; i++)
        held_rise += is_held_up(&comparison->changes[i]) ? change_rise(&comparison->changes[i]) : 0;
    comparison->new_cost = 0;
    comparison->is_uniform = false;
    comparison->drift = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        struct change *change = &comparison->changes[i];
        if (change->verdict == VERDICT_FASTER &&
            change->amount[AFTER] <= change->amount[BEFORE] * GONE_SHARE)
            change->verdict = VERDICT_GONE;
        bool has_risen = change->verdict == VERDICT_SLOWER || change->verdict == VERDICT_NEW;
        double net = is_held_up(change) ? held_rise : change_rise(&comparison->total);
        change->new_cost = has_risen && net > change->noise ? MIN(change_rise(change), net) : 0;
        change->moved = 0;
        comparison->new_cost += change->new_cost;
    }
    comparison->new_cost = MAX(comparison->new_cost, comparison->total.new_cost);
    comparison->is_conclusive |= comparison->new_cost > 0;
    comparison_sort(comparison);
}

void charged_split_rows(json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = json_get_text(row, "function");
        char state[STATE_ROOM];
        size_t length = name_split(name, state);
        json_object_set_new(row, "state", json_text_or_null(state));
        json_object_set_new(row, "function", json_stringn(name, length));
    }
}
