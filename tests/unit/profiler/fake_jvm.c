#include "tests/unit/profiler/fake_jvm.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/unit.h"

enum {
    OBJECT = 256,
    SEGMENT_SHIFT = 7,
    SEGMENTS = 16,
    STUB_SEGMENTS = 3,
    BLOCK = 16,
    SITE = 16,
    ROW = 40
};
enum form {
    BOTH,
    JOINED,
    SPLIT,
    STATIC
};

static const struct field {
    const char *type, *name, *kind;
    enum form form;
    int fixed_at; /* one more than its offset, where that is not shuffled */
} fields[] = {
#define F(type, name, kind, form)                                                                  \
    {                                                                                              \
#type, #name, #kind, form, 0                                                               \
    }
    F(CodeCache, _heaps, address, STATIC),
    F(StubRoutines, _call_stub_return_address, address, STATIC),
    F(AbstractInterpreter, _code, address, STATIC),
    F(PerfMemory, _prologue, address, STATIC),
    F(GrowableArrayBase, _len, int, BOTH),
    F(GrowableArray<int>, _data, address, BOTH),
    F(CodeHeap, _log2_segment_size, int, BOTH),
    F(VirtualSpace, _low_boundary, address, BOTH),
    F(VirtualSpace, _high_boundary, address, BOTH),
    F(CodeBlob, _name, address, BOTH),
    F(CodeBlob, _size, int, BOTH),
    F(CodeBlob, _frame_size, int, BOTH),
    F(CodeBlob, _frame_complete_offset, int, BOTH),
    F(CodeBlob, _data_offset, int, BOTH),
    F(CodeBlob, _code_begin, address, JOINED),
    F(CodeBlob, _code_offset, int, SPLIT),
    F(CodeBlob, _mutable_data, address, SPLIT),
    F(CodeBlob, _relocation_size, int, SPLIT),
    F(nmethod, _method, address, BOTH),
    F(nmethod, _compile_id, int, BOTH),
    F(nmethod, _orig_pc_offset, int, BOTH),
    F(nmethod, _scopes_pcs_offset, int, BOTH),
    F(nmethod, _dependencies_offset, int, JOINED),
    F(nmethod, _metadata_offset, int, JOINED),
    F(nmethod, _immutable_data, address, SPLIT),
    F(nmethod, _scopes_data_begin, address, JOINED),
    F(nmethod, _scopes_data_offset, int, SPLIT),
    F(nmethod, _deopt_handler_begin, address, JOINED),
    F(nmethod, _deopt_handler_offset, int, SPLIT),
    F(Method, _constMethod, address, BOTH),
    F(ConstMethod, _constants, address, BOTH),
    F(ConstMethod, _code_size, u2, BOTH),
    F(ConstMethod, _name_index, u2, BOTH),
    F(ConstantPool, _pool_holder, address, BOTH),
    F(ConstantPool, _length, int, BOTH),
    F(Klass, _name, address, BOTH),
    F(Klass, _class_loader_data, address, BOTH),
    F(PerfDataPrologue, entry_offset, jint, BOTH),
    F(PerfDataPrologue, num_entries, jint, BOTH),
    F(PerfDataEntry, entry_length, jint, BOTH),
    F(PerfDataEntry, name_offset, jint, BOTH),
    F(PerfDataEntry, data_offset, jint, BOTH),
    {"CodeHeap", "_memory", "VirtualSpace", BOTH, OBJECT + 1},
    {"CodeHeap", "_segmap", "VirtualSpace", BOTH, 2 * OBJECT + 1},
    {"HeapBlock::Header", "_used", "bool", BOTH, 9},
    {"PcDesc", "_pc_offset", "int", BOTH, 1},
    {"PcDesc", "_scope_decode_offset", "int", BOTH, 5},
    {"Symbol", "_length", "u2", BOTH, 5},
    {"Symbol", "_body", "u1", BOTH, 7},
};

static uint8_t *at(struct fake_jvm *fake, uint64_t address)
{
    return fake->image + (address - FAKE_BASE);
}

/* Copies `data`, if there is any, to fresh memory. */
static uint64_t place(struct fake_jvm *fake, const void *data, size_t size)
{
    uint64_t address = FAKE_BASE + fake->used_bytes;
    fake->used_bytes += (size + 7) / 8 * 8;
    ck_assert(fake->used_bytes <= FAKE_BYTES);
    if (data)
        memcpy(at(fake, address), data, size);
    return address;
}

static uint64_t place_text(struct fake_jvm *fake, const char *text)
{
    return place(fake, text, strlen(text) + 1);
}

static uint64_t place_word(struct fake_jvm *fake, uint64_t word)
{
    return place(fake, &word, sizeof word);
}

