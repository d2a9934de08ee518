/* What `top`, `export` and `report` work on: a stretch of history, a job, or files, merged. */
#pragma once

#include "agent/config.h"
#include "cli/source.h"

/* It starts as {0}, which is the last window. */
struct picking {
    struct source source;
    char **files; /* recordings and folded files; "-" is standard input */
    size_t file_count;
    char **debug_folders; /* --debug-dir, for the frames that recordings could not name */
    size_t debug_folder_count;
};

/* A child for a verb's parser, whose input is a struct picking: SOURCE and FILE... */
extern const struct argp picking_parser;

void picking_deinit(struct picking *picking);

struct material {
    /*
     * {"start", "seconds", "metrics"} and, for a job, a job's fields. From files it has no metrics,
     * and `start` and `seconds` are 0 if none of them tells.
     */
    json_t *window;
    struct catalogue *catalogue;
    struct profile *profile; /* never NULL, and with no model/unnamed.h frames */
    /* The files, as [{"path", "format"}] with a recording's fields added; empty for history. */
    json_t *files;
    /* For history: `source` with the time, and the job's run, that the answer is really for. */
    struct source resolved;
    bool is_limited; /* to the asker's own jobs and their names */
};

/* Fails as history_ask() does, or with what is wrong with a file. */
int material_load(const struct config *config, const struct picking *picking, struct material *out,
                  struct error *err);

void material_deinit(struct material *material);

static inline void material_deinit_at_exit(struct material *material)
{
    material_deinit(material);
}
