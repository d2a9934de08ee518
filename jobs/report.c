#include "jobs/report.h"

#include <math.h>

#define NEGLIGIBLE_NS NS_PER_MS

/* One quantity over all jobs. The events come first, and CPU time is the last. */
struct sum {
    double measured;     /* as counted */
    double extrapolated; /* on top of that, by scaling */
    double fit;          /* the factor on that part which keeps the jobs within the node */
    struct value trust;  /* the worst of the jobs' states */
};

struct report {
    struct roster *roster;
    const struct node_counts *node;
    int64_t lost_ns;
    double watched_share;
    struct entry **entries;
    size_t entry_count;
    bool is_out_of_memory;
    struct sum *sums;
    struct value *values; /* of the run in hand, laid out as `sums` */
};

static void on_time(struct entry *entry, void *sum_ns)
{
    *(int64_t *)sum_ns += entry->account.time_ns;
}

double report_job_seconds(struct roster *roster)
{
    int64_t sum_ns = 0;
    roster_visit(roster, on_time, &sum_ns);
    return (double)sum_ns / NS_PER_SEC;
}

static void on_entry(struct entry *entry, void *context)
{
    struct report *report = context;
    if (!entry->is_due)
        return;
    struct entry **slot = ARRAY_PUSH(report->entries, report->entry_count);
    if (slot)
        *slot = entry;
    report->is_out_of_memory |= !slot;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct entry *left = *(struct entry *const *)left_entry;
    const struct entry *right = *(struct entry *const *)right_entry;
    if (left->account.time_ns != right->account.time_ns)
        return left->account.time_ns > right->account.time_ns ? -1 : 1;
    return (left->job.run > right->job.run) - (left->job.run < right->job.run);
}

static bool is_time(const struct report *report, size_t quantity)
{
    return quantity == report->roster->event_count;
}

static struct value node_value(const struct report *report, size_t quantity)
{
    return is_time(report, quantity) ? report->node->cpu_seconds : report->node->events[quantity];
}

static struct value own_value(const struct report *report, const struct account *account,
                              size_t quantity)
{
    if (is_time(report, quantity))
        return account_cpu_seconds(account);
    return account_count(account, quantity, node_value(report, quantity));
}

/* Time on a CPU counts as extrapolated, since a hypervisor may have stolen some of it. */
static double measured_part(const struct report *report, const struct account *account,
                            size_t quantity)
{
    return is_time(report, quantity) ? 0 : account->meters[quantity].count;
}

static struct sum sum_up(const struct report *report, size_t quantity)
{
    struct sum sum = {.fit = 1, .trust = value_exact(0)};
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct account *account = &report->entries[i]->account;
        struct value value = own_value(report, account, quantity);
        if (!value_is_present(value))
            continue;
        double measured = measured_part(report, account, quantity);
        sum.measured += measured;
        sum.extrapolated += value.number - measured;
        sum.trust.state = MAX(sum.trust.state, value.state);
    }
    struct value node = node_value(report, quantity);
    /* A node's scaled count is no better than the jobs' own, so only an exact one binds them. */
    if (node.state == VALUE_EXACT && sum.extrapolated > 0)
        sum.fit = fmin(fmax(node.number - sum.measured, 0) / sum.extrapolated, 1);
    return sum;
}

static struct value doubted(struct value value, double coverage)
{
    return value_derive(value.number, value, value_make(VALUE_ESTIMATED, 0, coverage));
}

static struct value job_value(const struct report *report, const struct entry *entry,
                              size_t quantity)
{
    struct value value = own_value(report, &entry->account, quantity);
    if (!value_is_present(value))
        return value;
    double measured = measured_part(report, &entry->account, quantity);
    value.number = measured + (value.number - measured) * report->sums[quantity].fit;
    /* What was done in a folder that is not known may have been this job's. */
    if (report->lost_ns > 0 || entry->is_rough ||
        report->roster->unattributed.account.time_ns > NEGLIGIBLE_NS)
        return doubted(value, report->watched_share);
    return value;
}

static bool is_any_job_missing(const struct report *report, size_t quantity)
{
    for (size_t i = 0; i < report->entry_count; i++)
        if (!value_is_present(own_value(report, &report->entries[i]->account, quantity)))
            return true;
    return false;
}

/* How much of `rest` is known to be nobody's in particular. */
static double unattributed_part(const struct report *report, size_t quantity, double rest)
{
    const struct account *unknown = &report->roster->unattributed.account;
    if (is_time(report, quantity))
        return fmin((double)(unknown->time_ns + report->lost_ns) / NS_PER_SEC, rest);
    bool is_all_known = report->lost_ns == 0 && report->sums[quantity].trust.state == VALUE_EXACT &&
                        !is_any_job_missing(report, quantity);
    if (is_all_known)
        return fmin(own_value(report, unknown, quantity).number, rest);
    return fmax(rest - own_value(report, &report->roster->system.account, quantity).number, 0);
}

static struct value rest_value(const struct report *report, const struct entry *entry,
                               size_t quantity)
{
    const struct sum *sum = &report->sums[quantity];
    struct value node = node_value(report, quantity);
    double rest = fmax(node.number - sum->measured - sum->extrapolated * sum->fit, 0);
    double unattributed = unattributed_part(report, quantity, rest);
    struct value value = value_derive(
        entry->job.run == RUN_SYSTEM ? rest - unattributed : unattributed, node, sum->trust);
    return report->lost_ns > 0 ? doubted(value, report->watched_share) : value;
}

static int entry_deliver(const struct report *report, const struct entry *entry,
                         run_counts_fn *deliver, void *context)
{
    size_t event_count = report->roster->event_count;
    for (size_t i = 0; i <= event_count; i++)
        report->values[i] =
            entry_is_job(entry) ? job_value(report, entry, i) : rest_value(report, entry, i);
    struct run_counts counts = {&entry->job, report->node->from_ns, report->node->to_ns,
                                report->values[event_count], report->values};
    if (entry_is_job(entry)) {
        counts.from_ns = entry->reported_ns;
        counts.to_ns = MAX(entry->is_running ? counts.to_ns : entry->ended_ns, counts.from_ns + 1);
    }
    return deliver(&counts, context);
}

static int report_deliver(struct report *report, run_counts_fn *deliver, void *context)
{
    if (report->entry_count > 1)
        qsort(report->entries, report->entry_count, sizeof(struct entry *), compare_entries);
    for (size_t i = 0; i <= report->roster->event_count; i++)
        report->sums[i] = sum_up(report, i);
    int status = 0;
    for (size_t i = 0; i < report->entry_count && status == 0; i++)
        status = entry_deliver(report, report->entries[i], deliver, context);
    if (status == 0)
        status = entry_deliver(report, &report->roster->system, deliver, context);
    return status < 0 ? status
                      : entry_deliver(report, &report->roster->unattributed, deliver, context);
}

int report_runs(struct roster *roster, const struct node_counts *node, int64_t lost_ns,
                double watched_share, run_counts_fn *deliver, void *context)
{
    CLEANUP(free) struct sum *sums = calloc(roster->event_count + 1, sizeof *sums);
    CLEANUP(free) struct value *values = calloc(roster->event_count + 1, sizeof *values);
    struct report report = {roster, node, lost_ns, watched_share, .sums = sums, .values = values};
    roster_visit(roster, on_entry, &report);
    int status = sums && values && !report.is_out_of_memory
                     ? report_deliver(&report, deliver, context)
                     : -ENOMEM;
    free(report.entries);
    return status;
}
