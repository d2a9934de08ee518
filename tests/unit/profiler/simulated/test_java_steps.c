/* Made-up stacks, walked with a stand-in for the JVM's tables. */

#include <stdio.h>

#include "profiler/jvm/java_guide.h"
#include "tests/unit/unit.h"

enum {
    CODE = 0x100000,
    BLOB_BYTES = 0x100,
    COMPLETE = 0x10,
    BODY = 0x20,
    SITE = 0x40,
    HANDLER = 0xf0,
    FRAME_BYTES = 48,
    STACK = 0x7000000,
    WORDS = 64,
    METHOD = 0x5000,
    BYTECODE = 0x5100,
    NATIVE = 0x9000,
    RAX = 0,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13,
    RIP = 16,
};

enum blob {
    LEAF,
    MIDDLE,
    OTHER,
    INTERPRETER,
    ENTRY,
    STUB,
    BLOBS
};

#define AT(blob, offset) ((uint64_t)CODE + (blob) * (uint64_t)BLOB_BYTES + (offset))
#define WORD(index) ((uint64_t)STACK + (uint64_t)(index)*8)

struct hotspot {
    uint8_t code[BLOBS * BLOB_BYTES];
    uint64_t stack[WORDS];
    size_t copy_words;
    struct registers registers;
    bool is_unloaded;
    char text[16 * UNWIND_MAX_FRAMES];
};

struct jvm_code hotspot_code_at(struct hotspot *jvm UNUSED, uint64_t address, int64_t time UNUSED)
{
    uint64_t blob = (address - CODE) / BLOB_BYTES;
    if (blob >= BLOBS)
        return (struct jvm_code){0};
    struct jvm_code code = {JVM_CODE_STUB, "copy", AT(blob, 0), .end = AT(blob + 1, 0)};
    if (blob == INTERPRETER || blob == ENTRY)
        code.kind = blob == ENTRY ? JVM_CODE_ENTRY : JVM_CODE_INTERPRETER;
    if (blob > OTHER)
        return code;
    code.kind = JVM_CODE_COMPILED;
    code.frame_complete = AT(blob, COMPLETE);
    code.frame_bytes = FRAME_BYTES;
    code.is_deoptimized = address == AT(blob, HANDLER);
    code.original_pc_bytes = 16;
    return code;
}

size_t hotspot_methods_at(struct hotspot *jvm UNUSED, uint64_t address, bool is_return,
                          int64_t time UNUSED, struct jvm_name *out, size_t capacity)
{
    static const char *const names[] = {"leaf", "middle", "other"};
    uint64_t blob = (address - CODE) / BLOB_BYTES;
    if (blob > OTHER || (is_return && address != AT(blob, SITE)))
        return 0;
    size_t count = 0;
    if (address == AT(MIDDLE, SITE) && capacity > 1)
        out[count++] = (struct jvm_name){"inlined", 9};
    out[count++] = (struct jvm_name){names[blob], blob + 1};
    return count;
}

struct jvm_name hotspot_method(struct hotspot *jvm, uint64_t method, uint64_t bytecode,
                               int64_t time UNUSED)
{
    if (method == METHOD + 8 && !bytecode)
        return (struct jvm_name){"callee", 7};
    bool is_known = !jvm->is_unloaded && method == METHOD && (!bytecode || bytecode == BYTECODE);
    return (struct jvm_name){is_known ? "main" : NULL, 8};
}

const struct jvm_frames *hotspot_frames(const struct hotspot *jvm UNUSED)
{
    static const struct jvm_frames frames = {-3, -8, -1, .entry_return = AT(ENTRY, SITE)};
    return &frames;
}

static int read_code(void *context, pid_t pid UNUSED, const struct memory_piece *piece,
                     size_t count)
{
    const struct hotspot *jvm = context;
    if (count != 1 || piece->address - CODE > sizeof jvm->code - piece->size)
        return -EFAULT;
    memcpy(piece->out, jvm->code + (piece->address - CODE), piece->size);
    return 0;
}

/* The leaf has words 2 to 7, "middle" 8 to 13, "main" has its link at 24, the entry stub at 30. */
static struct hotspot scene(void)
{
    struct hotspot jvm = {.copy_words = WORDS,
                          .stack = {[6] = WORD(24),
                                    [7] = AT(MIDDLE, SITE),
                                    [12] = WORD(24),
                                    [13] = AT(INTERPRETER, SITE),
                                    [16] = BYTECODE,
                                    [21] = METHOD,
                                    [23] = WORD(26),
                                    [24] = WORD(30),
                                    [25] = AT(ENTRY, SITE),
                                    [30] = WORD(40),
                                    [31] = NATIVE}};
    registers_set(&jvm.registers, RBP, WORD(24));
    return jvm;
}

#define PUT_CODE(jvm, address, bytes)                                                              \
    memcpy((jvm).code + ((address)-CODE), bytes, sizeof(bytes) - 1)

static const char *walk_from(struct hotspot *jvm, uint64_t pc, size_t top, bool is_interrupted)
{
    static const char *const ends[] = {[WALK_COPY_TOO_SHORT] = "short",
                                       [WALK_TOO_DEEP] = "deep",
                                       [WALK_JAVA_CHANGED] = "gone",
                                       [WALK_JAVA_UNSURE] = "unsure",
                                       [WALK_JAVA_ON_HEAP] = "heap"};
    struct registers registers = jvm->registers;
    registers_set(&registers, RIP, pc);
    registers_set(&registers, RSP, WORD(top));
    struct stack_copy copy = {WORD(top), (uint8_t *)&jvm->stack[top], (jvm->copy_words - top) * 8};
    struct java_guide java = {.stack = {jvm, {read_code, jvm}}};
    struct guide guide = java_guide_of(&java);
    struct walk walk;
    walk.count = 0;
    bool goes_on =
        guide.lead(&java, &(struct passage){&copy, true, &registers, is_interrupted, &walk});
    char *next = jvm->text;
    for (size_t i = 0; i < walk.count; i++)
        next += sprintf(next, "%s ", walk.frames[i].name.function);
    bool is_back = registers.values[RIP] == NATIVE && registers.values[RSP] == WORD(32) &&
                   registers.values[RBP] == WORD(40);
    sprintf(next, "%s", !goes_on ? ends[walk.end] : is_back ? "native" : "astray");
    return jvm->text;
}

