/*
 * docs/recording.md has the format. The tables are written here from the profile's public parts,
 * and not by profile_encode(): that form passes between processes of one release and may change.
 */
#include "reports/recording.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"

#define MAGIC "\x89PGAUGE\n"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    SIZE_OFFSET = MAGIC_BYTES + 4,
    LEAD_BYTES = SIZE_OFFSET + 4,
    CHECKSUM_BYTES = 4,
    MAX_DEPTH = 2048,   /* far more than a walk gives */
    MAX_ROWS = 1 << 21, /* version 1 differs only in having at most 1 << 18 */
    MAX_TABLE_BYTES = 32 << 20,
    COMPRESSION_LEVEL = 6,
    FLAG_USER_MODE_ONLY = 1,
};

#define LAST_SECOND INT64_C(253402300799) /* of the year 9999 */

_Static_assert((int)PROFILE_WIDE_STACKS <= MAX_ROWS, "larger tables need a new version");

void recording_deinit(struct recording *recording)
{
    profile_destroy(TAKE(recording->profile));
}

bool recording_is_one(const void *bytes, size_t size)
{
    return size > 0 && memcmp(bytes, MAGIC, MIN(size, MAGIC_BYTES)) == 0;
}

static void put_u32(struct buffer *out, uint32_t number)
{
    number = htole32(number);
    buffer_append(out, &number, sizeof number);
}

static uint32_t checksum_of(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

static void header_encode(const struct recording *recording, struct buffer *out)
{
    buffer_put_text(out, recording->name);
    buffer_put_text(out, recording->host);
    buffer_put_text(out, recording->subject);
    buffer_put_text(out, recording->ended_by);
    buffer_put_text(out, profile_event(recording->profile)->name);
    buffer_put_varint(out, profile_event(recording->profile)->is_time);
    buffer_put_varint(out, (uint64_t)recording->start);
    buffer_put_varint(out, (uint64_t)(recording->seconds * (double)NS_PER_SEC + 0.5));
    buffer_put_varint(out, recording->frequency_hz);
    buffer_put_varint(out, recording->period);
    buffer_put_varint(out, recording->lost_samples);
    buffer_put_varint(out, recording->is_user_mode_only ? FLAG_USER_MODE_ONLY : 0);
}

static void put_name(struct buffer *out, struct intern *names, const char *name)
{
    int number = intern_add(names, name, strlen(name) + 1);
    out->failed |= number < 0;
    buffer_put_varint(out, (uint64_t)number);
}

static void stacks_encode(const struct profile *profile, struct intern *names, struct buffer *out)
{
    buffer_put_varint(out, (uint64_t)profile_stack_count(profile));
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        buffer_put_varint(out, caller == PROFILE_NO_CALLER ? 0 : (uint64_t)(stack - caller));
        put_name(out, names, profile_stack_frame(profile, stack).function);
        put_name(out, names, profile_stack_frame(profile, stack).binary);
        buffer_put_varint(out, profile_stack_tally(profile, stack).samples);
        buffer_put_varint(out, profile_stack_tally(profile, stack).weight);
    }
}

static void builds_encode(const struct profile *profile, struct intern *names, struct buffer *out)
{
    buffer_put_varint(out, (uint64_t)profile_build_count(profile));
    for (int number = 0; number < profile_build_count(profile); number++) {
        struct build build = profile_build(profile, number);
        put_name(out, names, build.path);
        put_name(out, names, build.build_id);
        buffer_put_varint(out, (uint64_t)build.size_bytes);
        buffer_put_varint(out, (uint64_t)build.modified_ns);
        buffer_put_varint(out, build.is_in_other_root);
        buffer_put_varint(out, build.samples);
    }
}

static int tables_encode(const struct profile *profile, struct buffer *out)
{
    CLEANUP(intern_deinit) struct intern names;
    intern_init(&names, MAX_ROWS, MAX_TABLE_BYTES);
    CLEANUP(buffer_deinit) struct buffer rows = {0};
    stacks_encode(profile, &names, &rows);
    builds_encode(profile, &names, &rows);
    buffer_put_varint(out, names.count);
    buffer_append(out, names.keys.data, names.keys.size);
    buffer_append(out, rows.data, rows.size);
    return rows.failed ? -ENOMEM : buffer_status(out);
}

