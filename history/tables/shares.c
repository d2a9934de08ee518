#include "history/tables/shares.h"

#include <math.h>

#include "history/tables/blob.h"

void shares_deinit(struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        sums_deinit(&shares->all[i].sums);
    free(shares->all);
    intern_deinit(&shares->runs);
    *shares = (struct shares){0};
}

const struct share *shares_find(const struct shares *shares, uint64_t run)
{
    int number = intern_find(&shares->runs, &run, sizeof run);
    return number < 0 ? NULL : &shares->all[number];
}

static struct share *share_for(struct shares *shares, uint64_t run)
{
    if (shares->runs.max_count == 0)
        intern_init(&shares->runs, INT32_MAX, UINT32_MAX);
    const struct share *known = shares_find(shares, run);
    if (known)
        return (struct share *)known;
    struct share *share = ARRAY_PUSH(shares->all, shares->count);
    if (!share)
        return NULL;
    share->run = run;
    if (intern_add(&shares->runs, &run, sizeof run) >= 0)
        return share;
    shares->count--;
    return NULL;
}

int shares_add(struct shares *shares, uint64_t run, const struct share *share)
{
    struct share *into = share_for(shares, run);
    if (!into)
        return -ENOMEM;
    into->cpu_seconds += share->cpu_seconds;
    return sums_add(&into->sums, &share->sums);
}

static int compare_shares(const void *left_share, const void *right_share)
{
    const struct share *left = left_share;
    const struct share *right = right_share;
    if (left->cpu_seconds != right->cpu_seconds)
        return left->cpu_seconds > right->cpu_seconds ? -1 : 1;
    return (left->run > right->run) - (left->run < right->run);
}

static int share_move(struct shares *into, uint64_t run, struct share *share)
{
    if (run == RUN_OTHERS)
        return shares_add(into, run, share);
    struct share *place = share_for(into, run);
    if (!place)
        return -ENOMEM;
    *place = *share;
    share->sums = (struct sums){0};
    return 0;
}

int shares_trim(struct shares *shares, size_t limit)
{
    CLEANUP(shares_deinit) struct shares old = *shares;
    *shares = (struct shares){0};
    if (old.count > 1)
        qsort(old.all, old.count, sizeof *old.all, compare_shares);
    size_t jobs = 0;
    for (size_t i = 0; i < old.count; i++) {
        uint64_t run = old.all[i].run;
        bool is_past_limit = run_is_single_job(run) && jobs++ >= limit;
        if (share_move(shares, is_past_limit ? RUN_OTHERS : run, &old.all[i]) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool lacks_share(const struct shares *shares, uint64_t run)
{
    return run_is_single_job(run) && !shares_find(shares, run);
}

enum stacks_choice shares_choose_listed(uint64_t *run, const void *shares)
{
    if (lacks_share(shares, *run))
        *run = RUN_OTHERS;
    return STACKS_TAKE;
}

void shares_fold_stacks(const struct shares *shares, struct stacks *stacks)
{
    size_t first = 0;
    while (first < stacks->count && !lacks_share(shares, stacks->all[first].run))
        first++;
    if (first == stacks->count)
        return;
    struct stacks folded = {0};
    stacks_merge(&folded, stacks, shares_choose_listed, shares);
    stacks_deinit(stacks);
    *stacks = folded;
}

/* The encoding is the number of shares, and for each its run, CPU seconds, and sums with a size. */
void shares_encode(const struct shares *shares, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer sums = {0};
    buffer_put_varint(out, shares->count);
    for (size_t i = 0; i < shares->count; i++) {
        buffer_truncate(&sums, 0);
        sums_encode(&shares->all[i].sums, &sums);
        out->failed |= sums.failed;
        buffer_put_varint(out, shares->all[i].run);
        blob_put_number(out, shares->all[i].cpu_seconds);
        buffer_put_varint(out, sums.size);
        buffer_append(out, buffer_text(&sums), sums.size);
    }
}

int shares_decode(struct cursor *cursor, stacks_choose_fn *choose, const void *context,
                  struct shares *into)
{
    uint64_t count = cursor_varint_below(cursor, UINT16_MAX);
    for (uint64_t i = 0; i < count; i++) {
        struct share share = {.run = cursor_varint(cursor)};
        share.cpu_seconds = blob_number(cursor);
        size_t size = cursor_varint(cursor);
        struct cursor sums = cursor_over(cursor_bytes(cursor, size), size);
        if (cursor->failed || isnan(share.cpu_seconds))
            return -EBADMSG;
        if (choose && choose(&share.run, context) == STACKS_SKIP)
            continue;
        int status = sums_decode(&sums, &share.sums);
        if (status == 0)
            status = shares_add(into, share.run, &share);
        sums_deinit(&share.sums);
        if (status < 0)
            return status;
    }
    return cursor->failed ? -EBADMSG : 0;
}
