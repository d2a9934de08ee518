#include "profiler/jvm/exports.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"

enum {
    MOST_SEGMENTS = 64,
    MOST_ENTRIES = 256, /* in the dynamic section, or in one chain of hashes */
};

static uint64_t dynamic_section_of(struct peek *peek, uint64_t base)
{
    Elf64_Ehdr header;
    peek_bytes(peek, base, &header, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return 0;
    for (size_t i = 0; i < MIN(header.e_phnum, MOST_SEGMENTS); i++) {
        Elf64_Phdr segment;
        peek_bytes(peek, base + header.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_DYNAMIC)
            return base + segment.p_vaddr;
    }
    return 0;
}

bool exports_open(struct peek *peek, uint64_t base, struct exports *out)
{
    *out = (struct exports){.base = base};
    uint64_t section = dynamic_section_of(peek, base);
    for (size_t i = 0; section && i < MOST_ENTRIES; i++) {
        Elf64_Dyn entry;
        peek_bytes(peek, section + i * sizeof entry, &entry, sizeof entry);
        /* glibc makes these addresses absolute, and musl does not. */
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < base ? base : 0);
        if (entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_GNU_HASH)
            out->hashes = address;
        else if (entry.d_tag == DT_SYMTAB)
            out->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            out->strings = address;
    }
    return out->hashes && out->symbols && out->strings;
}

static uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    return hash;
}

uint64_t exports_find(struct peek *peek, const struct exports *exports, const char *name)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } table;
    peek_bytes(peek, exports->hashes, &table, sizeof table);
    if (table.buckets == 0)
        return 0;
    uint64_t buckets = exports->hashes + sizeof table + table.filter_words * UINT64_C(8);
    uint64_t chains = buckets + table.buckets * UINT64_C(4);
    uint64_t first =
        peek_number(peek, buckets + gnu_hash_of(name) % table.buckets * UINT64_C(4), 4);
    for (uint64_t i = first; first && i < first + MOST_ENTRIES; i++) {
        Elf64_Sym symbol;
        char found[80];
        peek_bytes(peek, exports->symbols + i * sizeof symbol, &symbol, sizeof symbol);
        peek_text(peek, exports->strings + symbol.st_name, found, sizeof found);
        if (strcmp(found, name) == 0)
            return exports->base + symbol.st_value;
        if (peek_int(peek, chains + (i - table.first_symbol) * 4) & 1)
            break;
    }
    return 0;
}
