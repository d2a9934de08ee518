#include "profiler/unwind/stubs.h"

#include "base/cleanup.h"
#include "base/macros.h"

enum {
    WORD_BYTES = 8,
    X86_STUB_BYTES = 16,
    ARM_FIRST_STUB_BYTES = 32,
    ENTRY_CODE_BYTES = 160,
    MAX_DYNAMIC_BYTES = 16 << 10,
    SEARCHED_BYTES = 4096,
    OVERLAP_BYTES = 16,
    /* From the stack pointer at the return from a handler to the registers in its ucontext_t. */
    X86_CONTEXT_OFFSET = 40,
    ARM_CONTEXT_OFFSET = 312,
};

static struct rule *add_rule(const struct machine *machine, struct span span, enum rule_kind kind,
                             int32_t cfa_offset, struct rule_rows *out)
{
    struct rule *rule = rule_rows_add(out, span, kind);
    rule->cfa = (struct place){0, PLACE_IN_REGISTER, machine->stack_column, cfa_offset};
    rule->return_column = machine->return_column;
    return rule;
}

/* Code that has pushed so many words since it was called. */
static void add_call(const struct machine *machine, struct span span, int32_t words,
                     struct rule_rows *out)
{
    words += !machine->has_link_register;
    struct rule *rule = add_rule(machine, span, RULE_CALL, words * WORD_BYTES, out);
    if (!machine->has_link_register)
        rule->saved[rule->count++] =
            (struct place){machine->return_column, PLACE_AT_OFFSET, 0, -WORD_BYTES};
}

static void add_signal_return(const struct machine *machine, struct span span,
                              struct rule_rows *out)
{
    static const uint8_t x86_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    bool is_x86 = machine->elf_machine == EM_X86_64;
    struct rule *rule =
        add_rule(machine, span, RULE_SIGNAL, is_x86 ? X86_CONTEXT_OFFSET : ARM_CONTEXT_OFFSET, out);
    rule->return_column = machine->address_column;
    for (uint8_t i = 0; i < machine->column_count; i++)
        rule->saved[rule->count++] =
            (struct place){is_x86 ? x86_order[i] : i, PLACE_AT_OFFSET, 0, i * WORD_BYTES};
}

static bool code_is(struct eh_search *search, uint64_t address, const char *bytes)
{
    struct loaded_bytes code = eh_search_read(search, address, strlen(bytes));
    const void *found = cursor_bytes(&code.cursor, strlen(bytes));
    return found && memcmp(found, bytes, strlen(bytes)) == 0;
}

/* A stub that binds lazily pushes its number and jumps to the first, which pushes one word more. */
static int32_t x86_stub_words(struct eh_search *search, uint64_t table, uint64_t address)
{
    if (address - table < X86_STUB_BYTES && code_is(search, table, "\xff\x35"))
        return address == table ? 1 : 2;
    return code_is(search, address, "\xe9") || code_is(search, address, "\xf2\xe9");
}

/* Only the first stub touches the stack, with stp x16, x30, [sp, #-16]! */
static int32_t arm_stub_words(struct eh_search *search, uint64_t table, uint64_t address)
{
    for (uint64_t at = table; address - table < ARM_FIRST_STUB_BYTES && at < address; at += 4)
        if (code_is(search, at, "\xf0\x7b\xbf\xa9"))
            return 2;
    return 0;
}

static bool recognise_plt(const struct machine *machine, struct eh_search *search, uint64_t address,
                          struct span *gap, struct rule_rows *out)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const Elf64_Shdr *table = elf_section_named(search->elf, names[i]);
        if (!table || !gap_split(gap, address,
                                 (struct span){table->sh_addr, table->sh_addr + table->sh_size}))
            continue;
        int32_t words = machine->elf_machine == EM_X86_64
                            ? x86_stub_words(search, table->sh_addr, address)
                            : arm_stub_words(search, table->sh_addr, address);
        add_call(machine, (struct span){address, address + 1}, words, out);
        return true;
    }
    return false;
}

/* They have no rules, and their first instruction often faults in a library's first page. */
static bool recognise_init(const struct machine *machine, const struct elf *elf, uint64_t address,
                           struct span *gap, struct rule_rows *out)
{
    static const char *const names[] = {".init", ".fini"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const Elf64_Shdr *code = elf_section_named(elf, names[i]);
        if (code && gap_split(gap, address, (struct span){code->sh_addr, code->sh_addr + 1})) {
            add_call(machine, *gap, 0, out);
            return true;
        }
    }
    return false;
}

