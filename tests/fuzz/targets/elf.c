/* Users' binaries: headers, notes, symbols, PLT stubs, debug links, MiniDebugInfo, mangled names.
 */
#include <lzma.h>

#include "host/untrusted.h"
#include "model/unnamed.h"
#include "profiler/symbols/debug_file.h"
#include "profiler/symbols/demangle.h"
#include "profiler/symbols/entries.h"
#include "profiler/symbols/functions.h"
#include "profiler/symbols/layout.h"
#include "tests/fuzz/fuzz.h"

#define SECTION_NAMES                                                                              \
    "\0.names\0.plt\0.rela.plt\0.gnu_debuglink\0.note.gnu.build-id\0.gnu_debugdata"
#define SYMBOL_NAMES "\0main\0_ZN1a4stepEi\0dlopen@V1\0step.isra.0"

/* A small file with one of everything. What follows it is its MiniDebugInfo. */
struct image {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[10];
    Elf64_Sym symbols[5];
    Elf64_Rela slot;
    Elf64_Nhdr note;
    char owner[4], build_id[8], link[12];
    char section_names[sizeof SECTION_NAMES], symbol_names[sizeof SYMBOL_NAMES];
    _Alignas(16) uint8_t code[64];
};

#define AT(field) offsetof(struct image, field)
#define PART(name, type, flags, field, link)                                                       \
    {                                                                                              \
        name, type, flags, AT(field), AT(field), sizeof((struct image *)0)->field, link            \
    }
#define FUNCTION(name, offset, section)                                                            \
    {                                                                                              \
        name, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, section, AT(code) + (offset), 16             \
    }

static const struct image whole = {
    .file = {{ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
             ET_DYN,
             EM_X86_64,
             .e_phoff = AT(segments),
             .e_shoff = AT(sections),
             .e_phnum = 3,
             .e_shnum = 10,
             .e_shstrndx = 1},
    .segments = {{PT_LOAD, PF_R, 0, 0, 0, AT(code), AT(code), 16},
                 {PT_LOAD, PF_R | PF_X, AT(code), AT(code), 0, 64, 64, 16},
                 {PT_NOTE, .p_offset = AT(note), .p_filesz = 24}},
    .sections = {{0},
                 PART(1, SHT_STRTAB, 0, section_names, 0),
                 PART(0, SHT_STRTAB, 0, symbol_names, 0),
                 PART(0, SHT_SYMTAB, 0, symbols, 2),
                 PART(0, SHT_DYNSYM, SHF_ALLOC, symbols, 2),
                 PART(8, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code, 0),
                 PART(13, SHT_RELA, SHF_ALLOC, slot, 4),
                 PART(23, SHT_PROGBITS, 0, link, 0),
                 PART(38, SHT_NOTE, SHF_ALLOC, note, 0),
                 {57, SHT_PROGBITS, .sh_offset = sizeof whole}},
    .symbols = {{0},
                FUNCTION(1, 16, 5),
                FUNCTION(6, 32, 5),
                FUNCTION(19, 0, SHN_UNDEF),
                FUNCTION(29, 48, 5)},
    .slot = {AT(code) + 6, ELF64_R_INFO(3, R_X86_64_JUMP_SLOT)},
    .note = {4, 8, NT_GNU_BUILD_ID},
    .owner = "GNU",
    .build_id = "fuzzing",
    .link = "binary",
    .section_names = SECTION_NAMES,
    .symbol_names = SYMBOL_NAMES,
    .code = {0xff, 0x25},
};

static bool names_read(const struct elf *elf)
{
    uint64_t wanted[] = {AT(code) + 1, AT(code) + 17, AT(code) + 40, AT(code) + 63, UINT32_MAX};
    struct symbol_table table = {0};
    bool has_name = false;
    if (functions_read(elf, elf, (struct offsets){wanted, ARRAY_SIZE(wanted)}, &table) >= 0) {
        for (size_t i = 1; i < table.count; i++)
            require(table.symbols[i - 1].start <= table.symbols[i].start);
        for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
            const char *name = symbol_table_name(&table, wanted[i]);
            require(!name || (name[0] && strlen(name) <= PROFILE_MAX_NAME));
            has_name |= name != NULL;
        }
    }
    symbol_table_deinit(&table);
    return has_name;
}

