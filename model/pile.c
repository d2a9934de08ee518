#include "model/pile.h"

#include <math.h>
#include <string.h>

#include "base/intern.h"
#include "model/frame.h"

enum {
    MAX_FACTOR = 1000000,
    /* What the functions that samples ended in may take of a profile, before any callers. */
    ENDS_MAX_STACKS = PROFILE_MAX_FRAMES * 7 / 8,
    ENDS_MAX_NAME_BYTES = PROFILE_MAX_NAME_BYTES * 7 / 8,
};

struct link {
    int32_t caller;
    int32_t frame;
};

struct pile {
    struct intern frames; /* the function and the binary, each with its NUL */
    struct intern stacks; /* struct link */
    struct amount *amounts;
    size_t amount_count;
    struct amount total;
    struct profile *builds; /* it has no stacks, and is as wide as the widest that was added */
};

struct pile *pile_create(void)
{
    CLEANUP(pile_destroy) struct pile *pile = calloc(1, sizeof *pile);
    if (!pile || !(pile->builds = profile_create()))
        return NULL;
    intern_init(&pile->frames, PILE_MAX_STACKS, PILE_MAX_NAME_BYTES);
    intern_init(&pile->stacks, PILE_MAX_STACKS, UINT32_MAX);
    return TAKE(pile);
}

void pile_destroy(struct pile *pile)
{
    if (!pile)
        return;
    intern_deinit(&pile->frames);
    intern_deinit(&pile->stacks);
    free(pile->amounts);
    profile_destroy(pile->builds);
    free(pile);
}

static int frame_add(struct pile *pile, struct frame frame)
{
    char key[2 * (PROFILE_MAX_NAME + 1)];
    size_t size = 0;
    const char *names[] = {frame.function, frame.binary};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        size_t length = strnlen(names[i], PROFILE_MAX_NAME);
        memcpy(key + size, names[i], length);
        size += length;
        key[size++] = '\0';
    }
    return intern_add(&pile->frames, key, size);
}

int pile_stack(struct pile *pile, int caller, struct frame frame, struct error *err)
{
    struct link link = {caller, frame_add(pile, frame)};
    int stack = link.frame < 0 ? link.frame : intern_add(&pile->stacks, &link, sizeof link);
    if (stack == -ENOSPC)
        return error_set(err, -EFBIG, "there are over %d distinct stacks or %d MiB of names",
                         PILE_MAX_STACKS, PILE_MAX_NAME_BYTES >> 20);
    if (stack < 0 ||
        ((size_t)stack == pile->amount_count && !ARRAY_PUSH(pile->amounts, pile->amount_count)))
        return error_no_memory(err);
    return stack;
}

static void amount_add(struct amount *sum, struct amount amount)
{
    sum->samples += amount.samples;
    sum->weight += amount.weight;
}

int pile_add(struct pile *pile, int stack, struct amount amount, struct error *err)
{
    if (pile->total.samples + amount.samples > PILE_MAX_COUNT ||
        pile->total.weight + amount.weight > PILE_MAX_COUNT)
        return error_set(err, -ERANGE, "the counts add up to more than 2^62");
    amount_add(&pile->amounts[stack], amount);
    amount_add(&pile->total, amount);
    return 0;
}

int pile_add_profile(struct pile *pile, const struct profile *profile, struct error *err)
{
    CLEANUP(free) int *copies = calloc((size_t)profile_stack_count(profile), sizeof *copies);
    if (!copies)
        return error_no_memory(err);
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        int copy = pile_stack(pile, caller == PROFILE_NO_CALLER ? caller : copies[caller],
                              profile_stack_frame(profile, stack), err);
        struct tally tally = profile_stack_tally(profile, stack);
        struct amount amount = {(double)tally.samples, (double)tally.weight};
        int status = copy < 0 ? copy : pile_add(pile, copy, amount, err);
        if (status < 0)
            return status;
        copies[stack] = copy;
    }
    profile_widen_like(pile->builds, profile);
    for (int i = 0; i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        build.run = RUN_UNATTRIBUTED;
        profile_add_build(pile->builds, &build);
    }
    return 0;
}

