#include "counters/scope.h"

#include <string.h>

#include "base/text.h"

enum {
    OWN_FAMILY = -2
};

void scope_deinit(struct scope *scope)
{
    for (size_t i = 0; i < scope->count; i++) {
        formula_deinit(&scope->bindings[i].formula);
        free(scope->bindings[i].absent);
    }
    free(scope->bindings);
}

const struct binding *scope_find(const struct scope *scope, const char *name)
{
    for (size_t i = scope->count; i-- > 0;)
        if (strcasecmp(scope->bindings[i].name, name) == 0)
            return &scope->bindings[i];
    return NULL;
}

static struct binding *binding_add(struct scope *scope, const char *name)
{
    struct binding *binding = ARRAY_PUSH(scope->bindings, scope->count);
    if (binding)
        binding->name = name;
    return binding;
}

int scope_bind(struct scope *scope, const char *name, const struct formula *formula,
               struct error *err)
{
    struct binding *binding = binding_add(scope, name);
    return binding ? formula_append(&binding->formula, formula, err) : error_no_memory(err);
}

static double unit_bytes(const char *unit)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"B", 1},    {"bytes", 1},    {"KiB", 0x1p10},
                 {"MB", 1e6}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (strcasecmp(unit, units[i].name) == 0)
            return units[i].bytes;
    return 0;
}

/* The kernel's word on the size of a count goes before ours. */
static void event_scale_to_bytes(struct event *event, uint64_t bytes_per_count)
{
    double bytes = unit_bytes(event->unit);
    for (size_t i = 0; i < event->part_count; i++)
        event->parts[i].scale = bytes > 0 ? event->parts[i].scale * bytes : (double)bytes_per_count;
    TEXT_COPY(event->unit, "bytes");
}

static int event_apply_options(struct planned_event *planned, cfg_t *section, struct error *err)
{
    uint64_t bytes = 0;
    uint64_t least = 0;
    bool zero_is_normal = false;
    int status = settings_integer(section, "bytes", 1, 1 << 30, &bytes, err);
    if (status == 0)
        status = settings_integer(section, "least_per_busy_sec", 0, UINT32_MAX, &least, err);
    if (status == 0)
        status = settings_bool(section, "zero_is_normal", &zero_is_normal, err);
    if (bytes > 0)
        event_scale_to_bytes(&planned->event, bytes);
    planned->least_per_busy_sec = (double)least;
    if (zero_is_normal || !planned->event.parts || !pmu_is_hardware(planned->event.parts[0].pmu))
        planned->family = -1;
    return status;
}

static bool events_are_one(const struct planned_event *left, const struct planned_event *right)
{
    return strcasecmp(left->spec, right->spec) == 0 &&
           (left->event.part_count == 0 ||
            left->event.parts[0].scale == right->event.parts[0].scale);
}

/* Returns the event's index. It is taken from `planned` unless the plan already has it. */
static int event_add(const struct scope *scope, struct planned_event *planned, struct error *err)
{
    struct plan *plan = scope->plan;
    for (size_t i = 0; i < plan->event_count && scope->shares_events; i++)
        if (events_are_one(&plan->events[i], planned))
            return (int)i;
    if (plan->event_count >= PLAN_MAX_EVENTS)
        return error_set(err, -EINVAL, "more than %d events", PLAN_MAX_EVENTS);
    struct planned_event *slot = ARRAY_PUSH(plan->events, plan->event_count);
    if (!slot)
        return error_no_memory(err);
    *slot = *planned;
    if (slot->family == OWN_FAMILY)
        slot->family = plan->family_count++;
    planned->event = (struct event){0};
    return (int)plan->event_count - 1;
}

static int bind_absent(struct binding *binding, const struct error *why, struct error *err)
{
    binding->absent = strdup(why->message);
    if (!binding->absent)
        return error_no_memory(err);
    return formula_push(&binding->formula, (struct formula_step){.op = FORMULA_MISSING}, err);
}

static int bind_planned(const struct scope *scope, struct binding *binding,
                        struct planned_event *planned, cfg_t *section, struct error *err)
{
    int status = event_apply_options(planned, section, err);
    if (status < 0)
        return status;
    TEXT_COPY(binding->unit, planned->event.unit);
    int index = event_add(scope, planned, err);
    if (index < 0)
        return settings_blame(section, NULL, index, err);
    return formula_push(&binding->formula, (struct formula_step){FORMULA_EVENT, index, 0}, err);
}

static int event_read(struct scope *scope, cfg_t *section, int family, struct error *err)
{
    const struct setting *spec;
    int status = settings_require(section, "spec", &spec, err);
    if (status < 0)
        return status;
    struct binding *binding = binding_add(scope, cfg_title(section));
    if (!binding)
        return error_no_memory(err);

    struct planned_event planned = {.family = family};
    struct error why;
    TEXT_COPY(planned.spec, spec->text);
    status = event_resolve(scope->plan->node, spec->text, &planned.event, &why);
    if (status == -ENOENT)
        return bind_absent(binding, &why, err);
    if (status < 0)
        return settings_blame(section, "spec", error_set(err, status, "%s", why.message), err);
    status = bind_planned(scope, binding, &planned, section, err);
    event_deinit(&planned.event);
    return status;
}

static const struct formula *name_lookup(const char *name, void *context, struct error *err)
{
    const struct scope *scope = context;
    const struct binding *binding = scope_find(scope, name);
    if (binding)
        return &binding->formula;
    struct suggestion nearest = {.wanted = name};
    suggestion_offer(&nearest, "seconds");
    for (size_t i = 0; i < scope->count; i++)
        suggestion_offer(&nearest, scope->bindings[i].name);
    error_format(err, 0,
                 "unknown name \"%.80s\"%s A name is an event, an earlier formula, or a metric of "
                 "a preset that `presets` lists",
                 name, nearest.best[0] ? suggestion_hint(&nearest).text : ".");
    return NULL;
}

static int derived_read(struct scope *scope, cfg_t *section, struct error *err)
{
    const struct setting *text;
    int status = settings_require(section, "formula", &text, err);
    if (status < 0)
        return status;
    struct formula formula;
    status = formula_parse(text->text, name_lookup, scope, &formula, err);
    if (status < 0)
        return settings_blame(section, "formula", status, err);
    status = scope_bind(scope, cfg_title(section), &formula, err);
    formula_deinit(&formula);
    return status;
}

int scope_read(struct scope *scope, cfg_t *section, bool is_one_sum, struct error *err)
{
    int family = is_one_sum ? scope->plan->family_count++ : OWN_FAMILY;
    int status = 0;
    for (unsigned i = 0; i < cfg_size(section, "event") && status == 0; i++)
        status = event_read(scope, cfg_getnsec(section, "event", i), family, err);
    for (unsigned i = 0; i < cfg_size(section, "derived") && status == 0; i++)
        status = derived_read(scope, cfg_getnsec(section, "derived", i), err);
    return status;
}
