#include "reports/pprof.h"

#include <stdio.h>
#include <string.h>

#include "base/gzip.h"
#include "base/intern.h"
#include "base/text.h"
#include "model/frame.h"
#include "model/waits.h"
#include "reports/folded.h"

/* The field numbers of profile.proto, by message. */
enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME_NANOS = 9,
    PPROF_DURATION_NANOS = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,

    TYPE_NAME = 1,
    TYPE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,

    MAPPING_ID = 1,
    MAPPING_FILENAME = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
};

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

/* A message's repeated fields may come in any order, so each entry is written when it is new. */
struct writer {
    const struct export_subject *subject;
    struct intern strings;
    struct intern binaries; /* by their pointers, since a profile stores each name once */
    struct intern frames;   /* likewise; each is a location and a function */
    uint64_t *locations;    /* by stack; 0 until it is known */
    struct buffer out;
};

static void writer_deinit_at_exit(struct writer *writer)
{
    intern_deinit(&writer->strings);
    intern_deinit(&writer->binaries);
    intern_deinit(&writer->frames);
    free(writer->locations);
    buffer_deinit(&writer->out);
}

static void put_number(struct buffer *out, unsigned field, uint64_t number)
{
    if (number == 0)
        return;
    buffer_put_varint(out, field << 3 | WIRE_VARINT);
    buffer_put_varint(out, number);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    buffer_put_varint(out, field << 3 | WIRE_BYTES);
    buffer_put_varint(out, size);
    buffer_append(out, bytes, size);
}

/* A message or packed numbers. It frees `part`. */
static void put_part(struct buffer *out, unsigned field, struct buffer *part)
{
    put_bytes(out, field, part->data, part->size);
    out->failed |= part->failed;
    buffer_deinit(part);
}

/* Whether the key is new. Its number is 0 after a failure, which shows in the output. */
static bool key_add(struct writer *writer, struct intern *set, const void *key, size_t size,
                    uint64_t *number)
{
    uint32_t before = set->count;
    int added = intern_add(set, key, size);
    writer->out.failed |= added < 0;
    *number = (uint64_t)MAX(added, 0);
    return set->count > before;
}

static uint64_t string_of(struct writer *writer, const char *text)
{
    uint64_t number;
    if (key_add(writer, &writer->strings, text, strlen(text) + 1, &number))
        put_bytes(&writer->out, PPROF_STRING, text, strlen(text));
    return number;
}

static const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Empty unless the profile has just one build of that name. */
static const char *build_id_of(const struct profile *profile, const char *binary)
{
    const char *found = NULL;
    for (int i = 0; i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        if (strcmp(file_name_of(build.path), binary) != 0)
            continue;
        if (found && strcmp(found, build.build_id) != 0)
            return "";
        found = build.build_id;
    }
    return found ? found : "";
}

static uint64_t mapping_of(struct writer *writer, const char *binary)
{
    uint64_t number;
    if (!key_add(writer, &writer->binaries, (const void *)&binary, sizeof binary, &number))
        return number + 1;
    struct buffer mapping = {0};
    put_number(&mapping, MAPPING_ID, number + 1);
    put_number(&mapping, MAPPING_FILENAME, string_of(writer, binary));
    put_number(&mapping, MAPPING_BUILD_ID,
               string_of(writer, build_id_of(writer->subject->profile, binary)));
    put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
    put_part(&writer->out, PPROF_MAPPING, &mapping);
    return number + 1;
}

/* It has no system name: given one, pprof would shorten the name by its own rules. */
static void function_write(struct writer *writer, uint64_t id, struct frame frame)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    folded_name(frame, &name);
    writer->out.failed |= name.failed;
    struct buffer function = {0};
    put_number(&function, FUNCTION_ID, id);
    put_number(&function, FUNCTION_NAME, string_of(writer, buffer_text(&name)));
    put_part(&writer->out, PPROF_FUNCTION, &function);
}

static uint64_t location_of(struct writer *writer, struct frame frame)
{
    uint64_t number;
    if (!key_add(writer, &writer->frames, &frame, sizeof frame, &number))
        return number + 1;
    function_write(writer, number + 1, frame);
    struct buffer line = {0};
    put_number(&line, LINE_FUNCTION, number + 1);
    struct buffer location = {0};
    put_number(&location, LOCATION_ID, number + 1);
    if (frame.binary[0] && frame_is_code(frame))
        put_number(&location, LOCATION_MAPPING, mapping_of(writer, frame.binary));
    put_part(&location, LOCATION_LINE, &line);
    put_part(&writer->out, PPROF_LOCATION, &location);
    return number + 1;
}

static void label_write(struct writer *writer, const char *key, const char *text,
                        struct buffer *sample)
{
    if (!text[0])
        return;
    struct buffer label = {0};
    put_number(&label, LABEL_KEY, string_of(writer, key));
    put_number(&label, LABEL_TEXT, string_of(writer, text));
    put_part(sample, SAMPLE_LABEL, &label);
}

static void job_label(struct writer *writer, uint64_t run, struct buffer *sample)
{
    for (size_t i = 0; i < writer->subject->job_count; i++) {
        const struct job *job = &writer->subject->jobs[i];
        if (job->run == run && run_is_job(run)) {
            label_write(writer, "job", job->id, sample);
            label_write(writer, "user", job->user, sample);
            return;
        }
    }
}

