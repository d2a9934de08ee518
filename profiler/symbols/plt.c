#include "profiler/symbols/plt.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"

enum {
    MAX_STUBS = 32768,
};

/* The slot in the offset table that a stub jumps through, or 0. Stub order would be a guess. */
static uint64_t slot_of_stub(const uint8_t *stub, uint64_t address)
{
    size_t next = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    next += stub[next] == 0xf2;                                     /* bnd */
    struct cursor cursor = cursor_over(stub + next, PLT_STUB_BYTES - next);
    if (cursor_u16(&cursor) != 0x25ff) /* jmp *displacement(%rip) */
        return 0;
    return address + next + 6 + (uint64_t)(int64_t)(int32_t)cursor_u32(&cursor);
}

static int compare_slots(const void *left, const void *right)
{
    uint64_t left_slot = ((const Elf64_Rela *)left)->r_offset;
    uint64_t right_slot = ((const Elf64_Rela *)right)->r_offset;
    return (left_slot > right_slot) - (left_slot < right_slot);
}

void plt_for_each(const struct elf *elf, plt_visit_fn *visit, void *context)
{
    if (elf->machine != EM_X86_64 || !elf->is_64_bit)
        return;
    const Elf64_Shdr *relocations = elf_section_named(elf, ".rela.plt");
    const Elf64_Shdr *stubs = elf_section_named(elf, ".plt.sec");
    if (!stubs)
        stubs = elf_section_named(elf, ".plt");
    CLEANUP(free) Elf64_Rela *slots = elf_load(elf, relocations, MAX_STUBS * sizeof *slots);
    CLEANUP(free) uint8_t *code = elf_load(elf, stubs, MAX_STUBS * PLT_STUB_BYTES);
    if (!slots || !code)
        return;
    size_t count = relocations->sh_size / sizeof *slots;
    qsort(slots, count, sizeof *slots, compare_slots);
    for (size_t at = 0; at + PLT_STUB_BYTES <= stubs->sh_size; at += PLT_STUB_BYTES) {
        Elf64_Rela wanted = {.r_offset = slot_of_stub(code + at, stubs->sh_addr + at)};
        const Elf64_Rela *slot = bsearch(&wanted, slots, count, sizeof *slots, compare_slots);
        if (slot && ELF64_R_TYPE(slot->r_info) == R_X86_64_JUMP_SLOT)
            visit(stubs->sh_addr + at, (uint32_t)ELF64_R_SYM(slot->r_info), context);
    }
}
