#include "profiler/symbols/elf.h"

#include <endian.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "host/untrusted.h"

enum {
    MAX_SEGMENTS = 256,
    MAX_SECTIONS = 4096,
    MAX_SECTION_NAME_BYTES = 256 << 10,
    MAX_NOTE_BYTES = 2048,
    MAX_UNCHECKED_BYTES = 64 << 10,
    OUR_BYTE_ORDER = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB,
};

static Elf64_Ehdr widen_header(const Elf32_Ehdr *in)
{
    return (Elf64_Ehdr){.e_machine = in->e_machine,
                        .e_entry = in->e_entry,
                        .e_phoff = in->e_phoff,
                        .e_shoff = in->e_shoff,
                        .e_phnum = in->e_phnum,
                        .e_shnum = in->e_shnum,
                        .e_shstrndx = in->e_shstrndx};
}

static void widen_segment(const void *narrow, void *wide)
{
    Elf32_Phdr in;
    memcpy(&in, narrow, sizeof in);
    *(Elf64_Phdr *)wide = (Elf64_Phdr){in.p_type,  in.p_flags,  in.p_offset, in.p_vaddr,
                                       in.p_paddr, in.p_filesz, in.p_memsz,  in.p_align};
}

static void widen_section(const void *narrow, void *wide)
{
    Elf32_Shdr in;
    memcpy(&in, narrow, sizeof in);
    *(Elf64_Shdr *)wide =
        (Elf64_Shdr){in.sh_name, in.sh_type, in.sh_flags, in.sh_addr,      in.sh_offset,
                     in.sh_size, in.sh_link, in.sh_info,  in.sh_addralign, in.sh_entsize};
}

static void widen_symbol(const void *narrow, void *wide)
{
    Elf32_Sym in;
    memcpy(&in, narrow, sizeof in);
    *(Elf64_Sym *)wide =
        (Elf64_Sym){in.st_name, in.st_info, in.st_other, in.st_shndx, in.st_value, in.st_size};
}

struct row_type {
    size_t narrow_bytes;
    size_t wide_bytes;
    void (*widen)(const void *narrow, void *wide);
};

static const struct row_type segment_rows = {sizeof(Elf32_Phdr), sizeof(Elf64_Phdr), widen_segment};
static const struct row_type section_rows = {sizeof(Elf32_Shdr), sizeof(Elf64_Shdr), widen_section};
static const struct row_type symbol_rows = {sizeof(Elf32_Sym), sizeof(Elf64_Sym), widen_symbol};

static size_t row_bytes(const struct elf *elf, const struct row_type *type)
{
    return elf->is_64_bit ? type->wide_bytes : type->narrow_bytes;
}

static int read_rows(const struct elf *elf, const struct row_type *type, uint64_t offset,
                     size_t count, void *out)
{
    int status = untrusted_read(elf->fd, offset, out, count * row_bytes(elf, type));
    /* From the last row back, so that none is overwritten before its turn. */
    for (size_t i = count; status == 0 && !elf->is_64_bit && i-- > 0;)
        type->widen((char *)out + i * type->narrow_bytes, (char *)out + i * type->wide_bytes);
    return status;
}

static int read_header(struct elf *elf, Elf64_Ehdr *out)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } header;
    int status = untrusted_read(elf->fd, 0, &header, sizeof header);
    if (status < 0)
        return status;
    const unsigned char *ident = header.wide.e_ident;
    if (memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != OUR_BYTE_ORDER)
        return -ENOEXEC;
    elf->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
    *out = elf->is_64_bit ? header.wide : widen_header(&header.narrow);
    elf->machine = out->e_machine;
    elf->entry_address = out->e_entry;
    return 0;
}

static void find_build_id(struct elf *elf, uint64_t offset, uint64_t size)
{
    char notes[MAX_NOTE_BYTES];
    size = MIN(size, sizeof notes);
    if (elf->build_id.size || untrusted_read(elf->fd, offset, notes, size) < 0)
        return;
    for (struct cursor cursor = cursor_over(notes, size); cursor.left > 0;) {
        Elf64_Nhdr note;
        cursor_copy(&cursor, &note, sizeof note);
        const char *owner = cursor_bytes(&cursor, roundup((size_t)note.n_namesz, 4));
        const void *bytes = cursor_bytes(&cursor, roundup((size_t)note.n_descsz, 4));
        if (owner && bytes && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(owner, "GNU", 4) == 0 && note.n_descsz <= sizeof elf->build_id.bytes) {
            elf->build_id.size = note.n_descsz;
            memcpy(elf->build_id.bytes, bytes, note.n_descsz);
            elf->build_id_offset = offset + (uint64_t)((const char *)bytes - notes);
            return;
        }
    }
}

static void keep_segment(struct elf *elf, const Elf64_Phdr *segment)
{
    if ((segment->p_flags & PF_X) && elf->code_count < ELF_MAX_CODE_SEGMENTS)
        elf->code[elf->code_count++] = *segment;
    if (elf->loaded_count < ELF_MAX_LOADED_SEGMENTS)
        elf->loaded[elf->loaded_count++] = *segment;
}

static int read_segments(struct elf *elf, const Elf64_Ehdr *header)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t count = MIN(header->e_phnum, MAX_SEGMENTS);
    int status = read_rows(elf, &segment_rows, header->e_phoff, count, segments);
    for (size_t i = 0; status == 0 && i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_NOTE)
            find_build_id(elf, segment->p_offset, segment->p_filesz);
        else if (segment->p_type == PT_LOAD)
            keep_segment(elf, segment);
        if (segment->p_type == PT_GNU_EH_FRAME) {
            elf->unwind_header_address = segment->p_vaddr;
            elf->unwind_header_bytes = segment->p_filesz;
        }
    }
    return status;
}

