#include "model/profile.h"

#include <string.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"

enum {
    OVERFLOW_STACK = 0,
    ENCODING_VERSION = 1,
    OVERFLOW_PORTIONS = 8192, /* kept free, so that a run's overflow still counts as that run's */
};

struct frame_key {
    int32_t function;
    int32_t binary;
};

struct stack_key {
    int32_t caller;
    int32_t frame;
};

struct portion_key {
    uint64_t run;
    int64_t stack;
};

struct build_key {
    uint64_t run;
    int64_t size_bytes;
    int64_t modified_ns;
    int32_t path;
    int32_t build_id;
    int64_t is_in_other_root;
};

struct profile {
    struct sampled_event event;
    struct intern names;
    struct intern frames;
    struct intern stacks;
    struct buffer tallies; /* struct tally, by stack */
    struct intern portions;
    struct buffer portion_tallies;
    struct intern builds;
    struct buffer build_tallies;
    struct tally total;
};

static struct tally *tally_of(const struct profile *profile, int stack)
{
    return &((struct tally *)profile->tallies.data)[stack];
}

static int name_add(struct profile *profile, const char *name)
{
    char clean[PROFILE_MAX_NAME + 1];
    TEXT_COPY(clean, name);
    text_make_printable(clean);
    return intern_add(&profile->names, clean, strlen(clean) + 1);
}

