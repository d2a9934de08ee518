#include "history/tables/sums.h"

#include <math.h>

#include "base/search.h"
#include "history/tables/blob.h"
#include "history/tables/names.h"

#define LEAST_SECONDS 1e-9
#define ROUNDING 1e-9 /* of a sum of many lengths, as a share of it */

void sums_deinit(struct sums *sums)
{
    free(sums->cells);
    *sums = (struct sums){0};
}

static bool cell_is_present(const struct cell *cell)
{
    return cell->state <= VALUE_ESTIMATED;
}

struct cell cell_from_reading(uint32_t metric, enum metric_kind kind, const struct reading *reading,
                              double seconds)
{
    struct value value = reading->value;
    struct cell cell = {.metric = metric, .state = value.state};
    if (value.state == VALUE_UNDEFINED)
        cell.undefined_seconds = seconds;
    if (!value_is_present(value))
        return cell;
    bool is_weighed = kind == METRIC_GAUGE && reading->weight > 0 && isfinite(reading->weight);
    cell.weight = is_weighed ? reading->weight : fmax(seconds, LEAST_SECONDS);
    cell.sum = kind == METRIC_COUNT ? value.number : value.number * cell.weight;
    cell.min = cell.max = kind == METRIC_COUNT ? value.number / cell.weight : value.number;
    cell.present_seconds = seconds;
    cell.covered_seconds = seconds * value.coverage;
    return cell;
}

static void cell_add(struct cell *into, const struct cell *from)
{
    if (cell_is_present(into) == cell_is_present(from)) {
        into->state = MAX(into->state, from->state);
        into->min = MIN(into->min, from->min);
        into->max = MAX(into->max, from->max);
    } else if (cell_is_present(from)) {
        into->state = from->state;
        into->min = from->min;
        into->max = from->max;
    }
    into->sum += from->sum;
    into->weight += from->weight;
    into->present_seconds += from->present_seconds;
    into->covered_seconds += from->covered_seconds;
    into->undefined_seconds += from->undefined_seconds;
}

/* Where the metric's cell is or belongs. */
static size_t place_of(const struct sums *sums, uint32_t metric)
{
    if (sums->count > 0 && sums->cells[sums->count - 1].metric < metric)
        return sums->count;
    return SEARCH_FIRST(i, sums->count, sums->cells[i].metric >= metric);
}

const struct cell *sums_find(const struct sums *sums, uint32_t metric)
{
    size_t place = place_of(sums, metric);
    return place < sums->count && sums->cells[place].metric == metric ? &sums->cells[place] : NULL;
}

int sums_add_cell(struct sums *sums, const struct cell *cell)
{
    size_t place = place_of(sums, cell->metric);
    if (place < sums->count && sums->cells[place].metric == cell->metric) {
        cell_add(&sums->cells[place], cell);
        return 0;
    }
    if (!ARRAY_PUSH(sums->cells, sums->count))
        return -ENOMEM;
    memmove(&sums->cells[place + 1], &sums->cells[place], (sums->count - 1 - place) * sizeof *cell);
    sums->cells[place] = *cell;
    return 0;
}

