#include "counters/events/event.h"

#include <stdio.h>
#include <string.h>

#include "counters/events/libpfm_loader.h"
#include "counters/events/spellings.h"
#include "host/counter_group.h"

void event_deinit(struct event *event)
{
    free(event->parts);
    *event = (struct event){0};
}

int event_add_part(struct event *event, const struct pmu *pmu, struct perf_code code, double scale,
                   struct error *err)
{
    struct event_part *part = ARRAY_PUSH(event->parts, event->part_count);
    if (!part)
        return error_no_memory(err);
    *part = (struct event_part){pmu, code, scale};
    return 0;
}

static bool is_generic_hardware(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

static int add_on_each_core_type(struct event *event, const struct node *node,
                                 struct perf_code code, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < node->pmu_count && status == 0; i++) {
        const struct pmu *pmu = &node->pmus[i];
        struct perf_code own = code;
        if (pmu->kind != PMU_CORE)
            continue;
        /* Without its PMU's type in the upper half, the kernel gives it to the big cores. */
        if (is_generic_hardware(code.type) && node->core_pmu_count > 1 &&
            text_starts_with(pmu->name, "cpu_"))
            own.config |= (uint64_t)pmu->type << 32;
        if (code.type == PERF_TYPE_RAW)
            own.type = pmu->type;
        status = event_add_part(event, pmu, own, 1, err);
    }
    return status;
}

int event_add_code(struct event *event, const struct node *node, struct perf_code code,
                   struct error *err)
{
    if (is_generic_hardware(code.type) || code.type == PERF_TYPE_RAW)
        return add_on_each_core_type(event, node, code, err);
    for (size_t i = 0; i < node->pmu_count; i++)
        if (node->pmus[i].type == code.type)
            return event_add_part(event, &node->pmus[i], code, 1, err);
    return error_set(err, -ENOENT, "the kernel has no PMU of type %u", code.type);
}

bool modifiers_apply(const char *letters, struct perf_code *code)
{
    if (letters[strspn(letters, "ukhUKGH:")] != '\0')
        return false;
    if (strpbrk(letters, "ukhUK")) {
        code->exclude_user = !strpbrk(letters, "uU");
        code->exclude_kernel = !strpbrk(letters, "kK");
        code->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        code->exclude_guest = !strchr(letters, 'G');
        code->exclude_host = !strchr(letters, 'H');
    }
    return true;
}

static void offer_listing(const struct event_listing *listing, void *suggestion)
{
    suggestion_offer(suggestion, listing->spec);
    char alias[EVENT_MAX_SPEC + 1];
    if (sscanf(listing->spec, "%*[^/]/%255[^/]", alias) == 1)
        suggestion_offer(suggestion, alias);
}

/* One config may serve many kinds of node, so only a name that no CPU has is a mistake. */
static int explain_unknown(const struct node *node, const char *spec, struct error *err)
{
    const char *scope_end = strstr(spec, "::");
    char name[EVENT_MAX_SPEC + 1];
    TEXT_COPY(name, scope_end ? scope_end + 2 : spec);
    name[strcspn(name, ":.")] = '\0';

    struct suggestion nearest = {.wanted = name};
    event_list(node, offer_listing, &nearest);
    libpfm_suggest(&nearest, true);
    struct suggestion elsewhere = {.wanted = name};
    libpfm_suggest(&elsewhere, false);
    if (strcasecmp(elsewhere.best, name) == 0)
        return error_set(err, -ENOENT,
                         "libpfm4 has \"%s\" for other CPUs, but not for this one (%s)", spec,
                         node->cpu_model);
    oprofile_suggest(&elsewhere);
    if (!nearest.best[0] || (elsewhere.best[0] && elsewhere.distance + 1 < nearest.distance))
        nearest = elsewhere;
    return error_set(err, -EINVAL, "unknown event \"%s\"%s", spec,
                     nearest.best[0] ? suggestion_hint(&nearest).text
                                     : "; `perfgauge events` lists this node's events");
}

int event_resolve(const struct node *node, const char *spec, struct event *out, struct error *err)
{
    static __typeof__(generic_resolve) *const spellings[] = {
        generic_resolve, sysfs_resolve, oprofile_resolve, libpfm_resolve, alias_resolve};
    *out = (struct event){0};
    char copy[EVENT_MAX_SPEC + 1];
    if (!TEXT_COPY(copy, spec))
        return error_set(err, -EINVAL, "an event is at most %d bytes long", EVENT_MAX_SPEC);
    spec = text_trim(copy);
    if (strcasecmp(spec, EVENT_BUSY_TIME) == 0)
        return 0;
    int status = SPELLING_OTHER;
    for (size_t i = 0; i < ARRAY_SIZE(spellings) && status == SPELLING_OTHER; i++)
        status = spellings[i](node, spec, out, err);
    if (status != 0)
        event_deinit(out);
    return status == SPELLING_OTHER ? explain_unknown(node, spec, err) : status;
}

const struct event_part *event_part_on(const struct event *event, const struct pmu *pmu)
{
    for (size_t i = 0; i < event->part_count; i++)
        if (event->parts[i].pmu == pmu)
            return &event->parts[i];
    return NULL;
}

static int part_try(const struct node *node, const struct event_part *part, struct error *err)
{
    struct cpu_set cpus;
    int status = node_pmu_usable_cpus(node, part->pmu, &cpus, err);
    if (status < 0)
        return status;
    status = error_set(err, -ENODEV, "every CPU that reads %s is offline or in exclude_cpus",
                       part->pmu->name);
    /* One CPU may be different, so a few are asked. */
    int tries_left = 3;
    cpu_set_for_each(cpu, &cpus) {
        status = counter_group_try(&part->code, 1, cpu);
        if (status == 0)
            return 0;
        perf_explain(status, err);
        if (--tries_left == 0)
            break;
    }
    return status;
}

int event_try(const struct node *node, const struct event *event, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < event->part_count; i++)
        if ((status = part_try(node, &event->parts[i], err)) == 0)
            break;
    return status;
}

void event_list(const struct node *node, event_visit_fn *visit, void *context)
{
    generic_list(visit, context);
    sysfs_list(node, visit, context);
    libpfm_list(visit, context);
    oprofile_list(node, visit, context);
}

void event_release_tables(void)
{
    libpfm_unload();
}
