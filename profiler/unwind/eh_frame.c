#include "profiler/unwind/eh_frame.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "host/untrusted.h"

enum {
    READ_AHEAD_BYTES = 2048,
    MAX_HEADER_BYTES = 24,
    TABLE_ROW_BYTES = 8,
    LENGTH_BYTES = 4,
    MAX_COMMON_BYTES = 1024,
};

struct header {
    uint64_t entries_address;
    uint64_t table_address;
    uint64_t row_count; /* 0 if there is no table that we can search */
};

struct eh_image *eh_image_load(const struct elf *elf, size_t max_bytes)
{
    const Elf64_Shdr *entries = elf_section_named(elf, ".eh_frame");
    uint64_t header = elf->unwind_header_address;
    if (!entries || !header)
        return NULL;
    /* The two lie side by side, in either order. */
    uint64_t start = MIN(header, entries->sh_addr);
    uint64_t size =
        MAX(header + elf->unwind_header_bytes, entries->sh_addr + entries->sh_size) - start;
    const Elf64_Phdr *segment = start <= INT64_MAX ? elf_segment_at(elf, start) : NULL;
    uint64_t inside = segment ? start - segment->p_vaddr : 0;
    if (!segment || size > max_bytes || size > segment->p_filesz - inside)
        return NULL;
    CLEANUP(free) struct eh_image *image = malloc(sizeof *image + size);
    if (!image || untrusted_read(elf->fd, segment->p_offset + inside, image->bytes, size) < 0)
        return NULL;
    image->outline = elf_outline(elf);
    image->span = (struct span){start, start + size};
    return TAKE(image);
}

void eh_search_deinit(struct eh_search *search)
{
    free(search->piece.bytes);
    free(search->common_piece.bytes);
}

static int piece_load(struct file_piece *piece, int fd, uint64_t offset, struct span span)
{
    free(piece->bytes);
    *piece = (struct file_piece){.bytes = malloc(span.end - span.start)};
    int status =
        piece->bytes ? untrusted_read(fd, offset, piece->bytes, span.end - span.start) : -ENOMEM;
    if (status == 0)
        piece->span = span;
    return status;
}

static struct loaded_bytes piece_read(struct eh_search *search, struct file_piece *piece,
                                      uint64_t address, size_t size)
{
    const struct loaded_bytes nothing = {.cursor.failed = true};
    const Elf64_Phdr *segment = elf_segment_at(search->elf, address);
    if (!segment || search->status < 0 || address > INT64_MAX)
        return nothing;
    uint64_t inside = address - segment->p_vaddr;
    uint64_t left = segment->p_filesz - inside;
    size = MIN(size, left);
    const struct eh_image *image = search->image;
    if (image && span_holds(image->span, address) && size <= image->span.end - address)
        return (struct loaded_bytes){
            cursor_over(image->bytes + (address - image->span.start), size), address + size};
    if (!span_holds(piece->span, address) || size > piece->span.end - address) {
        struct span span = {address, address + MIN(MAX(size, READ_AHEAD_BYTES), left)};
        search->status = piece_load(piece, search->elf->fd, segment->p_offset + inside, span);
    }
    if (search->status < 0)
        return nothing;
    return (struct loaded_bytes){cursor_over(piece->bytes + (address - piece->span.start), size),
                                 address + size};
}

struct loaded_bytes eh_search_read(struct eh_search *search, uint64_t address, size_t size)
{
    return piece_read(search, &search->piece, address, size);
}

/* What follows an entry's length. No toolchain writes the 64-bit form here. */
static struct loaded_bytes read_entry(struct eh_search *search, struct file_piece *piece,
                                      uint64_t address, size_t max_bytes)
{
    struct loaded_bytes bytes = piece_read(search, piece, address, LENGTH_BYTES);
    uint32_t length = cursor_u32(&bytes.cursor);
    if (length > 0 && length <= max_bytes)
        bytes = piece_read(search, piece, address + LENGTH_BYTES, length);
    if (length == 0 || bytes.cursor.left != length)
        cursor_fail(&bytes.cursor);
    return bytes;
}

static bool parse_extras(struct cursor extras, const char *letters, struct common_entry *out)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            out->address_encoding = cursor_u8(&extras);
        else if (*letters == 'S')
            out->is_signal_frame = true;
        else if (*letters == 'L') /* this and the next are for exceptions */
            cursor_u8(&extras);
        else if (*letters == 'P')
            number_read(&extras, cursor_u8(&extras) & FORMAT_MASK);
        else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and tagged stacks */
            return false;
    }
    return !extras.failed;
}

