#include "model/profile.h"

#include <string.h>

#include "base/text.h"
#include "model/frame.h"
#include "model/profile_tables.h"

enum {
    OVERFLOW_STACK = 0,
    /* A quarter of a table is kept for leaves, so that hot functions stay true. */
    LEAF_STACKS = PROFILE_MAX_STACKS / 4,
    WHOLE_PORTIONS = PROFILE_MAX_PORTIONS / 4 * 3,
    OVERFLOW_PORTIONS = 8192, /* kept free, so that a run's overflow still counts as that run's */
};

static const struct frame full_mark = {CUT_OFF_PROFILE_FULL, BINARY_CUT_OFF};

static struct tally *tally_of(const struct profile *profile, int stack)
{
    return &((struct tally *)profile->tallies.data)[stack];
}

static int name_number(struct profile *profile, const char *name, bool may_add)
{
    /* The table has only clean names, so one that is found needs no cleaning. */
    int number = intern_find(&profile->names, name, strnlen(name, PROFILE_MAX_NAME) + 1);
    if (number >= 0)
        return number;
    char clean[PROFILE_MAX_NAME + 1];
    TEXT_COPY(clean, name);
    text_make_printable(clean);
    size_t size = strlen(clean) + 1;
    return may_add ? intern_add(&profile->names, clean, size)
                   : intern_find(&profile->names, clean, size);
}

int profile_name_row(struct profile *profile, const char *name)
{
    return name_number(profile, name, true);
}

static int frame_number(struct profile *profile, struct frame frame, bool may_add)
{
    struct frame_key key = {name_number(profile, frame.function, may_add),
                            name_number(profile, frame.binary, may_add)};
    if (key.function < 0 || key.binary < 0)
        return -ENOSPC;
    return may_add ? intern_add(&profile->frames, &key, sizeof key)
                   : intern_find(&profile->frames, &key, sizeof key);
}

/* The key's number in `set`, with a tally under the same number. */
static int tallied_add(struct intern *set, struct buffer *tallies, const void *key, size_t size)
{
    struct tally zero = {0};
    if (!buffer_reserve(tallies, sizeof zero))
        return -ENOSPC;
    int number = intern_add(set, key, size);
    if (number >= 0 && (size_t)number * sizeof zero == tallies->size)
        buffer_append(tallies, &zero, sizeof zero);
    return number;
}

int profile_stack_row(struct profile *profile, struct stack_key key)
{
    if (key.frame < 0)
        return -ENOSPC;
    return tallied_add(&profile->stacks, &profile->tallies, &key, sizeof key);
}

int profile_portion_row(struct profile *profile, struct portion_key key)
{
    return tallied_add(&profile->portions, &profile->portion_tallies, &key, sizeof key);
}

/* Once the table has `most` rows, only one that is there already. */
static int portion_add(struct profile *profile, struct portion portion, uint32_t most)
{
    struct portion_key key = {portion.run, portion.stack};
    return profile->portions.count < most ? profile_portion_row(profile, key)
                                          : intern_find(&profile->portions, &key, sizeof key);
}

struct profile *profile_create(void)
{
    CLEANUP(profile_destroy) struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    intern_init(&profile->names, 2 * PROFILE_MAX_FRAMES, PROFILE_MAX_NAME_BYTES);
    intern_init(&profile->frames, PROFILE_MAX_FRAMES, UINT32_MAX);
    intern_init(&profile->stacks, PROFILE_MAX_STACKS, UINT32_MAX);
    intern_init(&profile->portions, PROFILE_MAX_PORTIONS, UINT32_MAX);
    intern_init(&profile->builds, PROFILE_MAX_BUILDS, UINT32_MAX);
    int frame = frame_number(profile, (struct frame){FRAME_OVERFLOW, ""}, true);
    if (profile_stack_row(profile, (struct stack_key){PROFILE_NO_CALLER, frame}) !=
            OVERFLOW_STACK ||
        profile_portion_row(profile, (struct portion_key){RUN_UNATTRIBUTED, OVERFLOW_STACK}) != 0)
        return NULL;
    return TAKE(profile);
}

void profile_widen(struct profile *profile)
{
    profile->names.max_count = 2 * PROFILE_WIDE_FRAMES;
    profile->names.max_key_bytes = PROFILE_WIDE_NAME_BYTES;
    profile->frames.max_count = PROFILE_WIDE_FRAMES;
    profile->stacks.max_count = PROFILE_WIDE_STACKS;
}

