#include "profiler/symbols/perf_map.h"

#include "base/hash.h"
#include "base/search.h"
#include "host/clock.h"
#include "host/untrusted.h"

enum {
    BLOCK_BYTES = 32 << 10,
    MAX_DIGITS = 16,
};

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = (digit | 0x20) - 'a';
    return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

/* Steps over a number and the spaces after it. NULL if either is missing. */
static const char *number_take(const char *next, const char *end, uint64_t *out)
{
    if (end - next > 2 && next[0] == '0' && next[1] == 'x')
        next += 2;
    const char *first = next;
    *out = 0;
    for (int value; next < end && (value = digit_value(*next)) >= 0; next++)
        *out = *out << 4 | (unsigned)value;
    if (next == first || next - first > MAX_DIGITS || next == end || *next != ' ')
        return NULL;
    while (next < end && *next == ' ')
        next++;
    return next;
}

static bool line_parse(const char *text, const char *end, uint64_t offset,
                       struct perf_map_line *out)
{
    uint64_t size = 0;
    const char *name = number_take(text, end, &out->start);
    name = name ? number_take(name, end, &size) : NULL;
    out->end = out->start + size;
    if (!name || out->end <= out->start)
        return false;
    out->offset = offset + (uint64_t)(name - text);
    out->name_bytes = MIN((size_t)(end - name), PROFILE_MAX_NAME);
    out->name_hash = hash_bytes(name, out->name_bytes, 0);
    return true;
}

struct scan {
    perf_map_visit_fn *visit;
    void *context;
    uint64_t offset;
    bool is_inside_line;
};

/* A line that fills the whole block is taken as far as that goes. */
static void block_scan(struct scan *scan, const char *block, size_t size)
{
    for (const char *next = block, *end = block + size; next < end;) {
        const char *newline = memchr(next, '\n', (size_t)(end - next));
        if (!newline && (next > block || size < BLOCK_BYTES))
            return;
        struct perf_map_line line;
        if (!scan->is_inside_line && line_parse(next, newline ? newline : end, scan->offset, &line))
            scan->visit(&line, scan->context);
        scan->is_inside_line = !newline;
        const char *after = newline ? newline + 1 : end;
        scan->offset += (uint64_t)(after - next);
        next = after;
    }
}

int64_t perf_map_scan(const struct perf_map_part *part, perf_map_visit_fn *visit, void *context)
{
    /* From one byte earlier, which tells whether a line begins at `from`. */
    struct scan scan = {visit, context, part->from - (part->from > 0), part->from > 0};
    char block[BLOCK_BYTES];
    for (size_t size = sizeof block; size == sizeof block;) {
        if (clock_monotonic_ns() > part->deadline_ns)
            return -ETIME;
        size = MIN(sizeof block, part->to - scan.offset);
        int status = untrusted_read(part->fd, scan.offset, block, size);
        if (status < 0)
            return status;
        block_scan(&scan, block, size);
    }
    return (int64_t)MAX(scan.offset, part->from);
}

struct spots {
    struct perf_map_spot *all;
    size_t count;
};

static size_t first_spot_from(const struct spots *spots, uint64_t address)
{
    return SEARCH_FIRST(i, spots->count, spots->all[i].address >= address);
}

/* Code that was overwritten in part is gone as a whole. */
static bool spot_loses_name(struct perf_map_spot *spot, const struct perf_map_line *line)
{
    if (!spot->is_named || spot->line.end <= line->start || line->end <= spot->line.start)
        return false;
    spot->is_named = false;
    return true;
}

static void spots_note(const struct perf_map_line *line, void *context)
{
    const struct spots *spots = context;
    size_t next = first_spot_from(spots, line->start);
    for (size_t before = next; before > 0 && spot_loses_name(&spots->all[before - 1], line);)
        before--;
    for (; next < spots->count && spots->all[next].address < line->end; next++) {
        struct perf_map_spot *spot = &spots->all[next];
        if (spot->line.end && (!spot->is_named || spot->line.name_hash != line->name_hash))
            spot->since = line->offset;
        spot->line = *line;
        spot->is_named = true;
    }
    while (next < spots->count && spot_loses_name(&spots->all[next], line))
        next++;
}

int64_t perf_map_find(const struct perf_map_part *part, struct perf_map_spot *spots, size_t count)
{
    return perf_map_scan(part, spots_note, &(struct spots){spots, count});
}

char *perf_map_name(int fd, const struct perf_map_line *line)
{
    CLEANUP(free) char *name = calloc(line->name_bytes + 1, 1);
    if (!name || untrusted_read(fd, line->offset, name, line->name_bytes) < 0 || !name[0] ||
        hash_bytes(name, line->name_bytes, 0) != line->name_hash)
        return NULL;
    return TAKE(name);
}
