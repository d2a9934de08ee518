#include "cli/shared/material_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "model/waits.h"
#include "profiler/symbols/offline.h"
#include "reports/folded_reader.h"
#include "reports/recording.h"

#define FOLDED_MAX_BYTES (UINT64_C(8) << 30)

enum {
    PIECE_BYTES = 1 << 16
};

DEFINE_CLEANUP(gzclose, gzFile)

/* A file's content, which zlib unpacks if it is gzipped. */
struct input {
    const char *name;
    gzFile file;
    struct buffer bytes; /* read and not yet used */
};

struct merge {
    const struct picking *picking;
    struct pile *pile;
    json_t *files;
    size_t recordings;
    size_t user_mode_recordings;
    uint64_t lost_samples;
    struct sampled_event event;
    const char *event_file;
    const char *plain_file; /* folded stacks that do not say what they count */
    double start;
    double end;
};

static void input_close_at_exit(struct input *input)
{
    gzclose_at_exit(&input->file);
    buffer_deinit(&input->bytes);
}

static int input_open(struct input *input, const char *path, struct error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    input->name = is_standard ? "standard input" : path;
    CLEANUP(close)
    int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && path[0] && !path[strspn(path, "0123456789_")])
        return error_set(err, -ENOENT, "there is no file %s; for a job, give --job %s", path, path);
    if (fd < 0)
        return error_errno(err, last_errno(), "cannot read %s", input->name);
    input->file = gzdopen(fd, "rb");
    if (!input->file)
        return error_no_memory(err);
    fd_take(&fd);
    return 0;
}

/* How many bytes it added; 0 at the end. */
static int input_read(struct input *input, struct error *err)
{
    char *room = buffer_reserve(&input->bytes, PIECE_BYTES);
    if (!room)
        return error_no_memory(err);
    int size = gzread(input->file, room, PIECE_BYTES);
    int trouble;
    gzerror(input->file, &trouble);
    if (trouble == Z_ERRNO)
        return error_errno(err, last_errno(), "cannot read %s", input->name);
    if (trouble != Z_OK || size < 0)
        return error_set(err, -EBADMSG, "%s: the gzip data is %s", input->name,
                         trouble == Z_BUF_ERROR ? "cut short" : "damaged");
    buffer_commit(&input->bytes, (size_t)size);
    return size;
}

static int file_note(struct merge *merge, const char *path, json_t *fields, struct error *err)
{
    if (json_array_append_new(merge->files, fields) < 0 ||
        json_object_set_new(fields, "path", json_from_text(path)) < 0)
        return error_no_memory(err);
    return 0;
}

static int event_check(struct merge *merge, const struct sampled_event *event, const char *name,
                       struct error *err)
{
    if (!merge->event_file) {
        merge->event = *event;
        merge->event_file = name;
    }
    if (events_add_up(event, &merge->event))
        return 0;
    if (strcmp(event->name, merge->event.name) == 0)
        return error_set(err, -EINVAL,
                         "of %s and %s, one counts time and the other only samples; give them one "
                         "at a time",
                         merge->event_file, name);
    return error_set(err, -EINVAL,
                     "%s sampled %s and %s sampled %s; different events do not add up, so give "
                     "them one at a time",
                     merge->event_file, merge->event.name, name, event->name);
}

static int folded_take(struct merge *merge, struct input *input, const char *path,
                       struct error *err)
{
    CLEANUP(folded_reader_deinit) struct folded_reader reader = {merge->pile, .name = input->name};
    reader.is_alloc = merge->picking->is_folded_alloc;
    for (uint64_t total = 0; input->bytes.size > 0;) {
        if ((total += input->bytes.size) > FOLDED_MAX_BYTES)
            return error_set(err, -EFBIG, "%s: folded stacks may be %" PRIu64 " GiB at most",
                             input->name, FOLDED_MAX_BYTES >> 30);
        int status = folded_read(&reader, input->bytes.data, input->bytes.size, err);
        buffer_truncate(&input->bytes, 0);
        if (status < 0 || (status = input_read(input, err)) < 0)
            return status;
    }
    int status = folded_read_end(&reader, err);
    struct sampled_event event = {0};
    TEXT_COPY(event.name, reader.event ? reader.event : "");
    if (status == 0 && event.name[0])
        status = event_check(merge, &event, input->name, err);
    else if (reader.samples > 0)
        merge->plain_file = input->name;
    if (status < 0)
        return status;
    json_t *fields =
        json_pack("{ss so}", "format", "folded", "samples", json_from_number(reader.samples));
    return file_note(merge, path, fields, err);
}

static json_t *recording_to_json(const struct recording *recording)
{
    return json_pack("{ss so so so so sI sf so so so so so sb}", "format", "recording", "name",
                     json_from_text(recording->name), "host", json_from_text(recording->host),
                     "subject", json_from_text(recording->subject), "ended_by",
                     json_from_text(recording->ended_by), "start", (json_int_t)recording->start,
                     "seconds", recording->seconds, "event",
                     json_from_text(profile_event(recording->profile)->name), "frequency",
                     json_from_number((double)recording->frequency_hz), "period",
                     json_from_number((double)recording->period), "samples",
                     json_from_number((double)profile_total(recording->profile).samples),
                     "lost_samples", json_from_number((double)recording->lost_samples),
                     "user_mode_only", recording->is_user_mode_only);
}

