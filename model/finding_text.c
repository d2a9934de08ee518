/* A finding in words. */
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/moment.h"
#include "base/text.h"
#include "model/finding.h"
#include "model/label.h"

#define PLAIN_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.,:/@+"

enum {
    NAMES_WITHIN_BYTES = 200,
    LEAST_NAME_SIZE = 24, /* of model/label.h */
    MOST_NAME_SIZE = 128,
    LEAST_BUILD_DIGITS = 4,
};

struct line {
    struct finding_text out;
    size_t length;
    bool is_cut;
};

PRINTF_LIKE(2, 3) static void put(struct line *line, const char *format, ...)
{
    size_t room = sizeof line->out.text - line->length;
    va_list arguments;
    va_start(arguments, format);
    size_t wanted = (size_t)vsnprintf(line->out.text + line->length, room, format, arguments);
    va_end(arguments);
    line->is_cut |= wanted >= room;
    line->length += MIN(wanted, room - 1);
}

/* Numbers. */

struct short_text {
    char text[MOST_NAME_SIZE];
};

static struct short_text number_abridge(double number, int digits)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    struct short_text out;
    /* Rounding comes first, so that 999,900 is 1M. */
    snprintf(out.text, sizeof out.text, "%.*g", digits, number);
    double rounded = strtod(out.text, NULL) + 0.0;
    size_t step = 0;
    for (; fabs(rounded) >= 1000 && step + 1 < ARRAY_SIZE(prefixes); step++)
        rounded /= 1000;
    snprintf(out.text, sizeof out.text, "%.*g%s", digits, rounded, prefixes[step]);
    return out;
}

/* Three, or what it takes to tell the two levels apart. */
static int digits_needed(const struct finding *f)
{
    for (int digits = 3; digits <= 6; digits++) {
        struct short_text before = number_abridge(f->before, digits);
        if (strcmp(before.text, number_abridge(f->after, digits).text) != 0)
            return digits;
    }
    return 3;
}

struct units {
    const char *sign;  /* follows each number at once */
    const char *words; /* follow only the first */
};

/* What the title says already is left out: "page faults 410k/s", and not "410k faults/sec". */
static struct units units_of(const struct finding *f)
{
    const char *units = f->units;
    if (f->kind == FINDING_FUNCTION || strcmp(units, "%") == 0 || strcmp(units, "percent") == 0)
        return (struct units){"%", ""};
    if (strcmp(units, "bytes/sec") == 0 || strcmp(units, "bytes/s") == 0)
        return (struct units){"B/s", ""};
    if (strcmp(units, "seconds/sec") == 0 && strstr(f->title, "CPU"))
        return (struct units){"", "cores"};
    struct short_text counted;
    snprintf(counted.text, sizeof counted.text, "%.*s", (int)strcspn(units, "/"), units);
    const char *per = units + strlen(counted.text);
    bool is_said = strcasestr(f->title, counted.text);
    if (is_said && (strcmp(per, "/sec") == 0 || strcmp(per, "/s") == 0))
        return (struct units){"/s", ""};
    return (struct units){"", is_said && (!*per || strstr(f->title, " per ")) ? "" : units};
}

/* The description. */

struct wording {
    const struct finding *finding;
    int64_t now;
    size_t name_size; /* longer texts are shortened */
    struct line line;
};

static struct short_text fitted(const char *text, size_t size)
{
    struct short_text out;
    if (!text_copy(out.text, size, text))
        label_text(text, out.text, size);
    return out;
}

static void function_put(struct wording *w)
{
    struct short_text name;
    if (!text_copy(name.text, w->name_size, w->finding->function))
        label_function(w->finding->function, name.text, w->name_size);
    put(&w->line, "%s", name.text);
}

static void moment_put(struct wording *w, int64_t moment)
{
    bool is_today = strcmp(moment_format(moment, "%F").text, moment_format(w->now, "%F").text) == 0;
    put(&w->line, "%s",
        is_today ? moment_format(moment, "%R").text : moment_format(moment, "%F %R").text);
}

