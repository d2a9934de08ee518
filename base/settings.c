#include "base/settings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/settings_text.h"
#include "base/text.h"

struct parse {
    const char *path;
    const cfg_opt_t *schema;
    bool is_making_defaults;
    int last_value_line;
    uint64_t optional_sections_seen; /* a bit for each place in the schema */
    struct error problem;
};

/* libconfuse gives its callbacks no pointer of ours. Set only inside settings_parse(). */
static _Thread_local struct parse *current_parse;

int setting_store(cfg_t *section, cfg_opt_t *option UNUSED, const char *text, void *out)
{
    size_t where_size = strlen(current_parse->path) + 16;
    struct setting *setting = malloc(sizeof *setting + where_size + strlen(text) + 1);
    if (!setting)
        return error_no_memory(&current_parse->problem);
    char *where = (char *)(setting + 1);
    snprintf(where, where_size, "%s:%d", current_parse->path, section->line);
    setting->where = where;
    setting->is_default = current_parse->is_making_defaults;
    current_parse->last_value_line = setting->is_default ? 0 : section->line;
    setting->text = memcpy(where + where_size, text, strlen(text) + 1);
    *(void **)out = setting;
    return 0;
}

static bool schema_has(const cfg_opt_t *schema, const char *key)
{
    for (; schema && schema->name; schema++)
        if (strcasecmp(schema->name, key) == 0)
            return true;
    return false;
}

/* The places of the schema that do have the key. */
static void homes_list(const char *key, struct buffer *out)
{
    if (schema_has(current_parse->schema, key))
        buffer_append_text(out, "; it belongs at the top level");
    for (const cfg_opt_t *option = current_parse->schema; option->name; option++)
        if (schema_has(option->subopts, key))
            buffer_printf(out, "%s in %s { }", out->size ? " or" : "; it belongs", option->name);
}

static void describe_unknown_key(const cfg_t *section, const char *key, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer advice = {0};
    CLEANUP(buffer_deinit) struct buffer keys = {0};
    struct suggestion nearest = {.wanted = key};
    for (const cfg_opt_t *option = section->opts; option->name; option++) {
        suggestion_offer(&nearest, option->name);
        buffer_printf(&keys, "%s%s", keys.size ? ", " : "; the keys here are ", option->name);
    }
    homes_list(key, &advice);
    if (advice.size == 0)
        buffer_append_text(&advice, suggestion_hint(&nearest).text);
    if (advice.size == 0 && section->line == current_parse->last_value_line)
        buffer_printf(&advice, "; if it is part of the value before it, put the whole in quotes%s",
                      buffer_text(&keys));
    if (strcasecmp(key, "modules") == 0)
        buffer_append_text(&advice, "; that block goes in gmond's config, not in ours");
    error_format(err, 0, "unknown key \"%.80s\"%s", key,
                 buffer_text(advice.size ? &advice : &keys));
}

PRINTF_LIKE(2, 0)
static void on_syntax_error(cfg_t *section, const char *format, va_list arguments)
{
    struct error *problem = &current_parse->problem;
    if (problem->message[0])
        return;
    if (strcmp(format, "no such option '%s'") == 0)
        describe_unknown_key(section, va_arg(arguments, const char *), problem);
    else
        vsnprintf(problem->message, sizeof problem->message, format, arguments);
    if (text_starts_with(format, "unexpected token"))
        error_format(problem, 0, "%s; a value with = , + or brackets in it needs quotes",
                     problem->message);
    error_prepend(problem, "%s:%d", current_parse->path, section->line);
}

/* cfg_init() makes the plain sections before there is a file name for them to inherit. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the schema
static int name_file(cfg_t *section, const char *path)
{
    section->filename = strdup(path);
    int status = section->filename ? 0 : -ENOMEM;
    for (cfg_opt_t *option = section->opts; option->name && status == 0; option++)
        if (option->type == CFGT_SEC && cfg_opt_size(option) > 0)
            status = name_file(cfg_opt_getnsec(option, 0), path);
    return status;
}

/* A second is meant to add a server or a folder, and libconfuse would let it replace the first. */
static int on_optional_section(cfg_t *root, cfg_opt_t *option)
{
    uint64_t bit = UINT64_C(1) << (option - root->opts);
    bool is_second = current_parse->optional_sections_seen & bit;
    current_parse->optional_sections_seen |= bit;
    if (is_second)
        cfg_error(root, "a second %s { } ends here; there can be only one", option->name);
    return is_second ? -1 : 0;
}

