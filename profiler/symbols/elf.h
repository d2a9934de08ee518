/*
 * The headers of an untrusted ELF file of either class, in our byte order.
 *
 * libelf either maps a file, which a truncation turns into SIGBUS, or reads whole sections, which
 * for a large binary is many times our memory. This reads only what is asked for.
 */
#pragma once

#include <elf.h>

#include "base/cleanup.h"
#include "profiler/identity.h"

enum {
    ELF_MAX_CODE_SEGMENTS = 16,
    ELF_MAX_LOADED_SEGMENTS = 32,
};

struct elf {
    int fd; /* owned */
    bool is_64_bit;
    uint16_t machine;
    struct build_id build_id;
    uint64_t build_id_offset;
    Elf64_Phdr code[ELF_MAX_CODE_SEGMENTS];
    size_t code_count;
    Elf64_Phdr loaded[ELF_MAX_LOADED_SEGMENTS]; /* code and data */
    size_t loaded_count;
    uint64_t entry_address;
    uint64_t unwind_header_address; /* of .eh_frame_hdr, or 0 */
    uint64_t unwind_header_bytes;
    Elf64_Shdr *sections;
    size_t section_count;
    char *section_names;
    size_t section_name_bytes;
};

#define ELF_CLOSED ((struct elf){.fd = -1})

/* Takes `fd`, also on failure; a negative errno in its place is passed on. */
int elf_open(struct elf *elf, int fd);
void elf_close(struct elf *elf);
DEFINE_VALUE_CLEANUP(elf_close, struct elf)

/* A copy that has the segments alone, and needs no closing. */
struct elf elf_outline(const struct elf *elf);

/* Whether the file still has the build id that it was opened with, or had none. */
bool elf_has_kept_build_id(const struct elf *elf);

/* Each gives NULL if there is no such section. */
const Elf64_Shdr *elf_section(const struct elf *elf, size_t index);
const Elf64_Shdr *elf_section_of_type(const struct elf *elf, uint32_t type);
const Elf64_Shdr *elf_section_named(const struct elf *elf, const char *name);

/* A section's bytes with a NUL after them, to be freed. NULL if it is larger than `max_bytes`. */
void *elf_load(const struct elf *elf, const Elf64_Shdr *section, size_t max_bytes);

/* Where in the file the code at this address lies. False if it is not code. */
bool elf_code_offset(const struct elf *elf, uint64_t address, uint64_t *offset);

/* The segment that holds the code at this offset in the file, or NULL. */
const Elf64_Phdr *elf_code_at_offset(const struct elf *elf, uint64_t offset);

/* The segment whose bytes in the file are loaded at this address, or NULL. */
const Elf64_Phdr *elf_segment_at(const struct elf *elf, uint64_t address);

uint64_t elf_symbol_count(const struct elf *elf, const Elf64_Shdr *table);
int elf_read_symbols(const struct elf *elf, const Elf64_Shdr *table, uint64_t first, size_t count,
                     Elf64_Sym *out);
