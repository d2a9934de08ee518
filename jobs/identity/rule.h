/* One of the config's own layouts: a regular expression whose first group is the job's id. */
#pragma once

#include <regex.h>

#include "jobs/identity/layouts.h"
#include "jobs/identity/trail.h"

struct rule {
    char title[sizeof((struct job *)0)->scheduler];
    char *plain; /* the expression without its backslashes */
    regex_t expression;
};

/* After a failure there is nothing to release. */
int rule_init(struct rule *rule, cfg_t *section, struct error *err);
void rule_deinit(struct rule *rule);

/*
 * Searches the path as far as the folder at `depth`. Returns the depth of the job's folder and sets
 * the job's id, or returns -1.
 */
int rule_search(const struct rule *rule, const struct trail *trail, int depth, struct job *out);

/* Whether the expression spells out this folder's whole name. */
bool rule_names_folder(const struct rule *rule, const char *name);