static int parse_clean_text(struct parse *parse, const struct buffer *text, cfg_t **out)
{
    CLEANUP(cfg_free) cfg_t *root = cfg_init((cfg_opt_t *)parse->schema, CFGF_NOCASE);
    if (!root || name_file(root, parse->path) < 0)
        return error_no_memory(&parse->problem);
    parse->is_making_defaults = false;
    cfg_set_error_function(root, on_syntax_error);
    for (cfg_opt_t *option = root->opts; option->name; option++)
        if (option->type == CFGT_SEC && option->flags & CFGF_NODEFAULT)
            option->validcb = on_optional_section;
    FILE *stream = fmemopen(text->data, text->size, "r");
    if (!stream)
        return error_no_memory(&parse->problem);
    errno = 0;
    int result = cfg_parse_fp(root, stream);
    bool lacks_memory = errno == ENOMEM;
    fclose(stream);
    if (lacks_memory && result != CFG_SUCCESS) {
        root = NULL; /* libconfuse 3.3 may have left freed sections in it */
        return error_no_memory(&parse->problem);
    }
    if (result != CFG_SUCCESS)
        return -EINVAL;
    *out = TAKE(root);
    return 0;
}

int settings_parse(const char *path, const struct buffer *content, const cfg_opt_t *schema,
                   cfg_t **out, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    int status = settings_text_clean(path, content, &text, err);
    if (status < 0)
        return status;
    struct parse parse = {.path = path, .schema = schema, .is_making_defaults = true};
    current_parse = &parse;
    status = parse_clean_text(&parse, &text, out);
    current_parse = NULL;
    if (status < 0 && !parse.problem.message[0])
        return error_set(err, status, "%s: not valid libconfuse syntax", path);
    return status < 0 ? error_set(err, status, "%s", parse.problem.message) : 0;
}

const struct setting *settings_item(cfg_t *section, const char *key, unsigned index)
{
    return index < cfg_size(section, key) ? cfg_getnptr(section, key, index) : NULL;
}

const struct setting *settings_get(cfg_t *section, const char *key)
{
    return settings_item(section, key, 0);
}

const char *settings_text(cfg_t *section, const char *key, const char *fallback)
{
    const struct setting *setting = settings_get(section, key);
    return setting ? setting->text : fallback;
}

int settings_blame(cfg_t *section, const char *key, int status, struct error *err)
{
    const struct setting *setting = key ? settings_get(section, key) : NULL;
    const char *title = cfg_title(section);
    if (title)
        error_prepend(err, "%s %.80s", cfg_name(section), title);
    else if (key)
        error_prepend(err, "%s", key);
    if (setting)
        return error_wrap(err, status, "%s", setting->where);
    return error_wrap(err, status, "%s:%d", section->filename, section->line);
}

int settings_require(cfg_t *section, const char *key, const struct setting **out, struct error *err)
{
    *out = settings_get(section, key);
    if (*out)
        return 0;
    error_format(err, 0, "needs %s = \"...\"", key);
    settings_blame(section, NULL, -EINVAL, err);
    return -EINVAL;
}

int settings_integer(cfg_t *section, const char *key, uint64_t least, uint64_t most,
                     uint64_t *value, struct error *err)
{
    const struct setting *setting = settings_get(section, key);
    uint64_t number;
    if (!setting)
        return 0;
    if (text_parse_u64(setting->text, &number) < 0 || number < least || number > most)
        return error_set(err, -EINVAL,
                         "%s: %s must be a whole number from %" PRIu64 " to %" PRIu64
                         ", not \"%.80s\"",
                         setting->where, key, least, most, setting->text);
    *value = number;
    return 0;
}

int settings_bool(cfg_t *section, const char *key, bool *value, struct error *err)
{
    const struct setting *setting = settings_get(section, key);
    if (!setting)
        return 0;
    int parsed = cfg_parse_boolean(setting->text);
    if (strcmp(setting->text, "0") == 0 || strcmp(setting->text, "1") == 0)
        parsed = setting->text[0] - '0';
    if (parsed < 0)
        return error_set(err, -EINVAL, "%s: %s must be true or false, not \"%.80s\"",
                         setting->where, key, setting->text);
    *value = parsed;
    return 0;
}

/* NOLINTBEGIN(misc-no-recursion): it goes as deep as the schema, whatever a file holds. */
static bool sections_equal(cfg_t *left, cfg_t *right)
{
    if (cfg_title(left) && strcmp(cfg_title(left), cfg_title(right)) != 0)
        return false;
    for (const cfg_opt_t *option = left->opts; option->name; option++)
        if (!settings_equal(left, right, option->name))
            return false;
    return true;
}

bool settings_equal(cfg_t *left, cfg_t *right, const char *key)
{
    bool is_section = cfg_getopt(left, key)->type == CFGT_SEC;
    bool is_equal = cfg_size(left, key) == cfg_size(right, key);
    for (unsigned i = 0; is_equal && i < cfg_size(left, key); i++)
        is_equal = is_section
                       ? sections_equal(cfg_getnsec(left, key, i), cfg_getnsec(right, key, i))
                       : strcmp(settings_item(left, key, i)->text,
                                settings_item(right, key, i)->text) == 0;
    return is_equal;
}
/* NOLINTEND(misc-no-recursion) */
