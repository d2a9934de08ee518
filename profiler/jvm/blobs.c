/* From an address to the blob of the code cache that holds it. */
#include "base/macros.h"
#include "host/clock.h"
#include "profiler/jvm/inside.h"

enum {
    STRETCH_SHIFT = 6, /* no segment is smaller, so no two blobs share a stretch */
    FREE_SEGMENT = 0xff,
    MOST_HOPS = 4096,
    MOST_BLOB_BYTES = 64 << 20,
    MOST_FRAME_WORDS = 1 << 17,
};

static const struct code_heap *heap_of(const struct hotspot *jvm, uint64_t address)
{
    for (size_t i = 0; i < jvm->heap_count; i++)
        if (address >= jvm->heaps[i].begin && address < jvm->heaps[i].end)
            return &jvm->heaps[i];
    return NULL;
}

static uint64_t start_read(struct hotspot *jvm, const struct code_heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->begin) >> heap->shift;
    for (int i = 0; i < MOST_HOPS; i++) {
        uint64_t hop = peek_number(&jvm->all->peek, heap->map + segment, 1);
        if (hop == FREE_SEGMENT || hop > segment)
            break;
        if (hop == 0)
            return heap->begin + (segment << heap->shift) + jvm->layout.values[VM_BLOCK_BYTES];
        segment -= hop;
    }
    return 0;
}

/* Some JVMs keep an address, and others an offset from `base`. */
static uint64_t place_read(struct hotspot *jvm, uint64_t start, enum vm_fact address, uint64_t base,
                           enum vm_fact offset)
{
    return vm_has(&jvm->layout, address) ? jvm_field(jvm, start, address)
                                         : base + jvm_field(jvm, start, offset);
}

static uint64_t metadata_read(struct hotspot *jvm, uint64_t start)
{
    if (vm_has(&jvm->layout, VM_BLOB_MUTABLE_DATA))
        return jvm_field(jvm, start, VM_BLOB_MUTABLE_DATA) +
               jvm_field(jvm, start, VM_BLOB_RELOCATION_BYTES);
    bool is_from_data = vm_has(&jvm->layout, VM_NMETHOD_IMMUTABLE_DATA);
    return start + (is_from_data ? jvm_field(jvm, start, VM_BLOB_DATA_OFFSET) : 0) +
           jvm_field(jvm, start, VM_NMETHOD_METADATA_OFFSET);
}

static void nmethod_read(struct hotspot *jvm, uint64_t start, struct blob *blob)
{
    bool is_split = vm_has(&jvm->layout, VM_NMETHOD_IMMUTABLE_DATA);
    uint64_t base = is_split ? jvm_field(jvm, start, VM_NMETHOD_IMMUTABLE_DATA) : start;
    blob->kind = JVM_CODE_COMPILED;
    blob->method = jvm_field(jvm, start, VM_NMETHOD_METHOD);
    blob->id = (uint32_t)jvm_field(jvm, start, VM_NMETHOD_ID);
    blob->original_pc = (int32_t)jvm_field(jvm, start, VM_NMETHOD_ORIGINAL_PC);
    blob->sites = base + jvm_field(jvm, start, VM_NMETHOD_SITES_OFFSET);
    blob->scopes = place_read(jvm, start, VM_NMETHOD_SCOPES_BEGIN, base, VM_NMETHOD_SCOPES_OFFSET);
    blob->metadata = metadata_read(jvm, start);
    uint64_t sites_end =
        is_split ? blob->scopes : start + jvm_field(jvm, start, VM_NMETHOD_DEPENDENCIES_OFFSET);
    uint64_t site_bytes = MAX(jvm->layout.values[VM_SITE_BYTES], 1);
    blob->site_count = (uint32_t)(MIN(sites_end - blob->sites, MOST_BLOB_BYTES) / site_bytes);
    uint64_t handlers[] = {
        place_read(jvm, start, VM_NMETHOD_HANDLER_BEGIN, start, VM_NMETHOD_HANDLER_OFFSET),
        place_read(jvm, start, VM_NMETHOD_HANDLE_HANDLER_BEGIN, start,
                   VM_NMETHOD_HANDLE_HANDLER_OFFSET)};
    for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
        if (handlers[i] - blob->code_begin < blob->code_bytes)
            blob->handlers[i] = (uint32_t)(handlers[i] - blob->code_begin);
}

