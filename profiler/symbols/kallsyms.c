#include "profiler/symbols/kallsyms.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/search.h"
#include "base/text.h"
#include "host/lines.h"

enum {
    BLOCK_FUNCTIONS = 32,
    SMALLEST_PAGE_BYTES = 4096,
    MAX_FUNCTION_BYTES = 1 << 20,
};

struct entry {
    uint64_t address;
    uint32_t name;   /* in `names`; 0 for a symbol that only ends the function before it */
    uint32_t module; /* in the table's `modules` */
};

struct loading {
    struct kallsyms *table;
    struct buffer entries;
    struct buffer names;
    uint32_t module; /* of the line before */
};

struct block {
    uint64_t address;
    uint64_t position;
};

void kallsyms_deinit(struct kallsyms *table)
{
    buffer_deinit(&table->packed);
    buffer_deinit(&table->blocks);
    buffer_deinit(&table->modules);
    *table = (struct kallsyms){0};
}

static uint32_t module_number(struct loading *loading, const char *module)
{
    struct buffer *modules = &loading->table->modules;
    if (!module[0] || modules->failed)
        return 0;
    if (strcmp(modules->data + loading->module, module) != 0) {
        loading->module = (uint32_t)modules->size;
        buffer_put_text(modules, module);
    }
    return loading->module;
}

static bool is_function(char type, const char *name, const char *module)
{
    static const char *const section_ends[] = {"_etext", "_einittext", "__exittext_end"};
    for (size_t i = 0; i < ARRAY_SIZE(section_ends); i++)
        if (strcmp(name, section_ends[i]) == 0)
            return false;
    return strchr("tTwW", type) && strcmp(module, "[bpf]") != 0 &&
           !text_starts_with(module, "[__builtin__");
}

/* Padding before a function, and the assembler's own labels inside one. */
static bool is_noise(const char *name)
{
    return text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
           text_starts_with(name, ".L") || name[0] == '$';
}

/* A line is "ADDRESS TYPE NAME", and for a module then a tab and "[MODULE]". */
static void load_line(char *line, void *context)
{
    struct loading *loading = context;
    char *rest;
    struct entry entry = {.address = strtoull(line, &rest, 16)};
    if (entry.address == 0 || strnlen(rest, 4) < 4 || is_noise(rest + 3))
        return;
    char *name = rest + 3;
    char *module = name + strcspn(name, "\t");
    if (*module)
        *module++ = '\0';
    if (!module[0] && strcmp(name, "_stext") == 0)
        loading->table->core_start = entry.address;
    if (!module[0] && strcmp(name, "_etext") == 0)
        loading->table->core_end = entry.address;
    entry.module = module_number(loading, module);
    if (is_function(rest[1], name, module) && strlen(name) <= KALLSYMS_MAX_NAME) {
        if (loading->table->count < KALLSYMS_MAX_FUNCTIONS) {
            loading->table->count++;
            entry.name = (uint32_t)loading->names.size;
            buffer_put_text(&loading->names, name);
        } else {
            loading->table->dropped++;
        }
    }
    buffer_append(&loading->entries, &entry, sizeof entry);
}

static int compare_entries(const void *left, const void *right)
{
    uint64_t left_address = ((const struct entry *)left)->address;
    uint64_t right_address = ((const struct entry *)right)->address;
    return (left_address > right_address) - (left_address < right_address);
}

/* Lower for the better known alias. The linker's marks, such as __sched_text_start, come last. */
static size_t obscurity(const char *name)
{
    if (!name[0])
        return SIZE_MAX;
    bool is_mark = text_ends_with(name, "text_start") || text_ends_with(name, "text_end") ||
                   strcmp(name, "_stext") == 0 || strcmp(name, "_text") == 0;
    return is_mark ? SIZE_MAX - 1 : strspn(name, "_");
}

