#include "history/append.h"

#include <math.h>

#include "history/tables/findings.h"
#include "history/tables/runs.h"
#include "history/tables/spans.h"
#include "history/upkeep.h"

static void shares_from_usages(struct store *store, const struct window *window, struct shares *out)
{
    if (window->usage_count == 0)
        return;
    const struct catalogue *catalogue = window->usages[0].window->catalogue;
    numbering_update(&store->job_numbering, &store->db, catalogue, store->state.clock);
    int cpu = catalogue_find(catalogue, "cpu_seconds");
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        struct share share = {.cpu_seconds =
                                  cpu < 0 ? 0 : usage->window->readings[cpu].value.number};
        numbering_sum(&store->job_numbering, &store->names, usage->window, &share.sums);
        sums_drop_momentary(&share.sums);
        db_check(&store->db, shares_add(out, usage->job.run, &share));
        sums_deinit(&share.sums);
    }
}

static struct span_head head_of(const struct window *window, int64_t clock)
{
    return (struct span_head){
        .tier = TIER_WINDOWS,
        .since = clock,
        .until = clock + MAX(llround(window->seconds * 1000), 1),
        .start = window->start,
        .last_start = window->start,
        .stop = (double)window->start + window->seconds,
        .seconds = window->seconds,
        .windows = 1,
    };
}

void append_window(struct store *store, const struct window *window, unsigned parts,
                   enum thrift thrift)
{
    const struct profile *profile = parts & APPEND_PROFILE ? window->profile : NULL;
    if (!(window->seconds >= 0 && window->seconds < 0x1p30 && fabs((double)window->start) < 0x1p40))
        db_fail(&store->db, -EINVAL, "a window has an impossible start or length");
    if (store->db.status < 0)
        return;
    CLEANUP(span_deinit) struct span span = {.head = head_of(window, store->state.clock)};
    store->names.allowance_bytes = thrift == THRIFT_NONE ? store->budget.spare_bytes / 4 : 0;
    numbering_update(&store->node_numbering, &store->db, window->catalogue, store->state.clock);
    numbering_sum(&store->node_numbering, &store->names, window, &span.sums);
    shares_from_usages(store, window, &span.shares);
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, &store->names);
    if (thrift != THRIFT_NONE) {
        import.is_bare = true;
        store->dropping++;
    } else {
        store->names.allowance_bytes += store->budget.spare_bytes / 32; /* for the builds */
    }
    if (window->usage_count > 0)
        runs_record(store, window, &span.shares, &import,
                    thrift == THRIFT_NO_NEW_RUNS ? 0 : runs_max_running(store));
    /* In this order, so that the stacks of the jobs that are put together are copied only once. */
    spans_trim_shares(store, &span.shares);
    import_draw(&import, shares_choose_listed, &span.shares, &span.stacks);
    if (thrift != THRIFT_NO_NEW_RUNS && findings_record(store, window) > 0)
        upkeep_trim_findings(store);
    /* Last, so that it takes no room for names from the rest. */
    if (thrift == THRIFT_NONE && parts & APPEND_WALL)
        wall_row_import(store, window, &span.wall);
    wall_rows_deal_out(store, &span.wall);
    spans_insert(store, &span);
    store->state.clock = span.head.until;
}
