/* The command line of `detect`. */
#pragma once

#include <argp.h>

#include "cli/detect/recipe.h"
#include "cli/detect/sheet.h"

struct detect_arguments {
    const char *path;
    struct sheet_options sheet;
    struct recipe_words words;
    const char *rule; /* the name of one in the config, or NULL */
};

extern const struct argp detect_parser;