static uint8_t *field_at(struct fake_jvm *fake, uint64_t object, const char *type, const char *name)
{
    size_t i = 0;
    while (strcmp(fields[i].type, type) != 0 || strcmp(fields[i].name, name) != 0)
        i++;
    return at(fake, object + fake->places[i]);
}

#define SET(object, type, name, value)                                                             \
    memcpy(field_at(fake, object, #type, #name), &(uint64_t){value}, sizeof(uint64_t))

static uint64_t fields_place(struct fake_jvm *fake, uint64_t seed, const char *lacking)
{
    /* An odd step visits all 32 slots, and no object has more fields than that. */
    uint64_t slot = unit_random(&seed);
    uint64_t step = unit_random(&seed) | 1;
    uint64_t rows[FAKE_MOST_FIELDS][ROW / 8] = {0};
    for (size_t i = 0, count = 0; i < ARRAY_SIZE(fields); i++, slot += step) {
        const struct field *field = &fields[i];
        fake->places[i] = field->form == STATIC ? place_word(fake, 0)
                          : field->fixed_at     ? field->fixed_at - 1U
                                                : slot % (OBJECT / 8) * 8;
        if (field->form == (fake->is_split ? JOINED : SPLIT) ||
            (lacking && strcmp(lacking, field->name) == 0))
            continue;
        uint64_t row[] = {place_text(fake, field->type), place_text(fake, field->name),
                          place_text(fake, field->kind), field->form == STATIC, fake->places[i]};
        memcpy(rows[count++], row, sizeof row);
    }
    return place(fake, rows, sizeof rows);
}

static void library_place(struct fake_jvm *fake, uint64_t seed, const char *lacking)
{
    Elf64_Ehdr header = {.e_ident = ELFMAG "\2", .e_phoff = sizeof header, .e_phnum = 1};
    place(fake, &header, sizeof header);
    uint64_t segment = place(fake, NULL, sizeof(Elf64_Phdr));
    uint64_t types[] = {place_text(fake, "HeapBlock"),
                        BLOCK,
                        place_text(fake, "PcDesc"),
                        SITE,
                        place_text(fake, "ConstMethod"),
                        OBJECT,
                        place_text(fake, "ConstantPool"),
                        OBJECT,
                        0};
    uint64_t numbers[] = {place_text(fake, "frame::interpreter_frame_sender_sp_offset"), -1,
                          place_text(fake, "frame::interpreter_frame_last_sp_offset"), -2, 0};
    const struct {
        const char *name;
        uint64_t value;
    } exports[] = {
        {"Structs", fields_place(fake, seed, lacking)},
        {"StructEntryArrayStride", ROW},
        {"StructEntryTypeNameOffset", 0},
        {"StructEntryFieldNameOffset", 8},
        {"StructEntryTypeStringOffset", 16},
        {"StructEntryIsStaticOffset", 24},
        {"StructEntryOffsetOffset", 32},
        {"StructEntryAddressOffset", 32},
        {"Types", place(fake, types, sizeof types)},
        {"TypeEntryArrayStride", 16},
        {"TypeEntryTypeNameOffset", 0},
        {"TypeEntrySizeOffset", 8},
        {"IntConstants", place(fake, numbers, sizeof numbers)},
        {"IntConstantEntryArrayStride", 16},
        {"IntConstantEntryNameOffset", 0},
        {"IntConstantEntryValueOffset", 8},
    };
    Elf64_Sym symbols[ARRAY_SIZE(exports) + 1] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(exports); i++) {
        char name[64];
        snprintf(name, sizeof name, "gHotSpotVM%s", exports[i].name);
        symbols[i + 1].st_name = (uint32_t)(place_text(fake, name) - FAKE_BASE);
        symbols[i + 1].st_value = place_word(fake, exports[i].value) - FAKE_BASE;
    }
    /* One bucket, whose chain holds every symbol. */
    uint32_t hashes[5 + ARRAY_SIZE(exports)] = {1, 1, 0, 0, 1, [4 + ARRAY_SIZE(exports)] = 1};
    Elf64_Dyn dynamic[] = {{DT_GNU_HASH, {place(fake, hashes, sizeof hashes)}},
                           {DT_SYMTAB, {place(fake, symbols, sizeof symbols)}},
                           {DT_STRTAB, {FAKE_BASE}},
                           {DT_NULL, {0}}};
    Elf64_Phdr entry = {PT_DYNAMIC, .p_vaddr = place(fake, dynamic, sizeof dynamic) - FAKE_BASE};
    memcpy(at(fake, segment), &entry, sizeof entry);
}

static uint64_t counter_place(struct fake_jvm *fake, const char *name)
{
    uint64_t entry = place(fake, NULL, OBJECT);
    uint64_t value = place_word(fake, 0);
    SET(entry, PerfDataEntry, data_offset, value - entry);
    SET(entry, PerfDataEntry, name_offset, place_text(fake, name) - entry);
    SET(entry, PerfDataEntry, entry_length, FAKE_BASE + fake->used_bytes - entry);
    return value;
}

static uint64_t counter_raise(struct fake_jvm *fake, uint64_t counter)
{
    return ++*at(fake, counter);
}

static void heap_place(struct fake_jvm *fake)
{
    uint64_t heap = fake->heap_object = place(fake, NULL, (size_t)3 * OBJECT);
    uint64_t map = fake->map = place(fake, NULL, SEGMENTS);
    for (int i = 0; i < SEGMENTS; i++)
        *at(fake, map + i) = (uint8_t)i;
    fake->used_bytes = (fake->used_bytes / OBJECT + 1) * OBJECT;
    fake->heap = place(fake, NULL, SEGMENTS << SEGMENT_SHIFT);
    SET(heap, CodeHeap, _log2_segment_size, SEGMENT_SHIFT);
    SET(heap + OBJECT, VirtualSpace, _low_boundary, fake->heap);
    SET(heap + OBJECT, VirtualSpace, _high_boundary, fake->heap + (SEGMENTS << SEGMENT_SHIFT));
    SET(heap + OBJECT + OBJECT, VirtualSpace, _low_boundary, map);
    uint64_t array = place(fake, NULL, OBJECT);
    SET(array, GrowableArrayBase, _len, 1);
    SET(array, GrowableArray<int>, _data, place_word(fake, heap));
    SET(0, CodeCache, _heaps, array);
}

struct fake_jvm *fake_jvm_create(uint64_t seed, bool is_split, const char *lacking)
{
    struct fake_jvm *fake = calloc(1, sizeof *fake);
    ck_assert_ptr_nonnull(fake);
    fake->is_split = is_split;
    library_place(fake, seed, lacking);
    heap_place(fake);
    SET(0, StubRoutines, _call_stub_return_address, place_word(fake, 0));
    SET(0, AbstractInterpreter, _code, place_word(fake, 0));
    uint64_t counters = place(fake, NULL, OBJECT);
    SET(0, PerfMemory, _prologue, counters);
    SET(counters, PerfDataPrologue, entry_offset, OBJECT);
    SET(counters, PerfDataPrologue, num_entries, 4);
    fake->compiles = counter_place(fake, "sun.ci.totalCompiles");
    fake->unloads = counter_place(fake, "java.cls.unloadedClasses");
    counter_place(fake, "java.cls.loadedClasses");
    fake->collections = counter_place(fake, "sun.gc.collector.1.invocations");
    return fake;
}

static int fake_read(void *context, pid_t pid UNUSED, const struct memory_piece *pieces,
                     size_t count)
{
    struct fake_jvm *fake = context;
    fake->reads++;
    for (const struct memory_piece *piece = pieces; piece < pieces + count; piece++) {
        if (piece->size > FAKE_BYTES || piece->address - FAKE_BASE > FAKE_BYTES - piece->size)
            return -EFAULT;
        memcpy(piece->out, at(fake, piece->address), piece->size);
    }
    return 0;
}

struct jvm_memory fake_jvm_memory(struct fake_jvm *fake)
{
    return (struct jvm_memory){.read = fake_read, .context = fake};
}

static uint64_t symbol_place(struct fake_jvm *fake, const char *text)
{
    uint64_t symbol = place(fake, NULL, 16 + strlen(text));
    SET(symbol, Symbol, _length, strlen(text));
    memcpy(field_at(fake, symbol, "Symbol", "_body"), text, strlen(text));
    return symbol;
}

uint64_t fake_class(struct fake_jvm *fake, const char *name)
{
    uint64_t class = place(fake, NULL, OBJECT);
    SET(class, Klass, _name, symbol_place(fake, name));
    return class;
}

static void method_fill(struct fake_jvm *fake, uint64_t method, const char *class, const char *name)
{
    uint64_t entries[] = {0, symbol_place(fake, name)};
    uint64_t pool = place(fake, NULL, OBJECT);
    place(fake, entries, sizeof entries);
    SET(pool, ConstantPool, _length, ARRAY_SIZE(entries));
    SET(pool, ConstantPool, _pool_holder, fake_class(fake, class));
    uint64_t body = place(fake, NULL, OBJECT + 32);
    SET(body, ConstMethod, _constants, pool);
    SET(body, ConstMethod, _code_size, 32);
    SET(body, ConstMethod, _name_index, 1);
    SET(method, Method, _constMethod, body);
}

uint64_t fake_method(struct fake_jvm *fake, const char *class, const char *name)
{
    uint64_t method = place(fake, NULL, OBJECT);
    method_fill(fake, method, class, name);
    return method;
}

uint64_t fake_bytecode(struct fake_jvm *fake, uint64_t method)
{
    uint64_t body;
    memcpy(&body, field_at(fake, method, "Method", "_constMethod"), sizeof body);
    return body + OBJECT;
}

void fake_replace(struct fake_jvm *fake, uint64_t method, const char *class, const char *name)
{
    counter_raise(fake, fake->unloads);
    method_fill(fake, method, class, name);
}

void fake_replace_class(struct fake_jvm *fake, uint64_t class, const char *name)
{
    counter_raise(fake, fake->unloads);
    SET(class, Klass, _name, symbol_place(fake, name));
}

void fake_move_map(struct fake_jvm *fake, uint64_t map, uint64_t heap_bytes)
{
    SET(fake->heap_object + OBJECT, VirtualSpace, _high_boundary, fake->heap + heap_bytes);
    SET(fake->heap_object + OBJECT + OBJECT, VirtualSpace, _low_boundary, map);
}

void fake_collect(struct fake_jvm *fake)
{
    counter_raise(fake, fake->collections);
}

uint64_t fake_compile(struct fake_jvm *fake, uint64_t outer, uint64_t inner)
{
    uint64_t blob = fake->heap + BLOCK;
    uint64_t code = blob + OBJECT;
    uint8_t bias = fake->is_split;
    struct {
        uint64_t metadata[2];
        int32_t sites[3][SITE / 4];
        uint8_t scopes[5]; /* from offset 1: a caller's offset, and an index into the metadata */
    } data = {{outer, inner},
              {{-1}, {FAKE_OUTER_CALL, 1}, {FAKE_INNER_CALL, 3}},
              {0xff, bias, 1 + bias, 1 + bias, 2 + bias}};
    uint64_t metadata = code + FAKE_CODE_BYTES;
    uint64_t sites = metadata + sizeof data.metadata;
    memcpy(at(fake, metadata), &data, sizeof data);
    *field_at(fake, fake->heap, "HeapBlock::Header", "_used") = true;
    SET(blob, CodeBlob, _name, place_text(fake, "nmethod"));
    SET(blob, CodeBlob, _size, metadata + sizeof data - blob);
    SET(blob, CodeBlob, _frame_size, 6);
    SET(blob, CodeBlob, _frame_complete_offset, 12);
    SET(blob, CodeBlob, _data_offset, metadata - blob);
    SET(blob, nmethod, _method, outer);
    SET(blob, nmethod, _compile_id, counter_raise(fake, fake->compiles));
    if (fake->is_split) {
        SET(blob, CodeBlob, _code_offset, OBJECT);
        SET(blob, CodeBlob, _mutable_data, metadata - 8);
        SET(blob, CodeBlob, _relocation_size, 8);
        SET(blob, nmethod, _immutable_data, sites);
        SET(blob, nmethod, _scopes_data_offset, sizeof data.sites);
        SET(blob, nmethod, _deopt_handler_offset, metadata - 8 - blob);
        return code;
    }
    SET(blob, CodeBlob, _code_begin, code);
    SET(blob, nmethod, _metadata_offset, metadata - blob);
    SET(blob, nmethod, _scopes_pcs_offset, sites - blob);
    SET(blob, nmethod, _dependencies_offset, sites + sizeof data.sites - blob);
    SET(blob, nmethod, _scopes_data_begin, sites + sizeof data.sites);
    SET(blob, nmethod, _deopt_handler_begin, metadata - 8);
    return code;
}

uint64_t fake_stub(struct fake_jvm *fake, const char *name)
{
    uint64_t segment = SEGMENTS - ++fake->stubs * STUB_SEGMENTS;
    for (int i = 0; i < STUB_SEGMENTS; i++)
        *at(fake, fake->map + segment + i) = (uint8_t)i;
    uint64_t block = fake->heap + (segment << SEGMENT_SHIFT);
    uint64_t blob = block + BLOCK;
    *field_at(fake, block, "HeapBlock::Header", "_used") = true;
    SET(blob, CodeBlob, _name, place_text(fake, name));
    SET(blob, CodeBlob, _size, (STUB_SEGMENTS << SEGMENT_SHIFT) - BLOCK);
    SET(blob, CodeBlob, _data_offset, (STUB_SEGMENTS << SEGMENT_SHIFT) - BLOCK);
    SET(blob, CodeBlob, _code_offset, OBJECT);
    SET(blob, CodeBlob, _code_begin, blob + OBJECT);
    if (strcmp(name, "StubRoutines") == 0)
        SET(0, StubRoutines, _call_stub_return_address, blob + OBJECT + FAKE_OUTER_CALL);
    return blob + OBJECT;
}
