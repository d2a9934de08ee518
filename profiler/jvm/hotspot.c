#include "base/cleanup.h"
#include "base/macros.h"
#include "profiler/jvm/inside.h"

enum {
    /* The tables give an interpreted frame's first slots, and the others follow in fixed order. */
    METHOD_BELOW_LAST_SP = 1,
    BYTECODE_BELOW_LAST_SP = 6,
};

static void names_reset(struct hotspots *all)
{
    map_deinit(&all->names_by_key);
    all->names_by_key = MAP_OF(uint32_t, NAMES_MAX);
    all->name_bytes = 1;
}

struct hotspots *hotspots_create(struct jvm_memory memory)
{
    struct hotspots *all = calloc(1, sizeof *all);
    if (!all)
        return NULL;
    all->peek.memory = memory;
    all->batch = 1;
    names_reset(all);
    if (memo_init(&all->starts, 16384, sizeof(struct known_start)) &&
        memo_init(&all->blobs, 4096, sizeof(struct blob)) &&
        memo_init(&all->sites, 16384, sizeof(struct known_site)) &&
        memo_init(&all->scopes, 16384, sizeof(struct known_scope)) &&
        memo_init(&all->methods, 8192, sizeof(struct known_method)) &&
        memo_init(&all->loaders, 1024, sizeof(struct known_loader)) &&
        memo_init(&all->blocks, 512, PEEK_BLOCK_BYTES) && (all->names = malloc(NAMES_BYTES)))
        return all;
    hotspots_destroy(all);
    return NULL;
}

void hotspots_destroy(struct hotspots *all)
{
    if (!all)
        return;
    memo_deinit(&all->starts);
    memo_deinit(&all->blobs);
    memo_deinit(&all->sites);
    memo_deinit(&all->scopes);
    memo_deinit(&all->methods);
    memo_deinit(&all->loaders);
    memo_deinit(&all->blocks);
    map_deinit(&all->names_by_key);
    free(all->names);
    free(all);
}

void hotspots_age(struct hotspots *all, int64_t now_ns)
{
    all->batch++;
    all->hops = 0;
    all->now_ns = now_ns;
    /* Early, so that a batch finds room for its new names. */
    if (all->name_bytes < NAMES_BYTES / 4 * 3 && all->names_by_key.count < NAMES_MAX / 4 * 3)
        return;
    names_reset(all);
    memo_clear(&all->blobs);
    memo_clear(&all->scopes);
    memo_clear(&all->methods);
    memo_clear(&all->loaders);
}

uint64_t hotspots_dropped(const struct hotspots *all)
{
    return all->starts.dropped + all->blobs.dropped + all->sites.dropped + all->scopes.dropped +
           all->methods.dropped + all->loaders.dropped + all->blocks.dropped;
}

static bool heaps_read(struct hotspot *jvm)
{
    const uint64_t *facts = jvm->layout.values;
    uint64_t array = jvm_field(jvm, 0, VM_CODE_HEAPS);
    uint64_t count = jvm_field(jvm, array, VM_ARRAY_LENGTH);
    uint64_t items = jvm_field(jvm, array, VM_ARRAY_DATA);
    jvm->heap_count = MIN(count, MOST_HEAPS);
    for (size_t i = 0; i < jvm->heap_count; i++) {
        uint64_t heap = peek_word(&jvm->all->peek, items + i * sizeof heap);
        jvm->heaps[i] = (struct code_heap){
            jvm_field(jvm, heap + facts[VM_HEAP_MEMORY], VM_SPACE_BEGIN),
            jvm_field(jvm, heap + facts[VM_HEAP_MEMORY], VM_SPACE_END),
            jvm_field(jvm, heap + facts[VM_HEAP_MAP], VM_SPACE_BEGIN),
            (unsigned)jvm_field(jvm, heap, VM_HEAP_SHIFT) % 32,
        };
    }
    return count > 0 && jvm->all->peek.status == 0;
}

static struct jvm_frames frames_read(struct hotspot *jvm)
{
    const uint64_t *facts = jvm->layout.values;
    int last_sp_slot = (int16_t)facts[VM_LAST_SP_SLOT];
    return (struct jvm_frames){
        .interpreter_method_slot = last_sp_slot - METHOD_BELOW_LAST_SP,
        .interpreter_bytecode_slot = last_sp_slot - BYTECODE_BELOW_LAST_SP,
        .interpreter_sender_sp_slot = (int8_t)facts[VM_SENDER_SP_SLOT],
        .entry_return = jvm_field(jvm, 0, VM_ENTRY_RETURN),
    };
}

int hotspot_open(struct hotspots *all, pid_t pid, uint64_t library, struct hotspot **out,
                 struct error *err)
{
    CLEANUP(free) struct hotspot *jvm = calloc(1, sizeof *jvm);
    if (!jvm)
        return error_no_memory(err);
    *jvm = (struct hotspot){.all = all, .pid = pid, .salt = hash_mix(++all->serial)};
    peek_begin(&all->peek, pid);
    int status = vm_layout_read(&all->peek, library, &jvm->layout, err);
    if (status < 0)
        return status;
    jvm->frames = frames_read(jvm);
    if (!jvm->frames.entry_return || !jvm_field(jvm, 0, VM_INTERPRETER_CODE) || !heaps_read(jvm))
        return error_set(err, -EAGAIN, "it has yet to start");
    jvm->archive_begin = jvm_field(jvm, 0, VM_ARCHIVE_BEGIN);
    jvm->archive_end = jvm_field(jvm, 0, VM_ARCHIVE_END);
    hotspot_refresh(jvm); /* or what was unloaded long ago would cast doubt on later samples */
    *out = TAKE(jvm);
    return 0;
}

void hotspot_close(struct hotspot *jvm)
{
    free(jvm);
}

int64_t hotspot_allocated_bytes(struct hotspot *jvm, uint64_t thread)
{
    if (!vm_has(&jvm->layout, VM_THREAD_ALLOCATED))
        return -1;
    peek_begin(&jvm->all->peek, jvm->pid);
    int64_t bytes = (int64_t)jvm_field(jvm, thread, VM_THREAD_ALLOCATED);
    return jvm->all->peek.status == 0 ? bytes : -1;
}

const struct jvm_frames *hotspot_frames(const struct hotspot *jvm)
{
    return &jvm->frames;
}
