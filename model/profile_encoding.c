/* A profile's byte form. */
#include "base/cursor.h"
#include "base/text.h"
#include "model/profile_tables.h"

enum {
    ENCODING_VERSION = 1
};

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

static int decode_name(struct profile *profile, struct cursor *cursor)
{
    return profile_name_row(profile, cursor_text(cursor));
}

static int decode_frame(struct profile *profile, struct cursor *cursor)
{
    struct frame_key key;
    key.function = (int)cursor_varint_below(cursor, profile->names.count);
    key.binary = (int)cursor_varint_below(cursor, profile->names.count);
    return intern_add(&profile->frames, &key, sizeof key);
}

static int decode_stack(struct profile *profile, struct cursor *cursor)
{
    struct stack_key key;
    key.caller = (int)cursor_varint_below(cursor, profile->stacks.count + 1) - 1;
    key.frame = (int)cursor_varint_below(cursor, profile->frames.count);
    return profile_stack_row(profile, key);
}

static int decode_portion(struct profile *profile, struct cursor *cursor)
{
    struct portion portion;
    portion.run = cursor_varint(cursor);
    portion.stack = (int)cursor_varint_below(cursor, profile->stacks.count);
    portion.tally.samples = cursor_varint(cursor);
    portion.tally.weight = cursor_varint(cursor);
    /* A total that wrapped round would make every share false. */
    if (portion.tally.samples > INT64_MAX - profile->total.samples ||
        portion.tally.weight > UINT64_MAX - profile->total.weight)
        return -EOVERFLOW;
    struct portion_key key = {portion.run, portion.stack};
    int number = profile_portion_row(profile, key);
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
    return profile_build_row(profile, &build);
}

/* Rows are distinct, so each must land on the number that the encoder gave it. */
static void decode_table(struct profile *profile, struct cursor *cursor,
                         int (*decode_row)(struct profile *, struct cursor *))
{
    int count = (int)cursor_varint_below(cursor, PROFILE_MAX_PORTIONS + 1);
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
