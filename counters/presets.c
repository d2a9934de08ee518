#include "counters/presets.h"

#include <regex.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "counters/events/event.h"
#include "host/file.h"
#include "host/settings_file.h"

const cfg_opt_t event_schema[] = {
    SETTING("spec"),           SETTING("title"), SETTING("units"),
    SETTING("description"),    SETTING("bytes"), SETTING("least_per_busy_sec"),
    SETTING("zero_is_normal"), CFG_END(),
};

const cfg_opt_t derived_schema[] = {
    SETTING("formula"), SETTING("title"), SETTING("units"), SETTING("description"), CFG_END(),
};

static const cfg_opt_t metric_schema[] = {
    SETTING("preset"),      SETTING("kind"),       SETTING("title"), SETTING("units"),
    SETTING("description"), SETTING("per_socket"), CFG_END(),
};

static const cfg_opt_t source_schema[] = {
    SETTING("preset"),
    SETTING("cpu"),
    SETTING("if_repeated"),
    SETTING("absent"),
    SETTING("one_sum"),
    NAMED_SECTIONS("event", event_schema),
    NAMED_SECTIONS("derived", derived_schema),
    CFG_END(),
};

static const cfg_opt_t file_schema[] = {
    NAMED_SECTIONS("metric", metric_schema),
    NAMED_SECTIONS("source", source_schema),
    CFG_END(),
};

static int sections_collect(cfg_t *file, const char *key, cfg_t ***list, size_t *count,
                            struct error *err)
{
    for (unsigned i = 0; i < cfg_size(file, key); i++) {
        cfg_t *section = cfg_getnsec(file, key, i);
        const struct setting *preset;
        int status = settings_require(section, "preset", &preset, err);
        if (status < 0)
            return status;
        cfg_t **slot = ARRAY_PUSH(*list, *count);
        if (!slot)
            return error_no_memory(err);
        *slot = section;
    }
    return 0;
}

static int file_load(struct presets *presets, const char *path, struct error *err)
{
    cfg_t **file = ARRAY_PUSH(presets->files, presets->file_count);
    if (!file)
        return error_no_memory(err);
    int status = settings_file_read(path, file_schema, file, NULL, err);
    if (status == 0)
        status = sections_collect(*file, "metric", &presets->metrics, &presets->metric_count, err);
    if (status == 0)
        status = sections_collect(*file, "source", &presets->sources, &presets->source_count, err);
    return status;
}

int presets_load(struct presets *presets, const char *folder, struct error *err)
{
    CLEANUP(name_list_deinit) struct name_list files = {0};
    int status = file_list(folder, "*.conf", &files);
    if (status < 0)
        return error_errno(err, status, "cannot read the presets in %s", folder);
    for (size_t i = 0; i < files.count && status == 0; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, files.names[i]);
        status = file_load(presets, path, err);
    }
    return status;
}

void presets_deinit(struct presets *presets)
{
    for (size_t i = 0; i < presets->file_count; i++)
        if (presets->files[i])
            cfg_free(presets->files[i]);
    free(presets->files);
    free(presets->metrics);
    free(presets->sources);
    *presets = (struct presets){0};
}

bool preset_has(const char *preset, cfg_t *section)
{
    return strcasecmp(settings_text(section, "preset", ""), preset) == 0;
}

int presets_check_name(const struct presets *presets, const char *preset, struct error *err)
{
    struct suggestion nearest = {.wanted = preset};
    for (size_t i = 0; i < presets->metric_count; i++) {
        if (preset_has(preset, presets->metrics[i]))
            return 0;
        suggestion_offer(&nearest, settings_text(presets->metrics[i], "preset", ""));
    }
    return error_set(err, -EINVAL, "unknown preset \"%.80s\"%s", preset,
                     nearest.best[0] ? suggestion_hint(&nearest).text
                                     : "; `perfgauge metrics --all` shows the presets as groups");
}

/* Returns 0, -ENOENT if the source is for other nodes, or an error. So do the next two. */
static int check_cpu(cfg_t *source, const struct node *node, struct error *err)
{
    regex_t pattern;
    int code =
        regcomp(&pattern, settings_text(source, "cpu", "^"), REG_EXTENDED | REG_ICASE | REG_NOSUB);
    if (code != 0) {
        char cause[128];
        regerror(code, &pattern, cause, sizeof cause);
        return settings_blame(source, "cpu", error_set(err, -EINVAL, "%s", cause), err);
    }
    code = regexec(&pattern, node->cpu_model, 0, NULL, 0);
    regfree(&pattern);
    return code == 0 ? 0 : -ENOENT;
}

static int check_repeated(cfg_t *source, const struct node *node, struct error *err)
{
    const char *spec = settings_text(source, "if_repeated", NULL);
    if (!spec)
        return 0;
    CLEANUP(event_deinit) struct event event = {0};
    int status = event_resolve(node, spec, &event, err);
    if (status < 0)
        return settings_blame(source, "if_repeated", status, err);
    struct cpu_set cpus;
    bool is_repeated = event.part_count > 0 &&
                       node_pmu_cpus(node, event.parts[0].pmu, &cpus, NULL) == 0 &&
                       cpu_set_count(&cpus) > node->socket_count;
    return is_repeated ? 0 : -ENOENT;
}

static int check_events(cfg_t *source, const struct node *node, struct error *err)
{
    for (unsigned i = 0; i < cfg_size(source, "event"); i++) {
        cfg_t *section = cfg_getnsec(source, "event", i);
        CLEANUP(event_deinit) struct event event = {0};
        int status = event_resolve(node, settings_text(section, "spec", ""), &event, err);
        if (status < 0)
            return settings_blame(section, "spec", status, err);
    }
    return 0;
}

int presets_choose(const struct presets *presets, const char *preset, const struct node *node,
                   cfg_t **out, struct error *err)
{
    *out = NULL;
    for (size_t i = 0; i < presets->source_count; i++) {
        cfg_t *source = presets->sources[i];
        int status = preset_has(preset, source) ? check_cpu(source, node, err) : -ENOENT;
        if (status == 0)
            status = check_repeated(source, node, err);
        if (status == 0)
            status = check_events(source, node, err);
        if (status == 0)
            *out = source;
        if (status != -ENOENT)
            return status;
    }
    return 0;
}
