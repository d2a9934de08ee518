/* The saved form of a watch. docs/alerts.md describes it, and a fixture pins it. */
#include <endian.h>
#include <limits.h>

#include "alerts/watch/codec.h"
#include "alerts/watch/state.h"

#define MAGIC "perfgauge watch\n"
#define MAGIC_SIZE (sizeof MAGIC - 1)

enum {
    FORMAT = 1,
    CHECKSUM_SIZE = sizeof(uint64_t),
};

/* FNV-1a. */
static uint64_t checksum_of(const void *bytes, size_t size)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (const uint8_t *next = bytes; size > 0; size--)
        sum = (sum ^ *next++) * 0x100000001b3;
    return sum;
}

static void job_code(struct codec *c, struct job *job)
{
    CODE_UP_TO(c, job->run, UINT64_C(1) << 53);
    CODE_KEY(c, job->mark);
    CODE_TEXT(c, job->scheduler);
    CODE_TEXT(c, job->id);
    CODE_TEXT(c, job->alias);
    CODE_TEXT(c, job->name);
    CODE_TEXT(c, job->user);
    CODE_COUNT(c, job->uid);
    CODE_FLAG(c, job->is_by_environment);
    CODE_REAL(c, job->start);
    CODE_REAL(c, job->end);
    if (c->in && (job->start < 0 || job->start > 1e12 || job->end < 0 || job->end > 1e12))
        cursor_fail(c->in);
}

static void track_code(struct codec *c, struct track *series)
{
    if (CODE_UP_TO(c, series->points, INT64_MAX) == 0)
        return;
    if (c->out)
        detector_encode(&series->detector, c->out);
    else if (detector_decode(c->in, &series->detector) < 0)
        cursor_fail(c->in);
    CODE_TIME(c, series->usual_from);
    CODE_KEY(c, series->finding);
    CODE_FLAG(c, series->is_lead);
    CODE_COUNT(c, series->eased);
    CODE_REAL(c, series->worst);
    CODE_TIME(c, series->worst_at);
}

static void mix_code(struct codec *c, struct mix *mix)
{
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        CODE_FLOAT(c, mix->shares[i]);
    CODE_FLOAT(c, mix->samples);
    CODE_FLOAT(c, mix->points);
    CODE_FLOAT(c, mix->cores);
    CODE_FLOAT(c, mix->instructions);
}

static void baselines_code(struct codec *c, struct workload *w)
{
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        track_code(c, &w->series[i]);
    for (int i = 0; i < EFFICIENCIES; i++)
        CODE_FLAG(c, w->is_per_cpu_second[i]);
    for (int i = 0; i < MIX_FUNCTIONS; i++) {
        CODE_KEY(c, w->functions[i].key);
        CODE_TEXT(c, w->functions[i].label);
        CODE_KEY(c, w->reserves[i].key);
        CODE_FLOAT(c, w->reserves[i].share);
    }
    mix_code(c, &w->usual);
    CODE_UP_TO(c, w->recent_count, WORKLOAD_RECENT_POINTS);
    for (size_t i = 0; i < w->recent_count; i++) {
        CODE_TIME(c, w->recent[i].time);
        mix_code(c, &w->recent[i].mix);
    }
    CODE_COUNT(c, w->uneasy);
    CODE_COUNT(c, w->pending);
    CODE_COUNT(c, w->resting);
    CODE_TIME(c, w->recovered_at);
}

static void past_code(struct codec *c, struct workload *w)
{
    struct trait *traits[] = {&w->runs, &w->phase, &w->job_name, &w->build};
    for (size_t i = 0; i < ARRAY_SIZE(traits); i++) {
        CODE_KEY(c, traits[i]->value);
        CODE_TIME(c, traits[i]->changed_at);
    }
    CODE_TEXT(c, w->build_text);
    CODE_TEXT(c, w->build_before);
    CODE_COUNT(c, w->settled);
    CODE_COUNT(c, w->steady_runs);
    CODE_TIME(c, w->varied_at);
    CODE_FLAG(c, w->was_restarted);
    CODE_UP_TO(c, w->former.run, UINT64_C(1) << 53);
    CODE_TEXT(c, w->former.id);
    CODE_TIME(c, w->former.from);
    CODE_TIME(c, w->former.to);
}

