/* Where a JVM keeps things, from the tables that it exports for debuggers. */
#pragma once

#include "profiler/jvm/peek.h"

/* Each is a field's offset, a static field's address, a type's size or a constant. */
enum vm_fact {
    VM_CODE_HEAPS,
    VM_ARRAY_LENGTH,
    VM_ARRAY_DATA,
    VM_HEAP_MEMORY,
    VM_HEAP_MAP,
    VM_HEAP_SHIFT,
    VM_SPACE_BEGIN,
    VM_SPACE_END,
    VM_BLOCK_BYTES,
    VM_BLOCK_USED,
    VM_BLOB_NAME,
    VM_BLOB_SIZE,
    VM_BLOB_FRAME_WORDS,
    VM_BLOB_FRAME_COMPLETE,
    VM_BLOB_DATA_OFFSET,
    VM_BLOB_CODE_BEGIN,
    VM_BLOB_CODE_OFFSET,
    VM_BLOB_MUTABLE_DATA,
    VM_BLOB_RELOCATION_BYTES,
    VM_NMETHOD_METHOD,
    VM_NMETHOD_ID,
    VM_NMETHOD_SWEEP_MARK,
    VM_NMETHOD_ORIGINAL_PC,
    VM_NMETHOD_SITES_OFFSET,
    VM_NMETHOD_DEPENDENCIES_OFFSET,
    VM_NMETHOD_METADATA_OFFSET,
    VM_NMETHOD_IMMUTABLE_DATA,
    VM_NMETHOD_SCOPES_BEGIN,
    VM_NMETHOD_SCOPES_OFFSET,
    VM_NMETHOD_HANDLER_BEGIN,
    VM_NMETHOD_HANDLER_OFFSET,
    VM_NMETHOD_HANDLE_HANDLER_BEGIN,
    VM_NMETHOD_HANDLE_HANDLER_OFFSET,
    VM_SITE_BYTES,
    VM_SITE_PC,
    VM_SITE_SCOPE,
    VM_METHOD_BODY,
    VM_BODY_BYTES,
    VM_BODY_POOL,
    VM_BODY_CODE_BYTES,
    VM_BODY_NAME_INDEX,
    VM_POOL_BYTES,
    VM_POOL_CLASS,
    VM_POOL_LENGTH,
    VM_CLASS_NAME,
    VM_CLASS_LOADER,
    VM_SYMBOL_LENGTH,
    VM_SYMBOL_TEXT,
    VM_ENTRY_RETURN,
    VM_INTERPRETER_CODE,
    VM_SENDER_SP_SLOT,
    VM_LAST_SP_SLOT,
    VM_COUNTERS,
    VM_COUNTERS_FIRST,
    VM_COUNTERS_COUNT,
    VM_COUNTER_BYTES,
    VM_COUNTER_NAME,
    VM_COUNTER_VALUE,
    VM_THREAD_ALLOCATED,
    VM_JAVA_HEAP,
    VM_COLLECTIONS,
    VM_ARCHIVE_BEGIN,
    VM_ARCHIVE_END,
    VM_FACTS,
};

struct vm_layout {
    uint64_t values[VM_FACTS];
    uint8_t widths[VM_FACTS]; /* of a field, in bytes; 0 if the JVM does not have the fact */
};

/* -EAGAIN if the library has yet to be set up. */
int vm_layout_read(struct peek *peek, uint64_t library, struct vm_layout *out, struct error *err);

static inline bool vm_has(const struct vm_layout *layout, enum vm_fact fact)
{
    return layout->widths[fact];
}

/* A field of the object at `object`, which is 0 for a static one. 0 if there is no such field. */
static inline uint64_t vm_field(struct peek *peek, const struct vm_layout *layout, uint64_t object,
                                enum vm_fact field)
{
    return peek_number(peek, object + layout->values[field], layout->widths[field]);
}
