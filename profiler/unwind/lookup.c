#include "profiler/unwind/lookup.h"

#include "profiler/unwind/frame_size.h"
#include "profiler/unwind/program.h"
#include "profiler/unwind/stubs.h"

enum {
    FRAME_RECORD_BYTES = 16
};

struct rule_lookup *rule_lookup_create(const struct machine *machine,
                                       const struct wanted_file *wanted)
{
    size_t path_bytes = strlen(wanted->path) + 1;
    struct rule_lookup *lookup = calloc(1, sizeof *lookup + path_bytes);
    if (!lookup)
        return NULL;
    lookup->machine = *machine;
    lookup->wanted = *wanted;
    lookup->wanted.path = memcpy(lookup->path, wanted->path, path_bytes);
    lookup->file.elf = ELF_CLOSED;
    return lookup;
}

void rule_lookup_destroy(struct rule_lookup *lookup)
{
    if (!lookup)
        return;
    elf_close(&lookup->file.elf);
    free(lookup->index);
    free(lookup->image);
    free(lookup->rows);
    free(lookup);
}

/* If it fails, `gap` is a stretch around the address that has no usable rules. */
static bool run_rules(const struct machine *machine, struct eh_search *search, uint64_t address,
                      struct span *gap, struct rule_rows *out)
{
    struct function_entry function;
    bool is_found = eh_search_find(search, address, &function);
    *gap = function.span;
    /* Where arm64's vDSO has rules for a signal's return, they skip the interrupted frame. */
    if (!is_found || (function.common.is_signal_frame && machine->has_link_register))
        return false;
    program_run(machine, &function, address, out);
    return true;
}

static int32_t frame_size_find(struct eh_search *search, uint64_t address)
{
    struct function_entry function;
    if (!eh_search_find(search, address, &function))
        return -1;
    size_t size = function.span.end - function.span.start;
    if (size > FRAME_SIZE_MAX_CODE_BYTES)
        return -1;
    struct loaded_bytes bytes = eh_search_read(search, function.span.start, size);
    const uint8_t *code = cursor_bytes(&bytes.cursor, size);
    return code ? frame_size_at(code, size, address - function.span.start) : -1;
}

/* Leaves one row, for the address alone. */
static void turn_to_stack_pointer(const struct machine *machine, struct eh_search *search,
                                  uint64_t address, struct rule_rows *rows)
{
    size_t index = 0;
    while (index < rows->count && !span_holds(rows->spans[index], address))
        index++;
    const struct rule *found = index < rows->count ? &rows->rules[index].rule : NULL;
    bool is_apt = found && rule_goes_by(found, machine->frame_column) &&
                  found->cfa.value == FRAME_RECORD_BYTES;
    int32_t size = is_apt ? frame_size_find(search, address) : -1;
    rows->count = 0;
    if (size < 0) {
        rule_rows_add(rows, (struct span){address, address + 1}, RULE_NONE);
        return;
    }
    struct rule *rule = memmove(&rows->rules[0], found, rule_bytes(found));
    rule->cfa.operand = machine->stack_column;
    rule->cfa.value += size;
    rows->spans[rows->count++] = (struct span){address, address + 1};
}

/* Keeps what lies in the segment, and within the offsets that the cache can hold. */
static void turn_to_offsets(const Elf64_Phdr *segment, struct rule_rows *rows)
{
    uint64_t size = MIN(segment->p_filesz, UINT32_MAX - segment->p_offset);
    uint64_t shift = segment->p_offset - segment->p_vaddr;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct span span = rows->spans[i];
        span_narrow(&span, (struct span){segment->p_vaddr, segment->p_vaddr + size});
        if (span.start >= span.end)
            continue;
        rows->spans[kept] = (struct span){span.start + shift, span.end + shift};
        memmove(&rows->rules[kept++], &rows->rules[i], rule_bytes(&rows->rules[i].rule));
    }
    rows->count = kept;
}

static bool is_usable(const struct rule_lookup *lookup, const struct elf *elf,
                      const Elf64_Phdr *segment)
{
    return segment && elf->is_64_bit && elf->machine == lookup->machine.elf_machine &&
           segment->p_offset <= lookup->offset && segment->p_vaddr < UINT64_C(1) << 62;
}

static int read_rows(struct rule_lookup *lookup)
{
    const Elf64_Phdr *segment = elf_code_at_offset(&lookup->file.elf, lookup->offset);
    struct eh_search search = {.elf = &lookup->file.elf, .index = lookup->index};
    lookup->rows->count = 0;
    if (is_usable(lookup, search.elf, segment)) {
        uint64_t address = lookup->offset - segment->p_offset + segment->p_vaddr;
        struct span gap;
        if (!run_rules(&lookup->machine, &search, address, &gap, lookup->rows))
            stubs_recognise(&lookup->machine, &search, address, gap, lookup->rows);
        if (lookup->is_by_stack_pointer)
            turn_to_stack_pointer(&lookup->machine, &search, address, lookup->rows);
        turn_to_offsets(segment, lookup->rows);
    } else {
        rule_rows_add(lookup->rows, (struct span){lookup->offset, lookup->offset + 1}, RULE_NONE);
    }
    lookup->index = search.index;
    eh_search_deinit(&search);
    if (lookup->image_room_bytes && !lookup->image && !lookup->index)
        lookup->image = eh_image_load(search.elf, lookup->image_room_bytes);
    return search.status < 0 ? search.status : file_confirm(&lookup->file);
}

static void forget_file(struct rule_lookup *lookup)
{
    free(TAKE(lookup->index));
    free(TAKE(lookup->image));
}

static int reach_and_read(struct rule_lookup *lookup)
{
    struct file_stamp indexed = lookup->file.stamp;
    elf_close(&lookup->file.elf);
    int status = file_reach(&lookup->wanted, &lookup->file);
    if (!file_stamp_equal(&indexed, &lookup->file.stamp))
        forget_file(lookup);
    return status < 0 ? status : read_rows(lookup);
}

static bool rows_make(struct rule_lookup *lookup)
{
    return lookup->rows || (lookup->rows = malloc(sizeof *lookup->rows));
}

static int visit(struct rule_lookup *lookup)
{
    if (!rows_make(lookup))
        return -ENOMEM;
    /* An open file that has only been renamed or deleted fails too, and can be reached again. */
    bool is_read = lookup->file.elf.fd >= 0 && !lookup->must_reach && read_rows(lookup) == 0;
    return is_read ? 0 : reach_and_read(lookup);
}

void rule_lookup_run(struct rule_lookup *lookup)
{
    lookup->status = visit(lookup);
    if (lookup->status < 0) {
        elf_close(&lookup->file.elf);
        forget_file(lookup);
    }
}

bool rule_lookup_recall(struct rule_lookup *lookup)
{
    if (!lookup->image || lookup->must_reach || lookup->is_by_stack_pointer || !rows_make(lookup))
        return false;
    struct eh_search search = {.elf = &lookup->image->outline, .image = lookup->image};
    const Elf64_Phdr *segment = elf_code_at_offset(search.elf, lookup->offset);
    struct span gap;
    bool is_found =
        is_usable(lookup, search.elf, segment) &&
        run_rules(&lookup->machine, &search, lookup->offset - segment->p_offset + segment->p_vaddr,
                  &gap, lookup->rows);
    if (is_found)
        turn_to_offsets(segment, lookup->rows);
    free(search.index);
    eh_search_deinit(&search);
    return is_found && search.status == 0;
}
