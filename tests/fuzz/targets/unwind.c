/* Unwind rules: `.eh_frame` and its index, the steps that they lead to, and machine code. */
#include <sys/stat.h>

#include "profiler/unwind/expression.h"
#include "profiler/unwind/frame_size.h"
#include "profiler/unwind/lookup.h"
#include "profiler/unwind/step.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/profiler/planted_code.h"

enum {
    IS_ARM = 1,
    IS_BY_STACK_POINTER = 2,
    LACKS_HEADER = 4,
    LACKS_TABLE = 8,
    IS_SIGNAL_FRAME = 16,
    HEADER_BYTES = 640, /* of a planted file; zeros follow, up to its PLT */
    PLT_BYTES = 64,
    WORDS = 32,
};

/* Every register and every word of the stack points into the stack. */
static void thread_make(uint64_t words[WORDS], struct registers *out)
{
    for (size_t i = 0; i < WORDS; i++)
        words[i] = STACK + 8 * (i + 2);
    for (unsigned column = 0; column < MACHINE_COLUMNS; column++)
        registers_set(out, column, STACK + 8 * (column % 7));
}

static void rule_try(const struct machine *machine, const struct rule *rule)
{
    require(rule->count <= MACHINE_COLUMNS && rule->expression_bytes <= RULE_MAX_EXPRESSION_BYTES);
    for (size_t i = 0; i < rule->count; i++) {
        struct place place = rule->saved[i];
        require(place.column < MACHINE_COLUMNS);
        require(!place_has_expression(place) ||
                (uint64_t)place.value + place.operand <= rule->expression_bytes);
    }
    uint64_t words[WORDS];
    struct registers frame = {0}, caller;
    thread_make(words, &frame);
    struct stack_copy stack = {STACK, (const uint8_t *)words, sizeof words};
    if (rule->kind == RULE_NONE)
        step_by_frame_pointer(machine, &stack, &frame, &caller);
    else if (rule->kind != RULE_OUTERMOST &&
             step_by_rule(machine, rule, &stack, &frame, &caller) == FOUND)
        require(registers_know(&caller, machine->address_column));
}

/* The rows follow each other, and one of them is that of the offset. */
static bool rows_check(const struct rule_lookup *lookup)
{
    const struct rule_rows *rows = lookup->rows;
    const struct rule *own = NULL;
    require(rows->count <= RULE_ROWS_MAX);
    for (size_t i = 0; i < rows->count; i++) {
        require(rows->spans[i].start < rows->spans[i].end && rows->spans[i].end <= UINT32_MAX);
        require(i == 0 || rows->spans[i - 1].end == rows->spans[i].start);
        rule_try(&lookup->machine, &rows->rules[i].rule);
        if (span_holds(rows->spans[i], lookup->offset))
            own = &rows->rules[i].rule;
    }
    require(own);
    return own->kind != RULE_NONE;
}

static bool file_look_up(struct cursor file, uint8_t choices, uint32_t offset)
{
    struct stat info;
    fuzz_write("binary", file);
    require(stat("binary", &info) == 0);
    struct machine machine =
        choices & IS_ARM ? machine_arm64((UINT64_C(1) << 48) - 1) : machine_x86_64();
    struct wanted_file wanted = {"binary", {.device = info.st_dev, .inode = info.st_ino}};
    struct rule_lookup *lookup = rule_lookup_create(&machine, &wanted);
    lookup->offset = offset;
    lookup->is_by_stack_pointer = choices & IS_BY_STACK_POINTER;
    rule_lookup_run(lookup);
    bool has_rule = lookup->status == 0 && rows_check(lookup);
    rule_lookup_destroy(lookup);
    return has_rule;
}

/* A byte of choices, an offset, and a file without the zeros before and after its PLT. */
static bool file_run(struct cursor input)
{
    static const char zeros[CODE];
    uint8_t choices = cursor_u8(&input);
    uint32_t offset = cursor_u16(&input);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    const size_t parts[][2] = {{HEADER_BYTES, PLT}, {PLT_BYTES, CODE}};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        size_t size = MIN(parts[i][0], input.left);
        buffer_append(&file, cursor_bytes(&input, size), size);
        buffer_append(&file, zeros, parts[i][1] - file.size);
    }
    buffer_append(&file, input.next, input.left);
    return file_look_up(cursor_over(file.data, file.size), choices, offset);
}

static void function_plant(struct planted_function function, uint8_t choices, struct buffer *out)
{
    function.is_signal_frame = choices & IS_SIGNAL_FRAME;
    struct planted_function functions[] = {function, {.code = function.code}};
    planted_file_build(
        &(struct planted_file){functions, ARRAY_SIZE(functions), choices & IS_ARM,
                               choices & LACKS_HEADER, choices & LACKS_TABLE,
                               .plt = {function.code.data, MIN(function.code.size, PLT_BYTES)}},
        out);
}

/* A byte of choices, an offset, a function's code as a piece, and its rules. */
static bool function_run(struct cursor input)
{
    uint8_t choices = cursor_u8(&input), offset = cursor_u8(&input);
    struct cursor code = fuzz_piece(&input);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    function_plant(
        (struct planted_function){{(const char *)input.next, input.left},
                                  {(const char *)code.next, MIN(code.left, FUNCTION_BYTES)}},
        choices, &file);
    return file_look_up(cursor_over(file.data, file.size), choices, CODE + offset);
}

#define FRAMED_CODE "\x55\x48\x89\xe5\x53\x48\x83\xec\x18\xe8\0\0\0\0\x48\x83\xc4\x18\x5b\x5d\xc3"