static bool is_used(struct hotspot *jvm, uint64_t start)
{
    return jvm_field(jvm, start - jvm->layout.values[VM_BLOCK_BYTES], VM_BLOCK_USED);
}

static bool blob_read(struct hotspot *jvm, uint64_t start, struct blob *blob)
{
    uint64_t begin = place_read(jvm, start, VM_BLOB_CODE_BEGIN, start, VM_BLOB_CODE_OFFSET);
    uint64_t size = jvm_field(jvm, start, VM_BLOB_SIZE);
    uint64_t end = start + jvm_field(jvm, start, VM_BLOB_DATA_OFFSET);
    if (!is_used(jvm, start) || size > MOST_BLOB_BYTES || begin < start || end <= begin ||
        end - start > MOST_BLOB_BYTES)
        return false;
    uint64_t words = jvm_field(jvm, start, VM_BLOB_FRAME_WORDS);
    *blob = (struct blob){.code_begin = begin,
                          .code_bytes = (uint32_t)(end - begin),
                          .frame_bytes = words < MOST_FRAME_WORDS ? (uint32_t)words * 8 : 0,
                          .frame_complete = (int16_t)jvm_field(jvm, start, VM_BLOB_FRAME_COMPLETE),
                          .epoch = jvm->compiles.epoch};
    char name[64];
    peek_text(&jvm->all->peek, jvm_field(jvm, start, VM_BLOB_NAME), name, sizeof name);
    if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0) {
        nmethod_read(jvm, start, blob);
    } else if (name[0]) {
        blob->kind = strcmp(name, "Interpreter") == 0 ? JVM_CODE_INTERPRETER : JVM_CODE_STUB;
        blob->name = name_add(jvm->all, name);
        blob->id = (uint32_t)hash_text(name);
    }
    return blob->kind != JVM_CODE_NONE && jvm->all->peek.status == 0;
}

/* One read. Freed code keeps its header, and is still what ran there last. */
static bool is_unchanged(struct hotspot *jvm, uint64_t start, const struct blob *blob)
{
    const struct jvm_memory *memory = &jvm->all->peek.memory;
    const uint64_t *facts = jvm->layout.values;
    uint8_t header[512];
    uint64_t size = MAX(facts[VM_NMETHOD_ID], facts[VM_NMETHOD_METHOD]) + sizeof(uint64_t);
    uint64_t block_bytes = facts[VM_BLOCK_BYTES];
    if (blob->kind != JVM_CODE_COMPILED || size > sizeof header / 4 * 3 ||
        block_bytes > sizeof header / 4 || facts[VM_BLOCK_USED] >= block_bytes ||
        MAX(facts[VM_NMETHOD_ID], facts[VM_NMETHOD_METHOD]) > size ||
        memory->read(memory->context, jvm->pid, start - block_bytes, header, block_bytes + size) <
            0)
        return false;
    const uint8_t *fields = header + block_bytes;
    return header[facts[VM_BLOCK_USED]] &&
           memcmp(fields + facts[VM_NMETHOD_ID], &blob->id, sizeof blob->id) == 0 &&
           memcmp(fields + facts[VM_NMETHOD_METHOD], &blob->method, sizeof blob->method) == 0;
}

static bool holds(const struct blob *blob, uint64_t address)
{
    return address - blob->code_begin < blob->code_bytes;
}