static int tables_compress(const struct profile *profile, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    int status = tables_encode(profile, &tables);
    if (status < 0)
        return status;
    size_t room = ZSTD_compressBound(tables.size);
    char *bytes = buffer_reserve(out, room);
    if (!bytes)
        return -ENOMEM;
    size_t size = ZSTD_compress(bytes, room, tables.data, tables.size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return -ENOMEM;
    buffer_commit(out, size);
    return 0;
}

int recording_encode(const struct recording *recording, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    header_encode(recording, &contents);
    int status = tables_compress(recording->profile, &contents);
    if (status < 0)
        return status;
    size_t start = out->size;
    buffer_append(out, MAGIC, MAGIC_BYTES);
    put_u32(out, RECORDING_VERSION);
    put_u32(out, (uint32_t)(LEAD_BYTES + contents.size + CHECKSUM_BYTES));
    buffer_append(out, contents.data, contents.size);
    if (!out->failed)
        put_u32(out, checksum_of(out->data + start, out->size - start));
    return buffer_status(out);
}

static void take_text(struct cursor *cursor, char *out, size_t size)
{
    text_copy(out, size, cursor_text(cursor));
    text_make_printable(out);
}

static void header_decode(struct cursor *cursor, struct recording *out)
{
    take_text(cursor, out->name, sizeof out->name);
    take_text(cursor, out->host, sizeof out->host);
    take_text(cursor, out->subject, sizeof out->subject);
    take_text(cursor, out->ended_by, sizeof out->ended_by);
    struct sampled_event event = {0};
    take_text(cursor, event.name, sizeof event.name);
    event.is_time = cursor_varint_below(cursor, 2);
    profile_set_event(out->profile, &event);
    out->start = (int64_t)cursor_varint_below(cursor, LAST_SECOND);
    out->seconds = (double)cursor_varint(cursor) / (double)NS_PER_SEC;
    out->frequency_hz = cursor_varint_below(cursor, INT64_MAX);
    out->period = cursor_varint_below(cursor, INT64_MAX);
    out->lost_samples = cursor_varint_below(cursor, INT64_MAX);
    out->is_user_mode_only = cursor_varint(cursor) & FLAG_USER_MODE_ONLY;
}

struct reader {
    struct cursor cursor;
    const char **names;
    size_t name_count;
    struct profile *profile;
};

static int names_decode(struct reader *reader)
{
    reader->name_count = cursor_varint_below(&reader->cursor, MAX_ROWS + 1);
    reader->names = (const char **)calloc(reader->name_count + 1, sizeof *reader->names);
    if (!reader->names)
        return -ENOMEM;
    reader->names[0] = "";
    for (size_t i = 0; i < reader->name_count; i++) {
        reader->names[i] = cursor_text(&reader->cursor);
        if (strlen(reader->names[i]) > PROFILE_MAX_NAME)
            cursor_fail(&reader->cursor);
    }
    return 0;
}

static const char *take_name(struct reader *reader)
{
    return reader->names[cursor_varint_below(&reader->cursor, reader->name_count)];
}

/* Totals stay within what a signed number holds, so that no sum of them wraps round. */
static struct tally take_tally(struct reader *reader)
{
    struct tally total = profile_total(reader->profile);
    struct tally tally;
    tally.samples = cursor_varint_below(&reader->cursor, INT64_MAX - total.samples);
    tally.weight = cursor_varint_below(&reader->cursor, INT64_MAX - total.weight);
    return tally;
}

static int stacks_decode(struct reader *reader)
{
    size_t count = cursor_varint_below(&reader->cursor, MAX_ROWS + 1);
    profile_widen(reader->profile);
    CLEANUP(free) int *stacks = calloc(count + 1, sizeof *stacks);
    CLEANUP(free) uint16_t *depths = calloc(count + 1, sizeof *depths);
    if (!stacks || !depths)
        return -ENOMEM;
    for (size_t row = 0; row < count && !reader->cursor.failed; row++) {
        size_t rows_back = cursor_varint_below(&reader->cursor, row + 1);
        depths[row] = rows_back ? depths[row - rows_back] + 1 : 0;
        if (depths[row] >= MAX_DEPTH)
            return -EBADMSG;
        struct frame frame;
        frame.function = take_name(reader);
        frame.binary = take_name(reader);
        int caller = rows_back ? stacks[row - rows_back] : PROFILE_NO_CALLER;
        stacks[row] = profile_stack(reader->profile, caller, frame);
        struct tally tally = take_tally(reader);
        if (tally.samples > 0)
            profile_add(reader->profile, stacks[row], tally);
    }
    return 0;
}

static void builds_decode(struct reader *reader)
{
    size_t count = cursor_varint_below(&reader->cursor, MAX_ROWS + 1);
    for (size_t row = 0; row < count && !reader->cursor.failed; row++) {
        struct build build = {.run = RUN_UNATTRIBUTED};
        build.path = take_name(reader);
        build.build_id = take_name(reader);
        build.size_bytes = (int64_t)cursor_varint(&reader->cursor);
        build.modified_ns = (int64_t)cursor_varint(&reader->cursor);
        build.is_in_other_root = cursor_varint_below(&reader->cursor, 2);
        build.samples = cursor_varint_below(&reader->cursor, INT64_MAX);
        profile_add_build(reader->profile, &build);
    }
}

static int tables_decode(const struct buffer *tables, struct profile *profile)
{
    struct reader reader = {.cursor = cursor_over(tables->data, tables->size), .profile = profile};
    int status = names_decode(&reader);
    if (status == 0)
        status = stacks_decode(&reader);
    if (status == 0)
        builds_decode(&reader);
    free((void *)reader.names);
    return status == 0 && (reader.cursor.failed || reader.cursor.left > 0) ? -EBADMSG : status;
}

static int tables_expand(struct cursor frame, struct buffer *out)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.next, frame.left);
    if (size > MAX_TABLE_BYTES) /* as are the codes for a bad frame */
        return -EBADMSG;
    char *bytes = buffer_reserve(out, size);
    if (!bytes)
        return -ENOMEM;
    if (ZSTD_decompress(bytes, size, frame.next, frame.left) != size)
        return -EBADMSG;
    buffer_commit(out, size);
    return 0;
}