static void subject_put(struct wording *w)
{
    const struct finding *f = w->finding;
    if (f->workload[0] && strcmp(f->workload, f->job.id) != 0)
        put(&w->line, "%s: ", fitted(f->workload, w->name_size).text);
    if (f->kind != FINDING_FUNCTION) {
        struct short_text title = fitted(f->title[0] ? f->title : f->metric, w->name_size);
        if (f->title[0] && islower((unsigned char)title.text[1]))
            title.text[0] = (char)tolower((unsigned char)title.text[0]);
        put(&w->line, "%s", title.text);
        return;
    }
    if (f->function[0])
        function_put(w);
    else
        put(&w->line, "a function");
    put(&w->line, f->state == FINDING_OPEN ? " takes" : " took");
}

static const char *reference_words(const struct finding *f)
{
    if (f->kind != FINDING_THRESHOLD)
        return "usually";
    return f->after > f->before ? "above its limit" : "below its limit";
}

static void levels_put(struct wording *w)
{
    const struct finding *f = w->finding;
    struct units units = units_of(f);
    int digits = digits_needed(f);
    if (f->kind == FINDING_THRESHOLD)
        put(&w->line, " at");
    put(&w->line, " %s%s", number_abridge(f->after, digits).text, units.sign);
    if (f->kind == FINDING_FUNCTION)
        put(&w->line, " of the time");
    else if (units.words[0])
        put(&w->line, " %s", fitted(units.words, w->name_size).text);
    if (f->since) {
        put(&w->line, f->state == FINDING_OPEN ? " since " : " from ");
        moment_put(w, f->since);
    }
    put(&w->line, ", %s %s%s", reference_words(f), number_abridge(f->before, digits).text,
        units.sign);
}

static void culprit_put(struct wording *w)
{
    const struct finding *f = w->finding;
    bool is_job = run_is_job(f->job.run);
    bool has_owner = is_job || f->job.run == RUN_SYSTEM;
    if (is_job)
        put(&w->line, "; job %s", fitted(f->job.id, w->name_size).text);
    else if (has_owner)
        put(&w->line, "; work outside jobs");
    /* Others may have fallen meanwhile, which makes a share of the change exceed the whole. */
    if (has_owner && f->job_percent >= 0.5)
        put(&w->line, " causes %.0f%%", fmin(f->job_percent, 100));
    if (f->function[0] && f->kind != FINDING_FUNCTION) {
        put(&w->line, "%s mostly in ", has_owner ? "," : ";");
        function_put(w);
    }
}

static bool is_build_id(const char *text)
{
    return strlen(text) >= 16 && !text[strspn(text, "0123456789abcdef")];
}

static void builds_put(struct line *line, const char *before, const char *after)
{
    int shared = 0;
    while (before[shared] && before[shared] == after[shared])
        shared++;
    int digits = MAX(shared + 1, LEAST_BUILD_DIGITS);
    put(line, "; build changed");
    if (before[0] && after[0])
        put(line, " %.*s to %.*s", is_build_id(before) ? digits : MOST_NAME_SIZE, before,
            is_build_id(after) ? digits : MOST_NAME_SIZE, after);
}

static void rest_put(struct wording *w)
{
    const struct finding *f = w->finding;
    if (f->build_before[0] || f->build_after[0])
        builds_put(&w->line, f->build_before, f->build_after);
    if (f->rule[0])
        put(&w->line, "; rule %s", f->rule);
    if (f->is_hidden)
        put(&w->line, "; names hidden");
    if (f->state == FINDING_OPEN)
        return;
    put(&w->line, "; %s", finding_state_name(f->state));
    if (f->closed_at) {
        put(&w->line, " at ");
        moment_put(w, f->closed_at);
    }
}

struct finding_text finding_describe_at(const struct finding *finding, int64_t now)
{
    for (size_t name_size = MOST_NAME_SIZE;; name_size -= 8) {
        struct wording w = {finding, now, name_size, {.length = 0}};
        subject_put(&w);
        levels_put(&w);
        culprit_put(&w);
        if (w.line.length > NAMES_WITHIN_BYTES && name_size > LEAST_NAME_SIZE)
            continue;
        rest_put(&w);
        return w.line.out;
    }
}

struct finding_text finding_describe(const struct finding *finding)
{
    return finding_describe_at(finding, time(NULL));
}

/* The command. Its times are epoch seconds, which mean the same on any day and in any zone. */

