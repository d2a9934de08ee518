#include "profiler/unwind/cache.h"

#include "base/hash.h"
#include "base/search.h"

enum {
    PIECE_BYTES = 128 /* most pieces of code this long have one rule */
};

void rule_cache_init(struct rule_cache *cache)
{
    intern_init(&cache->rules, RULE_CACHE_RULES, RULE_CACHE_RULE_BYTES);
}

static void hits_forget(struct rule_cache *cache)
{
    memset(cache->hits, 0, sizeof cache->hits);
}

void rule_cache_clear(struct rule_cache *cache)
{
    hits_forget(cache);
    intern_deinit(&cache->rules);
    cache->dropped += cache->count;
    cache->count = 0;
}

static uint64_t key_of(uint32_t file, uint32_t offset)
{
    return (uint64_t)file << 32 | offset;
}

static size_t first_ending_after(const struct rule_cache *cache, uint64_t key)
{
    return SEARCH_FIRST(i, cache->count, key_of(cache->rows[i].file, cache->rows[i].end) > key);
}

static bool row_holds(const struct cached_row *row, uint32_t file, uint32_t offset)
{
    return row->file == file && offset >= row->start && offset < row->end;
}

const struct rule *rule_cache_find(struct rule_cache *cache, uint32_t file, uint32_t offset)
{
    struct cached_row *hit =
        &cache->hits[hash_mix(key_of(file, offset / PIECE_BYTES)) % RULE_CACHE_HITS];
    if (!row_holds(hit, file, offset)) {
        size_t index = first_ending_after(cache, key_of(file, offset));
        if (index == cache->count || !row_holds(&cache->rows[index], file, offset))
            return NULL;
        cache->rows[index].is_used = true;
        *hit = cache->rows[index];
    }
    return intern_key(&cache->rules, hit->rule);
}

/* Frees an eighth at least, with rows that are in use if it must. */
static void sweep(struct rule_cache *cache)
{
    hits_forget(cache);
    size_t used = 0;
    for (size_t i = 0; i < cache->count; i++)
        used += cache->rows[i].is_used;
    bool is_crowded = used > RULE_CACHE_ROWS - RULE_CACHE_ROWS / 8;
    size_t kept = 0;
    for (size_t i = 0; i < cache->count; i++) {
        if (!cache->rows[i].is_used || (is_crowded && i % 8 == 0))
            continue;
        cache->rows[kept] = cache->rows[i];
        cache->rows[kept++].is_used = false;
    }
    cache->dropped += cache->count - kept;
    cache->count = kept;
}

/* Padded, so that the next one is aligned too. */
static int keep_rule(struct rule_cache *cache, const struct rule *rule)
{
    union rule_room room = {.bytes = {0}};
    memcpy(&room, rule, rule_bytes(rule));
    return intern_add(&cache->rules, &room, roundup(rule_bytes(rule), _Alignof(struct rule)));
}

static bool convert_rows(struct rule_cache *cache, uint32_t file, const struct rule_rows *rows,
                         struct cached_row *out)
{
    for (size_t i = 0; i < rows->count; i++) {
        int number = keep_rule(cache, &rows->rules[i].rule);
        if (number < 0)
            return false;
        out[i] = (struct cached_row){file, (uint32_t)rows->spans[i].start,
                                     (uint32_t)rows->spans[i].end, (uint16_t)number, false};
    }
    return true;
}

void rule_cache_add(struct rule_cache *cache, uint32_t file, const struct rule_rows *rows)
{
    struct cached_row added[RULE_ROWS_MAX];
    size_t count = rows->count;
    if (count == 0)
        return;
    if (!convert_rows(cache, file, rows, added)) {
        rule_cache_clear(cache);
        if (!convert_rows(cache, file, rows, added))
            return;
    }
    if (cache->count + count > RULE_CACHE_ROWS)
        sweep(cache);
    struct cached_row *all = cache->rows;
    size_t first = first_ending_after(cache, key_of(file, added[0].start));
    size_t last = first;
    while (last < cache->count && all[last].file == file && all[last].start < added[count - 1].end)
        last++;
    if (last > first)
        hits_forget(cache);
    memmove(all + first + count, all + last, (cache->count - last) * sizeof *all);
    memcpy(all + first, added, count * sizeof *all);
    cache->count += count - (last - first);
}
