#include "profiler/unwind/program.h"

#include "base/macros.h"

enum {
    MAX_REMEMBERED = 8,
    OPERAND_MASK = 0x3f, /* of the instructions from CFA_ADVANCE_LOC up */
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

struct draft {
    struct place place;
    const uint8_t *expression;
};

struct row {
    struct draft cfa;
    struct draft columns[MACHINE_COLUMNS];
};

/* Whatever goes wrong fails `code`, which ends the run. */
struct run {
    const struct machine *machine;
    const struct common_entry *common;
    struct loaded_bytes code;
    uint64_t address; /* where the next row starts */
    struct row row;
    struct row initial;
    struct row remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static uint64_t read_unsigned(struct run *run)
{
    return cursor_varint(&run->code.cursor);
}

static uint64_t read_factored(struct run *run, bool is_signed)
{
    uint64_t number = is_signed ? number_read_signed(&run->code.cursor) : read_unsigned(run);
    return number * run->common->data_factor;
}

static struct draft with_offset(struct run *run, enum place_kind kind, uint64_t offset)
{
    if ((uint64_t)(int32_t)offset != offset)
        cursor_fail(&run->code.cursor);
    return (struct draft){.place = {.kind = (uint8_t)kind, .value = (int32_t)offset}};
}

static struct draft read_register(struct run *run)
{
    uint64_t column = read_unsigned(run);
    return (struct draft){
        .place = {.kind = PLACE_IN_REGISTER, .operand = (uint16_t)MIN(column, MACHINE_COLUMNS)}};
}

static struct draft read_expression(struct run *run, enum place_kind kind)
{
    uint64_t size = read_unsigned(run);
    return (struct draft){{.kind = (uint8_t)kind, .operand = (uint16_t)MIN(size, UINT16_MAX)},
                          cursor_bytes(&run->code.cursor, size)};
}

/* A register that is saved below the stack pointer, in the red zone, is not popped by passing it.
 */
static struct draft read_saved(struct run *run, bool is_signed)
{
    struct draft draft = with_offset(run, PLACE_PUSHED, read_factored(run, is_signed));
    struct place cfa = run->row.cfa.place;
    if (cfa.kind == PLACE_IN_REGISTER && cfa.operand == run->machine->stack_column &&
        (int64_t)cfa.value + draft.place.value < 0)
        draft.place.kind = PLACE_AT_OFFSET;
    return draft;
}

static struct draft read_place(struct run *run, uint8_t instruction, uint64_t column)
{
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        return read_saved(run, instruction == CFA_OFFSET_EXTENDED_SF);
    case CFA_RESTORE_EXTENDED:
        return run->initial.columns[MIN(column, MACHINE_COLUMNS - 1)];
    case CFA_UNDEFINED:
        return (struct draft){.place.kind = PLACE_LOST};
    case CFA_SAME_VALUE:
        return (struct draft){.place.kind = PLACE_UNCHANGED};
    case CFA_REGISTER:
        return read_register(run);
    case CFA_EXPRESSION:
        return read_expression(run, PLACE_AT_EXPRESSION);
    case CFA_VAL_EXPRESSION:
        return read_expression(run, PLACE_IS_EXPRESSION);
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return with_offset(run, PLACE_IS_OFFSET,
                           read_factored(run, instruction == CFA_VAL_OFFSET_SF));
    default:
        cursor_fail(&run->code.cursor);
        return (struct draft){0};
    }
}

/* Vector registers have columns too, but no caller is found through them. */
static void define_column(struct run *run, uint8_t instruction, uint64_t column)
{
    struct draft draft = read_place(run, instruction, column);
    if (column < run->machine->column_count)
        run->row.columns[column] = draft;
}

/* An expression leaves the offset as it was: hand-written code goes back to it by register alone.
 */
static void define_cfa(struct run *run, uint8_t instruction)
{
    struct draft *cfa = &run->row.cfa;
    uint64_t offset = (uint64_t)cfa->place.value;
    if (instruction == CFA_DEF_CFA_EXPRESSION)
        *cfa = read_expression(run, PLACE_IS_EXPRESSION);
    else if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF)
        *cfa = read_register(run);
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        offset = read_unsigned(run);
    else if (instruction == CFA_DEF_CFA_SF || instruction == CFA_DEF_CFA_OFFSET_SF)
        offset = read_factored(run, true);
    cfa->place.value = with_offset(run, PLACE_IS_OFFSET, offset).place.value;
}

static void remember_or_restore(struct run *run, uint8_t instruction)
{
    if (instruction == CFA_REMEMBER_STATE && run->remembered_count < MAX_REMEMBERED)
        run->remembered[run->remembered_count++] = run->row;
    else if (instruction == CFA_RESTORE_STATE && run->remembered_count > 0)
        run->row = run->remembered[--run->remembered_count];
    else
        cursor_fail(&run->code.cursor);
}

