#include "counters/events/terms.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "counters/events/spellings.h"
#include "host/file.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

struct encoder {
    const struct node *node;
    const struct pmu *pmu;
    const char *user_terms;
    struct encoded_terms *out;
    struct error *err;
};

bool is_alias_file(const char *name)
{
    return !text_ends_with(name, ".scale") && !text_ends_with(name, ".unit") &&
           !text_ends_with(name, ".per-pkg") && !text_ends_with(name, ".snapshot");
}

static uint64_t *config_word(struct perf_code *code, const char *name, size_t length)
{
    static const char *const names[] = {"config", "config1", "config2"};
    uint64_t *words[] = {&code->config, &code->config1, &code->config2};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
            return words[i];
    return NULL;
}

int format_apply(const char *format, uint64_t value, struct perf_code *code)
{
    size_t length = strcspn(format, ":");
    uint64_t *word = config_word(code, format, length);
    /* A list of bits is written like a list of CPUs. */
    struct cpu_set bits;
    if (!word || !format[length] || cpu_set_parse(format + length + 1, &bits, NULL) < 0 ||
        cpu_set_count(&bits) == 0 || cpu_set_next(&bits, 63) >= 0)
        return -EINVAL;
    cpu_set_for_each(bit, &bits) {
        *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return value ? -ERANGE : 0;
}

/* Finds a file of the PMU in any letter case, and gives its path. */
static bool file_find(const struct encoder *encoder, const char *folder, const char *name,
                      struct pmu_path *out)
{
    CLEANUP(name_list_deinit) struct name_list found = {0};
    struct pmu_path parent = node_pmu_path(encoder->node, encoder->pmu, folder);
    if (file_list(parent.text, name, &found) < 0 || found.count == 0 || !is_alias_file(name))
        return false;
    snprintf(out->text, sizeof out->text, "%s/%s", parent.text, found.names[0]);
    return true;
}

static int explain_unknown(const struct encoder *encoder, const char *name, bool has_value)
{
    CLEANUP(name_list_deinit) struct name_list known = {0};
    file_list(node_pmu_path(encoder->node, encoder->pmu, has_value ? "format" : "events").text, "*",
              &known);
    struct suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < known.count; i++)
        if (is_alias_file(known.names[i]))
            suggestion_offer(&nearest, known.names[i]);
    return error_set(encoder->err, -ENOENT, "%s has no %s \"%s\"%s", encoder->pmu->name,
                     has_value ? "field" : "event", name, suggestion_hint(&nearest).text);
}

static int field_set(const struct encoder *encoder, const char *name, uint64_t value,
                     bool has_value)
{
    uint64_t *word = config_word(&encoder->out->code, name, strlen(name));
    if (strcasecmp(name, "period") == 0)
        word = &encoder->out->period;
    if (word && has_value) {
        *word = value;
        return 0;
    }
    struct pmu_path path;
    char format[256];
    if (!file_find(encoder, "format", name, &path))
        return explain_unknown(encoder, name, has_value);
    int status = file_read_line(format, sizeof format, "%s", path.text);
    if (status == 0)
        status = format_apply(format, value, &encoder->out->code);
    if (status == -ERANGE)
        return error_set(encoder->err, -ENOENT, "%s=0x%" PRIx64 " does not fit %s's field (%s)",
                         name, value, encoder->pmu->name, format);
    if (status < 0)
        return error_set(encoder->err, -EBADMSG, "cannot use the format in %s", path.text);
    return 0;
}

static bool terms_give(const char *terms, const char *name)
{
    for (const char *at = terms; (at = strcasestr(at, name)); at++)
        if ((at == terms || strchr(", ", at[-1])) && strchr("= ", at[strlen(name)]))
            return true;
    return false;
}

static int assignment_apply(const struct encoder *encoder, const char *name, const char *text)
{
    uint64_t value;
    if (strcasecmp(name, "name") == 0)
        return 0; /* perf's label for the event */
    if (strcmp(text, "?") == 0 && terms_give(encoder->user_terms, name))
        return 0;
    if (strcmp(text, "?") == 0)
        return error_set(encoder->err, -EINVAL, "the event needs a value for %s: add ,%s=N", name,
                         name);
    if (text_parse_u64(text, &value) < 0)
        return error_set(encoder->err, -EINVAL, "%s=%s: not a decimal or 0x number", name, text);
    return field_set(encoder, name, value, true);
}

static bool is_name(const char *text)
{
    return text[0] && !text[strspn(text, NAME_LETTERS)];
}

static int field_apply(const struct encoder *encoder, char *term)
{
    const char *name = text_trim(strsep(&term, "="));
    if (!is_name(name))
        return error_set(encoder->err, -EINVAL, "\"%s\" is not a term such as event=0x3c", name);
    if (term)
        return assignment_apply(encoder, name, text_trim(term));
    struct pmu_path path;
    if (!file_find(encoder, "format", name, &path) &&
        raw_code_parse(name, &encoder->out->code.config))
        return 0;
    return field_set(encoder, name, 1, false);
}

typedef int term_apply_fn(const struct encoder *encoder, char *term);

static int terms_apply(const struct encoder *encoder, const char *terms, term_apply_fn *apply)
{
    char copy[EVENT_MAX_SPEC + 1];
    TEXT_COPY(copy, terms);
    int status = 0;
    for (char *rest = copy; rest && status == 0;)
        status = apply(encoder, text_trim(strsep(&rest, ",")));
    return status;
}

/* Both files are optional. */
static bool scale_read(const struct pmu_path *alias, struct encoded_terms *out)
{
    int status = file_read_line(out->unit, sizeof out->unit, "%s.unit", alias->text);
    if (status < 0 && status != -ENOENT)
        return false;
    char text[128];
    status = file_read_line(text, sizeof text, "%s.scale", alias->text);
    if (status < 0)
        return status == -ENOENT;
    char *end;
    out->scale = strtod(text, &end);
    return *end == '\0' && isfinite(out->scale) && out->scale > 0;
}

static int alias_apply(const struct encoder *encoder, const struct pmu_path *path)
{
    char text[EVENT_MAX_SPEC + 1];
    if (file_read_line(text, sizeof text, "%s.snapshot", path->text) == 0)
        return error_set(encoder->err, -ENOENT, "%s is a level, not a count", path->text);
    if (!scale_read(path, encoder->out))
        return error_set(encoder->err, -EBADMSG, "cannot use the scale or unit of %s", path->text);
    int status = file_read_line(text, sizeof text, "%s", path->text);
    if (status < 0)
        return error_set(encoder->err, -EBADMSG, "cannot read %s", path->text);
    status = terms_apply(encoder, text, field_apply);
    /* What is wrong in sysfs is no mistake in the config. */
    return status == -ENOENT || (status == -EINVAL && !strchr(text, '?'))
               ? error_wrap(encoder->err, -EBADMSG, "%s", path->text)
               : status;
}

static int field_or_alias_apply(const struct encoder *encoder, char *term)
{
    struct pmu_path path;
    if (is_name(term) && file_find(encoder, "events", term, &path))
        return alias_apply(encoder, &path);
    return field_apply(encoder, term);
}

int terms_encode(const struct node *node, const struct pmu *pmu, const char *terms,
                 struct encoded_terms *out, struct error *err)
{
    *out = (struct encoded_terms){.code = {.type = pmu->type}, .scale = 1};
    return terms_apply(&(struct encoder){node, pmu, terms, out, err}, terms, field_or_alias_apply);
}
