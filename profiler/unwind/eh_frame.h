/*
 * Finds a function's entry in a file's `.eh_frame`, reading only small pieces: by the table in
 * `.eh_frame_hdr`, or else by a coarse index that one pass over the entries has made. Addresses are
 * the file's own. Reads block for as long as the file system does.
 */
#pragma once

#include "profiler/symbols/elf.h"
#include "profiler/unwind/numbers.h"
#include "profiler/unwind/rule.h"

enum {
    EH_FRAME_MAX_ENTRY_BYTES = 256 << 10,
    EH_FRAME_MAX_INDEXED_BYTES = 64 << 20,
    EH_INDEX_PIECES = 128,
    EH_INDEX_REGIONS = 512,
};

/* What several functions share: a CIE. */
struct common_entry {
    uint64_t code_factor;
    uint64_t data_factor;
    uint64_t return_column;
    uint8_t address_encoding;
    bool has_extras;
    bool is_signal_frame;
    struct loaded_bytes code;
};

/* An FDE. */
struct function_entry {
    struct common_entry common;
    struct span span;
    struct loaded_bytes code;
};

/* For each piece of `.eh_frame`, the regions of code that its entries describe. */
struct eh_index {
    uint64_t code_start;
    uint64_t region_bytes;
    struct span pieces[EH_INDEX_PIECES];
    uint8_t regions[EH_INDEX_PIECES][EH_INDEX_REGIONS / 8];
};

struct file_piece {
    uint8_t *bytes;
    struct span span;
};

/* A file's table and entries in memory, so that a search that finds a function reads nothing. */
struct eh_image {
    struct elf outline; /* closed, and without sections */
    struct span span;
    uint8_t bytes[];
};

/* To be freed. NULL if it would take over `max_bytes`, or cannot be had. */
struct eh_image *eh_image_load(const struct elf *elf, size_t max_bytes);

/* Starts as zeros but for `elf`, and what earlier searches of the same file have left. */
struct eh_search {
    const struct elf *elf;
    const struct eh_image *image;
    struct eh_index *index; /* the caller's to keep or free, also if the search made it */
    int status;             /* of the first read that failed; what was found is then worthless */
    struct file_piece piece;
    struct file_piece common_piece;
    uint64_t common_address;
    struct common_entry common;
};

void eh_search_deinit(struct eh_search *search);

/*
 * The entry lasts until the next use of the search. If there is none, `out->span` is a stretch
 * around the address that has none either.
 */
bool eh_search_find(struct eh_search *search, uint64_t address, struct function_entry *out);

/* Up to `size` bytes, fewer where their segment ends. They last until the next use of the search.
 */
struct loaded_bytes eh_search_read(struct eh_search *search, uint64_t address, size_t size);