void pile_forget_weights(struct pile *pile)
{
    for (size_t i = 0; i < pile->amount_count; i++)
        pile->amounts[i].weight = pile->amounts[i].samples;
    pile->total.weight = pile->total.samples;
}

static struct link link_of(const struct pile *pile, int stack)
{
    return *(const struct link *)intern_key(&pile->stacks, (uint32_t)stack);
}

static struct frame frame_of(const struct pile *pile, int frame)
{
    const char *function = intern_key(&pile->frames, (uint32_t)frame);
    return (struct frame){function, function + strlen(function) + 1};
}

static double factor_find(const struct pile *pile)
{
    double factor = 1;
    double largest = MAX(pile->total.samples, pile->total.weight);
    for (size_t i = 0; i < pile->amount_count; i++) {
        double samples = pile->amounts[i].samples;
        while (factor < MAX_FACTOR && largest * factor * 10 <= PILE_MAX_COUNT &&
               fabs(samples - round(samples * factor) / factor) > samples * 1e-12)
            factor *= 10;
    }
    return factor;
}

/* All the stacks of one phase that end in one function. */
struct end_key {
    int32_t label; /* a frame, or -1 */
    int32_t frame;
};

struct weighed {
    int number;
    double weight;
};

/* One attempt at a profile. Since a profile that is full answers with stack 0, 0 is "none" here. */
struct fitting {
    const struct pile *pile;
    struct profile *profile;
    int *copies; /* by the pile's stack */
    int *path;
    int *end_of; /* by the pile's stack */
    struct intern ends;
    struct weighed *order; /* room for all stacks */
    int *end_stacks;       /* by end */
};

static void fitting_deinit_at_exit(struct fitting *fitting)
{
    profile_destroy(fitting->profile);
    free(fitting->copies);
    free(fitting->path);
    free(fitting->end_of);
    intern_deinit(&fitting->ends);
    free(fitting->order);
    free(fitting->end_stacks);
}

static bool fitting_init(struct fitting *fitting, const struct pile *pile)
{
    size_t count = pile->amount_count + 1;
    *fitting = (struct fitting){.pile = pile,
                                .profile = profile_create_like(pile->builds),
                                .copies = calloc(count, sizeof(int)),
                                .path = calloc(count, sizeof(int)),
                                .end_of = calloc(count, sizeof(int)),
                                .order = calloc(count, sizeof(struct weighed)),
                                .end_stacks = calloc(count, sizeof(int))};
    intern_init(&fitting->ends, PILE_MAX_STACKS, UINT32_MAX);
    return fitting->profile && fitting->copies && fitting->path && fitting->end_of &&
           fitting->order && fitting->end_stacks;
}

static bool is_overflow(const struct pile *pile, int stack)
{
    struct link link = link_of(pile, stack);
    return link.caller == PROFILE_NO_CALLER && frame_is_overflow(frame_of(pile, link.frame));
}

/* The whole stack in the profile, or -ENOSPC. */
static int stack_copy(struct fitting *fitting, int stack)
{
    const struct pile *pile = fitting->pile;
    size_t depth = 0;
    for (; stack != PROFILE_NO_CALLER && !fitting->copies[stack];
         stack = link_of(pile, stack).caller)
        fitting->path[depth++] = stack;
    int copy = stack == PROFILE_NO_CALLER ? stack : fitting->copies[stack];
    while (depth-- > 0 && copy != -ENOSPC) {
        stack = fitting->path[depth];
        copy = profile_stack(fitting->profile, copy, frame_of(pile, link_of(pile, stack).frame));
        if (copy == 0 && !is_overflow(pile, stack))
            copy = -ENOSPC;
        fitting->copies[stack] = copy;
    }
    return copy;
}

static int compare_weighed(const void *left_entry, const void *right_entry)
{
    const struct weighed *left = left_entry;
    const struct weighed *right = right_entry;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->number - right->number;
}

static struct end_key end_key_of(const struct fitting *fitting, int end)
{
    return *(const struct end_key *)intern_key(&fitting->ends, (uint32_t)end);
}