static void change_row(struct run *run, uint8_t instruction)
{
    switch (instruction) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* every return address is stripped, signed or not */
    case CFA_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(run);
        break;
    case CFA_REMEMBER_STATE:
    case CFA_RESTORE_STATE:
        remember_or_restore(run, instruction);
        break;
    case CFA_DEF_CFA ... CFA_DEF_CFA_EXPRESSION:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(run, instruction);
        break;
    case CFA_OFFSET ... CFA_OFFSET + OPERAND_MASK:
        define_column(run, CFA_OFFSET_EXTENDED, instruction & OPERAND_MASK);
        break;
    case CFA_RESTORE ... CFA_RESTORE + OPERAND_MASK:
        define_column(run, CFA_RESTORE_EXTENDED, instruction & OPERAND_MASK);
        break;
    default:
        define_column(run, instruction, read_unsigned(run));
    }
}

/* Runs instructions until the row is complete, and returns where it ends. */
static uint64_t run_row(struct run *run)
{
    struct cursor *cursor = &run->code.cursor;
    uint64_t factor = run->common->code_factor;
    while (cursor->left > 0) {
        uint8_t instruction = cursor_u8(cursor);
        switch (instruction) {
        case CFA_SET_LOC:
            return number_read_address(&run->code, run->common->address_encoding);
        case CFA_ADVANCE_LOC1:
            return run->address + factor * cursor_u8(cursor);
        case CFA_ADVANCE_LOC2:
            return run->address + factor * cursor_u16(cursor);
        case CFA_ADVANCE_LOC4:
            return run->address + factor * cursor_u32(cursor);
        case CFA_ADVANCE_LOC ... CFA_ADVANCE_LOC + OPERAND_MASK:
            return run->address + factor * (instruction & OPERAND_MASK);
        default:
            change_row(run, instruction);
        }
    }
    return UINT64_MAX;
}

static bool attach_expression(struct rule *rule, struct place *place, const uint8_t *expression)
{
    if (!place_has_expression(*place))
        return true;
    if (rule->expression_bytes + place->operand > RULE_MAX_EXPRESSION_BYTES)
        return false;
    place->value = (int32_t)rule->expression_bytes;
    memcpy((uint8_t *)(rule->saved + rule->count) + place->value, expression, place->operand);
    rule->expression_bytes += place->operand;
    return true;
}

static bool pack_places(const struct run *run, struct rule *rule)
{
    const struct row *row = &run->row;
    rule->cfa = row->cfa.place;
    for (uint8_t column = 0; column < run->machine->column_count; column++) {
        if (row->columns[column].place.kind == PLACE_UNCHANGED)
            continue;
        rule->saved[rule->count] = row->columns[column].place;
        rule->saved[rule->count++].column = column;
    }
    bool fits = attach_expression(rule, &rule->cfa, row->cfa.expression);
    for (struct place *place = rule->saved; fits && place < rule->saved + rule->count; place++)
        fits = attach_expression(rule, place, row->columns[place->column].expression);
    return fits;
}

static void add_row(const struct run *run, struct span span, struct rule_rows *rows)
{
    struct rule *rule = rule_rows_add(rows, span, RULE_NONE);
    uint64_t return_column = run->common->return_column;
    if (run->code.cursor.failed || return_column >= run->machine->column_count)
        return;
    if (run->row.columns[return_column].place.kind == PLACE_LOST) {
        rule->kind = RULE_OUTERMOST;
    } else if (run->row.cfa.place.kind != PLACE_UNCHANGED && pack_places(run, rule)) {
        rule->kind = run->common->is_signal_frame ? RULE_SIGNAL : RULE_CALL;
        rule->return_column = (uint8_t)return_column;
    } else {
        *rule = (struct rule){.kind = RULE_NONE};
    }
}

void program_run(const struct machine *machine, const struct function_entry *function,
                 uint64_t address, struct rule_rows *out)
{
    struct run run = {machine, &function->common, function->common.code,
                      .address = function->span.start};
    run_row(&run);
    run.initial = run.row;
    if (!run.code.cursor.failed)
        run.code = function->code;
    out->count = 0;
    while (run.address < function->span.end) {
        uint64_t end = run_row(&run);
        if (end < run.address)
            cursor_fail(&run.code.cursor);
        end = run.code.cursor.failed ? function->span.end : MIN(end, function->span.end);
        if (end == run.address)
            continue;
        if (out->count == RULE_ROWS_MAX && run.address > address)
            return;
        out->count %= RULE_ROWS_MAX;
        add_row(&run, (struct span){run.address, end}, out);
        run.address = end;
    }
}