static bool parse_common(struct loaded_bytes bytes, struct common_entry *out)
{
    struct cursor *cursor = &bytes.cursor;
    uint32_t id = cursor_u32(cursor);
    uint8_t version = cursor_u8(cursor);
    const char *letters = cursor_text(cursor);
    *out = (struct common_entry){.has_extras = letters[0] == 'z'};
    if (id != 0 || (version != 1 && version != 3) || (letters[0] && !out->has_extras))
        return false;
    out->code_factor = cursor_varint(cursor);
    out->data_factor = number_read_signed(cursor);
    out->return_column = version == 1 ? cursor_u8(cursor) : cursor_varint(cursor);
    if (out->has_extras) {
        uint64_t size = cursor_varint(cursor);
        const void *extras = cursor_bytes(cursor, size);
        if (!extras || !parse_extras(cursor_over(extras, size), letters + 1, out))
            return false;
    }
    out->code = bytes;
    return !cursor->failed;
}

static bool load_common(struct eh_search *search, uint64_t address)
{
    if (address && address == search->common_address)
        return true;
    struct loaded_bytes bytes =
        read_entry(search, &search->common_piece, address, MAX_COMMON_BYTES);
    search->common_address = parse_common(bytes, &search->common) ? address : 0;
    return search->common_address != 0;
}

static bool parse_function(struct eh_search *search, struct loaded_bytes bytes,
                           struct function_entry *out)
{
    uint64_t itself = loaded_address(&bytes);
    uint32_t distance = cursor_u32(&bytes.cursor);
    if (distance == 0 || !load_common(search, itself - distance))
        return false;
    out->common = search->common;
    uint8_t encoding = out->common.address_encoding;
    out->span.start = number_read_address(&bytes, encoding);
    out->span.end = out->span.start + number_read(&bytes.cursor, encoding & FORMAT_MASK);
    if (out->common.has_extras)
        cursor_bytes(&bytes.cursor, cursor_varint(&bytes.cursor));
    out->code = bytes;
    return !bytes.cursor.failed && out->span.start < out->span.end;
}

static struct header read_header(struct eh_search *search)
{
    uint64_t address = search->elf->unwind_header_address;
    struct header header = {0};
    if (address == 0)
        return header;
    struct loaded_bytes bytes = eh_search_read(search, address, MAX_HEADER_BYTES);
    uint8_t version = cursor_u8(&bytes.cursor);
    uint8_t entries_encoding = cursor_u8(&bytes.cursor);
    uint8_t count_format = cursor_u8(&bytes.cursor);
    uint8_t row_encoding = cursor_u8(&bytes.cursor);
    uint64_t entries_address = number_read_address(&bytes, entries_encoding);
    if (version != 1 || bytes.cursor.failed)
        return header;
    header.entries_address = entries_address;
    if (row_encoding == (BASE_HEADER | FORMAT_S32))
        header.row_count = number_read(&bytes.cursor, count_format);
    header.table_address = loaded_address(&bytes);
    return header;
}

static bool find_in_table(struct eh_search *search, const struct header *header, uint64_t address,
                          struct function_entry *out, struct span *gap)
{
    uint64_t base = search->elf->unwind_header_address;
    uint64_t entry_address = 0;
    for (uint64_t low = 0, high = header->row_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        /* Once the rows that are left fit in one read, it takes them all. */
        if (high - low <= READ_AHEAD_BYTES / TABLE_ROW_BYTES)
            eh_search_read(search, header->table_address + low * TABLE_ROW_BYTES,
                           (high - low) * TABLE_ROW_BYTES);
        struct loaded_bytes row = eh_search_read(
            search, header->table_address + middle * TABLE_ROW_BYTES, TABLE_ROW_BYTES);
        uint64_t start = base + number_read(&row.cursor, FORMAT_S32);
        gap_split(gap, address, (struct span){start, start});
        if (start > address) {
            high = middle;
        } else {
            low = middle + 1;
            entry_address = base + number_read(&row.cursor, FORMAT_S32);
        }
    }
    if (entry_address == 0 ||
        !parse_function(search,
                        read_entry(search, &search->piece, entry_address, EH_FRAME_MAX_ENTRY_BYTES),
                        out))
        return false;
    return gap_split(gap, address, out->span);
}