static const struct planted_function samples[] = {
    {{"\x41\x0e\x10\x86\2\x43\x0d\6\x0a\x50\x0c\7\x08\x41\x0b", 15}, {FRAMED_CODE, 21}},
    {{"\x0f\3\x77\x08\6\x10\6\2\x76\0\x16\3\2\x31\x22\x09\x0c\1", 18},
     {"\xff\x25\2\0\0\0\x68\0\0\0\0\xe9\xe0\xff\xff\xff", 16}},
    {{"\x44\x0e\x10\x9d\2\x9e\1\x2d\x48\x07\x1e", 11}, {"\x48\xc7\xc0\x0f\0\0\0\x0f\5", 9}},
};

static void file_sow(struct seeds *seeds, size_t sample, uint8_t choices, uint16_t offset)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};
    function_plant(samples[sample], choices, &file);
    struct buffer seed = {0};
    buffer_append(&seed, &choices, 1);
    buffer_append(&seed, &offset, sizeof offset);
    buffer_append(&seed, file.data, HEADER_BYTES);
    buffer_append(&seed, file.data + PLT, PLT_BYTES);
    buffer_append(&seed, file.data + CODE, file.size - CODE);
    seeds_take(seeds, &seed);
}

static void files_sow(struct seeds *seeds)
{
    file_sow(seeds, 0, IS_BY_STACK_POINTER, CODE + 10);
    file_sow(seeds, 0, LACKS_HEADER, CODE + 10);
    file_sow(seeds, 1, LACKS_TABLE | IS_SIGNAL_FRAME, CODE + 10);
    file_sow(seeds, 1, 0, PLT + 6);
    file_sow(seeds, 2, IS_ARM, CODE + 6);
    file_sow(seeds, 2, 0, CODE + FUNCTION_BYTES);
}

static void functions_sow(struct seeds *seeds)
{
    static const uint8_t choices[] = {IS_BY_STACK_POINTER, IS_SIGNAL_FRAME, IS_ARM};
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        struct buffer seed = {0};
        buffer_append(&seed, (uint8_t[]){choices[i], i == 2 ? 6 : 10}, 2);
        fuzz_put_piece(&seed, samples[i].code.data, samples[i].code.size);
        buffer_append(&seed, samples[i].rules.data, samples[i].rules.size);
        seeds_take(seeds, &seed);
    }
}

static bool expression_run(struct cursor input)
{
    uint64_t words[WORDS], value;
    struct registers frame = {0};
    thread_make(words, &frame);
    struct stack_copy stack = {STACK, (const uint8_t *)words, sizeof words};
    return expression_evaluate(input, &frame, &stack, input.left & 1 ? words : NULL, &value) ==
           FOUND;
}

/* An offset, and x86-64 code. */
static bool code_run(struct cursor input)
{
    size_t offset = cursor_u8(&input);
    return offset < input.left && frame_size_at(input.next, input.left, offset) >= 0;
}

/* A byte of choices, two functions' rules as pieces, and a stack. It is walked twice. */
static bool walk_run(struct cursor input)
{
    uint8_t choices = cursor_u8(&input);
    struct planted_function functions[3] = {0};
    for (size_t i = 0; i < 2; i++) {
        struct cursor rules = fuzz_piece(&input);
        functions[i].rules = (struct bytes){(const char *)rules.next, rules.left};
    }
    functions[1].is_signal_frame = choices & IS_SIGNAL_FRAME;
    CLEANUP(scene_destroy)
    struct scene *scene = scene_create(
        &(struct planted_file){functions, ARRAY_SIZE(functions), choices & IS_ARM, .build_id = 1});
    scene->registers[scene->machine.frame_column] = STACK;
    scene->registers[scene->machine.return_column] = address_in(1, 20);
    scene->copy_bytes = MIN(input.left, sizeof scene->stack);
    cursor_copy(&input, scene->stack, scene->copy_bytes);
    CLEANUP(free) char *first = strdup(scene_walk(scene, address_in(0, 10)));
    require(scene->walk.count >= 1 && scene->walk.count <= UNWIND_MAX_FRAMES);
    for (size_t i = 1; i < scene->walk.count; i++) {
        const struct walked_frame *frame = &scene->walk.frames[i];
        require(frame->mapping->start <= frame->address && frame->address < frame->mapping->end);
    }
    /* Now the rules come from the cache. */
    require(strcmp(first, scene_walk(scene, address_in(0, 10))) == 0);
    return scene->walk.count > 1;
}

static void walks_sow(struct seeds *seeds)
{
    const uint64_t stack[] = {STACK + 16, address_in(1, 10), STACK + 32, address_in(2, 10),
                              STACK + 48, JIT + 10,          0,          address_in(0, 10)};
    for (int choices = 0; choices <= IS_ARM; choices++) {
        struct bytes rules = samples[choices & IS_ARM ? 2 : 0].rules;
        struct buffer seed = {0};
        buffer_append(&seed, &(uint8_t){(uint8_t)choices}, 1);
        fuzz_put_piece(&seed, rules.data, choices & IS_ARM ? 7 : rules.size);
        fuzz_put_piece(&seed, rules.data, rules.size);
        buffer_append(&seed, stack, sizeof stack);
        seeds_take(seeds, &seed);
    }
}

static const struct fuzz_parser parsers[] = {
    {"file", file_run, NULL, files_sow},
    {"function", function_run, NULL, functions_sow},
    {"expression", expression_run, TEXTS("\x77\x08\x80\1\x3f\x1a\x3b\x2a\x33\x24\x22\x06")},
    {"code", code_run,
     TEXTS("\x0a\x55\x48\x89\xe5\x53\x48\x83\xec\x18\xe8\1\1\1\1\x74\2\xc5\xf8\x77\xc9\xc3")},
    {"walk", walk_run, NULL, walks_sow},
};
FUZZ_TARGET(unwind, parsers);
