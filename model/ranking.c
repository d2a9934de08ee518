#include "model/ranking.h"

#include <string.h>

#include "base/intern.h"

static int compare_rows(const void *left_row, const void *right_row)
{
    const struct ranked *left = left_row;
    const struct ranked *right = right_row;
    if (left->tally.weight != right->tally.weight)
        return left->tally.weight > right->tally.weight ? -1 : 1;
    int order = strcmp(left->frame.function, right->frame.function);
    return order ? order : strcmp(left->frame.binary, right->frame.binary);
}

static int ranking_add(struct ranking *ranking, struct intern *seen, struct frame frame,
                       struct tally tally)
{
    /* A profile stores each name once, so the pointers are the key. */
    int number = intern_add(seen, &frame, sizeof frame);
    if (number < 0)
        return number;
    if ((size_t)number == ranking->count && !ARRAY_PUSH(ranking->rows, ranking->count))
        return -ENOMEM;
    struct ranked *row = &ranking->rows[number];
    row->frame = frame;
    row->tally.samples += tally.samples;
    row->tally.weight += tally.weight;
    return 0;
}

int ranking_init(struct ranking *ranking, const struct profile *profile, enum rank_by by,
                 size_t limit)
{
    *ranking = (struct ranking){0};
    CLEANUP(intern_deinit) struct intern seen;
    intern_init(&seen, PROFILE_MAX_FRAMES, UINT32_MAX);
    for (int stack = 0; profile && stack < profile_stack_count(profile); stack++) {
        struct tally tally = profile_stack_tally(profile, stack);
        struct frame frame = profile_stack_frame(profile, stack);
        if (by == RANK_BY_BINARY && frame.binary[0])
            frame.function = frame.binary;
        if (tally.samples > 0 && ranking_add(ranking, &seen, frame, tally) < 0) {
            ranking_deinit(ranking);
            return -ENOMEM;
        }
    }
    if (ranking->count > 1)
        qsort(ranking->rows, ranking->count, sizeof *ranking->rows, compare_rows);
    ranking->count = MIN(ranking->count, limit);
    for (size_t i = 0; i < ranking->count; i++)
        ranking->rows[i].percent = 100.0 * (double)ranking->rows[i].tally.weight /
                                   (double)MAX(profile_total(profile).weight, 1);
    return 0;
}

void ranking_deinit(struct ranking *ranking)
{
    free(ranking->rows);
    *ranking = (struct ranking){0};
}
