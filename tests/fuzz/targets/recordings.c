/* Profiles that come from files: recordings and folded stacks, and what is then made of them. */
#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "host/file.h"
#include "model/class.h"
#include "model/label.h"
#include "model/ranking.h"
#include "reports/folded_reader.h"
#include "reports/recording.h"
#include "tests/fuzz/fuzz.h"

enum {
    LEAD_BYTES = 16,
    MAX_RAW_BLOCK_BYTES = 1 << 17,
};

static void put_u32(struct buffer *out, size_t number)
{
    buffer_append(out, &(uint32_t){htole32((uint32_t)number)}, 4);
}

static void round_trip(const struct recording *recording)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(recording_deinit) struct recording again = {0};
    require(recording_encode(recording, &bytes) == 0);
    require(recording_decode(bytes.data, bytes.size, &again, NULL) == 0);
    require(again.start == recording->start && strcmp(again.host, recording->host) == 0);
    require(profile_stack_count(again.profile) == profile_stack_count(recording->profile));
    require(profile_total(again.profile).weight == profile_total(recording->profile).weight);
}

static bool file_run(struct cursor input)
{
    CLEANUP(recording_deinit) struct recording recording = {0};
    struct error err = {""};
    if (!is_taken(recording_decode(input.next, input.left, &recording, &err), &err))
        return false;
    require(is_printable(recording.name) && is_printable(recording.host));
    require(is_printable(recording.subject) && is_printable(recording.ended_by));
    profile_require_sound(recording.profile);
    round_trip(&recording);
    return true;
}

/* The header, and then the tables as they are before compression. It adds the rest. */
static bool contents_run(struct cursor input)
{
    struct cursor header = fuzz_piece(&input);
    size_t table_bytes = MIN(input.left, MAX_RAW_BLOCK_BYTES);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    buffer_append_text(&file, "\x89PGAUGE\n");
    put_u32(&file, RECORDING_VERSION);
    put_u32(&file, LEAD_BYTES + header.left + 12 + table_bytes + 4);
    buffer_append(&file, header.next, header.left);
    /* A zstd frame with one raw block, by RFC 8878. */
    buffer_append_text(&file, "\x28\xb5\x2f\xfd\xa0");
    put_u32(&file, table_bytes);
    buffer_append(&file, &(uint32_t){htole32((uint32_t)table_bytes << 3 | 1)}, 3);
    buffer_append(&file, input.next, table_bytes);
    put_u32(&file, crc32_z(0, (const uint8_t *)file.data, file.size));
    return file_run(cursor_over(file.data, file.size));
}

static void files_sow(struct seeds *seeds)
{
    struct buffer file = {0};
    require(file_read(SOURCE_DIR "/tests/unit/reports/format1.pgr", 1 << 16, &file) == 0);
    seeds_take(seeds, &file);
}

static void contents_sow(struct seeds *seeds)
{
    CLEANUP(recording_deinit)
    struct recording recording = {"a", "n1", "job 7", "exit", 1000, 2.5, .profile = fuzz_profile()};
    CLEANUP(buffer_deinit) struct buffer file = {0};
    require(recording_encode(&recording, &file) == 0);
    const char *frame = memmem(file.data, file.size, "\x28\xb5\x2f\xfd", 4);
    require(frame);
    char tables[4096];
    size_t size = ZSTD_decompress(tables, sizeof tables, frame, file.data + file.size - 4 - frame);
    require(!ZSTD_isError(size));
    struct buffer seed = {0};
    fuzz_put_piece(&seed, file.data + LEAD_BYTES, frame - file.data - LEAD_BYTES);
    buffer_append(&seed, tables, size);
    seeds_take(seeds, &seed);
}

static struct profile *folded_parse(struct cursor text, size_t piece_bytes, bool is_alloc)
{
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    CLEANUP(folded_reader_deinit)
    struct folded_reader reader = {.pile = pile, .name = "f", .is_alloc = is_alloc};
    struct error err = {""};
    while (text.left > 0) {
        size_t size = MIN(piece_bytes, text.left);
        if (!is_taken(folded_read(&reader, cursor_bytes(&text, size), size, &err), &err))
            return NULL;
    }
    struct pile_fit fit;
    return is_taken(folded_read_end(&reader, &err), &err) ? pile_to_profile(pile, &fit) : NULL;
}

/* A byte that chooses the size of the pieces, which must not matter, and then the text. */
static bool folded_run(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    CLEANUP(profile_destroy) struct profile *whole = folded_parse(input, SIZE_MAX, choice & 1);
    CLEANUP(profile_destroy) struct profile *cut = folded_parse(input, choice / 2 + 1, choice & 1);
    require(!whole == !cut);
    if (!whole || !cut)
        return false;
    profile_require_sound(whole);
    require(profile_stack_count(whole) == profile_stack_count(cut));
    require(profile_total(whole).weight == profile_total(cut).weight);
    CLEANUP(profile_destroy) struct profile *classes = profile_of_classes(whole);
    profile_require_sound(classes);
    require(profile_total(classes).weight == profile_total(whole).weight);
    return true;
}

/* A binary's name on a line, and a function's. Labels and classes are parsed out of these. */
static bool name_run(struct cursor input)
{
    CLEANUP(free) char *binary = fuzz_text(fuzz_until(&input, '\n')), *function = fuzz_text(input);
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    int stack = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){function, binary});
    struct frame frame = profile_stack_frame(profile, stack);
    char label[LABEL_SIZE];
    label_frame(frame, label);
    for (const char *at = label; *at; at++)
        require(*at >= ' ' && *at <= '~' && !strchr("<>&\"'\\", *at));
    struct bare_name bare;
    frame_bare_name(frame, &bare);
    require(bare.class_length <= strlen(bare.text));
    label_strip(function);
    return true;
}

static const struct fuzz_parser parsers[] = {
    {"file", file_run, NULL, files_sow},
    {"contents", contents_run, NULL, contents_sow},
    {"folded", folded_run,
     TEXTS("0main;a b;read_[k] 12\r\n# c\n\nmain;[unknown] (app) 0.5\n",
           "4[label: x];[cut off: y];f;[state: sleeping] 3\n", "6f;[allocated: int[]] 1e3",
           "1java/lang/Thread.run_[j];A.b_[i];byte[]_[k] 4096\n", "8libc.so.6`f+0x1 1 2\n")},
    {"name", name_run,
     TEXTS("a.so\nstd::vector<int> n::(anonymous namespace)::T<&x>::operator<<(int) const.isra.0",
           "[java]\nLorg/a/B$$Lambda$1/0x08;::run", "b\n<T as c::D>::e::h0123456789abcdef",
           "c\n__m_MOD_p\xc3\xa9\xe8\xae\xa1", "d\nmain.(*T).f::{lambda(int)#1}::operator()")},
};
FUZZ_TARGET(recordings, parsers);