/* A quote or a backslash stands outside the quotes, where every shell reads it alike. */
static void word_put(struct line *line, const char *word)
{
    if (word[0] && !word[strspn(word, PLAIN_LETTERS)]) {
        put(line, " %s", word);
        return;
    }
    put(line, " '");
    for (const char *at = word; *at; at++)
        put(line, strchr("'\\", *at) ? "'\\%c'" : "%c", *at);
    put(line, "'");
}

/* `job` is NULL for the node. */
static void side_put(struct line *line, const char *job, int64_t from, int64_t to)
{
    struct line side = {.length = 0};
    if (job)
        put(&side, "job:%s@", job);
    put(&side, "%lld..%lld", (long long)from, (long long)to);
    word_put(line, side.out.text);
}

/* Up to then the new level is known to have held. By `closed_at` it may have long gone. */
static int64_t evidence_end(const struct finding *f)
{
    return MAX(f->detected_at, f->since + 1);
}

static void diff_put(struct line *line, const struct finding *f, bool of_job)
{
    const char *usual_job = f->usual_job[0] ? f->usual_job : f->job.id;
    put(line, "perfgauge diff");
    side_put(line, of_job ? usual_job : NULL, f->usual_from, f->usual_to);
    side_put(line, of_job ? f->job.id : NULL, f->since, evidence_end(f));
}

static void top_put(struct line *line, const struct finding *f)
{
    put(line, "perfgauge top --job");
    word_put(line, f->job.id);
    put(line, " --run %llu --since %lld --until %lld", (unsigned long long)f->job.run,
        (long long)f->since, (long long)evidence_end(f));
}

/* It starts an hour early, to show the step. */
static void history_put(struct line *line, const struct finding *f)
{
    put(line, "perfgauge history");
    word_put(line, f->metric);
    put(line, " --since %lld", (long long)MAX(f->since - 3600, 0));
}

struct finding_text finding_command(const struct finding *f)
{
    struct line line = {.length = 0};
    bool has_usual = f->usual_from > 0 && f->usual_to > f->usual_from;
    bool has_job = run_is_job(f->job.run) && f->job.id[0];
    bool is_of_node = !f->workload[0];
    bool job_was_there = f->usual_job[0] || f->usual_run || f->job.start < (double)f->usual_to;
    if (has_usual && has_job && job_was_there)
        diff_put(&line, f, true);
    else if (has_usual && is_of_node)
        diff_put(&line, f, false);
    /* Two ids that are full of quotes do not fit, and half a command is worse than another. */
    if (line.length > 0 && !line.is_cut)
        return line.out;
    line = (struct line){.length = 0};
    if (has_job)
        top_put(&line, f);
    else if (is_of_node && f->metric[0])
        history_put(&line, f);
    return line.out;
}

struct finding_text finding_command_with(const struct finding *finding, const char *config_path)
{
    struct finding_text bare = finding_command(finding);
    if (!config_path || !bare.text[0])
        return bare;
    struct line line = {.length = 0};
    put(&line, "%s -c", bare.text);
    word_put(&line, config_path);
    return line.is_cut ? bare : line.out;
}

/* Both, for Ganglia. */

/* A foreign letter grows when it is respelt, so that comes before the names are made to fit. */
static struct finding names_respell(const struct finding *finding)
{
    struct finding out = *finding;
    label_text(finding->workload, out.workload, sizeof out.job.id);
    label_text(finding->job.id, out.job.id, sizeof out.job.id);
    label_text(finding->title, out.title, sizeof out.title);
    label_text(finding->units, out.units, sizeof out.units);
    if (finding->function[0])
        label_function(finding->function, out.function, LABEL_SIZE);
    return out;
}

void finding_summarize(const struct finding *finding, int64_t now, char *out, size_t size)
{
    struct finding_text safe, command = finding_command(finding);
    struct finding respelt = names_respell(finding);
    label_text(finding_describe_at(&respelt, now).text, safe.text, sizeof safe.text);
    bool is_plain = command.text[0] && !strchr(command.text, '\'');
    if (is_plain && (size_t)snprintf(out, size, "%s; see %s", safe.text, command.text) < size)
        return;
    char *clause;
    while (strlen(safe.text) >= size && (clause = strrchr(safe.text, ';')))
        *clause = '\0';
    text_copy(out, size, safe.text);
}
