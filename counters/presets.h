/*
 * The preset files. A `metric` section says what a metric means and which preset has it; a `source`
 * section says how some CPUs can measure a preset's metrics. docs/presets.md has the format.
 */
#pragma once

#include "base/cleanup.h"
#include "base/settings.h"
#include "host/node.h"

/* The sections that the config and a source have in common. */
extern const cfg_opt_t event_schema[];
extern const cfg_opt_t derived_schema[];

/* Starts as {0}. Sections are in order of preference. */
struct presets {
    cfg_t **files;
    size_t file_count;
    cfg_t **metrics;
    size_t metric_count;
    cfg_t **sources;
    size_t source_count;
};

/* Adds the folder's *.conf files, in order of name. */
int presets_load(struct presets *presets, const char *folder, struct error *err);
void presets_deinit(struct presets *presets);
DEFINE_VALUE_CLEANUP(presets_deinit, struct presets)

/* Whether a metric or source section belongs to the preset. */
bool preset_has(const char *preset, cfg_t *section);

/* An error with the nearest name unless some metric belongs to the preset. */
int presets_check_name(const struct presets *presets, const char *preset, struct error *err);

/* The first source that is meant for this CPU and whose events the node has; it may be NULL. */
int presets_choose(const struct presets *presets, const char *preset, const struct node *node,
                   cfg_t **out, struct error *err);
