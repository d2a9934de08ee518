#include "profiler/jvm/layout.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "profiler/jvm/exports.h"

enum {
    MOST_ROWS = 8192,
    NAME_BYTES = 64,
};

static const struct {
    const char *type;
    const char *field; /* empty for a type's size, or a constant */
    bool is_optional;
} facts[VM_FACTS] = {
    [VM_CODE_HEAPS] = {"CodeCache", "_heaps"},
    [VM_ARRAY_LENGTH] = {"GrowableArrayBase", "_len"},
    [VM_ARRAY_DATA] = {"GrowableArray<int>", "_data"},
    [VM_HEAP_MEMORY] = {"CodeHeap", "_memory"},
    [VM_HEAP_MAP] = {"CodeHeap", "_segmap"},
    [VM_HEAP_SHIFT] = {"CodeHeap", "_log2_segment_size"},
    [VM_SPACE_BEGIN] = {"VirtualSpace", "_low_boundary"},
    [VM_SPACE_END] = {"VirtualSpace", "_high_boundary"},
    [VM_BLOCK_BYTES] = {"HeapBlock", ""},
    [VM_BLOCK_USED] = {"HeapBlock::Header", "_used"},
    [VM_BLOB_NAME] = {"CodeBlob", "_name"},
    [VM_BLOB_SIZE] = {"CodeBlob", "_size"},
    [VM_BLOB_FRAME_WORDS] = {"CodeBlob", "_frame_size"},
    [VM_BLOB_FRAME_COMPLETE] = {"CodeBlob", "_frame_complete_offset"},
    [VM_BLOB_DATA_OFFSET] = {"CodeBlob", "_data_offset"},
    [VM_BLOB_CODE_BEGIN] = {"CodeBlob", "_code_begin", true},
    [VM_BLOB_CODE_OFFSET] = {"CodeBlob", "_code_offset", true},
    [VM_BLOB_MUTABLE_DATA] = {"CodeBlob", "_mutable_data", true},
    [VM_BLOB_RELOCATION_BYTES] = {"CodeBlob", "_relocation_size", true},
    [VM_NMETHOD_METHOD] = {"nmethod", "_method"},
    [VM_NMETHOD_ID] = {"nmethod", "_compile_id"},
    [VM_NMETHOD_SWEEP_MARK] = {"nmethod", "_stack_traversal_mark", true},
    [VM_NMETHOD_ORIGINAL_PC] = {"nmethod", "_orig_pc_offset"},
    [VM_NMETHOD_SITES_OFFSET] = {"nmethod", "_scopes_pcs_offset"},
    [VM_NMETHOD_DEPENDENCIES_OFFSET] = {"nmethod", "_dependencies_offset", true},
    [VM_NMETHOD_METADATA_OFFSET] = {"nmethod", "_metadata_offset", true},
    [VM_NMETHOD_IMMUTABLE_DATA] = {"nmethod", "_immutable_data", true},
    [VM_NMETHOD_SCOPES_BEGIN] = {"nmethod", "_scopes_data_begin", true},
    [VM_NMETHOD_SCOPES_OFFSET] = {"nmethod", "_scopes_data_offset", true},
    [VM_NMETHOD_HANDLER_BEGIN] = {"nmethod", "_deopt_handler_begin", true},
    [VM_NMETHOD_HANDLER_OFFSET] = {"nmethod", "_deopt_handler_offset", true},
    [VM_NMETHOD_HANDLE_HANDLER_BEGIN] = {"nmethod", "_deopt_mh_handler_begin", true},
    [VM_NMETHOD_HANDLE_HANDLER_OFFSET] = {"nmethod", "_deopt_mh_handler_offset", true},
    [VM_SITE_BYTES] = {"PcDesc", ""},
    [VM_SITE_PC] = {"PcDesc", "_pc_offset"},
    [VM_SITE_SCOPE] = {"PcDesc", "_scope_decode_offset"},
    [VM_METHOD_BODY] = {"Method", "_constMethod"},
    [VM_BODY_BYTES] = {"ConstMethod", ""},
    [VM_BODY_POOL] = {"ConstMethod", "_constants"},
    [VM_BODY_CODE_BYTES] = {"ConstMethod", "_code_size"},
    [VM_BODY_NAME_INDEX] = {"ConstMethod", "_name_index"},
    [VM_POOL_BYTES] = {"ConstantPool", ""},
    [VM_POOL_CLASS] = {"ConstantPool", "_pool_holder"},
    [VM_POOL_LENGTH] = {"ConstantPool", "_length"},
    [VM_CLASS_NAME] = {"Klass", "_name"},
    [VM_CLASS_LOADER] = {"Klass", "_class_loader_data"},
    [VM_SYMBOL_LENGTH] = {"Symbol", "_length"},
    [VM_SYMBOL_TEXT] = {"Symbol", "_body"},
    [VM_ENTRY_RETURN] = {"StubRoutines", "_call_stub_return_address"},
    [VM_INTERPRETER_CODE] = {"AbstractInterpreter", "_code"},
    [VM_SENDER_SP_SLOT] = {"frame::interpreter_frame_sender_sp_offset", ""},
    [VM_LAST_SP_SLOT] = {"frame::interpreter_frame_last_sp_offset", ""},
    [VM_COUNTERS] = {"PerfMemory", "_prologue", true},
    [VM_COUNTERS_FIRST] = {"PerfDataPrologue", "entry_offset", true},
    [VM_COUNTERS_COUNT] = {"PerfDataPrologue", "num_entries", true},
    [VM_COUNTER_BYTES] = {"PerfDataEntry", "entry_length", true},
    [VM_COUNTER_NAME] = {"PerfDataEntry", "name_offset", true},
    [VM_COUNTER_VALUE] = {"PerfDataEntry", "data_offset", true},
    [VM_JAVA_HEAP] = {"Universe", "_collectedHeap", true},
    [VM_COLLECTIONS] = {"CollectedHeap", "_total_collections", true},
    [VM_ARCHIVE_BEGIN] = {"MetaspaceObj", "_shared_metaspace_base", true},
    [VM_ARCHIVE_END] = {"MetaspaceObj", "_shared_metaspace_top", true},
    [VM_THREAD_ALLOCATED] = {"Thread", "_allocated_bytes", true},
};

