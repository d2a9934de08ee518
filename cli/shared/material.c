#include "cli/shared/material.h"

#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cli/shared/charge.h"
#include "cli/shared/feed.h"
#include "cli/shared/material_files.h"
#include "cli/shared/span.h"
#include "cli/shared/waiting.h"
#include "host/output.h"
#include "host/untrusted.h"
#include "model/frame.h"
#include "model/phase.h"
#include "model/waits.h"
#include "reports/recording.h"

enum {
    OPTION_DEBUG_DIR = 0x300,
    OPTION_LABEL,
    OPTION_FOLDED_EVENT,
    LISTED_LABELS = 5,
};

static void path_push(const struct argp_state *state, char ***paths, size_t *count, char *path)
{
    char **slot = ARRAY_PUSH(*paths, *count);
    if (slot)
        *slot = path;
    else
        argp_failure(state, STATUS_FAILED, ENOMEM, "cannot take the arguments");
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat infos[2];
    return stat(left, &infos[0]) == 0 && stat(right, &infos[1]) == 0 && S_ISREG(infos[0].st_mode) &&
           infos[0].st_dev == infos[1].st_dev && infos[0].st_ino == infos[1].st_ino;
}

static bool picking_has(const struct picking *picking, const char *path)
{
    for (size_t i = 0; i < picking->file_count; i++)
        if (is_same_file(picking->files[i], path))
            return true;
    return false;
}

static void file_parse(const struct argp_state *state, struct picking *picking, char *path)
{
    if (picking_has(picking, path))
        log_warning("%s is given twice, and counts once", path);
    else
        path_push(state, &picking->files, &picking->file_count, path);
}

static bool is_recording(const char *path)
{
    char start[64];
    CLEANUP(close) int fd = untrusted_open(path);
    return fd >= 0 && untrusted_read(fd, 0, start, sizeof start) == 0 &&
           recording_is_one(start, sizeof start);
}

int picking_check_output(const struct picking *picking, const char *path, struct error *err)
{
    if (path && (picking_has(picking, path) || is_recording(path)))
        return error_set(err, -EEXIST, "%s is %s, and would be lost; give -o another name", path,
                         is_recording(path) ? "a recording" : "an input too");
    return output_check(path, err);
}

int picking_confine(const struct picking *picking, struct error *err)
{
    return picking->file_count > 0 ? verb_confine(0, err) : 0;
}

int picking_prepare(const struct picking *picking, const char *path, struct scribe *scribe,
                    struct error *err)
{
    int status = picking_check_output(picking, path, err);
    if (status == 0)
        status = scribe_start(scribe, path, output_write, err);
    return status < 0 ? status : picking_confine(picking, err);
}

static void folder_parse(const struct argp_state *state, struct picking *picking, char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        argp_failure(state, STATUS_USAGE, errno, "--debug-dir %s", path);
    else if (!S_ISDIR(status.st_mode))
        argp_failure(state, STATUS_USAGE, ENOTDIR, "--debug-dir %s", path);
    path_push(state, &picking->debug_folders, &picking->debug_folder_count, path);
}

static void picking_check(const struct argp_state *state, const struct picking *picking)
{
    if (picking->file_count > 0 && source_is_given(&picking->source))
        argp_error(state, "a time or a job picks from history, so it does not go with files");
    if (picking->debug_folder_count > 0 && picking->file_count == 0)
        argp_error(state, "--debug-dir names the frames of recordings, so give a recording's file");
    if (picking->is_folded_alloc && picking->file_count == 0)
        argp_error(state, "--folded-event says what folded files count, so give such a file");
}

