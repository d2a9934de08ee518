#include "cli/detect/arguments.h"

#include <string.h>

#include "base/text.h"
#include "cli/shared/verb.h"

enum {
    OPTION_COLUMN = 0x100,
    OPTION_TIME_COLUMN,
    OPTION_SERIES,
    OPTION_DECIMAL,
    OPTION_DATE_ORDER,
    OPTION_TIME_UNIT,
    OPTION_KIND,
    OPTION_DIRECTION,
    OPTION_MIN_EFFECT,
    OPTION_DURATION,
    OPTION_ABOVE,
    OPTION_BELOW,
    OPTION_RULE,
};

/* Where `text` is among `choices`, which are written as "a|b|c". */
static size_t choice_parse(const struct argp_state *state, const char *option, const char *choices,
                           char *text)
{
    size_t index = 0;
    for (const char *at = choices; *at; index++) {
        size_t size = strcspn(at, "|");
        if (size == strlen(text) && strncasecmp(at, text, size) == 0)
            return index;
        at += size + (at[size] == '|');
    }
    text_make_printable(text);
    argp_error(state, "%s takes %s, not \"%s\"", option, choices, text);
    return 0;
}

#define DECIMALS "point|comma"
#define DATE_ORDERS "dmy|mdy|ymd"
#define TIME_UNITS "s|ms|us|ns|days"
#define KINDS "count|gauge"

static error_t sheet_option_parse(int key, char *argument, const struct argp_state *state,
                                  struct sheet_options *sheet)
{
    static const double units_sec[] = {1, 1e-3, 1e-6, 1e-9, 86400};
    if (key == OPTION_COLUMN)
        sheet->value_column = argument;
    else if (key == OPTION_TIME_COLUMN)
        sheet->time_column = argument;
    else if (key == OPTION_SERIES)
        sheet->series = argument;
    else if (key == OPTION_DECIMAL)
        sheet->decimal_mark = choice_parse(state, "--decimal", DECIMALS, argument) ? ',' : '.';
    else if (key == OPTION_DATE_ORDER)
        sheet->date_order = 1U << choice_parse(state, "--date-order", DATE_ORDERS, argument);
    else if (key == OPTION_TIME_UNIT)
        sheet->time_unit_sec = units_sec[choice_parse(state, "--time-unit", TIME_UNITS, argument)];
    else if (key == OPTION_KIND)
        sheet->kind = choice_parse(state, "--kind", KINDS, argument) ? "gauge" : "count";
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct detect_arguments *arguments = state->input;
    if (key == ARGP_KEY_ARG && !arguments->path)
        arguments->path = argument;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a CSV file, or - for standard input");
    else if (key == OPTION_DIRECTION)
        arguments->words.direction = argument;
    else if (key == OPTION_MIN_EFFECT)
        arguments->words.min_effect = argument;
    else if (key == OPTION_DURATION)
        arguments->words.duration = argument;
    else if (key == OPTION_ABOVE)
        arguments->words.above = argument;
    else if (key == OPTION_BELOW)
        arguments->words.below = argument;
    else if (key == OPTION_RULE)
        arguments->rule = argument;
    else
        return sheet_option_parse(key, argument, state, &arguments->sheet);
    return 0;
}

const struct argp detect_parser = {
    .options =
        (const struct argp_option[]){
            {NULL, 0, NULL, 0, "What to look for, as in a rule of the config:", 1},
            {"direction", OPTION_DIRECTION, "up|down|both", 0, "Which shifts; by default both", 0},
            {"min-effect", OPTION_MIN_EFFECT, "PERCENT", 0, "The smallest shift, as in 10%", 0},
            {"duration", OPTION_DURATION, "D", 0, "How long it must last: 10m or 20rows", 0},
            {"above", OPTION_ABOVE, "LIMIT", 0, "Not shifts, but stretches above LIMIT", 0},
            {"below", OPTION_BELOW, "LIMIT", 0, "Or those below it", 0},
            {"rule", OPTION_RULE, "NAME", 0, "Take those not given from the config's rule", 0},
            {NULL, 0, NULL, 0, "Which series:", 2},
            {"column", OPTION_COLUMN, "NAME|N", 0, "The values; by default the second column", 0},
            {"time-column", OPTION_TIME_COLUMN, "NAME|N", 0, "The times; by default the first", 0},
            {"series", OPTION_SERIES, "NAME", 0, "Only the rows that have NAME in a cell", 0},
            {NULL, 0, NULL, 0, "Where the file leaves it open:", 3},
            {"decimal", OPTION_DECIMAL, DECIMALS, 0, "The decimal mark", 0},
            {"date-order", OPTION_DATE_ORDER, DATE_ORDERS, 0, "How to read 01/02/03", 0},
            {"time-unit", OPTION_TIME_UNIT, TIME_UNITS, 0,
             "Of times that are numbers; days are a spreadsheet's", 0},
            {"kind", OPTION_KIND, KINDS, 0, "Of the metric in a CSV from `perfgauge history`", 0},
            {0},
        },
    .parser = option_parse,
    .args_doc = "FILE.csv",
    .doc = "Find lasting shifts in a series of times and values, as the agent's alerts would.\v"
           "FILE may be - for standard input. An empty value is a gap. Times that name no zone "
           "are local; set TZ for another. It exits 0 whether or not it finds a shift, and 4 if "
           "there is too little data to tell.\n\nExamples:\n"
           "  rrdtool fetch perf_ipc.rrd AVERAGE -s -1d | perfgauge detect -\n"
           "  perfgauge detect ipc.csv --direction down --min-effect 10% --duration 30m",
};