int sums_add(struct sums *into, const struct sums *from)
{
    into->seconds += from->seconds;
    for (size_t i = 0; i < from->count; i++) {
        if (i < into->count && into->cells[i].metric == from->cells[i].metric)
            cell_add(&into->cells[i], &from->cells[i]);
        else if (sums_add_cell(into, &from->cells[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

void sums_stretch(struct sums *sums, double seconds)
{
    double factor = seconds / fmax(sums->seconds, LEAST_SECONDS);
    sums->seconds *= factor;
    for (size_t i = 0; i < sums->count; i++) {
        struct cell *cell = &sums->cells[i];
        cell->sum *= factor;
        cell->weight *= factor;
        cell->present_seconds *= factor;
        cell->covered_seconds *= factor;
        cell->undefined_seconds *= factor;
    }
}

void sums_drop_momentary(struct sums *sums)
{
    size_t kept = 0;
    for (size_t i = 0; i < sums->count; i++)
        if (!sums->cells[i].is_momentary)
            sums->cells[kept++] = sums->cells[i];
    sums->count = kept;
}

struct value cell_value(const struct cell *cell, enum metric_kind kind, double seconds)
{
    if (!cell_is_present(cell))
        return value_missing(cell->state);
    double number = cell->sum;
    if (kind != METRIC_COUNT)
        number = cell->min == cell->max ? cell->min : cell->sum / cell->weight;
    double due_seconds = seconds - cell->undefined_seconds;
    bool is_whole = due_seconds - cell->present_seconds <= ROUNDING * seconds;
    if (is_whole)
        due_seconds = cell->present_seconds;
    return value_make(is_whole ? cell->state : VALUE_ESTIMATED, number,
                      due_seconds > 0 ? cell->covered_seconds / due_seconds : 1);
}

/*
 * The encoding is the seconds, the number of cells, and for each its metric (as a step from the one
 * before), its state, a bit for each field that follows, and those fields. A field is left out
 * where it has the value that field_guess() gives.
 */
enum field {
    FIELD_PRESENT,
    FIELD_SUM,
    FIELD_WEIGHT,
    FIELD_MIN,
    FIELD_MAX,
    FIELD_COVERED,
    FIELD_UNDEFINED,
    FIELD_COUNT,
    BIT_MOMENTARY = 1 << FIELD_COUNT, /* the text's number follows the fields */
};

static const size_t field_offsets[FIELD_COUNT] = {
    [FIELD_PRESENT] = offsetof(struct cell, present_seconds),
    [FIELD_SUM] = offsetof(struct cell, sum),
    [FIELD_WEIGHT] = offsetof(struct cell, weight),
    [FIELD_MIN] = offsetof(struct cell, min),
    [FIELD_MAX] = offsetof(struct cell, max),
    [FIELD_COVERED] = offsetof(struct cell, covered_seconds),
    [FIELD_UNDEFINED] = offsetof(struct cell, undefined_seconds),
};

/* Stored by their place here, which must never change, whatever becomes of the enum. */
static const enum value_state stored_states[] = {
    VALUE_EXACT,   VALUE_SCALED,      VALUE_ESTIMATED, VALUE_UNDEFINED,    VALUE_UNAVAILABLE,
    VALUE_OFFLINE, VALUE_STARVED,     VALUE_PAUSED,    VALUE_NOT_COUNTING, VALUE_SHED,
    VALUE_DENIED,  VALUE_UNSUPPORTED, VALUE_NODE_WIDE,
};
_Static_assert(ARRAY_SIZE(stored_states) == VALUE_NODE_WIDE + 1, "a state cannot be stored");

static double *field_of(struct cell *cell, enum field field)
{
    return (double *)((char *)cell + field_offsets[field]);
}

/* It rests only on the fields before. */
static double field_guess(const struct cell *cell, enum field field, double seconds)
{
    switch (field) {
    case FIELD_PRESENT:
        return cell_is_present(cell) ? seconds : 0;
    case FIELD_WEIGHT:
    case FIELD_COVERED:
        return cell->present_seconds;
    case FIELD_MIN:
        return cell->weight > 0 ? cell->sum / cell->weight : 0;
    case FIELD_MAX:
        return cell->min;
    case FIELD_UNDEFINED:
        return cell->state == VALUE_UNDEFINED ? seconds : 0;
    default:
        return 0;
    }
}

static void cell_encode(struct cell cell, double seconds, struct buffer *out)
{
    unsigned bits = cell.is_momentary ? BIT_MOMENTARY : 0;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (*field_of(&cell, field) != field_guess(&cell, field, seconds))
            bits |= 1U << field;
    uint8_t head[] = {0, (uint8_t)bits};
    while (stored_states[head[0]] != cell.state)
        head[0]++;
    buffer_append(out, head, sizeof head);
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (bits >> field & 1)
            blob_put_number(out, *field_of(&cell, field));
    if (cell.is_momentary)
        buffer_put_varint(out, cell.text);
}

void sums_encode(const struct sums *sums, struct buffer *out)
{
    blob_put_number(out, sums->seconds);
    buffer_put_varint(out, sums->count);
    for (size_t i = 0; i < sums->count; i++) {
        buffer_put_varint(out, sums->cells[i].metric - (i ? sums->cells[i - 1].metric + 1 : 0));
        cell_encode(sums->cells[i], sums->seconds, out);
    }
}

static void cell_decode(struct cursor *cursor, double seconds, struct cell *cell)
{
    cell->state = stored_states[cursor_varint_below(cursor, ARRAY_SIZE(stored_states))];
    unsigned bits = cursor_u8(cursor);
    for (enum field field = 0; field < FIELD_COUNT; field++)
        *field_of(cell, field) =
            bits >> field & 1 ? blob_number(cursor) : field_guess(cell, field, seconds);
    cell->is_momentary = bits & BIT_MOMENTARY;
    if (cell->is_momentary)
        cell->text = cursor_varint_below(cursor, NAME_LIMIT);
}

/* Returns the number of cells. */
static uint64_t head_decode(struct cursor *cursor, struct sums *out)
{
    out->seconds = blob_number(cursor);
    if (!(out->seconds >= 0 && out->seconds < 0x1p40))
        cursor_fail(cursor);
    return cursor_varint_below(cursor, UINT16_MAX);
}

/* `least_metric` is 0 for the first cell, and is moved on. */
static struct cell cell_next(struct cursor *cursor, double seconds, uint32_t *least_metric)
{
    uint32_t skipped = (uint32_t)cursor_varint_below(cursor, UINT32_MAX - *least_metric);
    struct cell cell = {.metric = *least_metric + skipped};
    *least_metric = cell.metric + 1;
    cell_decode(cursor, seconds, &cell);
    return cell;
}

int sums_decode(struct cursor *cursor, struct sums *out)
{
    uint64_t count = head_decode(cursor, out);
    uint32_t least_metric = 0;
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        struct cell *cell = ARRAY_PUSH(out->cells, out->count);
        if (!cell)
            return -ENOMEM;
        *cell = cell_next(cursor, out->seconds, &least_metric);
    }
    return cursor->failed ? -EBADMSG : 0;
}

int sums_decode_one(struct cursor *cursor, uint32_t metric, struct sums *out)
{
    uint64_t count = head_decode(cursor, out);
    for (uint32_t least_metric = 0; count > 0 && least_metric <= metric; count--) {
        struct cell cell = cell_next(cursor, out->seconds, &least_metric);
        if (cell.metric != metric)
            continue;
        if (!ARRAY_PUSH(out->cells, out->count))
            return -ENOMEM;
        out->cells[0] = cell;
    }
    return cursor->failed ? -EBADMSG : 0;
}