#define CALLERS "inlined middle main native"
#define assert_walk(pc, top, text) ck_assert_str_eq(walk_from(&jvm, pc, top, true), text)

TEST(compiled_inlined_and_interpreted_frames_lead_back_to_native_code)
{
    struct hotspot jvm = scene();
    assert_walk(AT(LEAF, BODY), 2, "leaf " CALLERS);
    jvm.registers.known = 0; /* as in a thread that is blocked */
    ck_assert_str_eq(walk_from(&jvm, AT(LEAF, SITE), 2, false), "leaf " CALLERS);
}

TEST(a_method_is_left_from_each_instruction_of_its_prologue_and_epilogue)
{
    struct hotspot jvm = scene();
    PUT_CODE(jvm, AT(LEAF, 0), "\x55\x48\x83\xec\x20");
    PUT_CODE(jvm, AT(LEAF, 0x80),
             "\x48\x83\xc4\x20\x5d\x49\x3b\x67\x28\x0f\x87\x01\x01\x01\x01\xc3");
    static const size_t tops[][2] = {{0, 7},    {1, 6},    {5, 2},    {0x80, 2},
                                     {0x84, 6}, {0x85, 7}, {0x89, 7}, {0x8f, 7}};
    for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
        assert_walk(AT(LEAF, tops[i][0]), tops[i][1], "leaf " CALLERS);
}

TEST(an_old_return_address_in_a_frame_makes_no_caller)
{
    struct hotspot jvm = scene();
    jvm.stack[2] = jvm.stack[3] = AT(OTHER, SITE);
    assert_walk(AT(LEAF, BODY), 2, "leaf " CALLERS);
    jvm.stack[7] = AT(OTHER, BODY);
    assert_walk(AT(LEAF, BODY), 2, "leaf unsure");
}

TEST(a_deoptimised_frame_keeps_its_methods)
{
    struct hotspot jvm = scene();
    jvm.stack[7] = AT(MIDDLE, HANDLER);
    jvm.stack[10] = AT(MIDDLE, SITE);
    assert_walk(AT(LEAF, BODY), 2, "leaf " CALLERS);
    jvm.stack[10] = AT(OTHER, SITE);
    assert_walk(AT(LEAF, BODY), 2, "leaf unsure");
}

TEST(an_interpreter_that_has_no_frame_yet_does_not_skip_compiled_callers)
{
    struct hotspot jvm = scene();
    assert_walk(AT(INTERPRETER, BODY), 14, "main native");
    assert_walk(AT(INTERPRETER, BODY), 13, "main native");
    assert_walk(AT(INTERPRETER, BODY), 5, "Interpreter unsure");
    registers_set(&jvm.registers, R13, WORD(8));
    registers_set(&jvm.registers, RBX, METHOD + 8);
    assert_walk(AT(INTERPRETER, BODY), 7, "callee " CALLERS);
    registers_set(&jvm.registers, RAX, AT(MIDDLE, SITE));
    assert_walk(AT(INTERPRETER, BODY), 3, "callee " CALLERS);
}

TEST(a_stub_is_left_with_or_without_a_frame)
{
    struct hotspot jvm = scene();
    assert_walk(AT(STUB, BODY), 7, "copy " CALLERS);
    registers_set(&jvm.registers, RBP, WORD(6));
    assert_walk(AT(STUB, BODY), 3, "copy " CALLERS);
    /* A call that the JVM has not recorded counts only if it goes to this stub. */
    jvm.stack[7] = AT(MIDDLE, BODY);
    assert_walk(AT(STUB, BODY), 3, "copy unsure");
    jvm.code[AT(MIDDLE, BODY - 5) - CODE] = 0xe8;
    memcpy(&jvm.code[AT(MIDDLE, BODY - 4) - CODE], &(int32_t){AT(STUB, 0) - AT(MIDDLE, BODY)}, 4);
    assert_walk(AT(STUB, BODY), 3, "copy middle main native");
}

TEST(a_java_walk_says_why_it_ended)
{
    struct hotspot jvm = scene();
    jvm.copy_words = 20;
    assert_walk(AT(LEAF, BODY), 2, "leaf inlined middle short");
    jvm.copy_words = WORDS;
    jvm.is_unloaded = true;
    assert_walk(AT(LEAF, BODY), 2, "leaf inlined middle gone");
    jvm.stack[13] = AT(STUB, 0);
    assert_walk(AT(LEAF, BODY), 2, "leaf inlined middle heap");
}

TEST(a_walk_of_any_stack_ends)
{
    uint64_t seed = 8;
    for (int round = 0; round < 3000; round++) {
        struct hotspot jvm = scene();
        for (int i = 0; i < 12; i++) {
            uint64_t number = unit_random(&seed);
            const uint64_t values[] = {WORD(number / 8 % WORDS), AT(number / 8 % BLOBS, SITE),
                                       METHOD, number};
            jvm.stack[unit_random(&seed) % 32] = values[number % 4];
        }
        uint64_t pc = CODE + unit_random(&seed) % sizeof jvm.code;
        ck_assert_ptr_null(strstr(walk_from(&jvm, pc, unit_random(&seed) % 16, round % 2), "deep"));
    }
}
