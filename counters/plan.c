#include "counters/plan.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "counters/presets.h"
#include "counters/scope.h"

#define SITE_PRESETS "/etc/perfgauge/presets"

/* In a preset file, it is the `metric` section that has the kind. */
static const cfg_opt_t own_derived_schema[] = {
    SETTING("formula"), SETTING("kind"),        SETTING("title"),
    SETTING("units"),   SETTING("description"), CFG_END(),
};

const cfg_opt_t plan_schema[] = {
    SETTING_LIST("presets", "{system, ipc, cache, memory, energy}"),
    SETTING("preset_dir"),
    NAMED_SECTIONS("event", event_schema),
    NAMED_SECTIONS("derived", own_derived_schema),
    CFG_END(),
};

struct planner {
    struct plan *plan;
    struct catalogue *catalogue;
    struct error *err;
};

/* Where a metric's value comes from. */
struct recipe {
    const struct formula *formula; /* NULL if there is none */
    const char *source;
    const char *absent;
    int socket;
};

static int metric_add(struct planner *planner, const struct metric *metric, struct recipe recipe)
{
    int status = catalogue_add(planner->catalogue, metric, planner->err);
    if (status < 0)
        return status;
    struct planned_metric *planned =
        ARRAY_PUSH(planner->plan->metrics, planner->plan->metric_count);
    if (!planned || (recipe.source && !(planned->source = strdup(recipe.source))) ||
        (recipe.absent && !(planned->absent = strdup(recipe.absent))))
        return error_no_memory(planner->err);
    TEXT_COPY(planned->name, metric->name);
    planned->socket = recipe.socket;
    planned->is_preset = strcmp(metric->group, GROUP_SITE) != 0;
    if (recipe.formula)
        return formula_append(&planned->formula, recipe.formula, planner->err);
    struct formula_step missing = {.op = FORMULA_MISSING};
    return formula_push(&planned->formula, missing, planner->err);
}

/* Takes what the section says over what `metric` has. */
static struct metric metric_described(cfg_t *section, struct metric metric)
{
    metric.name = cfg_title(section);
    metric.title = settings_text(section, "title", metric.name);
    metric.units = settings_text(section, "units", metric.units);
    metric.description = settings_text(section, "description", metric.description);
    return metric;
}

static int kind_read(cfg_t *section, struct metric *metric, struct error *err)
{
    int kind = metric_kind_parse(settings_text(section, "kind", "gauge"));
    if (kind < 0 || kind == METRIC_TEXT)
        return error_set(err, -EINVAL, "kind must be count or gauge");
    metric->kind = (enum metric_kind)kind;
    return 0;
}

static int socket_metrics_add(struct planner *planner, struct metric metric, struct recipe recipe)
{
    int status = 0;
    for (int socket = 0; socket < planner->plan->node->socket_count && status == 0; socket++) {
        char name[128];
        char title[256];
        struct metric own = metric;
        snprintf(name, sizeof name, "%s_socket%d", metric.name, socket);
        snprintf(title, sizeof title, "%s, socket %d", metric.title, socket);
        own.name = name;
        own.title = title;
        recipe.socket = socket;
        status = metric_add(planner, &own, recipe);
    }
    return status;
}

static struct recipe recipe_from(cfg_t *source, const struct binding *binding)
{
    const char *absent = "no preset has a source for it on this node";
    struct recipe recipe = {.socket = PLAN_WHOLE_NODE};
    if (binding) {
        recipe.formula = &binding->formula;
        recipe.source = cfg_title(source);
    } else {
        recipe.absent = source ? settings_text(source, "absent", absent) : absent;
    }
    return recipe;
}

static int preset_metric_add(struct planner *planner, cfg_t *section, struct recipe recipe)
{
    bool per_socket = false;
    int status = settings_bool(section, "per_socket", &per_socket, planner->err);
    if (status < 0)
        return status;
    struct metric metric = {.units = "", .description = ""};
    metric = metric_described(section, metric);
    metric.group = settings_text(section, "preset", "");
    status = kind_read(section, &metric, planner->err);
    if (status == 0)
        status = metric_add(planner, &metric, recipe);
    if (status == 0 && per_socket && recipe.formula)
        status = socket_metrics_add(planner, metric, recipe);
    return status < 0 ? settings_blame(section, NULL, status, planner->err) : 0;
}

static int preset_add(struct planner *planner, const struct presets *presets, const char *preset)
{
    CLEANUP(scope_deinit) struct scope scope = {.plan = planner->plan, .shares_events = true};
    cfg_t *source;
    bool is_one_sum = false;
    int status = presets_choose(presets, preset, planner->plan->node, &source, planner->err);
    if (status == 0 && source)
        status = settings_bool(source, "one_sum", &is_one_sum, planner->err);
    if (status == 0 && source)
        status = scope_read(&scope, source, is_one_sum, planner->err);
    for (size_t i = 0; i < presets->metric_count && status == 0; i++) {
        cfg_t *section = presets->metrics[i];
        /* The name is there already if the preset is listed twice, or a site redefines it. */
        if (preset_has(preset, section) &&
            catalogue_find(planner->catalogue, cfg_title(section)) < 0)
            status = preset_metric_add(planner, section,
                                       recipe_from(source, scope_find(&scope, cfg_title(section))));
    }
    return status;
}