static int frame_add(struct profile *profile, struct frame frame)
{
    struct frame_key key = {name_add(profile, frame.function), name_add(profile, frame.binary)};
    if (key.function < 0 || key.binary < 0)
        return -ENOSPC;
    return intern_add(&profile->frames, &key, sizeof key);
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

static int stack_add(struct profile *profile, struct stack_key key)
{
    if (key.frame < 0)
        return -ENOSPC;
    return tallied_add(&profile->stacks, &profile->tallies, &key, sizeof key);
}

static int portion_add(struct profile *profile, struct portion_key key)
{
    if (key.stack != OVERFLOW_STACK &&
        profile->portions.count >= PROFILE_MAX_PORTIONS - OVERFLOW_PORTIONS)
        return intern_find(&profile->portions, &key, sizeof key);
    return tallied_add(&profile->portions, &profile->portion_tallies, &key, sizeof key);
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
    int frame = frame_add(profile, (struct frame){FRAME_OVERFLOW, ""});
    if (stack_add(profile, (struct stack_key){PROFILE_NO_CALLER, frame}) != OVERFLOW_STACK ||
        portion_add(profile, (struct portion_key){RUN_UNATTRIBUTED, OVERFLOW_STACK}) != 0)
        return NULL;
    return TAKE(profile);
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

static int build_add(struct profile *profile, const struct build *build)
{
    struct build_key key = {build->run,
                            build->size_bytes,
                            build->modified_ns,
                            name_add(profile, build->path),
                            name_add(profile, build->build_id),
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
    build_add(profile, build);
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

int profile_stack(struct profile *profile, int caller, struct frame frame)
{
    int stack = stack_add(profile, (struct stack_key){caller, frame_add(profile, frame)});
    return stack < 0 ? OVERFLOW_STACK : stack;
}

void profile_add_portion(struct profile *profile, struct portion portion)
{
    int number = portion_add(profile, (struct portion_key){portion.run, portion.stack});
    if (number < 0) {
        portion.stack = OVERFLOW_STACK;
        number = portion_add(profile, (struct portion_key){portion.run, OVERFLOW_STACK});
    }
    struct tally *sums[] = {&((struct tally *)profile->portion_tallies.data)[MAX(number, 0)],
                            tally_of(profile, portion.stack), &profile->total};
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
        sums[i]->samples += portion.tally.samples;
        sums[i]->weight += portion.tally.weight;
    }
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

/* `copies` holds, for each stack of `from` that has been copied, its number in `into` plus 1. */
static int stack_copy(struct profile *into, const struct profile *from, int stack, int *copies)
{
    while (!copies[stack]) {
        int first = stack;
        int caller;
        while ((caller = profile_stack_caller(from, first)) != PROFILE_NO_CALLER && !copies[caller])
            first = caller;
        int copy = caller == PROFILE_NO_CALLER ? caller : copies[caller] - 1;
        if (copy != OVERFLOW_STACK)
            copy = profile_stack(into, copy, profile_stack_frame(from, first));
        copies[first] = copy + 1;
    }
    return copies[stack] - 1;
}

int profile_merge(struct profile *into, const struct profile *from, run_filter_fn *filter,
                  void *context)
{
    if (!from)
        return 0;
    CLEANUP(free) int *copies = calloc(from->stacks.count, sizeof *copies);
    if (!copies)
        return -ENOMEM;
    for (int i = 0; i < profile_portion_count(from); i++) {
        struct portion portion = profile_portion(from, i);
        if (portion.tally.samples == 0 || (filter && !filter(&portion.run, context)))
            continue;
        portion.stack = stack_copy(into, from, portion.stack, copies);
        profile_add_portion(into, portion);
    }
    for (int i = 0; i < profile_build_count(from); i++) {
        struct build build = profile_build(from, i);
        if (!filter || filter(&build.run, context))
            profile_add_build(into, &build);
    }
    if (!into->event.name[0])
        into->event = from->event;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a run_filter_fn
static bool is_run(uint64_t *run, void *wanted)
{
    return *run == *(const uint64_t *)wanted;
}

struct profile *profile_of_run(const struct profile *profile, uint64_t run)
{
    CLEANUP(profile_destroy) struct profile *own = profile_create();
    return own && profile_merge(own, profile, is_run, &run) == 0 ? TAKE(own) : NULL;
}

int profile_stack_count(const struct profile *profile)
{
    return (int)profile->stacks.count;
}

static const struct stack_key *stack_key_of(const struct profile *profile, int stack)
{
    return intern_key(&profile->stacks, (uint32_t)stack);
}

static struct frame frame_of(const struct profile *profile, uint32_t frame)
{
    const struct frame_key *key = intern_key(&profile->frames, frame);
    return (struct frame){intern_key(&profile->names, (uint32_t)key->function),
                          intern_key(&profile->names, (uint32_t)key->binary)};
}

int profile_stack_caller(const struct profile *profile, int stack)
{
    return stack_key_of(profile, stack)->caller;
}

struct frame profile_stack_frame(const struct profile *profile, int stack)
{
    return frame_of(profile, (uint32_t)stack_key_of(profile, stack)->frame);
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

static void builds_encode(const struct profile *profile, struct buffer *out)
{
    buffer_put_varint(out, profile->builds.count);
    for (int number = 0; number < profile_build_count(profile); number++) {
        struct build build = profile_build(profile, number);
        buffer_put_text(out, build.path);
        buffer_put_text(out, build.build_id);
        const uint64_t numbers[] = {build.run, (uint64_t)build.size_bytes,
                                    (uint64_t)build.modified_ns, build.is_in_other_root,
                                    build.samples};
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            buffer_put_varint(out, numbers[i]);
    }
}

/*
 * The encoding is the version, the event (name, whether it is time), and five tables that each
 * start with their length: names (text), frames (function, binary), stacks (caller + 1, frame),
 * portions (run, stack, samples, weight) and builds (path, build id, run, size, modification time,
 * whether in another root, samples). Numbers are varints.
 */
void profile_encode(const struct profile *profile, struct buffer *out)
{
    buffer_put_varint(out, ENCODING_VERSION);
    buffer_put_text(out, profile->event.name);
    buffer_put_varint(out, profile->event.is_time);
    buffer_put_varint(out, profile->names.count);
    buffer_append(out, profile->names.keys.data, profile->names.keys.size);
    buffer_put_varint(out, profile->frames.count);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
        const struct frame_key *key = intern_key(&profile->frames, frame);
        buffer_put_varint(out, (uint64_t)key->function);
        buffer_put_varint(out, (uint64_t)key->binary);
    }
    buffer_put_varint(out, profile->stacks.count);
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        buffer_put_varint(out, (uint64_t)stack_key_of(profile, stack)->caller + 1);
        buffer_put_varint(out, (uint64_t)stack_key_of(profile, stack)->frame);
    }
    buffer_put_varint(out, profile->portions.count);
    for (int number = 0; number < profile_portion_count(profile); number++) {
        struct portion portion = profile_portion(profile, number);
        buffer_put_varint(out, portion.run);
        buffer_put_varint(out, (uint64_t)portion.stack);
        buffer_put_varint(out, portion.tally.samples);
        buffer_put_varint(out, portion.tally.weight);
    }
    builds_encode(profile, out);
}

static int32_t decode_below(struct cursor *cursor, uint64_t limit)
{
    uint64_t number = cursor_varint(cursor);
    if (number >= limit)
        cursor_fail(cursor);
    return cursor->failed ? 0 : (int32_t)number;
}

static int decode_name(struct profile *profile, struct cursor *cursor)
{
    return name_add(profile, cursor_text(cursor));
}

static int decode_frame(struct profile *profile, struct cursor *cursor)
{
    struct frame_key key;
    key.function = decode_below(cursor, profile->names.count);
    key.binary = decode_below(cursor, profile->names.count);
    return intern_add(&profile->frames, &key, sizeof key);
}

static int decode_stack(struct profile *profile, struct cursor *cursor)
{
    struct stack_key key;
    key.caller = decode_below(cursor, profile->stacks.count + 1) - 1;
    key.frame = decode_below(cursor, profile->frames.count);
    return stack_add(profile, key);
}

static int decode_portion(struct profile *profile, struct cursor *cursor)
{
    struct portion portion;
    portion.run = cursor_varint(cursor);
    portion.stack = decode_below(cursor, profile->stacks.count);
    portion.tally.samples = cursor_varint(cursor);
    portion.tally.weight = cursor_varint(cursor);
    struct portion_key key = {portion.run, portion.stack};
    int number = tallied_add(&profile->portions, &profile->portion_tallies, &key, sizeof key);
    if (number >= 0)
        profile_add_portion(profile, portion);
    return number;
}

static int decode_build(struct profile *profile, struct cursor *cursor)
{
    struct build build;
    build.path = cursor_text(cursor);
    build.build_id = cursor_text(cursor);
    build.run = cursor_varint(cursor);
    build.size_bytes = (int64_t)cursor_varint(cursor);
    build.modified_ns = (int64_t)cursor_varint(cursor);
    build.is_in_other_root = cursor_varint(cursor);
    build.samples = cursor_varint(cursor);
    return build_add(profile, &build);
}

/* Rows are distinct, so each must land on the number that the encoder gave it. */
static void decode_table(struct profile *profile, struct cursor *cursor,
                         int (*decode_row)(struct profile *, struct cursor *))
{
    int count = decode_below(cursor, PROFILE_MAX_PORTIONS + 1);
    for (int row = 0; row < count && !cursor->failed; row++)
        if (decode_row(profile, cursor) != row)
            cursor_fail(cursor);
}

int profile_decode(const void *bytes, size_t size, struct profile **out, struct error *err)
{
    struct cursor cursor = cursor_over(bytes, size);
    if (cursor_varint(&cursor) > ENCODING_VERSION)
        return error_set(err, -EPROTO, "the profile comes from a newer perfgauge");
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    if (!profile)
        return error_no_memory(err);
    struct sampled_event event;
    TEXT_COPY(event.name, cursor_text(&cursor));
    event.is_time = cursor_varint(&cursor);
    profile_set_event(profile, &event);
    decode_table(profile, &cursor, decode_name);
    decode_table(profile, &cursor, decode_frame);
    decode_table(profile, &cursor, decode_stack);
    decode_table(profile, &cursor, decode_portion);
    decode_table(profile, &cursor, decode_build);
    if (cursor.failed || cursor.left > 0)
        return error_set(err, -EBADMSG, "the profile is damaged");
    *out = TAKE(profile);
    return 0;
}
