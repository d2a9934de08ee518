#include "profiler/symbols/functions.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "host/untrusted.h"
#include "model/profile.h"
#include "profiler/symbols/mini_debug.h"
#include "profiler/symbols/plt.h"

enum {
    SMALL_TABLE_SYMBOLS = 1024,
    SMALL_TABLE_NAME_BYTES = 64 << 10,
    MAX_SYMBOLS = 8 << 20,
    MAX_TAKEN = 16384,
    MAX_TAKEN_NAME_BYTES = 1 << 20,
    BATCH_SYMBOLS = 1024,
};

struct names {
    const struct elf *elf;
    const Elf64_Shdr *section;
    char *loaded; /* all of them, for a small table */
};

/* A symbol table, which may be missing. */
struct listing {
    const Elf64_Shdr *table;
    uint64_t count;
    struct names names;
};

/* The nearest that any function comes to a wanted offset, from either side. */
struct gap {
    uint64_t start;
    uint64_t end;
};

struct pass {
    const struct elf *binary;
    struct offsets wanted;
    struct gap *gaps; /* by wanted offset; NULL when every function is taken */
    struct symbol_table *out;
    int status;
};

static bool name_read(const struct names *names, uint32_t start, char *out, size_t size)
{
    if (!names->section || start >= names->section->sh_size)
        return false;
    if (names->loaded) {
        text_copy(out, size, names->loaded + start);
    } else {
        size_t length = MIN(size - 1, names->section->sh_size - start);
        if (untrusted_read(names->elf->fd, names->section->sh_offset + start, out, length) < 0)
            return false;
        out[length] = '\0';
    }
    out[strcspn(out, "@")] = '\0'; /* the symbol's version */
    return out[0] != '\0';
}

/* Without branches, because it is asked for every symbol and they come in no order. */
static size_t first_wanted_from(const struct pass *pass, uint64_t offset)
{
    const uint64_t *values = pass->wanted.values;
    size_t low = 0;
    for (size_t left = pass->wanted.count; left > 1; left -= left / 2)
        low += (values[low + left / 2 - 1] < offset) * (left / 2);
    return low + (pass->wanted.count > 0 && values[low] < offset);
}

/* Narrows the gaps on both sides of a function, and tells whether it is to be taken. */
static bool pass_meets(struct pass *pass, uint64_t start, uint64_t size)
{
    if (!pass->gaps)
        return true;
    size_t first = first_wanted_from(pass, start);
    bool is_hit = first < pass->wanted.count && pass->wanted.values[first] - start < size;
    size_t after = is_hit ? first_wanted_from(pass, start + size) : first;
    if (first > 0)
        pass->gaps[first - 1].end = MIN(pass->gaps[first - 1].end, start);
    if (after < pass->wanted.count)
        pass->gaps[after].start = MAX(pass->gaps[after].start, start + size);
    return is_hit;
}

static void pass_take(struct pass *pass, uint64_t start, uint64_t size, const struct names *names,
                      uint32_t name_start, const char *suffix)
{
    char name[PROFILE_MAX_NAME + 1];
    if (pass->out->count >= MAX_TAKEN || pass->out->names.size >= MAX_TAKEN_NAME_BYTES)
        pass->status = -ENOSPC;
    if (pass->status < 0 || !name_read(names, name_start, name, sizeof name - strlen(suffix)))
        return;
    memcpy(name + strlen(name), suffix, strlen(suffix) + 1);
    pass->status = symbol_table_add(pass->out, start, size, name);
}

/* Hand-written assembly often leaves out the type. Without a size, its end would be a guess. */
static bool is_function(const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           symbol->st_size > 0 && symbol->st_size <= UINT32_MAX && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_shndx != SHN_ABS;
}

static void pass_symbols(struct pass *pass, const struct listing *listing)
{
    Elf64_Sym batch[BATCH_SYMBOLS];
    const struct names *names = &listing->names;
    uint64_t total = listing->count;
    for (uint64_t first = 0; first < total && pass->status == 0; first += BATCH_SYMBOLS) {
        size_t count = MIN(total - first, BATCH_SYMBOLS);
        pass->status = elf_read_symbols(names->elf, listing->table, first, count, batch);
        for (size_t i = 0; i < count && pass->status == 0; i++) {
            uint64_t start;
            if (is_function(&batch[i]) &&
                elf_code_offset(pass->binary, batch[i].st_value, &start) &&
                pass_meets(pass, start, batch[i].st_size))
                pass_take(pass, start, batch[i].st_size, names, batch[i].st_name, "");
        }
    }
}