void profile_widen_like(struct profile *profile, const struct profile *other)
{
    if (other->stacks.max_count == PROFILE_WIDE_STACKS)
        profile_widen(profile);
}

struct profile *profile_create_like(const struct profile *other)
{
    struct profile *profile = profile_create();
    if (profile && other)
        profile_widen_like(profile, other);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    intern_deinit(&profile->names);
    intern_deinit(&profile->frames);
    intern_deinit(&profile->stacks);
    buffer_deinit(&profile->tallies);
    intern_deinit(&profile->portions);
    buffer_deinit(&profile->portion_tallies);
    intern_deinit(&profile->builds);
    buffer_deinit(&profile->build_tallies);
    free(profile);
}

void profile_set_event(struct profile *profile, const struct sampled_event *event)
{
    profile->event = *event;
    text_make_printable(profile->event.name);
}

const struct sampled_event *profile_event(const struct profile *profile)
{
    return &profile->event;
}

int profile_build_row(struct profile *profile, const struct build *build)
{
    struct build_key key = {build->run,
                            build->size_bytes,
                            build->modified_ns,
                            profile_name_row(profile, build->path),
                            profile_name_row(profile, build->build_id),
                            build->is_in_other_root};
    if (key.path < 0 || key.build_id < 0)
        return -ENOSPC;
    int number = tallied_add(&profile->builds, &profile->build_tallies, &key, sizeof key);
    if (number >= 0)
        ((struct tally *)profile->build_tallies.data)[number].samples += build->samples;
    return number;
}

void profile_add_build(struct profile *profile, const struct build *build)
{
    profile->dropped_builds += profile_build_row(profile, build) < 0;
}

uint64_t profile_dropped_builds(const struct profile *profile)
{
    return profile->dropped_builds;
}

int profile_build_count(const struct profile *profile)
{
    return (int)profile->builds.count;
}

struct build profile_build(const struct profile *profile, int number)
{
    const struct build_key *key = intern_key(&profile->builds, (uint32_t)number);
    return (struct build){key->run,
                          intern_key(&profile->names, (uint32_t)key->path),
                          intern_key(&profile->names, (uint32_t)key->build_id),
                          key->size_bytes,
                          key->modified_ns,
                          key->is_in_other_root,
                          ((const struct tally *)profile->build_tallies.data)[number].samples};
}

struct build profile_busiest_build(const struct profile *profile)
{
    struct build busiest = {0};
    for (int i = 0; i < profile_build_count(profile); i++)
        if (profile_build(profile, i).samples > busiest.samples)
            busiest = profile_build(profile, i);
    return busiest;
}

int profile_frame(struct profile *profile, struct frame frame, bool is_leaf)
{
    bool is_crowded = !profile->is_copying &&
                      (profile->frames.count >= profile->frames.max_count / 4 * 3 ||
                       profile->names.keys.size >= (size_t)profile->names.max_key_bytes / 4 * 3);
    /* While there is still room for it. */
    if (is_crowded)
        frame_number(profile, full_mark, true);
    return frame_number(profile, frame, is_leaf || !is_crowded);
}

struct frame profile_frame_at(const struct profile *profile, int number)
{
    const struct frame_key *key = intern_key(&profile->frames, (uint32_t)number);
    return (struct frame){intern_key(&profile->names, (uint32_t)key->function),
                          intern_key(&profile->names, (uint32_t)key->binary)};
}

int profile_stack_extend(struct profile *profile, int caller, int frame)
{
    struct stack_key key = {caller, frame};
    int stack = intern_find(&profile->stacks, &key, sizeof key);
    bool has_room = profile->is_copying || caller == PROFILE_NO_CALLER ||
                    profile->stacks.count < profile->stacks.max_count - LEAF_STACKS;
    return stack < 0 && has_room ? profile_stack_row(profile, key) : stack;
}

static bool is_label(const struct profile *profile, int frame)
{
    return frame >= 0 && frame_is_label(profile_frame_at(profile, frame));
}

int profile_root_frame(const struct profile *profile, int stack)
{
    while (profile_stack_caller(profile, stack) != PROFILE_NO_CALLER)
        stack = profile_stack_caller(profile, stack);
    return stack_key_of(profile, stack)->frame;
}