static int presets_load_all(struct presets *presets, cfg_t *section, const char *shipped,
                            struct error *err)
{
    const char *own = settings_text(section, "preset_dir", NULL);
    int status = presets_load(presets, own ? own : SITE_PRESETS, err);
    if (status == -ENOENT && own)
        return settings_blame(section, "preset_dir", status, err);
    return status < 0 && status != -ENOENT ? status : presets_load(presets, shipped, err);
}

static int every_preset_add(struct planner *planner, const struct presets *presets)
{
    int status = 0;
    for (size_t i = 0; i < presets->metric_count && status == 0; i++)
        if (catalogue_find(planner->catalogue, cfg_title(presets->metrics[i])) < 0)
            status = preset_add(planner, presets, settings_text(presets->metrics[i], "preset", ""));
    return status;
}

static int presets_add(struct planner *planner, struct plan_request request)
{
    cfg_t *section = request.section;
    CLEANUP(presets_deinit) struct presets presets = {0};
    int status = presets_load_all(&presets, section, request.shipped_presets, planner->err);
    for (unsigned i = 0; i < cfg_size(section, "presets") && status == 0; i++) {
        const struct setting *preset = settings_item(section, "presets", i);
        if (presets_check_name(&presets, preset->text, planner->err) < 0)
            status = error_wrap(planner->err, -EINVAL, "%s", preset->where);
        else
            status = preset_add(planner, &presets, preset->text);
    }
    return status == 0 && request.wants_all_presets ? every_preset_add(planner, &presets) : status;
}

static int own_metric_add(struct planner *planner, cfg_t *section, const struct scope *scope)
{
    bool is_event = strcasecmp(cfg_name(section), "event") == 0;
    const struct binding *binding = scope_find(scope, cfg_title(section));
    struct metric metric = {
        .kind = METRIC_COUNT,
        .group = GROUP_SITE,
        .units = binding->unit[0] || !is_event ? binding->unit : "events",
        .description = settings_text(section, is_event ? "spec" : "formula", ""),
    };
    metric = metric_described(section, metric);
    int status = is_event ? 0 : kind_read(section, &metric, planner->err);
    if (strcasecmp(metric.name, "seconds") == 0 || strncasecmp(metric.name, "agent_", 6) == 0)
        status = error_set(planner->err, -EINVAL, "\"seconds\" and \"agent_...\" are reserved");
    if (status == 0)
        status =
            metric_add(planner, &metric,
                       (struct recipe){&binding->formula, NULL, binding->absent, PLAN_WHOLE_NODE});
    return status < 0 ? settings_blame(section, NULL, status, planner->err) : 0;
}

static int own_metrics_add(struct planner *planner, cfg_t *section)
{
    static const char *const keys[] = {"event", "derived"};
    const struct catalogue *catalogue = planner->catalogue;
    CLEANUP(scope_deinit) struct scope scope = {.plan = planner->plan};
    int status = 0;
    for (size_t i = 0; i < planner->plan->metric_count && status == 0; i++) {
        const struct planned_metric *planned = &planner->plan->metrics[i];
        const char *name = catalogue->metrics[catalogue_find(catalogue, planned->name)].name;
        if (planned->socket == PLAN_WHOLE_NODE)
            status = scope_bind(&scope, name, &planned->formula, planner->err);
    }
    if (status == 0)
        status = scope_read(&scope, section, false, planner->err);
    for (size_t key = 0; key < ARRAY_SIZE(keys); key++)
        for (unsigned i = 0; i < cfg_size(section, keys[key]) && status == 0; i++)
            status = own_metric_add(planner, cfg_getnsec(section, keys[key], i), &scope);
    return status;
}

int plan_create(const struct node *node, struct plan_request request, struct catalogue *catalogue,
                struct plan **out, struct error *err)
{
    CLEANUP(plan_destroy) struct plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return error_no_memory(err);
    plan->node = node;
    struct planner planner = {plan, catalogue, err};
    int status = presets_add(&planner, request);
    if (status == 0)
        status = own_metrics_add(&planner, request.section);
    if (status == 0)
        *out = TAKE(plan);
    return status;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->event_count; i++)
        event_deinit(&plan->events[i].event);
    for (size_t i = 0; i < plan->metric_count; i++) {
        formula_deinit(&plan->metrics[i].formula);
        free(plan->metrics[i].source);
        free(plan->metrics[i].absent);
    }
    free(plan->events);
    free(plan->metrics);
    free(plan);
}