/* The magic, the version, the size and the checksum are where they are in every version. */
static int envelope_check(const uint8_t *bytes, size_t size, struct error *err)
{
    if (!recording_is_one(bytes, size))
        return error_set(err, -EBADMSG, "it is not a perfgauge recording");
    struct cursor cursor = cursor_over(bytes, size);
    cursor_bytes(&cursor, MAGIC_BYTES);
    uint32_t version = le32toh(cursor_u32(&cursor));
    uint32_t whole_size = le32toh(cursor_u32(&cursor));
    if (version > RECORDING_VERSION)
        return error_set(err, -EPROTO,
                         "the recording has format %u, and this perfgauge reads up to %d; open it "
                         "with a newer perfgauge",
                         version, RECORDING_VERSION);
    if (cursor.left < CHECKSUM_BYTES)
        return error_set(err, -EBADMSG, "the recording is cut off after %zu bytes", size);
    if (size < whole_size)
        return error_set(err, -EBADMSG, "the recording is cut off: it has %zu of %u bytes", size,
                         whole_size);
    if (size > whole_size)
        return error_set(err, -EBADMSG, "the recording is damaged: it has %zu bytes, not %u", size,
                         whole_size);
    cursor_bytes(&cursor, cursor.left - CHECKSUM_BYTES);
    if (version == 0 || le32toh(cursor_u32(&cursor)) != checksum_of(bytes, size - CHECKSUM_BYTES))
        return error_set(err, -EBADMSG, "the recording is damaged: its checksum is wrong");
    return 0;
}

int recording_decode(const void *bytes, size_t size, struct recording *out, struct error *err)
{
    int status = envelope_check(bytes, size, err);
    if (status < 0)
        return status;
    CLEANUP(recording_deinit) struct recording recording = {.profile = profile_create()};
    if (!recording.profile)
        return error_no_memory(err);
    struct cursor cursor =
        cursor_over((const uint8_t *)bytes + LEAD_BYTES, size - LEAD_BYTES - CHECKSUM_BYTES);
    header_decode(&cursor, &recording);
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    status = cursor.failed ? -EBADMSG : tables_expand(cursor, &tables);
    if (status == 0)
        status = tables_decode(&tables, recording.profile);
    if (status == -ENOMEM)
        return error_no_memory(err);
    if (status < 0)
        return error_set(err, status, "the recording is damaged: its contents make no sense");
    *out = recording;
    recording.profile = NULL;
    return 0;
}