int profile_stack_shorten(struct profile *profile, int root, int leaf)
{
    if (leaf < 0)
        return OVERFLOW_STACK;
    const int frames[] = {root, frame_number(profile, full_mark, true), leaf};
    int stack = PROFILE_NO_CALLER;
    for (size_t i = is_label(profile, root) ? 0 : 1; i < ARRAY_SIZE(frames); i++)
        if ((stack = profile_stack_row(profile, (struct stack_key){stack, frames[i]})) < 0)
            return OVERFLOW_STACK;
    return stack;
}

int profile_stack(struct profile *profile, int caller, struct frame frame)
{
    struct stack_key key = {caller, frame_number(profile, frame, true)};
    int stack = profile_stack_row(profile, key);
    return stack < 0 ? OVERFLOW_STACK : stack;
}

int profile_stack_of(struct profile *profile, const int *frames, size_t count)
{
    int stack = PROFILE_NO_CALLER;
    for (size_t height = 0; height < count; height++) {
        int frame = frames[count - 1 - height];
        int *recent = &profile->recent_stacks[height % ARRAY_SIZE(profile->recent_stacks)];
        const struct stack_key *key = stack_key_of(profile, *recent);
        bool is_same = key->caller == stack && key->frame == frame;
        stack = is_same ? *recent : profile_stack_extend(profile, stack, frame);
        if (stack < 0)
            return profile_stack_shorten(profile, frames[count - 1], frames[0]);
        *recent = stack;
    }
    return stack;
}

/* Finds the portion a row, if need be by giving up its callers, then its leaf, then its run. */
static int portion_fit(struct profile *profile, struct portion *portion)
{
    int number =
        portion_add(profile, *portion, profile->is_copying ? PROFILE_MAX_PORTIONS : WHOLE_PORTIONS);
    if (number >= 0)
        return number;
    const struct stack_key *key = stack_key_of(profile, portion->stack);
    if (key->caller != PROFILE_NO_CALLER)
        portion->stack =
            profile_stack_shorten(profile, profile_root_frame(profile, portion->stack), key->frame);
    number = portion_add(profile, *portion, PROFILE_MAX_PORTIONS - OVERFLOW_PORTIONS);
    if (number >= 0)
        return number;
    portion->stack = OVERFLOW_STACK;
    number = portion_add(profile, *portion, PROFILE_MAX_PORTIONS);
    return MAX(number, 0);
}

void profile_add_portion(struct profile *profile, struct portion portion)
{
    int number = portion_fit(profile, &portion);
    tally_add(&((struct tally *)profile->portion_tallies.data)[number], portion.tally);
    tally_add(tally_of(profile, portion.stack), portion.tally);
    tally_add(&profile->total, portion.tally);
}

int profile_portion_count(const struct profile *profile)
{
    return (int)profile->portions.count;
}

struct portion profile_portion(const struct profile *profile, int number)
{
    const struct portion_key *key = intern_key(&profile->portions, (uint32_t)number);
    return (struct portion){key->run, (int)key->stack,
                            ((const struct tally *)profile->portion_tallies.data)[number]};
}

int profile_stack_count(const struct profile *profile)
{
    return (int)profile->stacks.count;
}

int profile_stack_caller(const struct profile *profile, int stack)
{
    return stack_key_of(profile, stack)->caller;
}

struct frame profile_stack_frame(const struct profile *profile, int stack)
{
    return profile_frame_at(profile, stack_key_of(profile, stack)->frame);
}

struct tally profile_stack_tally(const struct profile *profile, int stack)
{
    return *tally_of(profile, stack);
}

struct tally profile_total(const struct profile *profile)
{
    return profile->total;
}

struct tally profile_overflow(const struct profile *profile)
{
    return *tally_of(profile, OVERFLOW_STACK);
}

int profile_cut_off(const struct profile *profile, struct tally *out)
{
    CLEANUP(free) bool *is_cut_off = calloc(profile->stacks.count, sizeof *is_cut_off);
    if (!is_cut_off)
        return -ENOMEM;
    *out = profile_overflow(profile);
    for (int stack = OVERFLOW_STACK + 1; stack < profile_stack_count(profile); stack++) {
        const struct stack_key *key = stack_key_of(profile, stack);
        is_cut_off[stack] = (key->caller != PROFILE_NO_CALLER && is_cut_off[key->caller]) ||
                            frame_is_cut_off(profile_frame_at(profile, key->frame));
        if (is_cut_off[stack])
            tally_add(out, *tally_of(profile, stack));
    }
    return 0;
}