/* Gives the next function's entry in `rest`, and where it is, and moves on past it. */
static uint64_t next_function(struct eh_search *search, struct span *rest,
                              struct function_entry *out)
{
    while (rest->start < rest->end) {
        uint64_t address = rest->start;
        struct loaded_bytes bytes =
            read_entry(search, &search->piece, address, EH_FRAME_MAX_ENTRY_BYTES);
        if (bytes.cursor.failed)
            break;
        rest->start = bytes.end_address;
        if (parse_function(search, bytes, out))
            return address;
    }
    return 0;
}

static uint64_t region_of(const struct eh_index *index, uint64_t address)
{
    uint64_t distance = address - MIN(address, index->code_start);
    return MIN(distance / index->region_bytes, EH_INDEX_REGIONS - 1);
}

static void index_divide_code(struct eh_index *index, const struct elf *elf)
{
    struct span code = {UINT64_MAX, 0};
    for (size_t i = 0; i < elf->code_count; i++) {
        code.start = MIN(code.start, elf->code[i].p_vaddr);
        code.end = MAX(code.end, elf->code[i].p_vaddr + elf->code[i].p_filesz);
    }
    index->code_start = code.start;
    index->region_bytes = (code.end - code.start) / EH_INDEX_REGIONS + 1;
}

static struct eh_index *index_create(struct eh_search *search, struct span entries)
{
    struct eh_index *index = calloc(1, sizeof *index);
    if (!index) {
        search->status = -ENOMEM;
        return NULL;
    }
    index_divide_code(index, search->elf);
    uint64_t piece_bytes = (entries.end - entries.start) / EH_INDEX_PIECES + 1;
    struct span rest = entries;
    struct function_entry function;
    for (uint64_t address; (address = next_function(search, &rest, &function));) {
        size_t piece = (address - entries.start) / piece_bytes;
        if (index->pieces[piece].end == 0)
            index->pieces[piece].start = address;
        index->pieces[piece].end = rest.start;
        uint64_t last = region_of(index, function.span.end - 1);
        for (uint64_t region = region_of(index, function.span.start); region <= last; region++)
            index->regions[piece][region / 8] |= (uint8_t)(1 << region % 8);
    }
    return index;
}

/* Without a section they go on to an entry of length 0, or to the end of their segment. */
static struct span find_entries(const struct elf *elf, const struct header *header)
{
    const Elf64_Shdr *section = elf_section_named(elf, ".eh_frame");
    uint64_t start = section ? section->sh_addr : header->entries_address;
    const Elf64_Phdr *segment = start && start <= INT64_MAX ? elf_segment_at(elf, start) : NULL;
    if (!segment)
        return (struct span){0};
    uint64_t size = section ? section->sh_size : segment->p_filesz - (start - segment->p_vaddr);
    return (struct span){start, start + MIN(size, EH_FRAME_MAX_INDEXED_BYTES)};
}

static bool find_by_index(struct eh_search *search, uint64_t address, struct function_entry *out,
                          struct span *gap)
{
    const struct eh_index *index = search->index;
    uint64_t region = region_of(index, address);
    uint64_t start = index->code_start + region * index->region_bytes;
    *gap = (struct span){MIN(start, address), MAX(start + index->region_bytes, address + 1)};
    for (size_t piece = 0; piece < EH_INDEX_PIECES; piece++) {
        if (!(index->regions[piece][region / 8] >> region % 8 & 1))
            continue;
        for (struct span rest = index->pieces[piece]; next_function(search, &rest, out);) {
            if (gap_split(gap, address, out->span))
                return true;
        }
    }
    return false;
}

bool eh_search_find(struct eh_search *search, uint64_t address, struct function_entry *out)
{
    struct span gap = {0, UINT64_MAX};
    struct header header = read_header(search);
    if (header.row_count == 0 && !search->index) {
        struct span entries = find_entries(search->elf, &header);
        if (entries.start < entries.end)
            search->index = index_create(search, entries);
    }
    bool is_found = search->index ? find_by_index(search, address, out, &gap)
                                  : find_in_table(search, &header, address, out, &gap);
    if (!is_found)
        out->span = gap;
    return is_found;
}