/* Leaves the ends in `order`, heaviest first. */
static bool ends_weigh(struct fitting *fitting)
{
    const struct pile *pile = fitting->pile;
    for (int stack = 0; (size_t)stack < pile->amount_count; stack++) {
        struct link link = link_of(pile, stack);
        struct end_key key = {-1, link.frame};
        if (link.caller != PROFILE_NO_CALLER)
            key.label = end_key_of(fitting, fitting->end_of[link.caller]).label;
        else if (frame_is_label(frame_of(pile, link.frame)))
            key.label = link.frame;
        int end = intern_add(&fitting->ends, &key, sizeof key);
        if (end < 0)
            return false;
        fitting->end_of[stack] = end;
        fitting->order[end].number = end;
        fitting->order[end].weight += pile->amounts[stack].weight;
    }
    qsort(fitting->order, fitting->ends.count, sizeof *fitting->order, compare_weighed);
    return true;
}

static int end_stack(struct fitting *fitting, int label, struct frame frame)
{
    int stack = PROFILE_NO_CALLER;
    if (label >= 0)
        stack = profile_stack(fitting->profile, stack, frame_of(fitting->pile, label));
    if (stack != 0)
        stack =
            profile_stack(fitting->profile, stack, (struct frame){PILE_CUT_REASON, BINARY_CUT_OFF});
    return stack == 0 ? 0 : profile_stack(fitting->profile, stack, frame);
}

/* Makes the short stacks that stand in for those that will not fit, while there is still room. */
static void ends_reserve(struct fitting *fitting)
{
    size_t name_bytes = 0;
    for (size_t i = 0; i < fitting->ends.count && fitting->order[i].weight > 0; i++) {
        int end = fitting->order[i].number;
        struct end_key key = end_key_of(fitting, end);
        struct frame frame = frame_of(fitting->pile, key.frame);
        name_bytes += strlen(frame.function) + 1;
        if (i < ENDS_MAX_STACKS && name_bytes <= ENDS_MAX_NAME_BYTES)
            fitting->end_stacks[end] = end_stack(fitting, key.label, frame);
        else if (key.label >= 0)
            fitting->end_stacks[end] =
                end_stack(fitting, key.label, (struct frame){FRAME_OVERFLOW, ""});
    }
}

/* Whether all fitted whole. */
static bool stacks_place(struct fitting *fitting, struct pile_fit *fit)
{
    const struct pile *pile = fitting->pile;
    size_t count = 0;
    for (size_t stack = 0; stack < pile->amount_count; stack++)
        if (pile->amounts[stack].samples > 0)
            fitting->order[count++] = (struct weighed){(int)stack, pile->amounts[stack].weight};
    qsort(fitting->order, count, sizeof *fitting->order, compare_weighed);
    fit->cut_percent = fit->nameless_percent = 0;
    for (size_t i = 0; i < count; i++) {
        int stack = fitting->order[i].number;
        struct amount amount = pile->amounts[stack];
        int copy = stack_copy(fitting, stack);
        if (copy < 0) {
            copy = fitting->end_stacks[fitting->end_of[stack]];
            bool is_named = profile_stack_frame(fitting->profile, copy).binary[0];
            *(is_named ? &fit->cut_percent : &fit->nameless_percent) +=
                100 * amount.weight / MAX(pile->total.weight, 1e-9);
        }
        struct tally tally = {(uint64_t)llround(amount.samples * fit->factor),
                              (uint64_t)llround(amount.weight * fit->factor)};
        profile_add(fitting->profile, copy, tally);
    }
    return fit->cut_percent == 0 && fit->nameless_percent == 0;
}

/* The copy leaves out the stacks that nothing came to. */
static struct profile *fitting_finish(const struct fitting *fitting)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    bool is_done = profile && profile_merge(profile, fitting->profile, NULL, NULL) == 0 &&
                   profile_merge(profile, fitting->pile->builds, NULL, NULL) == 0;
    return is_done ? TAKE(profile) : NULL;
}

struct profile *pile_to_profile(const struct pile *pile, struct pile_fit *fit)
{
    fit->factor = factor_find(pile);
    for (bool is_tight = false;; is_tight = true) {
        CLEANUP(fitting_deinit) struct fitting fitting;
        if (!fitting_init(&fitting, pile) || (is_tight && !ends_weigh(&fitting)))
            return NULL;
        if (is_tight)
            ends_reserve(&fitting);
        if (stacks_place(&fitting, fit) || is_tight)
            return fitting_finish(&fitting);
    }
}
