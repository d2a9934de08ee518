#include "profiler/symbols/plt.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"

enum {
    MAX_STUBS = 32768,
    MAX_STUB_BYTES = 24,
    X86_STUB_BYTES = 16,
    ARM_INSTRUCTION_BYTES = 4,
};

#define ARM_BTI_C 0xd503245fU
#define ARM_BR_X17 0xd61f0220U

struct stub {
    uint64_t
        slot;    /* in the offset table, that it jumps through; or 0. Stub order would be a guess */
    size_t size; /* or how far to step on, if this is no stub */
};

static struct stub x86_stub_read(struct cursor code, uint64_t address)
{
    struct stub stub = {0, X86_STUB_BYTES};
    if (code.left < X86_STUB_BYTES)
        return stub;
    size_t skipped = memcmp(code.next, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    skipped += code.next[skipped] == 0xf2;                                  /* bnd */
    cursor_bytes(&code, skipped);
    if (cursor_u16(&code) == 0x25ff) /* jmp *displacement(%rip) */
        stub.slot = address + skipped + 6 + (uint64_t)(int64_t)(int32_t)cursor_u32(&code);
    return stub;
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, ...; [autia1716;] br x17 */
static struct stub arm_stub_read(struct cursor code, uint64_t address)
{
    const struct stub none = {0, ARM_INSTRUCTION_BYTES};
    size_t left = code.left;
    uint32_t adrp = cursor_u32(&code);
    if (adrp == ARM_BTI_C) {
        adrp = cursor_u32(&code);
        address += ARM_INSTRUCTION_BYTES;
    }
    uint32_t ldr = cursor_u32(&code);
    cursor_u32(&code);
    uint32_t jump = cursor_u32(&code);
    if (jump != ARM_BR_X17)
        jump = cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211 || jump != ARM_BR_X17)
        return none;
    uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);
    pages -= (pages & 0x100000) << 1; /* its sign */
    uint64_t page = ((address >> 12) + pages) << 12;
    return (struct stub){page + (uint64_t)(ldr >> 10 & 0xfff) * 8, left - code.left};
}

static int compare_slots(const void *left, const void *right)
{
    uint64_t left_slot = ((const Elf64_Rela *)left)->r_offset;
    uint64_t right_slot = ((const Elf64_Rela *)right)->r_offset;
    return (left_slot > right_slot) - (left_slot < right_slot);
}

void plt_for_each(const struct elf *elf, plt_visit_fn *visit, void *context)
{
    bool is_arm = elf->machine == EM_AARCH64;
    if ((elf->machine != EM_X86_64 && !is_arm) || !elf->is_64_bit)
        return;
    const Elf64_Shdr *relocations = elf_section_named(elf, ".rela.plt");
    const Elf64_Shdr *stubs = elf_section_named(elf, ".plt.sec");
    if (!stubs)
        stubs = elf_section_named(elf, ".plt");
    CLEANUP(free) Elf64_Rela *slots = elf_load(elf, relocations, MAX_STUBS * sizeof *slots);
    CLEANUP(free) uint8_t *code = elf_load(elf, stubs, (size_t)MAX_STUBS * MAX_STUB_BYTES);
    if (!slots || !code)
        return;
    size_t count = relocations->sh_size / sizeof *slots;
    qsort(slots, count, sizeof *slots, compare_slots);
    uint32_t jump_type = is_arm ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT;
    for (size_t at = 0; at < stubs->sh_size;) {
        struct cursor rest = cursor_over(code + at, stubs->sh_size - at);
        uint64_t address = stubs->sh_addr + at;
        struct stub stub = is_arm ? arm_stub_read(rest, address) : x86_stub_read(rest, address);
        Elf64_Rela wanted = {.r_offset = stub.slot};
        const Elf64_Rela *slot = bsearch(&wanted, slots, count, sizeof *slots, compare_slots);
        if (slot && stub.slot && ELF64_R_TYPE(slot->r_info) == jump_type)
            visit(address, stub.size, (uint32_t)ELF64_R_SYM(slot->r_info), context);
        at += stub.size;
    }
}
