/* From an address to the blob of the code cache that holds it. */
#include "base/macros.h"
#include "host/clock.h"
#include "profiler/jvm/inside.h"

enum {
    STRETCH_SHIFT = 6, /* no segment is smaller, so no two blobs share a stretch */
    FREE_SEGMENT = 0xff,
    /* In a whole walk, so that a corrupt map costs a sample no more than 2,048 reads. */
    MOST_HOPS = 8192,
    MOST_BLOB_BYTES = 64 << 20,
    MOST_FRAME_WORDS = 1 << 17,
    MOST_HEADER_BYTES = 512,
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
    for (; jvm->all->hops < MOST_HOPS; jvm->all->hops++) {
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
    *blob = (struct blob){.start = start,
                          .code_begin = begin,
                          .code_bytes = (uint32_t)(end - begin),
                          .frame_bytes = words < MOST_FRAME_WORDS ? (uint32_t)words * 8 : 0,
                          .frame_complete = (int16_t)jvm_field(jvm, start, VM_BLOB_FRAME_COMPLETE),
                          .epoch = code_epoch(jvm)};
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

/* From the start of its block to the fields that tell it from other code. Its size is 0 in doubt.
 */
static struct memory_piece header_piece(const struct hotspot *jvm, uint64_t start, void *out)
{
    const uint64_t *facts = jvm->layout.values;
    uint64_t last = MAX(facts[VM_NMETHOD_ID], facts[VM_NMETHOD_METHOD]);
    uint64_t block_bytes = facts[VM_BLOCK_BYTES];
    bool fits = last <= MOST_HEADER_BYTES / 4 * 3 && block_bytes <= MOST_HEADER_BYTES / 8 &&
                facts[VM_BLOCK_USED] < block_bytes;
    return (struct memory_piece){start - block_bytes, out,
                                 fits ? block_bytes + last + sizeof(uint64_t) : 0};
}

static bool header_shows(const struct hotspot *jvm, const struct memory_piece *piece, uint32_t id,
                         uint64_t method)
{
    const uint64_t *facts = jvm->layout.values;
    const uint8_t *header = piece->out;
    return piece->size > 0 && header[facts[VM_BLOCK_USED]] &&
           memcmp(header + facts[VM_BLOCK_BYTES] + facts[VM_NMETHOD_ID], &id, sizeof id) == 0 &&
           memcmp(header + facts[VM_BLOCK_BYTES] + facts[VM_NMETHOD_METHOD], &method,
                  sizeof method) == 0;
}

static bool is_unchanged(struct hotspot *jvm, const struct blob *blob)
{
    uint8_t header[MOST_HEADER_BYTES];
    struct memory_piece piece = header_piece(jvm, blob->start, header);
    return blob->kind == JVM_CODE_COMPILED && jvm_read(jvm, &piece, 1) == 0 &&
           header_shows(jvm, &piece, blob->id, blob->method);
}

static bool holds(const struct blob *blob, uint64_t address)
{
    return address - blob->code_begin < blob->code_bytes;
}

/* `stretch` is the one by which it was found, or NULL. */
static bool presume(struct hotspot *jvm, const struct blob *blob, uint64_t key,
                    const struct known_start *stretch)
{
    struct hotspots *all = jvm->all;
    if (!all->is_presuming || !stretch || blob->kind != JVM_CODE_COMPILED ||
        all->presumed_count == ARRAY_SIZE(all->presumed))
        return false;
    all->presumed[all->presumed_count++] =
        (struct presumed){blob->start, key, blob->method, blob->id, blob->epoch, stretch->epoch};
    return true;
}

void hotspot_presume(struct hotspot *jvm)
{
    jvm->all->is_presuming = true;
    jvm->all->hops = 0;
}

static void presumed_take_back(struct hotspot *jvm, const struct presumed *presumed)
{
    struct blob *blob = memo_find(&jvm->all->blobs, jvm_key(jvm, presumed->start, 0));
    struct known_start *stretch = memo_find(&jvm->all->starts, presumed->stretch);
    if (blob && blob->id == presumed->id)
        blob->epoch = presumed->blob_epoch;
    if (stretch && stretch->id == presumed->id)
        stretch->epoch = presumed->stretch_epoch;
}

bool hotspot_confirm(struct hotspot *jvm)
{
    struct hotspots *all = jvm->all;
    size_t count = all->presumed_count;
    all->is_presuming = false;
    all->presumed_count = 0;
    all->hops = 0;
    uint8_t headers[MEMORY_MAX_PIECES][MOST_HEADER_BYTES];
    struct memory_piece pieces[MEMORY_MAX_PIECES];
    for (size_t i = 0; i < count; i++)
        pieces[i] = header_piece(jvm, all->presumed[i].start, headers[i]);
    bool is_read = count > 0 && jvm_read(jvm, pieces, count) == 0;
    bool is_all_there = true;
    for (size_t i = count; i-- > 0;) {
        const struct presumed *presumed = &all->presumed[i];
        if (is_read && header_shows(jvm, &pieces[i], presumed->id, presumed->method))
            continue;
        presumed_take_back(jvm, presumed);
        is_all_there = false;
    }
    return is_all_there;
}

static struct blob *blob_recall(struct hotspot *jvm, uint64_t start, uint64_t key,
                                const struct known_start *stretch)
{
    struct blob *blob = memo_find(&jvm->all->blobs, jvm_key(jvm, start, 0));
    if (!blob || blob->kind == JVM_CODE_INTERPRETER || blob->epoch == code_epoch(jvm))
        return blob;
    if (!presume(jvm, blob, key, stretch) && !is_unchanged(jvm, blob))
        return NULL;
    blob->epoch = code_epoch(jvm);
    return blob;
}

static struct blob *blob_learn(struct hotspot *jvm, uint64_t start)
{
    struct blob fresh;
    if (!blob_read(jvm, start, &fresh))
        return NULL;
    hotspot_check_frees(jvm);
    struct blob *blob = memo_add(&jvm->all->blobs, jvm_key(jvm, start, 0));
    if (blob->id == fresh.id)
        fresh.valid_from_ns = blob->valid_from_ns;
    else if (blob->kind != JVM_CODE_NONE && code_epoch(jvm) - blob->epoch <= 1)
        fresh.valid_from_ns = clock_monotonic_ns();
    else if (fresh.kind == JVM_CODE_COMPILED)
        fresh.valid_from_ns = jvm->freed_ns;
    *blob = fresh;
    return blob;
}

const struct blob *blob_at(struct hotspot *jvm, uint64_t address, int64_t time_ns)
{
    const struct code_heap *heap = heap_of(jvm, address);
    if (!heap)
        return NULL;
    hotspot_refresh(jvm);
    uint64_t key = jvm_key(jvm, address >> STRETCH_SHIFT, 0);
    struct known_start *known = memo_add(&jvm->all->starts, key);
    struct blob *blob = known->start ? blob_recall(jvm, known->start, key, known) : NULL;
    if (!blob || blob->id != known->id || !holds(blob, address)) {
        peek_begin(&jvm->all->peek, jvm->pid);
        uint64_t start = start_read(jvm, heap, address);
        blob = start && jvm->all->peek.status == 0 ? blob_recall(jvm, start, 0, NULL) : NULL;
        if (!start || ((!blob || !holds(blob, address)) && !(blob = blob_learn(jvm, start))))
            return NULL;
        /* Code that ran here an epoch ago may be what the waiting samples met. */
        bool was_lately_other =
            known->start && known->id != blob->id && code_epoch(jvm) - known->epoch <= 1;
        if (was_lately_other)
            blob->valid_from_ns = clock_monotonic_ns();
        *known = (struct known_start){start, blob->id, 0};
    }
    known->epoch = code_epoch(jvm);
    return holds(blob, address) && time_ns >= blob->valid_from_ns ? blob : NULL;
}

/* The header is read last, so if it is still the same then the block was this code's too. */
static const uint8_t *block_of_code(void *context, uint64_t start)
{
    struct hotspot *jvm = context;
    const struct blob *blob = jvm->peeked;
    uint64_t key = jvm_key(jvm, start, blob->id);
    const uint8_t *known = memo_find(&jvm->all->blocks, key);
    if (known)
        return known;
    uint8_t block[PEEK_BLOCK_BYTES];
    uint8_t header[MOST_HEADER_BYTES];
    struct memory_piece pieces[] = {{start, block, sizeof block},
                                    header_piece(jvm, blob->start, header)};
    if (jvm_read(jvm, pieces, ARRAY_SIZE(pieces)) == 0 &&
        header_shows(jvm, &pieces[1], blob->id, blob->method))
        return memcpy(memo_add(&jvm->all->blocks, key), block, sizeof block);
    struct blob *doubted = memo_find(&jvm->all->blobs, jvm_key(jvm, blob->start, 0));
    if (doubted)
        doubted->epoch = code_epoch(jvm) - 1;
    return NULL;
}

void blob_peek(struct hotspot *jvm, const struct blob *blob)
{
    jvm->peeked = blob;
    peek_begin_from(&jvm->all->peek, block_of_code, jvm);
}

/* The JVM patches calls and constants, but never what makes or leaves a frame. */
static int instructions_read(void *context, pid_t pid UNUSED, const struct memory_piece *pieces,
                             size_t count)
{
    struct hotspot *jvm = context;
    const struct blob *blob = count == 1 ? blob_at(jvm, pieces->address, INT64_MAX) : NULL;
    if (!blob || blob->kind != JVM_CODE_COMPILED)
        return jvm_read(jvm, pieces, count);
    blob_peek(jvm, blob);
    peek_bytes(&jvm->all->peek, pieces->address, pieces->out, pieces->size);
    return jvm->all->peek.status;
}

struct jvm_memory hotspot_instructions(struct hotspot *jvm)
{
    return (struct jvm_memory){instructions_read, jvm};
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