static error_t frames_option_parse(int key, char *argument, struct argp_state *state)
{
    struct picking *picking = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &picking->mine;
        state->child_inputs[1] = picking;
        return 0;
    }
    if (key == OPTION_DEBUG_DIR)
        folder_parse(state, picking, argument);
    else if (key == OPTION_LABEL)
        picking->label = argument[0] ? argument : PHASE_NONE;
    else if (key == OPTION_FOLDED_EVENT && strcmp(argument, "alloc") != 0)
        argp_error(state, "--folded-event takes alloc, not \"%s\"", argument);
    else if (key == OPTION_FOLDED_EVENT)
        picking->is_folded_alloc = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp picking_frames_parser = {
    .options =
        (const struct argp_option[]){
            {"label", OPTION_LABEL, "NAME", 0, "Only the samples of this phase of the program", 0},
            {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
             "Also name recordings' frames from the debug files in DIR", 0},
            {"folded-event", OPTION_FOLDED_EVENT, "alloc", 0,
             "Folded files are async-profiler's `-e alloc --total`: bytes by stack and class", 0},
            {0},
        },
    .parser = frames_option_parse,
    .children =
        (const struct argp_child[]){{.argp = &charge_parser}, {.argp = &waiting_parser}, {0}},
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct picking *picking = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = state->child_inputs[1] = &picking->source;
        state->child_inputs[2] = picking;
    } else if (key == ARGP_KEY_ARG) {
        file_parse(state, picking, argument);
    } else if (key == ARGP_KEY_END) {
        picking_check(state, picking);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp picking_parser = {
    .parser = option_parse,
    .children = (const struct argp_child[]){{&source_time_parser, 0, "From history:", 1},
                                            {&source_job_parser, 0, NULL, 2},
                                            {.argp = &picking_frames_parser},
                                            {0}},
};

void picking_deinit(struct picking *picking)
{
    free((void *)picking->files);
    free((void *)picking->debug_folders);
    mine_deinit(&picking->mine);
    *picking = (struct picking){0};
}

int picking_set_up(const struct picking *picking, const struct common_options *common,
                   struct config **config)
{
    return picking->file_count > 0 ? STATUS_FINE : verb_set_up(common, config, NULL);
}

void material_deinit(struct material *material)
{
    json_decref(material->window);
    json_decref(material->files);
    catalogue_release(material->catalogue);
    profile_destroy(material->profile);
    profile_destroy(material->uncharged);
    *material = (struct material){0};
}

static struct source source_resolve(struct source source, const json_t *window)
{
    source.from_option = "--since";
    source.from = (int64_t)json_get_number(window, "start");
    source.to = (int64_t)json_get_number(window, "end");
    source.has_to = source.to > source.from;
    source.for_sec = 0;
    source.run = job_from_json(window).run;
    return source;
}

static int span_load(const struct config *config, const struct picking *picking,
                     const struct source *source, struct material *out, struct error *err)
{
    CLEANUP(answer_deinit) struct answer answer = {0};
    json_t *request = source_request(source, "span",
                                     json_pack("{sb si ss*}", "profile", true, "limit", 0, "event",
                                               picking->is_wall ? EVENT_WALL : NULL));
    int status = picking->is_follow_up ? history_ask_again(config, request, &answer, err)
                                       : history_ask(config, request, &answer, err);
    if (status < 0)
        return status;
    out->window = json_incref(answer_get(&answer, "window"));
    out->catalogue = TAKE(answer.catalogue);
    out->profile = TAKE(answer.message.profile);
    out->resolved = source_resolve(*source, out->window);
    out->is_limited = answer.is_limited;
    if (picking->is_wall && !profile_is_wall(out->profile))
        return error_set(err, -ENODATA,
                         "the running agent keeps no wall-clock profiles; restart it");
    return 0;
}

static int last_window_load(const struct config *config, const struct picking *picking,
                            struct material *out, struct error *err)
{
    CLEANUP(feed_close) struct feed feed = FEED_CLOSED;
    CLEANUP(window_release) struct window *window = NULL;
    int status = feed_open(&feed, config->socket, false, err);
    if (status < 0 || (status = feed_next(&feed, REMOTE_PATIENCE_NS, &window, err)) < 0)
        return status;
    out->resolved = span_source_of(window);
    /* A window's profile is not divided by user, but history's answers are. */
    if (feed.are_names_hidden || picking->is_wall)
        return span_load(config, picking, &out->resolved, out, err);
    out->window = window_to_json(window, RANK_BY_FUNCTION, 0);
    out->catalogue = TAKE(feed.catalogue);
    out->profile = TAKE(window->profile);
    return 0;
}

static int label_refuse(const struct profile *profile, const char *label, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    int count = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        if (frame_is_label(frame) && count++ < LISTED_LABELS)
            buffer_printf(&known, "%s\"%.80s\"", known.size ? ", " : "", frame.function);
    }
    if (count == 0)
        return error_set(err, -ENODATA, "no sample has the label \"%.80s\", or any other", label);
    return error_set(err, -ENODATA, "no sample has the label \"%.80s\"; there are %s%s", label,
                     buffer_text(&known),
                     count > LISTED_LABELS ? " and more, which `top --by label` lists" : "");
}