struct reading {
    struct peek *peek;
    struct exports exports;
    struct vm_layout *layout;
    bool lacks_export;
};

static uint64_t exported(struct reading *reading, const char *table, const char *suffix)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix);
    uint64_t address = exports_find(reading->peek, &reading->exports, name);
    reading->lacks_export |= !address;
    return address ? peek_word(reading->peek, address) : 0;
}

/* False, with an empty name, at the null pointer that ends a table. */
static bool name_read(struct peek *peek, uint64_t pointer_at, char *out)
{
    uint64_t address = peek_word(peek, pointer_at);
    out[0] = 0;
    if (address)
        peek_text(peek, address, out, NAME_BYTES);
    return out[0];
}

static uint8_t width_of(const char *type)
{
    if (strcmp(type, "bool") == 0)
        return 1;
    if (strcmp(type, "u2") == 0 || text_ends_with(type, "int16_t") || text_ends_with(type, "short"))
        return 2;
    return text_ends_with(type, "int") || text_ends_with(type, "int32_t") ? 4 : 8;
}

static void note(struct vm_layout *layout, const char *type, const char *field, uint64_t value,
                 uint8_t width)
{
    for (size_t i = 0; i < VM_FACTS; i++) {
        if (facts[i].type[0] == type[0] && strcmp(facts[i].type, type) == 0 &&
            strcmp(facts[i].field, field) == 0) {
            layout->values[i] = value;
            layout->widths[i] = width;
        }
    }
}

