#include "profiler/symbols/layout.h"

#include "base/macros.h"

enum {
    SMALLEST_PAGE_BYTES = 4096,
};

bool layout_is_intact(const struct elf *elf)
{
    for (size_t i = 0; i < elf->code_count; i++)
        if (elf->code[i].p_filesz != elf->code[i].p_memsz)
            return false;
    return elf->code_count > 0;
}

static uint64_t lowest_address(const struct elf *elf)
{
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].sh_flags & SHF_ALLOC)
            lowest = MIN(lowest, elf->sections[i].sh_addr);
    return lowest;
}

/* Where the sections from `start` up to the code end. 0 unless all are read-only and adjacent. */
static uint64_t end_before_code(const struct elf *elf, uint64_t start)
{
    uint64_t end = start;
    for (size_t i = 1; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        if (!(section->sh_flags & SHF_ALLOC) || section->sh_addr >= elf->code[0].p_vaddr)
            continue;
        if ((section->sh_flags & SHF_WRITE) || section->sh_addr - end >= SMALLEST_PAGE_BYTES)
            return 0;
        end = section->sh_addr + section->sh_size;
    }
    return end;
}

/*
 * In the file, the code follows what is before it, at the first offset that is level with its
 * address within a page. GNU ld moves both on to the next page; lld and mold only the address.
 */
static bool code_offset_find(const struct elf *elf, uint64_t *out)
{
    uint64_t address = elf->code[0].p_vaddr;
    uint64_t page_bytes = elf->code[0].p_align;
    if (page_bytes < SMALLEST_PAGE_BYTES)
        return false;
    uint64_t first = lowest_address(elf);
    uint64_t header_bytes = first % page_bytes;
    if (header_bytes < sizeof(Elf32_Ehdr) || header_bytes >= SMALLEST_PAGE_BYTES)
        return false;
    *out = address - (first - header_bytes);
    if (*out == 0)
        return true;
    uint64_t end = end_before_code(elf, first);
    if (end == 0 || end > address)
        return false;
    if (address - end < page_bytes)
        return true;
    *out -= page_bytes;
    return address - end - page_bytes < SMALLEST_PAGE_BYTES && address % SMALLEST_PAGE_BYTES != 0;
}

bool layout_restore(struct elf *debug)
{
    uint64_t offset;
    if (debug->code_count != 1 || !code_offset_find(debug, &offset))
        return false;
    debug->code[0].p_offset = offset;
    debug->code[0].p_filesz = debug->code[0].p_memsz;
    return true;
}