/* A file runs without sections, so one whose sections are damaged merely has no names. */
static int read_sections(struct elf *elf, const Elf64_Ehdr *header)
{
    size_t count = MIN(header->e_shnum, MAX_SECTIONS);
    elf->sections = calloc(count + 1, sizeof *elf->sections);
    if (!elf->sections)
        return -ENOMEM;
    int status = read_rows(elf, &section_rows, header->e_shoff, count, elf->sections);
    if (status < 0)
        return status == -ENODATA ? 0 : status;
    elf->section_count = count;
    const Elf64_Shdr *names = elf_section(elf, header->e_shstrndx);
    elf->section_names = elf_load(elf, names, MAX_SECTION_NAME_BYTES);
    elf->section_name_bytes = elf->section_names ? names->sh_size : 0;
    /* A debug file's segments may still describe the file that it was split from. */
    const Elf64_Shdr *note = elf_section_named(elf, ".note.gnu.build-id");
    if (note)
        find_build_id(elf, note->sh_offset, note->sh_size);
    return 0;
}

int elf_open(struct elf *elf, int fd)
{
    *elf = (struct elf){.fd = fd};
    Elf64_Ehdr header;
    int status = fd < 0 ? fd : read_header(elf, &header);
    if (status == 0)
        status = read_segments(elf, &header);
    if (status == 0)
        status = read_sections(elf, &header);
    if (status < 0)
        elf_close(elf);
    return status;
}

void elf_close(struct elf *elf)
{
    fd_close(&elf->fd);
    free(elf->sections);
    free(elf->section_names);
    *elf = ELF_CLOSED;
}

struct elf elf_outline(const struct elf *elf)
{
    struct elf outline = *elf;
    outline.fd = -1;
    outline.sections = NULL;
    outline.section_names = NULL;
    outline.section_count = outline.section_name_bytes = 0;
    return outline;
}

bool elf_has_kept_build_id(const struct elf *elf)
{
    struct build_id now = {.size = elf->build_id.size};
    return untrusted_read(elf->fd, elf->build_id_offset, now.bytes, now.size) == 0 &&
           memcmp(now.bytes, elf->build_id.bytes, now.size) == 0;
}

const Elf64_Shdr *elf_section(const struct elf *elf, size_t index)
{
    return index > 0 && index < elf->section_count ? &elf->sections[index] : NULL;
}

const Elf64_Shdr *elf_section_of_type(const struct elf *elf, uint32_t type)
{
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].sh_type == type)
            return &elf->sections[i];
    return NULL;
}

const Elf64_Shdr *elf_section_named(const struct elf *elf, const char *name)
{
    for (size_t i = 1; i < elf->section_count; i++) {
        uint32_t start = elf->sections[i].sh_name;
        if (start < elf->section_name_bytes && strcmp(elf->section_names + start, name) == 0)
            return &elf->sections[i];
    }
    return NULL;
}

/* So that a small file cannot ask for much memory. */
static bool is_in_file(const struct elf *elf, const Elf64_Shdr *section)
{
    uint64_t last = section->sh_offset + section->sh_size - 1;
    return section->sh_size <= MAX_UNCHECKED_BYTES ||
           untrusted_read(elf->fd, last, &(char){0}, 1) == 0;
}

void *elf_load(const struct elf *elf, const Elf64_Shdr *section, size_t max_bytes)
{
    if (!section || section->sh_type == SHT_NOBITS || section->sh_size > max_bytes ||
        !is_in_file(elf, section))
        return NULL;
    CLEANUP(free) char *bytes = malloc(section->sh_size + 1);
    if (!bytes || untrusted_read(elf->fd, section->sh_offset, bytes, section->sh_size) < 0)
        return NULL;
    bytes[section->sh_size] = '\0';
    return TAKE(bytes);
}

bool elf_code_offset(const struct elf *elf, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < elf->code_count; i++) {
        if (address - elf->code[i].p_vaddr < elf->code[i].p_filesz) {
            *offset = address - elf->code[i].p_vaddr + elf->code[i].p_offset;
            return true;
        }
    }
    return false;
}

const Elf64_Phdr *elf_code_at_offset(const struct elf *elf, uint64_t offset)
{
    for (size_t i = 0; i < elf->code_count; i++)
        if (offset - elf->code[i].p_offset < elf->code[i].p_filesz)
            return &elf->code[i];
    return NULL;
}

const Elf64_Phdr *elf_segment_at(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->loaded_count; i++)
        if (address - elf->loaded[i].p_vaddr < elf->loaded[i].p_filesz)
            return &elf->loaded[i];
    return NULL;
}

uint64_t elf_symbol_count(const struct elf *elf, const Elf64_Shdr *table)
{
    return table ? table->sh_size / row_bytes(elf, &symbol_rows) : 0;
}

int elf_read_symbols(const struct elf *elf, const Elf64_Shdr *table, uint64_t first, size_t count,
                     Elf64_Sym *out)
{
    if (first + count > elf_symbol_count(elf, table))
        return -ENODATA;
    uint64_t offset = table->sh_offset + first * row_bytes(elf, &symbol_rows);
    return read_rows(elf, &symbol_rows, offset, count, out);
}
