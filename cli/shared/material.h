/* What `top`, `export` and `report` work on: a stretch of history, a job, or files, merged. */
#pragma once

#include "base/cleanup.h"
#include "cli/shared/source.h"
#include "cli/shared/verb.h"
#include "host/scribe.h"
#include "model/mine.h"

/* It starts as {0}, which is the last window. */
struct picking {
    struct source source;
    char **files; /* recordings and folded files; "-" is standard input */
    size_t file_count;
    char **debug_folders; /* --debug-dir, for the frames that recordings could not name */
    size_t debug_folder_count;
    const char *label;    /* --label: only the samples of this phase; or NULL */
    unsigned states;      /* --state, as model/waits.h has them; 0 for all but idle */
    bool is_wall;         /* --event wall */
    bool keeps_idle;      /* --idle */
    bool is_folded_alloc; /* --folded-event alloc */
    struct mine mine;     /* --mine */
    bool is_compared;     /* it is one side, so the caller checks that --mine fits something */
    bool is_follow_up;    /* another has been loaded, which has logged the state of history */
};

/* A child for a verb's parser, whose input is a struct picking: SOURCE and FILE... */
extern const struct argp picking_parser;

/* Only --mine, --label and --debug-dir, with the same input. */
extern const struct argp picking_frames_parser;

#define PICKING_ARGUMENTS "[FILE...]"

/* As output_check(), but it also refuses to replace an input or a recording. */
int picking_check_output(const struct picking *picking, const char *path, struct error *err);

/* verb_confine(), if there are files. An output's scribe has to be started first. */
int picking_confine(const struct picking *picking, struct error *err);

/* Checks the output as above, starts its scribe, and confines. */
int picking_prepare(const struct picking *picking, const char *path, struct scribe *scribe,
                    struct error *err);

void picking_deinit(struct picking *picking);
DEFINE_VALUE_CLEANUP(picking_deinit, struct picking)

/* verb_set_up(), unless there are files: those need no config, and `config` stays NULL. */
int picking_set_up(const struct picking *picking, const struct common_options *common,
                   struct config **config);

#define OTHERS_HIDDEN_NOTE                                                                         \
    "other users' jobs and function names are for root and the config's trusted_users"

struct material {
    /*
     * {"start", "seconds", "metrics"} and, for a job, a job's fields. From files it has no metrics,
     * and `start` and `seconds` are 0 if none of them tells. With --label it has "label"; the
     * metrics are still those of all phases.
     */
    json_t *window;
    struct catalogue *catalogue;
    struct profile *profile; /* never NULL, and with no model/unnamed.h frames */
    /*
     * The files, as [{"path", "format", "samples"}]; empty for history. The format is "folded", or
     * "recording" with "event" and the fields of struct recording added.
     */
    json_t *files;
    double count_factor; /* files' counts were multiplied by it, to make them whole; else 0 or 1 */
    /* For history: `source` with the time, and the job's run, that the answer is really for. */
    struct source resolved;
    struct profile *uncharged; /* `profile` before --mine, if the picking `is_compared` */
    uint32_t mine_matched;     /* and a bit for each prefix that fits it */
    bool is_limited;           /* to the asker's own jobs and their names */
};

/*
 * Fails as history_ask() does, or with what is wrong with a file; -ENODATA for a label that no
 * sample has. `out` needs material_deinit() either way.
 */
int material_load(const struct config *config, const struct picking *picking, struct material *out,
                  struct error *err);

/* For how long its samples were taken. A job's wall-clock profile may cover less than its life. */
double material_sampled_seconds(const struct material *material);

/* -ENODATA with the reason, if the profile has no samples. */
int material_require_samples(const struct material *material, struct error *err);

void material_deinit(struct material *material);
DEFINE_VALUE_CLEANUP(material_deinit, struct material)
