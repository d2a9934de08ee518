/*
 * The encoding is the event's name, and then varints: whether it is time, the usual weight of a
 * sample, the number of stacks, and three columns, which compress far better than rows would.
 *
 *   shapes     For each stack, how far back its caller is (0 for a root), times 4; plus 2 if its
 *              binary is not its caller's; plus 1 if it has samples.
 *   functions  For each stack, the step from its caller's function.
 *   the rest   For each stack: its run if it is a root; its binary if that is new; its samples if
 *              it has any, and the step from their usual weight to the true one.
 *
 * A step is doubled, and inverted if it is negative.
 */
#include "base/text.h"
#include "history/tables/blob.h"
#include "history/tables/stacks.h"

enum {
    MAX_DECODED_STACKS = 1 << 17,
    SHAPE_HAS_SAMPLES = 1,
    SHAPE_HAS_BINARY = 2,
    SHAPE_BITS = 2,
    MAX_NUMBERS_PER_STACK = 6,
};

static uint64_t step_between(uint64_t from, uint64_t to)
{
    uint64_t step = to - from;
    return step >> 63 ? ~(step << 1) : step << 1;
}

static uint64_t step_take(uint64_t from, uint64_t step)
{
    return from + (step & 1 ? ~(step >> 1) : step >> 1);
}

static const struct stack *caller_of(const struct stacks *stacks, const struct stack *stack)
{
    static const struct stack none;
    return stack->caller == PROFILE_NO_CALLER ? &none : &stacks->all[stack->caller];
}

/* Returns how many numbers the columns have. */
static size_t columns_fill(const struct stacks *stacks, uint64_t sample_weight, uint64_t *numbers)
{
    uint64_t *rest = numbers + 2 * stacks->count;
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->all[i];
        const struct stack *caller = caller_of(stacks, stack);
        if (stack->caller == PROFILE_NO_CALLER)
            *rest++ = stack->run;
        numbers[i] = stack->caller == PROFILE_NO_CALLER ? 0 : (i - stack->caller) << SHAPE_BITS;
        numbers[stacks->count + i] = step_between(caller->function, stack->function);
        if (stack->binary != caller->binary) {
            numbers[i] |= SHAPE_HAS_BINARY;
            *rest++ = stack->binary;
        }
        if (stack->tally.samples > 0) {
            numbers[i] |= SHAPE_HAS_SAMPLES;
            *rest++ = stack->tally.samples;
            *rest++ = step_between(stack->tally.samples * sample_weight, stack->tally.weight);
        }
    }
    return (size_t)(rest - numbers);
}

void stacks_encode(const struct stacks *stacks, struct buffer *out)
{
    CLEANUP(free)
    uint64_t *numbers = malloc((stacks->count * MAX_NUMBERS_PER_STACK + 1) * sizeof *numbers);
    out->failed |= stacks->failed || !numbers;
    if (out->failed)
        return;
    struct tally total = stacks_total(stacks);
    uint64_t head[] = {stacks->event.is_time, total.weight / MAX(total.samples, 1), stacks->count};
    buffer_put_text(out, stacks->event.name);
    blob_put_varints(out, head, ARRAY_SIZE(head));
    blob_put_varints(out, numbers, columns_fill(stacks, head[1], numbers));
}

/* Returns where the column starts, and moves `cursor` past it. */
static struct cursor column_pass(struct cursor *cursor, size_t count)
{
    struct cursor column = *cursor;
    size_t size = 0;
    for (; count > 0 && size < cursor->left; size++)
        count -= cursor->next[size] < 0x80;
    cursor_bytes(cursor, size + count);
    return column;
}

/* Fills the last of `stacks`. */
static void stack_decode(struct stacks *stacks, uint64_t shape, uint64_t function_step,
                         uint64_t sample_weight, struct cursor *rest)
{
    size_t number = stacks->count - 1;
    struct stack *stack = &stacks->all[number];
    uint64_t back = shape >> SHAPE_BITS;
    stack->caller = back > 0 && back <= number ? (int32_t)(number - back) : PROFILE_NO_CALLER;
    const struct stack *caller = caller_of(stacks, stack);
    stack->run = back ? caller->run : cursor_varint(rest);
    stack->function = step_take(caller->function, function_step);
    stack->binary =
        shape & SHAPE_HAS_BINARY ? cursor_varint_below(rest, NAME_LIMIT) : caller->binary;
    if (shape & SHAPE_HAS_SAMPLES) {
        stack->tally.samples = cursor_varint(rest);
        stack->tally.weight = step_take(stack->tally.samples * sample_weight, cursor_varint(rest));
    }
    bool lacks_samples = (shape & SHAPE_HAS_SAMPLES) && stack->tally.samples == 0;
    if (back > number || stack->function >= NAME_LIMIT || lacks_samples)
        cursor_fail(rest);
}

int stacks_decode(struct cursor *cursor, struct stacks *out)
{
    TEXT_COPY(out->event.name, cursor_text(cursor));
    text_make_printable(out->event.name);
    out->event.is_time = cursor_varint_below(cursor, 2);
    uint64_t sample_weight = cursor_varint(cursor);
    size_t count = cursor_varint_below(cursor, MAX_DECODED_STACKS);
    struct cursor shapes = column_pass(cursor, count);
    struct cursor functions = column_pass(cursor, count);
    if (!stacks_reserve(out, count))
        return -ENOMEM;
    for (uint64_t samples = 0; out->count < count && !cursor->failed;) {
        out->all[out->count++] = (struct stack){0};
        stack_decode(out, cursor_varint(&shapes), cursor_varint(&functions), sample_weight, cursor);
        if (__builtin_add_overflow(samples, out->all[out->count - 1].tally.samples, &samples))
            cursor_fail(cursor);
    }
    return cursor->failed || shapes.failed || functions.failed ? -EBADMSG : 0;
}
