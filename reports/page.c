#include "reports/page.h"

#include <string.h>

#include "base/intern.h"
#include "base/moment.h"
#include "host/clock.h"
#include "model/frame.h"
#include "reports/page/template.h"

struct columns {
    json_t *json;
    struct intern binaries, frames, runs;
    int stack_count;
    bool failed;
};

static void columns_deinit_at_exit(struct columns *columns)
{
    json_decref(columns->json);
    intern_deinit(&columns->binaries);
    intern_deinit(&columns->frames);
    intern_deinit(&columns->runs);
}

/* Gives up `value`. `table` is NULL for a list that stands alone. */
static void cell_add(struct columns *columns, const char *table, const char *column, json_t *value)
{
    const json_t *parent = table ? json_object_get(columns->json, table) : columns->json;
    columns->failed |= json_array_append_new(json_object_get(parent, column), value) < 0;
}

/* Returns whether the key is new. */
static bool key_number(struct columns *columns, struct intern *set, const void *key, size_t size,
                       int *number)
{
    uint32_t count = set->count;
    *number = intern_add(set, key, size);
    columns->failed |= *number < 0;
    return set->count > count;
}

static int frame_number(struct columns *columns, struct frame frame)
{
    int binary, number;
    if (key_number(columns, &columns->binaries, frame.binary, strlen(frame.binary) + 1, &binary)) {
        cell_add(columns, "binaries", "name", json_from_text(frame.binary));
        cell_add(columns, "binaries", "is_kernel", json_boolean(frame_is_kernel(frame)));
    }
    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_append(&key, &binary, sizeof binary);
    buffer_append_text(&key, frame.function);
    columns->failed |= key.failed;
    if (key_number(columns, &columns->frames, buffer_text(&key), key.size, &number)) {
        cell_add(columns, "frames", "function", json_from_text(frame.function));
        cell_add(columns, "frames", "binary", json_integer(binary));
    }
    return number;
}

static void portion_add(struct columns *columns, struct portion portion)
{
    if (portion.tally.samples == 0 && portion.tally.weight == 0)
        return;
    int run;
    if (key_number(columns, &columns->runs, &portion.run, sizeof portion.run, &run))
        cell_add(columns, NULL, "runs", json_from_number((double)portion.run));
    cell_add(columns, "portions", "run", json_integer(run));
    cell_add(columns, "portions", "stack", json_integer(portion.stack));
    cell_add(columns, "portions", "samples", json_from_number((double)portion.tally.samples));
    cell_add(columns, "portions", "weight", json_from_number((double)portion.tally.weight));
}

static void columns_init(struct columns *columns, const struct sampled_event *event)
{
    *columns = (struct columns){
        .json =
            json_pack("{s{so sb} s{s[] s[]} s[] s{s[] s[]} s{s[] s[]} s{s[] s[] s[] s[]}}", "event",
                      "name", json_from_text(event->name), "is_time", event->is_time, "binaries",
                      "name", "is_kernel", "runs", "frames", "function", "binary", "stacks",
                      "caller", "frame", "portions", "run", "stack", "samples", "weight"),
    };
    columns->failed = !columns->json;
    /* The profiles' own caps bound these. */
    intern_init(&columns->binaries, INT32_MAX, UINT32_MAX);
    intern_init(&columns->frames, INT32_MAX, UINT32_MAX);
    intern_init(&columns->runs, INT32_MAX, UINT32_MAX);
}

/* Returns the number that the profile's stack 0 got. */
static int stacks_add(struct columns *columns, const struct profile *profile)
{
    int first = columns->stack_count;
    for (int i = 0; i < profile_stack_count(profile); i++) {
        int frame = frame_number(columns, profile_stack_frame(profile, i));
        int caller = profile_stack_caller(profile, i);
        cell_add(columns, "stacks", "frame", json_integer(frame));
        cell_add(columns, "stacks", "caller",
                 json_integer(caller == PROFILE_NO_CALLER ? caller : first + caller));
        columns->stack_count++;
    }
    return first;
}

json_t *page_profile_to_json(const struct profile *profile)
{
    CLEANUP(columns_deinit) struct columns columns;
    columns_init(&columns, profile_event(profile));
    stacks_add(&columns, profile);
    for (int i = 0; i < profile_portion_count(profile); i++)
        portion_add(&columns, profile_portion(profile, i));
    return columns.failed ? NULL : TAKE(columns.json);
}

static void side_add(struct columns *columns, const struct profile *profile, uint64_t run)
{
    if (!profile)
        return;
    int first = stacks_add(columns, profile);
    for (int i = 0; i < profile_stack_count(profile); i++)
        portion_add(columns, (struct portion){run, first + i, profile_stack_tally(profile, i)});
}

/* Not by a merge, whose caps would cut off the stacks of the second side alone. */
json_t *page_sides_to_json(const struct profile *before, const struct profile *after)
{
    CLEANUP(columns_deinit) struct columns columns;
    columns_init(&columns, after ? profile_event(after) : &(struct sampled_event){0});
    side_add(&columns, before, 0);
    side_add(&columns, after, 1);
    return columns.failed ? NULL : TAKE(columns.json);
}

json_t *page_data_create(int64_t start)
{
    int64_t now = clock_wall_ns() / NS_PER_SEC;
    int64_t zoned = start ? start : now;
    return json_pack("{ss sI s{so sI}}", "version", PERFGAUGE_VERSION, "created", (json_int_t)now,
                     "zone", "name", json_from_text(moment_format(zoned, "%Z").text), "offset",
                     (json_int_t)moment_zone_offset(zoned));
}

/* Inside a script element only '<' can start markup, and JSON has one only within a string. */
static int chunk_append(const char *chunk, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(chunk, '<', size));) {
        size_t before = (size_t)(bracket - chunk);
        buffer_append(out, chunk, before);
        buffer_append_text(out, "\\u003c");
        chunk += before + 1;
        size -= before + 1;
    }
    buffer_append(out, chunk, size);
    return buffer_status(out);
}

int page_write(const json_t *data, struct buffer *out)
{
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    buffer_append_text(out, (const char *)page_before_data);
    if (json_dump_callback(data, chunk_append, out, flags) < 0)
        return -ENOMEM;
    buffer_append_text(out, (const char *)page_after_data);
    return buffer_status(out);
}
