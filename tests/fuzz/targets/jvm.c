/* A JVM's memory: its exported tables, code cache, debug records, methods and stacks. */
#include "host/clock.h"
#include "profiler/jvm/java_guide.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/profiler/fake_jvm.h"

enum {
    STACK = FAKE_BASE + FAKE_BYTES / 4 * 3,
    SEED_PATCH_BYTES = 512,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13,
    RIP = 16,
};

struct original {
    struct fake_jvm *fake;
    uint64_t method, class, compiled, interpreter, entry, stub;
};

static const struct original *original_get(bool is_split)
{
    static struct original both[2];
    struct original *own = &both[is_split];
    if (own->fake)
        return own;
    struct fake_jvm *fake = own->fake = fake_jvm_create(1, is_split, NULL);
    own->method = fake_method(fake, "app/Line", "r\xed\xa0\xbd\xed\xb8\x80n");
    own->class = fake_class(fake, "[[Lapp/Line;");
    own->compiled =
        fake_compile(fake, own->method, fake_method(fake, "app/S$$Lambda$7+0x08", "apply"));
    own->interpreter = fake_stub(fake, "Interpreter");
    own->entry = fake_stub(fake, "StubRoutines");
    own->stub = fake_stub(fake, "vtable chunks");
    return own;
}

/* Each patch is an offset of two bytes and a piece. */
static void patches_apply(struct fake_jvm *fake, struct cursor patches)
{
    while (patches.left > 0) {
        size_t offset = cursor_u16(&patches) % fake->used_bytes;
        struct cursor bytes = fuzz_piece(&patches);
        cursor_copy(&bytes, fake->image + offset, MIN(bytes.left, FAKE_BYTES - offset));
    }
}

static bool is_name(struct jvm_name name)
{
    return name.text && strlen(name.text) <= PROFILE_MAX_NAME;
}

/* Five registers, and the stack. Returns how many frames it gives. */
static size_t thread_walk(struct hotspot *jvm, struct cursor thread, bool is_interrupted)
{
    static const unsigned columns[] = {RIP, RSP, RBP, RBX, R13};
    static struct walk walk;
    struct registers registers = {0};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        registers_set(&registers, columns[i], cursor_u64(&thread));
    struct java_guide java = {
        .stack = {jvm, hotspot_instructions(jvm), FUZZ_PID, clock_monotonic_ns()}};
    struct guide guide = java_guide_of(&java);
    struct stack_copy copy = {STACK, thread.next, thread.left};
    walk.count = 0;
    if (guide.owns(guide.context, registers.values[RIP]))
        guide.lead(guide.context,
                   &(struct passage){&copy, true, &registers, is_interrupted, &walk});
    require(walk.count <= UNWIND_MAX_FRAMES);
    for (size_t i = 0; i < walk.count; i++)
        require(is_name((struct jvm_name){walk.frames[i].name.function, 0}));
    return walk.count;
}

static void objects_name(struct hotspot *jvm, const struct original *original)
{
    struct jvm_name class = hotspot_class(jvm, original->class, clock_monotonic_ns());
    require(!class.text || is_name(class));
    struct jvm_name method = hotspot_method(jvm, original->method, 0, clock_monotonic_ns());
    require(!method.text || is_name(method));
    hotspot_allocated_bytes(jvm, original->method);
}

/* A byte of choices, patches for before it is opened and for between two walks, and a thread. */
static bool memory_run(struct cursor input)
{
    /* Kept between inputs as it is between JVMs, since making it would take most of the time. */
    static struct hotspots *all;
    static struct fake_jvm fake;
    uint8_t choices = cursor_u8(&input);
    const struct original *original = original_get(choices & 1);
    fake = *original->fake;
    if (!all)
        all = hotspots_create(fake_jvm_memory(&fake));
    patches_apply(&fake, fuzz_piece(&input));
    struct cursor later = fuzz_piece(&input);
    struct hotspot *jvm;
    struct error err = {""};
    if (!is_taken(hotspot_open(all, FUZZ_PID, FAKE_BASE, &jvm, &err), &err))
        return false;
    size_t frames = 0;
    for (int round = 0; round < 2; round++) {
        hotspots_age(all, clock_monotonic_ns());
        hotspot_presume(jvm);
        frames += thread_walk(jvm, input, choices & 2);
        if (!hotspot_confirm(jvm))
            thread_walk(jvm, input, choices & 2);
        objects_name(jvm, original);
        patches_apply(&fake, later);
        if (choices & 4)
            fake_collect(&fake);
    }
    hotspot_close(jvm);
    return frames > 0;
}

/* From `pc` through a compiled frame and an interpreted one to the entry stub. */
static void thread_put(const struct original *jvm, uint64_t pc, struct buffer *out)
{
    uint64_t bytecode = fake_bytecode(jvm->fake, jvm->method);
    uint64_t registers[] = {pc, STACK, STACK + 4 * 8, jvm->method, bytecode};
    uint64_t stack[36] = {[4] = STACK + 10 * 8,
                          [5] = jvm->compiled + FAKE_OUTER_CALL,
                          [10] = STACK + 22 * 8,
                          [11] = jvm->interpreter + 40,
                          [14] = bytecode,
                          [19] = jvm->method,
                          [21] = STACK + 24 * 8,
                          [22] = STACK + 32 * 8,
                          [23] = jvm->entry + FAKE_OUTER_CALL,
                          [26] = STACK + 34 * 8};
    buffer_append(out, registers, sizeof registers);
    buffer_append(out, stack, sizeof stack);
}

/* Each has a patch that changes nothing, so that a mutation of it changes a real field. */
static void memory_sow(struct seeds *seeds)
{
    size_t used_bytes = original_get(false)->fake->used_bytes;
    for (size_t number = 0; number < used_bytes / SEED_PATCH_BYTES * 2 + 2; number++) {
        const struct original *jvm = original_get(number & 1);
        uint16_t offset = (uint16_t)(number / 2 * SEED_PATCH_BYTES);
        CLEANUP(buffer_deinit) struct buffer patch = {0};
        buffer_append(&patch, &offset, sizeof offset);
        fuzz_put_piece(&patch, jvm->fake->image + offset, SEED_PATCH_BYTES);
        struct buffer seed = {0};
        buffer_append(&seed, &(uint8_t){(uint8_t)number}, 1);
        fuzz_put_piece(&seed, patch.data, patch.size);
        fuzz_put_piece(&seed, NULL, 0);
        const uint64_t starts[] = {jvm->compiled + FAKE_INNER_CALL, jvm->compiled + 4, jvm->stub,
                                   jvm->interpreter + 8, jvm->compiled + FAKE_CODE_BYTES - 8};
        thread_put(jvm, starts[number % ARRAY_SIZE(starts)], &seed);
        seeds_take(seeds, &seed);
    }
}

static const struct fuzz_parser parsers[] = {
    {"memory", memory_run, NULL, memory_sow},
};
FUZZ_TARGET(jvm, parsers);