/* Old linkers give every library an entry, at whatever comes first. The loader needs no library. */
static bool can_be_started(const struct elf *elf)
{
    if (elf_section_named(elf, ".interp"))
        return true;
    const Elf64_Shdr *section = elf_section_of_type(elf, SHT_DYNAMIC);
    CLEANUP(free) Elf64_Dyn *tags = elf_load(elf, section, MAX_DYNAMIC_BYTES);
    for (size_t i = 0; tags && i < section->sh_size / sizeof *tags; i++)
        if (tags[i].d_tag == DT_NEEDED)
            return false;
    return tags != NULL;
}

/* The next function's rules must follow soon, or nothing tells where the entry's code ends. */
static bool recognise_entry(const struct elf *elf, struct span gap, uint64_t address,
                            struct span *rest, struct rule_rows *out)
{
    uint64_t entry = elf->entry_address;
    if (entry == 0 || !span_holds(gap, entry) || gap.end - entry > ENTRY_CODE_BYTES ||
        !can_be_started(elf) || !gap_split(rest, address, (struct span){entry, gap.end}))
        return false;
    rule_rows_add(out, *rest, RULE_OUTERMOST);
    return true;
}

/* glibc ends the rules of clone() just before its system call, where the parent spends its time. */
static bool recognise_clone(const struct machine *machine, struct eh_search *search, uint64_t start,
                            uint64_t address, struct span *gap, struct rule_rows *out)
{
    static const char code[] = "\x0f\x05\x48\x85\xc0\x7c"; /* syscall; test %rax, %rax; jl */
    if (machine->elf_machine != EM_X86_64 || !code_is(search, start, code) ||
        !gap_split(gap, address, (struct span){start, start + strlen(code)}))
        return false;
    add_call(machine, *gap, 0, out);
    return true;
}

/* The next call of rt_sigreturn in `code`, which moves on past it; or an empty span. */
static struct span next_signal_return(const struct machine *machine, struct loaded_bytes *code)
{
    static const uint8_t x86[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    static const uint8_t arm[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
    bool is_x86 = machine->elf_machine == EM_X86_64;
    size_t size = is_x86 ? sizeof x86 : sizeof arm;
    struct cursor *cursor = &code->cursor;
    const uint8_t *found =
        cursor->left ? memmem(cursor->next, cursor->left, is_x86 ? x86 : arm, size) : NULL;
    if (!found)
        return (struct span){0};
    cursor_bytes(cursor, (size_t)(found - cursor->next) + size);
    /* A handler returns to the first byte, which is looked up as the one before it. */
    return (struct span){loaded_address(code) - size - 1, loaded_address(code) + 1};
}

static bool recognise_signal_return(const struct machine *machine, struct eh_search *search,
                                    uint64_t address, struct span *gap, struct rule_rows *out)
{
    const Elf64_Phdr *segment = elf_segment_at(search->elf, address);
    uint64_t page = address - address % SEARCHED_BYTES;
    span_narrow(gap, (struct span){page, page + SEARCHED_BYTES});
    uint64_t start = MAX(page - MIN(page, OVERLAP_BYTES), segment ? segment->p_vaddr : page);
    struct loaded_bytes code = eh_search_read(search, start, SEARCHED_BYTES + 2 * OVERLAP_BYTES);
    for (struct span span; (span = next_signal_return(machine, &code)).end;) {
        if (gap_split(gap, address, span)) {
            add_signal_return(machine, *gap, out);
            return true;
        }
    }
    return false;
}

void stubs_recognise(const struct machine *machine, struct eh_search *search, uint64_t address,
                     struct span gap, struct rule_rows *out)
{
    struct span rest = gap;
    out->count = 0;
    if (!recognise_plt(machine, search, address, &rest, out) &&
        !recognise_init(machine, search->elf, address, &rest, out) &&
        !recognise_entry(search->elf, gap, address, &rest, out) &&
        !recognise_clone(machine, search, gap.start, address, &rest, out) &&
        !recognise_signal_return(machine, search, address, &rest, out))
        rule_rows_add(out, rest, RULE_NONE);
}
