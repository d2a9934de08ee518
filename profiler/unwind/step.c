#include "profiler/unwind/step.h"

#include "profiler/unwind/expression.h"

enum {
    WORD_BYTES = 8,
    FRAME_RECORD_BYTES = 16, /* the caller's frame pointer, then the return address */
};

struct step {
    const struct machine *machine;
    const struct rule *rule;
    const struct stack_copy *stack;
    const struct registers *frame;
    uint64_t cfa;
};

static enum finding read_register(const struct registers *frame, unsigned column, int32_t addend,
                                  uint64_t *out)
{
    if (!registers_know(frame, column))
        return FOUND_NOTHING;
    *out = frame->values[column] + (uint64_t)addend;
    return FOUND;
}

static enum finding evaluate(const struct step *step, struct place place, const uint64_t *cfa,
                             uint64_t *out)
{
    struct cursor code = cursor_over(rule_expressions(step->rule) + place.value, place.operand);
    return expression_evaluate(code, step->frame, step->stack, cfa, out);
}

/* A function that saves a frame record points its frame pointer there, which gives its CFA away. */
static enum finding find_cfa_by_frame_record(const struct step *step, uint64_t *out)
{
    const struct rule *rule = step->rule;
    for (size_t i = 1; i < rule->count; i++) {
        struct place frame = rule->saved[i - 1];
        struct place link = rule->saved[i];
        if (frame.column == step->machine->frame_column && frame.kind == PLACE_PUSHED &&
            link.column == rule->return_column && link.kind == PLACE_PUSHED &&
            (int64_t)link.value - frame.value == WORD_BYTES &&
            registers_know(step->frame, frame.column)) {
            *out = step->frame->values[frame.column] - (uint64_t)frame.value;
            return FOUND;
        }
    }
    return FOUND_NOTHING;
}

static enum finding find_cfa(const struct step *step, uint64_t *out)
{
    struct place cfa = step->rule->cfa;
    if (cfa.kind == PLACE_IS_EXPRESSION)
        return evaluate(step, cfa, NULL, out);
    if (cfa.operand == step->machine->stack_column && !registers_know(step->frame, cfa.operand))
        return find_cfa_by_frame_record(step, out);
    return read_register(step->frame, cfa.operand, cfa.value, out);
}

/* Compilers do not note a pop in the rules, and the copy has nothing below the stack pointer. */
static bool was_popped(const struct step *step, struct place place, uint64_t address)
{
    unsigned stack_column = step->machine->stack_column;
    return registers_know(step->frame, stack_column) &&
           address < step->frame->values[stack_column] &&
           place.column != step->machine->address_column;
}

static enum finding find_saved(const struct step *step, struct place place, uint64_t *out)
{
    uint64_t address = step->cfa + (uint64_t)place.value;
    switch (place.kind) {
    case PLACE_PUSHED:
        if (was_popped(step, place, address))
            return read_register(step->frame, place.column, 0, out);
        return stack_read(step->stack, address, out);
    case PLACE_AT_OFFSET:
        return stack_read(step->stack, address, out);
    case PLACE_IS_OFFSET:
        *out = address;
        return FOUND;
    case PLACE_IN_REGISTER:
        return read_register(step->frame, place.operand, place.value, out);
    case PLACE_AT_EXPRESSION: {
        enum finding finding = evaluate(step, place, &step->cfa, &address);
        return finding == FOUND ? stack_read(step->stack, address, out) : finding;
    }
    case PLACE_IS_EXPRESSION:
        return evaluate(step, place, &step->cfa, out);
    default:
        return FOUND_NOTHING;
    }
}

/* Nearly every place is a word that was pushed, is still above `floor`, and lies in the copy. */
static bool read_pushed(const struct step *step, struct place place, uint64_t floor, uint64_t *out)
{
    uint64_t address = step->cfa + (uint64_t)place.value;
    uint64_t distance = address - step->stack->address;
    if (place.kind != PLACE_PUSHED || address < floor || distance >= step->stack->size ||
        step->stack->size - distance < WORD_BYTES)
        return false;
    memcpy(out, step->stack->bytes + distance, WORD_BYTES);
    return true;
}

