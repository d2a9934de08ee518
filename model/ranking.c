#include "model/ranking.h"

#include <string.h>

#include "base/intern.h"
#include "model/class.h"
#include "model/frame.h"
#include "model/phase.h"

enum {
    OVERFLOW_STACK = 0
};

static int compare_rows(const void *left_row, const void *right_row)
{
    const struct ranked *left = left_row;
    const struct ranked *right = right_row;
    if (left->tally.weight != right->tally.weight)
        return left->tally.weight > right->tally.weight ? -1 : 1;
    int order = strcmp(left->frame.function, right->frame.function);
    return order ? order : strcmp(left->frame.binary, right->frame.binary);
}

/* Stacks are walked as a tree, so 0 can end the lists: the first stack is nobody's callee. */
struct node {
    int row;
    int first_callee;
    int next_callee;
    uint64_t weight; /* with all that is on top of it */
};

static struct frame row_frame(const struct profile *profile, int stack, enum rank_by by)
{
    struct frame frame = profile_stack_frame(profile, stack);
    if (by == RANK_BY_CLASS && strcmp(frame.binary, BINARY_ALLOCATED) == 0)
        return frame;
    while (frame_is_topping(frame) &&
           (stack = profile_stack_caller(profile, stack)) != PROFILE_NO_CALLER)
        frame = profile_stack_frame(profile, stack);
    /* Samples that end in a frame that is no code have lost their function for want of room. */
    if (!frame_is_code(frame))
        return profile_stack_frame(profile, OVERFLOW_STACK);
    if (by == RANK_BY_BINARY && frame.binary[0] && strcmp(frame.binary, BINARY_OTHER) != 0)
        frame.function = frame.binary;
    return frame;
}

static int rows_fill(struct ranking *ranking, const struct profile *profile, enum rank_by by,
                     struct node *nodes)
{
    CLEANUP(free) struct frame *phases = by == RANK_BY_LABEL ? profile_phases(profile) : NULL;
    if (by == RANK_BY_LABEL && !phases)
        return -ENOMEM;
    CLEANUP(intern_deinit) struct intern seen;
    intern_init(&seen, PROFILE_WIDE_STACKS, UINT32_MAX);
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = phases ? phases[stack] : row_frame(profile, stack, by);
        /* A profile stores each name once, so the pointers are the key. */
        int number = intern_add(&seen, &frame, sizeof frame);
        if (number < 0 ||
            ((size_t)number == ranking->count && !ARRAY_PUSH(ranking->rows, ranking->count)))
            return -ENOMEM;
        struct tally tally = profile_stack_tally(profile, stack);
        ranking->rows[number].frame = frame;
        tally_add(&ranking->rows[number].tally, tally);
        nodes[stack] = (struct node){number, .weight = tally.weight};
    }
    return 0;
}

/* Returns whether any code has a caller. */
static bool nodes_link(const struct profile *profile, struct node *nodes)
{
    bool has_callers = false;
    for (int stack = profile_stack_count(profile) - 1; stack >= 0; stack--) {
        int caller = profile_stack_caller(profile, stack);
        if (caller == PROFILE_NO_CALLER)
            continue;
        nodes[caller].weight += nodes[stack].weight;
        nodes[stack].next_callee = nodes[caller].first_callee;
        nodes[caller].first_callee = stack;
        has_callers = has_callers || (frame_is_code(profile_stack_frame(profile, caller)) &&
                                      !frame_is_topping(profile_stack_frame(profile, stack)));
    }
    return has_callers;
}

struct total {
    int depth; /* how often the row is in the stack at hand */
    uint64_t weight;
};

/* Of a function that recurses, only the outermost call counts. */
static void tree_add(const struct profile *profile, const struct node *nodes, int stack,
                     struct total *totals)
{
    while (stack != PROFILE_NO_CALLER) {
        struct total *total = &totals[nodes[stack].row];
        bool is_code = frame_is_code(profile_stack_frame(profile, stack));
        if (total->depth == 0)
            total->weight +=
                is_code ? nodes[stack].weight : profile_stack_tally(profile, stack).weight;
        total->depth += is_code;
        int next = nodes[stack].first_callee;
        while (next == 0 && stack != PROFILE_NO_CALLER) {
            totals[nodes[stack].row].depth -= frame_is_code(profile_stack_frame(profile, stack));
            next = nodes[stack].next_callee;
            stack = profile_stack_caller(profile, stack);
        }
        stack = next ? next : PROFILE_NO_CALLER;
    }
}

/* It drops the rows in which no sample ended. */
static int shares_fill(struct ranking *ranking, const struct profile *profile,
                       const struct node *nodes)
{
    CLEANUP(free) struct total *totals = calloc(ranking->count + 1, sizeof *totals);
    if (!totals)
        return -ENOMEM;
    for (int stack = 0; ranking->has_totals && stack < profile_stack_count(profile); stack++)
        if (profile_stack_caller(profile, stack) == PROFILE_NO_CALLER)
            tree_add(profile, nodes, stack, totals);
    double whole = (double)MAX(profile_total(profile).weight, 1);
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        struct ranked row = ranking->rows[i];
        row.percent = 100.0 * (double)row.tally.weight / whole;
        row.total_percent = 100.0 * (double)totals[i].weight / whole;
        if (row.tally.samples > 0)
            ranking->rows[kept++] = row;
    }
    ranking->count = kept;
    return 0;
}

int ranking_init(struct ranking *ranking, const struct profile *profile, enum rank_by by,
                 size_t limit)
{
    *ranking = (struct ranking){0};
    if (!profile || limit == 0)
        return 0;
    if (rank_is_by_class(by) && !(profile = ranking->classes = profile_of_classes(profile)))
        return -ENOMEM;
    CLEANUP(free) struct node *nodes = calloc((size_t)profile_stack_count(profile), sizeof *nodes);
    int status = nodes ? rows_fill(ranking, profile, by, nodes) : -ENOMEM;
    if (status == 0) {
        ranking->has_totals = by != RANK_BY_LABEL && nodes_link(profile, nodes);
        status = shares_fill(ranking, profile, nodes);
    }
    if (status < 0)
        ranking_deinit(ranking);
    if (ranking->count > 1)
        qsort(ranking->rows, ranking->count, sizeof *ranking->rows, compare_rows);
    if (ranking->count > 0 && frame_is_topping(ranking->rows[0].frame))
        ranking->has_totals = false;
    ranking->count = MIN(ranking->count, limit);
    return status;
}

void ranking_deinit(struct ranking *ranking)
{
    free(ranking->rows);
    profile_destroy(ranking->classes);
    *ranking = (struct ranking){0};
}