static int recording_add(struct merge *merge, const struct recording *recording, struct error *err)
{
    double start = (double)recording->start;
    merge->start = merge->recordings ? MIN(merge->start, start) : start;
    merge->end = MAX(merge->end, start + recording->seconds);
    merge->recordings++;
    merge->user_mode_recordings += recording->is_user_mode_only;
    merge->lost_samples += recording->lost_samples;
    CLEANUP(profile_destroy)
    struct profile *named = profile_name_offline(recording->profile, merge->picking->debug_folders,
                                                 merge->picking->debug_folder_count);
    return named ? pile_add_profile(merge->pile, named, err) : error_no_memory(err);
}

static int recording_take(struct merge *merge, struct input *input, const char *path,
                          struct error *err)
{
    int status;
    while ((status = input_read(input, err)) > 0)
        if (input->bytes.size > RECORDING_MAX_BYTES)
            return error_set(err, -EFBIG, "%s: a recording is %d MiB at most", input->name,
                             RECORDING_MAX_BYTES >> 20);
    if (status < 0)
        return status;
    CLEANUP(recording_deinit) struct recording recording = {0};
    status = recording_decode(input->bytes.data, input->bytes.size, &recording, err);
    if (status < 0)
        return error_wrap(err, status, "%s", input->name);
    status = event_check(merge, profile_event(recording.profile), input->name, err);
    if (status == 0)
        status = recording_add(merge, &recording, err);
    return status < 0 ? status : file_note(merge, path, recording_to_json(&recording), err);
}

static int file_take(struct merge *merge, const char *path, struct error *err)
{
    CLEANUP(input_close) struct input input = {0};
    int status = input_open(&input, path, err);
    if (status < 0 || (status = input_read(&input, err)) < 0)
        return status;
    if (status > 0 && recording_is_one(input.bytes.data, input.bytes.size))
        return recording_take(merge, &input, path, err);
    return folded_take(merge, &input, path, err);
}

static void caveats_log(const struct merge *merge, struct pile_fit fit)
{
    if (merge->recordings > 0 && merge->plain_file)
        log_warning("folded files do not say what they count, so each count is taken as one "
                    "sample; shares are true only if all files sampled one event at one rate. They "
                    "name no binaries either, so a function can have two rows");
    if (merge->user_mode_recordings > 0 && merge->user_mode_recordings < merge->recordings)
        log_warning("%zu of the %zu recordings left out the time in the kernel",
                    merge->user_mode_recordings, merge->recordings);
    if (merge->lost_samples > 0)
        log_warning("%" PRIu64 " more samples were lost while recording", merge->lost_samples);
    if (fit.factor > 1)
        log_info("some counts have fractions, so all are multiplied by %.0f", fit.factor);
    if (fit.cut_percent > 0)
        log_warning("there are more stacks than a profile holds, so the lightest, %.3g%% of all, "
                    "keep their function but not its callers",
                    fit.cut_percent);
    if (fit.nameless_percent > 0)
        log_warning("there are more functions than a profile holds, so the lightest, %.3g%% of "
                    "all, are counted as " FRAME_OVERFLOW,
                    fit.nameless_percent);
}

int material_read_files(const struct picking *picking, struct material *out, struct error *err)
{
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    if (!pile)
        return error_no_memory(err);
    struct merge merge = {.picking = picking, .pile = pile, .files = out->files};
    for (size_t i = 0; i < picking->file_count; i++) {
        int status = file_take(&merge, picking->files[i], err);
        if (status < 0)
            return status;
    }
    /* Samples are all that recordings and folded files have in common. */
    bool has_event = !merge.plain_file;
    if (!has_event &&
        (strcmp(merge.event.name, EVENT_WALL) == 0 || strcmp(merge.event.name, EVENT_ALLOC) == 0))
        return error_set(err, -EINVAL,
                         "%s sampled %s and %s does not say what it counts; they do not add up, so "
                         "give them one at a time",
                         merge.event_file, merge.event.name, merge.plain_file);
    if (!has_event)
        pile_forget_weights(pile);
    struct pile_fit fit;
    out->profile = pile_to_profile(pile, &fit);
    out->catalogue = catalogue_create();
    out->window = json_pack("{so sf s{}}", "start", json_from_number(merge.start), "seconds",
                            round((merge.end - merge.start) * 1e6) / 1e6, "metrics");
    if (!out->profile || !out->catalogue || !out->window)
        return error_no_memory(err);
    if (has_event)
        profile_set_event(out->profile, &merge.event);
    out->count_factor = fit.factor;
    caveats_log(&merge, fit);
    return 0;
}