/* Returns what became of the return address. A register that is lost matters only once it is used.
 */
static enum finding restore_registers(const struct step *step, struct registers *caller,
                                      uint64_t *return_address)
{
    const struct rule *rule = step->rule;
    unsigned column = step->machine->stack_column;
    uint64_t floor = registers_know(step->frame, column) ? step->frame->values[column] : 0;
    enum finding result = FOUND_NOTHING;
    if (rule->return_column != step->machine->address_column)
        result = read_register(step->frame, rule->return_column, 0, return_address);
    for (size_t i = 0; i < rule->count; i++) {
        struct place place = rule->saved[i];
        uint64_t value = 0;
        enum finding finding =
            read_pushed(step, place, floor, &value) ? FOUND : find_saved(step, place, &value);
        if (place.column == rule->return_column) {
            *return_address = value;
            result = finding;
        } else if (finding == FOUND) {
            registers_set(caller, place.column, value);
        } else {
            caller->known &= ~column_bit(place.column);
        }
    }
    return result;
}

/* Only a signal can lead to another stack. A frame may be empty if it has not called anything. */
static bool leads_outwards(const struct step *step)
{
    unsigned column = step->machine->stack_column;
    return step->rule->kind == RULE_SIGNAL || !registers_know(step->frame, column) ||
           step->cfa >= step->frame->values[column];
}

enum finding step_by_rule(const struct machine *machine, const struct rule *rule,
                          const struct stack_copy *stack, const struct registers *frame,
                          struct registers *caller)
{
    struct step step = {machine, rule, stack, frame, 0};
    enum finding finding = find_cfa(&step, &step.cfa);
    if (finding != FOUND)
        return finding;
    if (!leads_outwards(&step))
        return FOUND_NOTHING;
    caller->known = frame->known & machine->preserved;
    for (uint64_t left = caller->known; left; left &= left - 1)
        caller->values[__builtin_ctzll(left)] = frame->values[__builtin_ctzll(left)];
    registers_set(caller, machine->stack_column, step.cfa);
    uint64_t address = 0;
    finding = restore_registers(&step, caller, &address);
    registers_set(caller, machine->address_column, address & machine->address_mask);
    return finding;
}

enum finding step_by_frame_pointer(const struct machine *machine, const struct stack_copy *stack,
                                   const struct registers *frame, struct registers *caller)
{
    uint64_t record = 0;
    if (read_register(frame, machine->frame_column, 0, &record) != FOUND || record % WORD_BYTES ||
        (registers_know(frame, machine->stack_column) &&
         record < frame->values[machine->stack_column]))
        return FOUND_NOTHING;
    uint64_t next_record;
    uint64_t address;
    enum finding finding = stack_read(stack, record, &next_record);
    if (finding == FOUND)
        finding = stack_read(stack, record + WORD_BYTES, &address);
    if (finding != FOUND)
        return finding;
    caller->known = 0;
    registers_set(caller, machine->address_column, address & machine->address_mask);
    if (next_record == 0 || next_record > record)
        registers_set(caller, machine->frame_column, next_record);
    if (!machine->has_link_register)
        registers_set(caller, machine->stack_column, record + FRAME_RECORD_BYTES);
    return FOUND;
}

void step_by_link_register(const struct machine *machine, const struct stack_copy *stack,
                           const struct registers *frame, struct registers *caller)
{
    uint64_t address = frame->values[machine->return_column] & machine->address_mask;
    bool has_own_record = step_by_frame_pointer(machine, stack, frame, caller) == FOUND &&
                          caller->values[machine->address_column] == address;
    if (has_own_record)
        return;
    caller->known = frame->known & column_bit(machine->frame_column);
    caller->values[machine->frame_column] = frame->values[machine->frame_column];
    registers_set(caller, machine->address_column, address);
}