static bool file_run(struct cursor input)
{
    fuzz_write("binary", input);
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED, debug = ELF_CLOSED;
    if (elf_open(&elf, untrusted_open("binary")) < 0)
        return false;
    require(elf.build_id.size <= sizeof elf.build_id.bytes);
    bool has_name = names_read(&elf);
    struct suggestion nearest = {.wanted = "step"};
    require(entries_find(&elf, &elf, "step", input.left & 1 ? &nearest : NULL).count <=
            MAX_ENTRIES);
    entries_may_come_later(&elf);
    if (debug_file_open(&elf, "./binary", 0, &debug) == 0 &&
        (layout_is_intact(&debug) || layout_restore(&debug)))
        require(debug.code_count <= ELF_MAX_CODE_SEGMENTS);
    return has_name;
}

/* A stripped file with `inner` as its MiniDebugInfo. */
static void packed_put(struct cursor inner, struct buffer *out)
{
    lzma_options_lzma options;
    lzma_lzma_preset(&options, 0);
    options.dict_size = LZMA_DICT_SIZE_MIN;
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {.id = LZMA_VLI_UNKNOWN}};
    size_t room = lzma_stream_buffer_bound(inner.left), size = 0;
    CLEANUP(free) uint8_t *packed = malloc(room);
    require(lzma_stream_buffer_encode(filters, LZMA_CHECK_NONE, NULL, inner.next, inner.left,
                                      packed, &size, room) == LZMA_OK);
    struct image outer = whole;
    outer.sections[3].sh_type = SHT_NULL;
    outer.sections[9].sh_size = size;
    buffer_append(out, &outer, sizeof outer);
    buffer_append(out, packed, size);
}

static void files_sow(struct seeds *seeds)
{
    seeds_add(seeds, &whole, sizeof whole);
    struct image debug = whole, large = whole, arm = whole;
    debug.sections[5].sh_type = SHT_NOBITS;
    debug.segments[1].p_filesz = 0;
    seeds_add(seeds, &debug, sizeof debug);
    /* With so many names, only the wanted functions are taken. */
    large.sections[2].sh_size = 1 << 20;
    large.note.n_type = 0;
    seeds_add(seeds, &large, sizeof large);
    arm.file.e_machine = EM_AARCH64;
    arm.slot = (Elf64_Rela){0, ELF64_R_INFO(3, R_AARCH64_JUMP_SLOT), 0};
    memcpy(arm.code, (uint32_t[]){0x90000010, 0xf9400211, 0x91000210, 0xd61f0220}, 16);
    seeds_add(seeds, &arm, sizeof arm);
    struct {
        Elf32_Ehdr file;
        Elf32_Phdr segment;
        Elf32_Shdr sections[2];
        Elf32_Sym symbol;
    } narrow = {{{ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB},
                 .e_phoff = 52,
                 .e_shoff = 84,
                 .e_phnum = 1,
                 .e_shnum = 2},
                {PT_LOAD, .p_filesz = 1 << 16, .p_flags = PF_X},
                {{0}, {0, SHT_SYMTAB, .sh_offset = 164, .sh_size = 16, .sh_link = 1}},
                {5, 0x101, 1 << 12, .st_shndx = 1}};
    seeds_add(seeds, &narrow, sizeof narrow);
    struct buffer packed = {0};
    packed_put(cursor_over(&whole, sizeof whole), &packed);
    seeds_take(seeds, &packed);
}

/* In little room, so that names often do not fit. */
static bool name_run(struct cursor input)
{
    CLEANUP(free) char *name = fuzz_text(input), *shown = malloc(96);
    bool is_shown = demangle(name, shown, 96);
    require(!is_shown || (shown[0] && strlen(shown) < 96));
    return is_shown;
}

/* A recording's frame that has a build id and an offset in place of a name. */
static bool unnamed_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct unnamed frame;
    struct build_id id;
    if (!unnamed_parse(text, &frame) || !build_id_parse(frame.build_id, &id))
        return false;
    require(strcmp(build_id_format(&id).text, frame.build_id) == 0);
    return true;
}

static const struct fuzz_parser parsers[] = {
    {"file", file_run, NULL, files_sow},
    {"name", name_run,
     TEXTS("_ZNSt6vectorIiSaIiEE9push_backERKi@plt", "__m_MOD_p", "_RNvCs1_3app4main",
           "_ZN3app4main17h0123456789abcdefE")},
    {"unnamed", unnamed_run, TEXTS("[unknown 00ff1234+0x1a0]")},
};
FUZZ_TARGET(elf, parsers);