static void fields_read(struct reading *reading)
{
    struct peek *peek = reading->peek;
    uint64_t row = exported(reading, "Struct", "s");
    uint64_t stride = exported(reading, "Struct", "EntryArrayStride");
    uint64_t type_at = exported(reading, "Struct", "EntryTypeNameOffset");
    uint64_t field_at = exported(reading, "Struct", "EntryFieldNameOffset");
    uint64_t kind_at = exported(reading, "Struct", "EntryTypeStringOffset");
    uint64_t static_at = exported(reading, "Struct", "EntryIsStaticOffset");
    uint64_t offset_at = exported(reading, "Struct", "EntryOffsetOffset");
    uint64_t address_at = exported(reading, "Struct", "EntryAddressOffset");
    char type[NAME_BYTES];
    for (int i = 0; row && i < MOST_ROWS && name_read(peek, row + type_at, type);
         i++, row += stride) {
        char field[NAME_BYTES];
        char kind[NAME_BYTES];
        name_read(peek, row + field_at, field);
        name_read(peek, row + kind_at, kind);
        uint64_t value_at = peek_int(peek, row + static_at) ? address_at : offset_at;
        /* Until JDK 23, some of an nmethod's fields were its base class's. */
        note(reading->layout, strcmp(type, "CompiledMethod") == 0 ? "nmethod" : type, field,
             peek_word(peek, row + value_at), width_of(kind));
    }
}

static void numbers_read(struct reading *reading, const char *table, const char *name_column,
                         const char *value_column)
{
    uint64_t row = exported(reading, table, "s");
    uint64_t stride = exported(reading, table, "EntryArrayStride");
    uint64_t name_at = exported(reading, table, name_column);
    uint64_t value_at = exported(reading, table, value_column);
    char name[NAME_BYTES];
    for (int i = 0; row && i < MOST_ROWS && name_read(reading->peek, row + name_at, name);
         i++, row += stride)
        note(reading->layout, name, "", (uint64_t)peek_int(reading->peek, row + value_at), 4);
}

/* What is optional is so because there are two forms of it, and one must be there. */
static int layout_check(const struct vm_layout *layout, struct error *err)
{
    static const enum vm_fact either[][2] = {
        {VM_BLOB_CODE_BEGIN, VM_BLOB_CODE_OFFSET},
        {VM_NMETHOD_METADATA_OFFSET, VM_BLOB_MUTABLE_DATA},
        {VM_NMETHOD_DEPENDENCIES_OFFSET, VM_NMETHOD_IMMUTABLE_DATA},
        {VM_NMETHOD_SCOPES_BEGIN, VM_NMETHOD_SCOPES_OFFSET},
        {VM_NMETHOD_HANDLER_BEGIN, VM_NMETHOD_HANDLER_OFFSET},
    };
    for (enum vm_fact fact = 0; fact < VM_FACTS; fact++) {
        bool is_needed = !facts[fact].is_optional;
        for (size_t i = 0; i < ARRAY_SIZE(either); i++)
            is_needed |= either[i][1] == fact && !vm_has(layout, either[i][0]);
        if (is_needed && !vm_has(layout, fact))
            return error_set(err, -ENOTSUP, "its tables lack %s%s%s", facts[fact].type,
                             facts[fact].field[0] ? "::" : "", facts[fact].field);
    }
    return 0;
}

int vm_layout_read(struct peek *peek, uint64_t library, struct vm_layout *out, struct error *err)
{
    *out = (struct vm_layout){0};
    struct reading reading = {.peek = peek, .layout = out};
    reading.lacks_export = !exports_open(peek, library, &reading.exports);
    if (!reading.lacks_export) {
        fields_read(&reading);
        numbers_read(&reading, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
        numbers_read(&reading, "IntConstant", "EntryNameOffset", "EntryValueOffset");
    }
    if (peek->status == -EFAULT)
        return error_set(err, -EAGAIN, "its library is still being loaded");
    if (peek->status < 0)
        return error_set(err, peek->status, "cannot read its memory, which takes CAP_SYS_PTRACE");
    if (reading.lacks_export)
        return error_set(err, -ENOTSUP, "it does not export HotSpot's tables (gHotSpotVMStructs)");
    return layout_check(out, err);
}