static int label_apply(struct material *material, const char *label, struct error *err)
{
    CLEANUP(profile_destroy) struct profile *whole = TAKE(material->profile);
    material->profile = profile_of_phase(whole, label);
    if (!material->profile || json_object_set_new(material->window, "label", json_from_text(label)))
        return error_no_memory(err);
    return profile_total(material->profile).samples > 0 ? 0 : label_refuse(whole, label, err);
}

static int mine_apply(struct material *material, const struct picking *picking, struct error *err)
{
    if (json_object_set_new(material->window, "mine", charge_to_json(&picking->mine)))
        return error_no_memory(err);
    if (!picking->is_compared)
        return charge_profile(&material->profile, &picking->mine, err);
    material->uncharged = TAKE(material->profile);
    material->profile =
        profile_of_mine(material->uncharged, &picking->mine, &material->mine_matched);
    return material->profile ? 0 : error_no_memory(err);
}

static int uncharged_load(const struct config *config, const struct picking *picking,
                          struct material *out, struct error *err)
{
    *out = (struct material){.files = json_array()};
    int status;
    if (picking->file_count > 0)
        status = material_read_files(picking, out, err);
    else if (source_is_given(&picking->source))
        status = span_load(config, picking, &picking->source, out, err);
    else
        status = last_window_load(config, picking, out, err);
    if (status < 0)
        return status;
    if (!out->profile)
        out->profile = profile_create();
    if (!out->profile || !out->window || !out->files)
        return error_no_memory(err);
    json_object_del(out->window, "hot");
    if (!picking->label)
        return 0;
    status = material_require_samples(out, err);
    return status < 0 ? status : label_apply(out, picking->label, err);
}

/* --mine comes last, because it drops the frames that tell what a thread waits for. */
int material_load(const struct config *config, const struct picking *picking, struct material *out,
                  struct error *err)
{
    int status = uncharged_load(config, picking, out, err);
    if (status == 0)
        status = waiting_apply(out, picking, err);
    return status < 0 || picking->mine.count == 0 ? status : mine_apply(out, picking, err);
}

double material_sampled_seconds(const struct material *material)
{
    bool is_partly = json_object_get(material->window, "wall_seconds") != NULL;
    return json_get_number(material->window, is_partly ? "wall_seconds" : "seconds");
}

int material_require_samples(const struct material *material, struct error *err)
{
    size_t file_count = json_array_size(material->files);
    if (profile_total(material->profile).samples > 0)
        return 0;
    if (waiting_require_samples(material, err) < 0)
        return -ENODATA;
    if (file_count > 0)
        return error_set(err, -ENODATA, "there are no samples in %s",
                         file_count > 1
                             ? "these files"
                             : json_get_text(json_array_get(material->files, 0), "path"));
    if (material->resolved.job)
        return error_set(err, -ENODATA, "there are no samples of job %s", material->resolved.job);
    if (material->is_limited)
        return error_set(err, -ENODATA,
                         "there are no samples that this user may see; give --job for a job of "
                         "your own, or ask as root or one of the config's trusted_users");
    return error_set(err, -ENODATA,
                     "there are no samples for that time: the node was idle or not profiled, or "
                     "history no longer has them");
}
