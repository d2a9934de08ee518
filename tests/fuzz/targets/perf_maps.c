/* Lists of code as text: perf maps, kallsyms, the list of modules and /proc/PID/maps. */
#include "host/clock.h"
#include "host/maps.h"
#include "profiler/symbols/kallsyms.h"
#include "profiler/symbols/kernel.h"
#include "profiler/symbols/perf_map.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_LINES = 64,
    SPOTS = 8,
    PAD_BYTES = 32700, /* so that the next lines lie across the end of the reader's block */
};

struct lines {
    struct perf_map_line all[MAX_LINES];
    size_t count;
};

static void line_keep(const struct perf_map_line *line, void *context)
{
    struct lines *lines = context;
    require(line->start < line->end && line->name_bytes <= PROFILE_MAX_NAME);
    if (lines->count < MAX_LINES)
        lines->all[lines->count] = *line;
    lines->count++;
}

/* The plain way: the last line that holds the address, unless a later one overlaps that. */
static const struct perf_map_line *line_expect(const struct lines *lines, uint64_t address)
{
    const struct perf_map_line *best = NULL;
    for (const struct perf_map_line *line = lines->all; line < lines->all + lines->count; line++) {
        if (line->start <= address && address < line->end)
            best = line;
        else if (best && best->start < line->end && line->start < best->end)
            best = NULL;
    }
    return best;
}

static bool spots_check(const struct perf_map_part *whole, const struct lines *lines)
{
    struct perf_map_spot spots[SPOTS] = {0};
    for (size_t i = 0; i < SPOTS; i++)
        spots[i].address = 0x10 + 0x18 * i;
    require(perf_map_find(whole, spots, SPOTS) >= 0);
    bool has_name = false;
    for (const struct perf_map_spot *spot = spots; spot < spots + SPOTS; spot++) {
        const struct perf_map_line *expected = line_expect(lines, spot->address);
        require(spot->is_named ? expected && expected->offset == spot->line.offset : !expected);
        CLEANUP(free) char *name = spot->is_named ? perf_map_name(whole->fd, &spot->line) : NULL;
        require(!name || !strchr(name, '\n'));
        has_name |= name != NULL;
    }
    return has_name;
}

/* A byte that says where to cut the file in two, which must not matter, and then the file. */
static bool perf_map_run(struct cursor input)
{
    static const char pad[PAD_BYTES];
    uint8_t cut = cursor_u8(&input);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    size_t head_bytes = MIN(cut, input.left);
    buffer_append(&text, cursor_bytes(&input, head_bytes), head_bytes);
    buffer_append(&text, pad, cut % 16 == 15 ? sizeof pad : 0);
    buffer_append(&text, input.next, input.left);
    CLEANUP(close) int fd = fuzz_memory_file(cursor_over(text.data, text.size));
    struct lines lines = {0}, again = {0};
    struct perf_map_part whole = {fd, 0, text.size, INT64_MAX};
    int64_t end = perf_map_scan(&whole, line_keep, &lines);
    require(end >= 0 && (size_t)end <= text.size);
    int64_t middle =
        perf_map_scan(&(struct perf_map_part){fd, 0, head_bytes, INT64_MAX}, line_keep, &again);
    require(perf_map_scan(&(struct perf_map_part){fd, (uint64_t)middle, text.size, INT64_MAX},
                          line_keep, &again) == end);
    require(again.count == lines.count && memcmp(again.all, lines.all, sizeof lines.all) == 0);
    return lines.count <= MAX_LINES && spots_check(&whole, &lines);
}

/* Asks about the address at the start of each line. A name must be one that the file has. */
static bool kallsyms_run(struct cursor input)
{
    fuzz_write("proc/kallsyms", input);
    struct kallsyms table = {0};
    bool has_name = false;
    struct cursor rest = kallsyms_load(&table, "proc/kallsyms") >= 0 ? input : (struct cursor){0};
    while (rest.left > 0) {
        CLEANUP(free) char *line = fuzz_text(fuzz_until(&rest, '\n'));
        struct kernel_function function;
        if (!kallsyms_find(&table, strtoull(line, NULL, 16) + rest.left % 2, &function))
            continue;
        require(memmem(input.next, input.left, function.name, strlen(function.name)));
        require(memmem(input.next, input.left, function.module, strlen(function.module)));
        has_name = true;
    }
    kallsyms_deinit(&table);
    return has_name;
}

#define KALLSYMS                                                                                   \
    "0 A percpu\nffff0000 T _stext\nffff0000 T startup\nffff00f0 T __pfx_run\nffff0100 T run\n"    \
    "ffff0200 t run_idle\nffff0300 T _etext\nffff4100 t xfs_b\t[xfs]\nffff4000 t xfs_a\t[xfs]\n"   \
    "ffff8000 d xfs_data\t[xfs]\nffff9000 t bpf_prog\t[bpf]\n"

static bool modules_run(struct cursor input)
{
    fuzz_write_text("proc/kallsyms", KALLSYMS);
    fuzz_write("proc/modules", input);
    CLEANUP(kernel_names_destroy) struct kernel_names *names = kernel_names_create("proc");
    struct frame frame = kernel_names_find(names, 0xffff4010, clock_monotonic_ns());
    bool is_named = strcmp(frame.function, "xfs_a") == 0;
    require(is_named || strcmp(frame.function, FRAME_UNKNOWN) == 0);
    return is_named;
}

static void entry_count(const struct map_entry *entry, void *count)
{
    require(entry->start < entry->end && !strchr(entry->path, '\n'));
    ++*(size_t *)count;
}

static bool maps_run(struct cursor input)
{
    size_t count = 0;
    fuzz_write("process/maps", input);
    return maps_read(FUZZ_PID, entry_count, &count) == 0 && count > 0;
}

static const struct fuzz_parser parsers[] = {
    {"perf map", perf_map_run,
     TEXTS("\0110x10 0x20 one\n28 40  LazyCompile:*two a.js:1\n70 8 py::three\n90 10 cut",
           "\01710 80 long name\nbad\nFF 1 \nffffffffffffffff 2 past\n")},
    {"kallsyms", kallsyms_run, TEXTS(KALLSYMS)},
    {"modules", modules_run, TEXTS("xfs 16384 1 - Live 0xffff4000\n")},
    {"maps", maps_run,
     TEXTS("1000-2000 r-xp 00001000 fd:01 77      /bin/a b (deleted)\n"
           "3000-4000 rwxp 00000000 00:00 0 \n5000-6000 r-xp 00000000 00:00 0   [vdso]\n")},
};
FUZZ_TARGET(perf_maps, parsers);