/* 0 for a function that is not there any more, as the kernel frees its start-up code. */
static uint64_t size_of(const struct kallsyms *table, const struct entry *entry,
                        const struct entry *next)
{
    if (!entry->module && table->core_end &&
        (entry->address < table->core_start || entry->address >= table->core_end))
        return 0;
    uint64_t to_next = next ? next->address - entry->address : UINT64_MAX;
    bool is_followed = next && next->module == entry->module && (next->name || !entry->module);
    if (is_followed && to_next <= MAX_FUNCTION_BYTES)
        return to_next;
    return MIN(to_next, SMALLEST_PAGE_BYTES - entry->address % SMALLEST_PAGE_BYTES);
}

struct packer {
    struct kallsyms *table;
    uint64_t address;
    const char *name;
};

/* Neighbours share prefixes, so within a block each name says how much of the last it repeats. */
static void pack(struct packer *packer, const struct entry *entry, const char *name, uint64_t size)
{
    struct kallsyms *table = packer->table;
    if (table->count++ % BLOCK_FUNCTIONS == 0) {
        struct block block = {entry->address, table->packed.size};
        buffer_append(&table->blocks, &block, sizeof block);
        *packer = (struct packer){table, entry->address, ""};
    }
    size_t shared = 0;
    while (name[shared] && name[shared] == packer->name[shared])
        shared++;
    buffer_put_varint(&table->packed, entry->address - packer->address);
    buffer_put_varint(&table->packed, size);
    buffer_put_varint(&table->packed, entry->module);
    buffer_put_varint(&table->packed, shared);
    buffer_put_text(&table->packed, name + shared);
    *packer = (struct packer){table, entry->address + size, name};
}

static void pack_all(struct loading *loading)
{
    struct entry *entries = (struct entry *)loading->entries.data;
    size_t count = loading->entries.size / sizeof *entries;
    const char *names = loading->names.data;
    qsort(entries, count, sizeof *entries, compare_entries);
    struct packer packer = {loading->table, 0, ""};
    loading->table->count = 0;
    for (size_t next = 0; next < count;) {
        const struct entry *best = &entries[next];
        for (next++; next < count && entries[next].address == best->address; next++)
            if (obscurity(names + entries[next].name) < obscurity(names + best->name))
                best = &entries[next];
        uint64_t size = size_of(loading->table, best, next < count ? &entries[next] : NULL);
        if (size > 0 && obscurity(names + best->name) < SIZE_MAX - 1)
            pack(&packer, best, names + best->name, size);
    }
}

int kallsyms_load(struct kallsyms *table, const char *path)
{
    kallsyms_deinit(table);
    struct loading loading = {.table = table};
    buffer_put_text(&loading.names, "");
    buffer_put_text(&table->modules, "");
    int status = lines_read(path, load_line, &loading);
    if (loading.entries.failed || loading.names.failed || table->modules.failed)
        status = -ENOMEM;
    if (status == 0 && table->count == 0)
        status = -EACCES;
    if (status == 0)
        pack_all(&loading);
    if (table->packed.failed || table->blocks.failed)
        status = -ENOMEM;
    buffer_deinit(&loading.entries);
    buffer_deinit(&loading.names);
    if (status < 0)
        kallsyms_deinit(table);
    return status;
}

static const struct block *block_for(const struct kallsyms *table, uint64_t address)
{
    const struct block *blocks = (const struct block *)table->blocks.data;
    size_t after =
        SEARCH_FIRST(i, table->blocks.size / sizeof *blocks, blocks[i].address > address);
    return after > 0 ? &blocks[after - 1] : NULL;
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_function *out)
{
    const struct block *block = block_for(table, address);
    if (!block)
        return false;
    struct cursor cursor =
        cursor_over(table->packed.data + block->position, table->packed.size - block->position);
    uint64_t end = block->address;
    for (int i = 0; i < BLOCK_FUNCTIONS && cursor.left > 0; i++) {
        uint64_t start = end + cursor_varint(&cursor);
        end = start + cursor_varint(&cursor);
        out->module = table->modules.data + cursor_varint(&cursor);
        size_t shared = cursor_varint(&cursor);
        text_copy(out->name + shared, sizeof out->name - shared, cursor_text(&cursor));
        if (address < end)
            return address >= start;
    }
    return false;
}