static struct blob *blob_recall(struct hotspot *jvm, uint64_t start)
{
    struct blob *blob = memo_find(&jvm->all->blobs, jvm_key(jvm, start, 0));
    if (!blob || blob->kind == JVM_CODE_INTERPRETER || blob->epoch == jvm->compiles.epoch)
        return blob;
    if (!is_unchanged(jvm, start, blob))
        return NULL;
    blob->epoch = jvm->compiles.epoch;
    return blob;
}

static struct blob *blob_learn(struct hotspot *jvm, uint64_t start)
{
    struct blob fresh;
    if (!blob_read(jvm, start, &fresh))
        return NULL;
    hotspot_check_unloads(jvm);
    struct blob *blob = memo_add(&jvm->all->blobs, jvm_key(jvm, start, 0));
    if (blob->id == fresh.id)
        fresh.valid_from_ns = blob->valid_from_ns;
    else if (blob->kind != JVM_CODE_NONE && jvm->compiles.epoch - blob->epoch <= 1)
        fresh.valid_from_ns = clock_monotonic_ns();
    *blob = fresh;
    return blob;
}

const struct blob *blob_at(struct hotspot *jvm, uint64_t address, int64_t time_ns)
{
    const struct code_heap *heap = heap_of(jvm, address);
    if (!heap)
        return NULL;
    hotspot_refresh(jvm);
    struct known_start *known =
        memo_add(&jvm->all->starts, jvm_key(jvm, address >> STRETCH_SHIFT, 0));
    struct blob *blob = known->start ? blob_recall(jvm, known->start) : NULL;
    if (!blob || blob->id != known->id || !holds(blob, address)) {
        peek_begin(&jvm->all->peek, jvm->pid);
        uint64_t start = start_read(jvm, heap, address);
        blob = start && jvm->all->peek.status == 0 ? blob_recall(jvm, start) : NULL;
        if (!start || ((!blob || !holds(blob, address)) && !(blob = blob_learn(jvm, start))))
            return NULL;
        /* Code that ran here an epoch ago may be what the waiting samples met. */
        bool was_lately_other =
            known->start && known->id != blob->id && jvm->compiles.epoch - known->epoch <= 1;
        if (was_lately_other)
            blob->valid_from_ns = clock_monotonic_ns();
        *known = (struct known_start){start, blob->id, 0};
    }
    known->epoch = jvm->compiles.epoch;
    return holds(blob, address) && time_ns >= blob->valid_from_ns ? blob : NULL;
}

bool blob_confirm(struct hotspot *jvm, uint64_t address)
{
    const struct known_start *known =
        memo_find(&jvm->all->starts, jvm_key(jvm, address >> STRETCH_SHIFT, 0));
    struct blob *blob = known ? memo_find(&jvm->all->blobs, jvm_key(jvm, known->start, 0)) : NULL;
    if (!blob)
        return false;
    if (is_unchanged(jvm, known->start, blob))
        return true;
    blob->epoch = jvm->compiles.epoch - 1;
    return false;
}

struct jvm_code hotspot_code_at(struct hotspot *jvm, uint64_t address, int64_t time_ns)
{
    if (address == jvm->frames.entry_return)
        return (struct jvm_code){JVM_CODE_ENTRY, .begin = address, .end = address + 1};
    const struct blob *blob = blob_at(jvm, address, time_ns);
    if (!blob)
        return (struct jvm_code){0};
    uint64_t offset = address - blob->code_begin;
    return (struct jvm_code){
        .kind = blob->kind,
        .name = blob->name ? name_of(jvm->all, blob->name).text : NULL,
        .begin = blob->code_begin,
        .end = blob->code_begin + blob->code_bytes,
        .frame_complete =
            blob->frame_complete < 0 ? 0 : blob->code_begin + (uint64_t)blob->frame_complete,
        .frame_bytes = blob->frame_bytes,
        .is_deoptimized = offset && (offset == blob->handlers[0] || offset == blob->handlers[1]),
        .original_pc_bytes = blob->original_pc,
    };
}
