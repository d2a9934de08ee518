/* Puts the stacks of small jobs together, where those of one program then coincide. */
#include "history/tables/stacks.h"

struct fold {
    struct intern runs;
    struct rank *ranks; /* one for each of `runs`, the most sampled first */
    size_t count;
    size_t kept;
    uint64_t others;
};

static bool is_foldable(uint64_t run)
{
    return run_is_job(run) && run < RUN_OTHERS;
}

static bool jobs_rank(struct fold *fold, const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->all[i];
        if (stack->tally.samples == 0 || !is_foldable(stack->run))
            continue;
        int number = intern_add(&fold->runs, &stack->run, sizeof stack->run);
        if (number < 0 || ((size_t)number == fold->count && !ARRAY_PUSH(fold->ranks, fold->count)))
            return false;
        fold->ranks[number].number = number;
        fold->ranks[number].heat += stack->tally.samples;
    }
    if (fold->count > 1)
        ranks_sort(fold->ranks, fold->count);
    return true;
}

static enum stacks_choice choose_large(uint64_t *run, const void *context)
{
    const struct fold *fold = context;
    int number = intern_find(&fold->runs, run, sizeof *run);
    for (size_t i = 0; i < fold->kept; i++)
        if (fold->ranks[i].number == number)
            return STACKS_TAKE;
    if (is_foldable(*run))
        *run = fold->others;
    return STACKS_TAKE;
}

void stacks_fold_small_jobs(struct stacks *stacks, size_t kept, uint64_t others)
{
    struct fold fold = {.kept = kept, .others = others};
    intern_init(&fold.runs, INT32_MAX, UINT32_MAX);
    stacks->failed |= !jobs_rank(&fold, stacks);
    if (!stacks->failed && fold.count > kept) {
        struct stacks folded = {0};
        stacks_merge(&folded, stacks, choose_large, &fold);
        stacks_deinit(stacks);
        *stacks = folded;
    }
    intern_deinit(&fold.runs);
    free(fold.ranks);
}
