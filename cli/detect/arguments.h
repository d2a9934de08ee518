/* The command line of `detect`. */
#pragma once

#include <argp.h>

#include "cli/detect/sheet.h"

struct detect_arguments {
    const char *path;
    struct sheet_options sheet;
};

extern const struct argp detect_parser;