/* Rules may have been added, removed or reordered, so the saved ones are matched by key. */
struct rule_order {
    size_t count;
    int numbers[POLICY_MAX_RULES]; /* in today's config, or -1 */
};

static struct rule_order rules_code(struct codec *c, const struct policy *policy)
{
    struct rule_order order = {.count = codec_number(c, policy->rule_count, POLICY_MAX_RULES)};
    for (size_t i = 0; i < order.count; i++) {
        uint64_t key = codec_number(c, c->out ? policy->rules[i].key : 0, UINT64_MAX);
        order.numbers[i] = -1;
        for (size_t j = 0; j < policy->rule_count; j++)
            if (policy->rules[j].key == key)
                order.numbers[i] = (int)j;
    }
    return order;
}

static void workload_code(struct codec *c, struct workload *w, const struct rule_order *order)
{
    CODE_KEY(c, w->identity.key);
    CODE_TEXT(c, w->identity.name);
    CODE_FLAG(c, w->identity.is_service);
    job_code(c, &w->job);
    CODE_TIME(c, w->seen_at);
    CODE_TIME(c, w->busy_at);
    CODE_KEY(c, w->points);
    baselines_code(c, w);
    past_code(c, w);
    for (size_t i = 0; i < order->count; i++) {
        int number = order->numbers[i];
        float part = 0;
        uint8_t count = 0;
        float *part_field = number < 0 ? &part : &w->usual_parts[number];
        uint8_t *count_field = number < 0 ? &count : &w->part_counts[number];
        CODE_FLOAT(c, *part_field);
        CODE_UP_TO(c, *count_field, UINT8_MAX);
    }
}

static void check_code(struct codec *c, struct check *check)
{
    CODE_KEY(c, check->rule);
    CODE_KEY(c, check->workload);
    track_code(c, &check->series);
    CODE_FLAG(c, check->threshold.is_open);
    CODE_COUNT(c, check->threshold.streak);
    CODE_TIME(c, check->threshold.shift.time);
    CODE_TIME(c, check->threshold.shift.detected_at);
    CODE_REAL(c, check->threshold.shift.before);
    CODE_REAL(c, check->threshold.shift.after);
    CODE_FLAG(c, check->is_told);
    CODE_TIME(c, check->fed_at);
    CODE_REAL(c, check->usual_total);
    CODE_REAL(c, check->usual_of_system);
    CODE_COUNT(c, check->usual_count);
}

static void evidence_code(struct codec *c, struct finding *f)
{
    job_code(c, &f->job);
    CODE_REAL(c, f->job_percent);
    CODE_UP_TO(c, f->usual_run, UINT64_C(1) << 53);
    CODE_TEXT(c, f->usual_job);
    CODE_TEXT(c, f->function);
    CODE_TEXT(c, f->binary);
    CODE_TEXT(c, f->build_before);
    CODE_TEXT(c, f->build_after);
}

/* The numbers of the enums are part of this format. */
static void entry_code(struct codec *c, struct docket_entry *entry)
{
    struct finding *f = &entry->finding;
    CODE_FLAG(c, entry->is_rationed);
    CODE_UP_TO(c, f->id, UINT64_C(1) << 53);
    CODE_UP_TO(c, f->kind, FINDING_THRESHOLD);
    CODE_UP_TO(c, f->state, FINDING_LAPSED);
    CODE_UP_TO(c, f->severity, FINDING_CRITICAL);
    CODE_TEXT(c, f->rule);
    CODE_TEXT(c, f->metric);
    CODE_TEXT(c, f->title);
    CODE_TEXT(c, f->units);
    CODE_TEXT(c, f->workload);
    CODE_REAL(c, f->before);
    CODE_REAL(c, f->after);
    CODE_TIME(c, f->usual_from);
    CODE_TIME(c, f->usual_to);
    CODE_TIME(c, f->since);
    CODE_TIME(c, f->detected_at);
    evidence_code(c, f);
}