static void pass_stub(uint64_t address, size_t size, uint32_t number, void *context)
{
    struct pass *pass = context;
    uint64_t start;
    if (!elf_code_offset(pass->binary, address, &start) || !pass_meets(pass, start, size))
        return;
    const Elf64_Shdr *table = elf_section_of_type(pass->binary, SHT_DYNSYM);
    Elf64_Sym symbol;
    if (!table || elf_read_symbols(pass->binary, table, number, 1, &symbol) < 0)
        return;
    struct names names = {pass->binary, elf_section(pass->binary, table->sh_link), NULL};
    pass_take(pass, start, size, &names, symbol.st_name, "@plt");
}

/* Each gap stops at the next wanted offset too, as a function beyond that did not narrow it. */
static void pass_gaps(struct pass *pass)
{
    const uint64_t *offsets = pass->wanted.values;
    size_t count = pass->wanted.count;
    symbol_table_sort(pass->out);
    for (size_t i = 0; i < count; i++) {
        struct gap *gap = &pass->gaps[i];
        gap->start = MAX(gap->start, i > 0 ? offsets[i - 1] + 1 : 0);
        gap->end = MIN(gap->end, i + 1 < count ? offsets[i + 1] : UINT64_MAX);
        if (symbol_table_knows(pass->out, offsets[i]))
            gap->end = 0;
    }
    for (size_t i = 0; i < count && pass->status == 0; i++) {
        struct gap gap = pass->gaps[i];
        if (gap.start < gap.end)
            pass->status = symbol_table_add(pass->out, gap.start, gap.end - gap.start, "");
    }
}

static struct listing listing_open(const struct elf *elf)
{
    const Elf64_Shdr *table = elf_section_of_type(elf, SHT_SYMTAB);
    if (!table)
        table = elf_section_of_type(elf, SHT_DYNSYM);
    const Elf64_Shdr *strings = table ? elf_section(elf, table->sh_link) : NULL;
    uint64_t count = strings ? MIN(elf_symbol_count(elf, table), MAX_SYMBOLS) : 0;
    bool is_small = count <= SMALL_TABLE_SYMBOLS;
    char *loaded = is_small ? elf_load(elf, strings, SMALL_TABLE_NAME_BYTES) : NULL;
    return (struct listing){table, count, {elf, strings, loaded}};
}

static void listing_close_at_exit(struct listing *listing)
{
    free(listing->names.loaded);
}

static bool listing_is_small(const struct listing *listing)
{
    return listing->count == 0 || listing->names.loaded;
}

int64_t functions_read(const struct elf *binary, const struct elf *source, struct offsets wanted,
                       struct symbol_table *out)
{
    CLEANUP(elf_close) struct elf mini = ELF_CLOSED;
    if (!elf_section_of_type(source, SHT_SYMTAB))
        mini_debug_open(binary, &mini);
    CLEANUP(listing_close) struct listing own = listing_open(source);
    CLEANUP(listing_close) struct listing packed = listing_open(&mini);
    bool is_whole = listing_is_small(&own) && listing_is_small(&packed);

    CLEANUP(free) struct gap *gaps = is_whole ? NULL : calloc(wanted.count + 1, sizeof *gaps);
    if (!is_whole && !gaps)
        return -ENOMEM;
    for (size_t i = 0; gaps && i < wanted.count; i++)
        gaps[i].end = UINT64_MAX;
    struct pass pass = {binary, wanted, gaps, out, 0};
    pass_symbols(&pass, &own);
    pass_symbols(&pass, &packed);
    plt_for_each(binary, pass_stub, &pass);
    if (gaps)
        pass_gaps(&pass);
    symbol_table_sort(out);
    /* What a full table took is still true, and the rest can be asked for again. */
    out->is_complete = is_whole && pass.status == 0;
    if (pass.status < 0 && pass.status != -ENOSPC)
        return pass.status;
    return (int64_t)(own.count + packed.count);
}