static bool has_event(const struct writer *writer)
{
    return profile_event(writer->subject->profile)->name[0];
}

static void sample_write(struct writer *writer, struct portion portion)
{
    const struct profile *profile = writer->subject->profile;
    const char *phase = "";
    struct frame leaf = profile_stack_frame(profile, portion.stack);
    struct buffer numbers = {0};
    for (int stack = portion.stack; stack != PROFILE_NO_CALLER;
         stack = profile_stack_caller(profile, stack)) {
        struct frame frame = profile_stack_frame(profile, stack);
        if (frame_is_label(frame)) {
            phase = frame.function;
            continue;
        }
        /* As a label it leaves the flat weight to code. */
        if (frame_is_topping(frame) && profile_stack_caller(profile, stack) != PROFILE_NO_CALLER)
            continue;
        if (!writer->locations[stack])
            writer->locations[stack] = location_of(writer, frame);
        buffer_put_varint(&numbers, writer->locations[stack]);
    }
    struct buffer sample = {0};
    put_part(&sample, SAMPLE_LOCATIONS, &numbers);
    buffer_put_varint(&numbers, portion.tally.samples);
    if (has_event(writer))
        buffer_put_varint(&numbers, portion.tally.weight);
    put_part(&sample, SAMPLE_VALUES, &numbers);
    job_label(writer, portion.run, &sample);
    label_write(writer, "phase", phase, &sample);
    if (frame_is_topping(leaf))
        label_write(writer, profile_is_wall(profile) ? "state" : "class", leaf.function, &sample);
    put_part(&writer->out, PPROF_SAMPLE, &sample);
}

static void type_write(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    struct buffer type = {0};
    put_number(&type, TYPE_NAME, string_of(writer, name));
    put_number(&type, TYPE_UNIT, string_of(writer, unit));
    put_part(&writer->out, field, &type);
}

static void types_write(struct writer *writer)
{
    type_write(writer, PPROF_SAMPLE_TYPE, "samples", "count");
    if (!has_event(writer))
        return;
    const struct sampled_event *event = profile_event(writer->subject->profile);
    const char *name = event->is_time ? "cpu" : event->name;
    const char *unit = event->is_time ? "nanoseconds" : "count";
    if (profile_is_wall(writer->subject->profile))
        name = EVENT_WALL;
    if (profile_is_alloc(writer->subject->profile)) {
        name = "alloc_space";
        unit = "bytes";
    }
    type_write(writer, PPROF_SAMPLE_TYPE, name, unit);
    type_write(writer, PPROF_PERIOD_TYPE, name, unit);
    struct tally total = profile_total(writer->subject->profile);
    put_number(&writer->out, PPROF_PERIOD, total.weight / MAX(total.samples, 1));
}

static void circumstances_write(struct writer *writer)
{
    const struct export_subject *subject = writer->subject;
    if (subject->start > 0 && subject->start < INT64_MAX / NS_PER_SEC)
        put_number(&writer->out, PPROF_TIME_NANOS, (uint64_t)(subject->start * NS_PER_SEC));
    if (subject->seconds > 0 && subject->seconds < (double)(INT64_MAX / NS_PER_SEC))
        put_number(&writer->out, PPROF_DURATION_NANOS, (uint64_t)(subject->seconds * 1e9 + 0.5));
    if (subject->host && subject->host[0]) {
        char comment[300];
        snprintf(comment, sizeof comment, "host: %s", subject->host);
        text_make_printable(comment);
        put_number(&writer->out, PPROF_COMMENT, string_of(writer, comment));
    }
}

/* pprof takes the first mapping for the program. Ours is that of the busiest build. */
static void program_write(struct writer *writer)
{
    const struct profile *profile = writer->subject->profile;
    struct build busiest = profile_busiest_build(profile);
    bool is_known = busiest.path && busiest.path[0];
    for (int stack = 0; is_known && stack < profile_stack_count(profile); stack++) {
        const char *binary = profile_stack_frame(profile, stack).binary;
        if (strcmp(binary, file_name_of(busiest.path)) == 0) {
            mapping_of(writer, binary);
            return;
        }
    }
}

int pprof_write(const struct export_subject *subject, struct buffer *out)
{
    const struct profile *profile = subject->profile;
    CLEANUP(writer_deinit) struct writer writer = {.subject = subject};
    writer.locations = calloc((size_t)profile_stack_count(profile), sizeof *writer.locations);
    if (!writer.locations)
        return -ENOMEM;
    intern_init(&writer.strings, INT32_MAX, UINT32_MAX);
    intern_init(&writer.binaries, PROFILE_WIDE_FRAMES, UINT32_MAX);
    intern_init(&writer.frames, PROFILE_WIDE_FRAMES, UINT32_MAX);
    string_of(&writer, "");
    types_write(&writer);
    circumstances_write(&writer);
    program_write(&writer);
    for (int i = 0; i < profile_portion_count(profile); i++) {
        if (profile_portion(profile, i).tally.samples > 0)
            sample_write(&writer, profile_portion(profile, i));
        if (writer.out.size > MIN(subject->max_bytes, EXPORT_MAX_BYTES))
            return -EFBIG;
    }
    struct gzip_effort usual = {Z_DEFAULT_COMPRESSION, MAX_WBITS, .memory_level = 8};
    return writer.out.failed ? -ENOMEM : gzip_append(&writer.out, usual, out);
}