void watch_encode(const struct watch *watch, struct buffer *out)
{
    size_t start = out->size;
    struct codec c = {.out = out};
    buffer_append(out, MAGIC, MAGIC_SIZE);
    buffer_put_varint(out, FORMAT);
    codec_number(&c, (uint64_t)watch->now, UINT64_C(1) << 40);
    buffer_put_varint(out, watch->sampled_event);
    struct rule_order order = rules_code(&c, &watch->policy);
    /* Each list has a 1 before each item, and ends in a 0. */
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i] && codec_number(&c, 1, 1))
            workload_code(&c, watch->workloads.places[i], &order);
    buffer_put_varint(out, 0);
    for (int i = 0; i < WATCH_MAX_CHECKS; i++)
        if (watch->checks[i] && codec_number(&c, 1, 1))
            check_code(&c, watch->checks[i]);
    buffer_put_varint(out, 0);
    for (size_t i = 0; i < watch->docket.count; i++)
        if (codec_number(&c, 1, 1))
            entry_code(&c, watch->docket.entries[i]);
    buffer_put_varint(out, 0);
    uint64_t checksum = htole64(checksum_of(buffer_text(out) + start, out->size - start));
    buffer_append(out, &checksum, sizeof checksum);
}

/* Whether a list that may have `most` items has one at `index`. */
static bool has_item(struct codec *c, size_t index, size_t most)
{
    return codec_number(c, 0, index < most) == 1;
}

static int lists_read(struct codec *c, struct watch *into, const struct policy *policy)
{
    CODE_TIME(c, into->now);
    CODE_KEY(c, into->sampled_event);
    struct rule_order order = rules_code(c, policy);
    for (size_t i = 0; has_item(c, i, REGISTER_SIZE); i++) {
        if (!(into->workloads.places[i] = calloc(1, sizeof(struct workload))))
            return -ENOMEM;
        workload_code(c, into->workloads.places[i], &order);
    }
    for (size_t i = 0; has_item(c, i, WATCH_MAX_CHECKS); i++) {
        if (!(into->checks[i] = calloc(1, sizeof(struct check))))
            return -ENOMEM;
        check_code(c, into->checks[i]);
    }
    for (size_t i = 0; has_item(c, i, DOCKET_SIZE); i++) {
        struct docket_entry read = {.is_held = false};
        entry_code(c, &read);
        errno = 0;
        struct docket_entry *entry = docket_put(&into->docket, &read.finding);
        if (!entry)
            return errno == ENOMEM ? -ENOMEM : -EBADMSG;
        *entry = read;
    }
    return c->in->failed || c->in->left > 0 ? -EBADMSG : 0;
}

static int frame_check(struct cursor *in, struct error *err)
{
    const uint8_t *bytes = in->next;
    size_t size = in->left;
    if (size < MAGIC_SIZE + CHECKSUM_SIZE || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return error_set(err, -EBADMSG, "not the saved state of perfgauge's alerts");
    size -= CHECKSUM_SIZE;
    *in = cursor_over(bytes + MAGIC_SIZE, size - MAGIC_SIZE);
    uint64_t format = cursor_varint(in);
    if (format > FORMAT)
        return error_set(err, -EPROTO, "saved by a later release, in format %llu",
                         (unsigned long long)format);
    struct cursor tail = cursor_over(bytes + size, CHECKSUM_SIZE);
    if (format == 0 || le64toh(cursor_u64(&tail)) != checksum_of(bytes, size))
        return error_set(err, -EBADMSG, "damaged or cut short: its checksum is wrong");
    return 0;
}

int watch_restore(struct watch *watch, const void *bytes, size_t size, struct error *err)
{
    struct cursor in = cursor_over(bytes, size);
    int status = frame_check(&in, err);
    if (status < 0)
        return status;
    CLEANUP(watch_destroy) struct watch *read = calloc(1, sizeof *read);
    status = read ? lists_read(&(struct codec){.in = &in}, read, &watch->policy) : -ENOMEM;
    if (status < 0)
        return status == -ENOMEM ? error_no_memory(err) : error_set(err, status, "malformed");
    struct watch old = *watch;
    *watch = *read;
    watch->policy = old.policy;
    watch->docket.random = old.docket.random;
    watch->docket.reserved = old.docket.reserved;
    old.policy = read->policy;
    *read = old;
    docket_sort(&watch->docket);
    return 0;
}
