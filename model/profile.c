#include "model/profile.h"

#include <string.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"

enum {
    OVERFLOW_STACK = 0,
    ENCODING_VERSION = 1,
};

struct frame_key {
    int32_t function;
    int32_t binary;
};

struct stack_key {
    int32_t caller;
    int32_t frame;
};

struct profile {
    struct intern names;
    struct intern frames;
    struct intern stacks;
    struct buffer tallies; /* struct tally, by stack */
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

static int stack_add(struct profile *profile, struct stack_key key)
{
    struct tally zero = {0};
    if (key.frame < 0 || !buffer_reserve(&profile->tallies, sizeof zero))
        return -ENOSPC;
    int stack = intern_add(&profile->stacks, &key, sizeof key);
    if (stack >= 0 && (size_t)stack * sizeof zero == profile->tallies.size)
        buffer_append(&profile->tallies, &zero, sizeof zero);
    return stack;
}

struct profile *profile_create(void)
{
    CLEANUP(profile_destroy) struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    intern_init(&profile->names, 2 * PROFILE_MAX_FRAMES, PROFILE_MAX_NAME_BYTES);
    intern_init(&profile->frames, PROFILE_MAX_FRAMES, UINT32_MAX);
    intern_init(&profile->stacks, PROFILE_MAX_STACKS, UINT32_MAX);
    int frame = frame_add(profile, (struct frame){FRAME_OVERFLOW, ""});
    if (stack_add(profile, (struct stack_key){PROFILE_NO_CALLER, frame}) != OVERFLOW_STACK)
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
    free(profile);
}

int profile_stack(struct profile *profile, int caller, struct frame frame)
{
    int stack = stack_add(profile, (struct stack_key){caller, frame_add(profile, frame)});
    return stack < 0 ? OVERFLOW_STACK : stack;
}

void profile_add(struct profile *profile, int stack, struct tally tally)
{
    struct tally *sums[] = {tally_of(profile, stack), &profile->total};
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
        sums[i]->samples += tally.samples;
        sums[i]->weight += tally.weight;
    }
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

/*
 * The encoding is the version, then three tables that each start with their length: names (text),
 * frames (function, binary) and stacks (caller + 1, frame, samples, weight). Numbers are varints.
 */
void profile_encode(const struct profile *profile, struct buffer *out)
{
    buffer_put_varint(out, ENCODING_VERSION);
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
        buffer_put_varint(out, tally_of(profile, stack)->samples);
        buffer_put_varint(out, tally_of(profile, stack)->weight);
    }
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
    struct tally tally;
    tally.samples = cursor_varint(cursor);
    tally.weight = cursor_varint(cursor);
    int stack = stack_add(profile, key);
    if (stack >= 0)
        profile_add(profile, stack, tally);
    return stack;
}

/* Rows are distinct, so each must land on the number that the encoder gave it. */
static void decode_table(struct profile *profile, struct cursor *cursor,
                         int (*decode_row)(struct profile *, struct cursor *))
{
    int count = decode_below(cursor, PROFILE_MAX_STACKS + 1);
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
    decode_table(profile, &cursor, decode_name);
    decode_table(profile, &cursor, decode_frame);
    decode_table(profile, &cursor, decode_stack);
    if (cursor.failed || cursor.left > 0)
        return error_set(err, -EBADMSG, "the profile is damaged");
    *out = TAKE(profile);
    return 0;
}
