#include "alerts/watch/docket.h"

#include <math.h>

#include "base/hash.h"

#define ID_MASK ((UINT64_C(1) << 53) - 1)

void docket_deinit(struct docket *docket)
{
    while (docket->count > 0)
        free(docket->entries[--docket->count]);
}

static bool is_open(const struct docket_entry *entry)
{
    return entry->finding.state == FINDING_OPEN;
}

size_t docket_open_count(const struct docket *docket)
{
    size_t count = 0;
    for (size_t i = 0; i < docket->count; i++)
        count += is_open(docket->entries[i]);
    return count;
}

static struct docket_entry *open_find(const struct docket *docket, uint64_t id)
{
    for (size_t i = 0; id && i < docket->count; i++)
        if (docket->entries[i]->finding.id == id && is_open(docket->entries[i]))
            return docket->entries[i];
    return NULL;
}

struct docket_entry *docket_put(struct docket *docket, const struct finding *finding)
{
    if (docket->count == DOCKET_SIZE ||
        (finding->state == FINDING_OPEN && docket_open_count(docket) == FINDINGS_MAX_OPEN))
        return NULL;
    struct docket_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct docket_entry){.finding = *finding};
    return docket->entries[docket->count++] = entry;
}

static bool has_room_for_workload(const struct docket *docket, uid_t uid, bool is_rationed)
{
    size_t of_workloads = 0, of_user = 0;
    for (size_t i = 0; i < docket->count; i++) {
        const struct docket_entry *entry = docket->entries[i];
        of_workloads += is_open(entry) && entry->finding.workload[0];
        of_user += is_open(entry) && entry->is_rationed && entry->finding.job.uid == uid;
    }
    return of_workloads + docket->reserved < FINDINGS_MAX_OPEN &&
           (!is_rationed || of_user < DOCKET_MAX_OF_USER);
}

uint64_t docket_open(struct docket *docket, const struct finding *finding, bool is_rationed)
{
    if (finding->workload[0] && !has_room_for_workload(docket, finding->job.uid, is_rationed))
        return 0;
    /* The time goes in, so that a seed that is used again does not repeat an id. */
    uint64_t id = 0;
    while (id == 0 || open_find(docket, id))
        id = hash_mix(hash_mix(++docket->random) + (uint64_t)finding->detected_at) & ID_MASK;
    struct docket_entry *entry = docket_put(docket, finding);
    if (!entry)
        return 0;
    entry->is_rationed = is_rationed;
    entry->is_held = entry->finding.is_news = true;
    return entry->finding.id = id;
}

struct finding *docket_hold(struct docket *docket, uint64_t id)
{
    struct docket_entry *entry = open_find(docket, id);
    if (!entry)
        return NULL;
    entry->is_held = true;
    return &entry->finding;
}

int docket_close(struct docket *docket, uint64_t id, enum finding_state state)
{
    struct docket_entry *entry = open_find(docket, id);
    if (!entry)
        return -ENOENT;
    entry->finding.state = state;
    docket_sort(docket);
    return 0;
}

/* From 0 to 1. */
static double relative_change(const struct finding *finding)
{
    double sum = fabs(finding->after) + fabs(finding->before);
    return sum > 0 && isfinite(sum) ? fabs(finding->after - finding->before) / sum : 0;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct finding *left = &(*(struct docket_entry *const *)left_entry)->finding;
    const struct finding *right = &(*(struct docket_entry *const *)right_entry)->finding;
    if ((left->state == FINDING_OPEN) != (right->state == FINDING_OPEN))
        return left->state == FINDING_OPEN ? -1 : 1;
    if (left->severity != right->severity)
        return left->severity > right->severity ? -1 : 1;
    double lead = relative_change(left) - relative_change(right);
    if (lead != 0)
        return lead > 0 ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

void docket_sort(struct docket *docket)
{
    qsort(docket->entries, docket->count, sizeof(struct docket_entry *), compare_entries);
}

void docket_begin(struct docket *docket, int64_t accepted_up_to)
{
    for (size_t i = 0; i < docket->count; i++) {
        struct docket_entry *entry = docket->entries[i];
        entry->is_held = false;
        if (is_open(entry) && entry->finding.kind != FINDING_THRESHOLD &&
            entry->finding.detected_at <= accepted_up_to)
            entry->finding.state = FINDING_ACCEPTED;
    }
}

void docket_publish(struct docket *docket, struct window *window, int64_t now)
{
    for (size_t i = 0; i < docket->count; i++) {
        struct docket_entry *entry = docket->entries[i];
        if (is_open(entry) && !entry->is_held)
            entry->finding.state = FINDING_LAPSED;
        if (!is_open(entry)) {
            entry->finding.closed_at = MAX(now, entry->finding.detected_at);
            entry->finding.is_news = true;
        }
    }
    docket_sort(docket);
    /* Without memory, news waits for the next window. */
    for (size_t i = 0; i < docket->count; i++)
        if (window_add_finding(window, &docket->entries[i]->finding) == 0)
            docket->entries[i]->finding.is_news = false;
    for (struct docket_entry *last; docket->count > 0; docket->count--) {
        last = docket->entries[docket->count - 1];
        if (is_open(last) || last->finding.is_news)
            break;
        free(last);
    }
}
