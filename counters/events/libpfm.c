/* Events by libpfm4's names. One thread at a time. */
#include <stdio.h>
#include <string.h>

#include "counters/events/libpfm_loader.h"
#include "counters/events/spellings.h"

typedef void table_visit_fn(const struct libpfm *pfm, const pfm_pmu_info_t *pmu,
                            const pfm_event_info_t *event, void *context);

static void tables_walk(bool for_this_cpu, table_visit_fn *visit, void *context)
{
    struct libpfm calls;
    const struct libpfm *pfm = &calls;
    if (libpfm_load(&calls, NULL) < 0)
        return;
    pfm->initialize();
    /* Not up to PFM_PMU_MAX: the library may know more CPUs than the header that we were built
     * with. */
    for (int id = PFM_PMU_NONE, result = PFM_SUCCESS;
         result == PFM_SUCCESS || result == PFM_ERR_NOTSUPP; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        result = pfm->get_pmu_info((pfm_pmu_t)id, &pmu);
        if (result != PFM_SUCCESS || pmu.is_present != for_this_cpu)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm->get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm->get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS)
                visit(pfm, &pmu, &event, context);
        }
    }
}

struct lister {
    event_visit_fn *visit;
    void *context;
};

static void list_with_masks(const struct libpfm *pfm, const pfm_pmu_info_t *pmu,
                            const pfm_event_info_t *event, void *context)
{
    const struct lister *lister = context;
    char spec[EVENT_MAX_SPEC + 1];
    int length = snprintf(spec, sizeof spec, "%.60s::%.120s", pmu->name, event->name);
    lister->visit(&(struct event_listing){spec, "libpfm4", event->desc}, lister->context);
    for (int index = 0; index < event->nattrs; index++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm->get_event_attr_info(event->idx, index, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        snprintf(spec + length, sizeof spec - (size_t)length, ":%s", mask.name);
        lister->visit(&(struct event_listing){spec, "libpfm4", mask.desc}, lister->context);
    }
}

void libpfm_list(event_visit_fn *visit, void *context)
{
    tables_walk(true, list_with_masks, &(struct lister){visit, context});
}

static void offer_name(const struct libpfm *pfm UNUSED, const pfm_pmu_info_t *pmu UNUSED,
                       const pfm_event_info_t *event, void *suggestion)
{
    suggestion_offer(suggestion, event->name);
}

void libpfm_suggest(struct suggestion *suggestion, bool for_this_cpu)
{
    tables_walk(for_this_cpu, offer_name, suggestion);
}

struct mask_search {
    const char *name;
    struct suggestion nearest;
};

static void offer_masks(const struct libpfm *pfm, const pfm_pmu_info_t *pmu UNUSED,
                        const pfm_event_info_t *event, void *context)
{
    struct mask_search *search = context;
    for (int index = 0; index < event->nattrs && strcasecmp(event->name, search->name) == 0;
         index++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm->get_event_attr_info(event->idx, index, PFM_OS_NONE, &mask) == PFM_SUCCESS)
            suggestion_offer(&search->nearest, mask.name);
    }
}

bool libpfm_has_mask(const char *name, const char *mask)
{
    struct mask_search search = {name, {.wanted = mask}};
    tables_walk(true, offer_masks, &search);
    if (strcasecmp(search.nearest.best, mask) != 0)
        tables_walk(false, offer_masks, &search);
    return mask[0] && strcasecmp(search.nearest.best, mask) == 0;
}

static void entry_fill(const struct libpfm *pfm, const pfm_event_info_t *event,
                       struct libpfm_entry *out)
{
    *out = (struct libpfm_entry){.code = event->code};
    for (int index = 0; index < event->nattrs; index++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm->get_event_attr_info(event->idx, index, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        out->default_mask |= mask.is_dfl ? mask.code : 0;
        if (out->mask_count < ARRAY_SIZE(out->masks))
            out->masks[out->mask_count++] = (struct libpfm_mask){mask.name, mask.code};
    }
}

struct entry_search {
    const char *table; /* NULL for any */
    const char *name;  /* likewise */
    struct libpfm_entry *out;
    bool is_found;
};

static void entry_match(const struct libpfm *pfm, const pfm_pmu_info_t *pmu,
                        const pfm_event_info_t *event, void *context)
{
    struct entry_search *search = context;
    if (search->is_found || (search->table && strcasecmp(pmu->name, search->table) != 0) ||
        (search->name && strcasecmp(event->name, search->name) != 0))
        return;
    entry_fill(pfm, event, search->out);
    search->is_found = true;
}

bool libpfm_find(const char *table, const char *name, struct libpfm_entry *out)
{
    const char *scope_end = strstr(name, "::");
    struct entry_search search = {table, scope_end && !table ? scope_end + 2 : name, out, false};
    tables_walk(true, entry_match, &search);
    if (table && !search.is_found)
        tables_walk(false, entry_match, &search);
    return search.is_found;
}

bool libpfm_is_in_use(const char *table)
{
    struct entry_search search = {table, NULL, &(struct libpfm_entry){0}, false};
    tables_walk(true, entry_match, &search);
    return search.is_found;
}

/* A unit mask that the event has on another CPU is no mistake in a shared config. */
static int explain_bad_mask(const struct libpfm *pfm, const char *spec, int result,
                            struct error *err)
{
    const char *scope_end = strstr(spec, "::");
    char copy[EVENT_MAX_SPEC + 1];
    TEXT_COPY(copy, scope_end ? scope_end + 2 : spec);
    char *rest = copy;
    const char *name = strsep(&rest, ":.");
    for (const char *mask; result == PFM_ERR_ATTR && (mask = strsep(&rest, ":."));) {
        struct mask_search here = {name, {.wanted = mask}};
        struct mask_search elsewhere = here;
        tables_walk(true, offer_masks, &here);
        if (strlen(mask) < 2 || strchr(mask, '=') || strcasecmp(here.nearest.best, mask) == 0)
            continue;
        tables_walk(false, offer_masks, &elsewhere);
        if (strcasecmp(elsewhere.nearest.best, mask) == 0)
            return error_set(err, -ENOENT, "on this CPU %s has no unit mask %s", name, mask);
        if (here.nearest.best[0])
            return error_set(err, -EINVAL, "%s has no unit mask \"%s\"%s", name, mask,
                             suggestion_hint(&here.nearest).text);
    }
    return error_set(err, -EINVAL, "\"%s\": %s; `perfgauge events %s` lists its unit masks", spec,
                     pfm->strerror(result), name);
}

static struct perf_code code_from(const struct perf_event_attr *attr, const char *spec)
{
    /* By default libpfm4 leaves out guests and the hypervisor, which are part of a node's work. */
    bool chooses_guests = strcasestr(spec, ":mg") || strcasestr(spec, ":mh");
    return (struct perf_code){
        .type = attr->type,
        .config = attr->config,
        .config1 = attr->config1,
        .config2 = attr->config2,
        .exclude_user = attr->exclude_user,
        .exclude_kernel = attr->exclude_kernel,
        .exclude_hv = attr->exclude_hv && (attr->exclude_user || attr->exclude_kernel),
        .exclude_guest = attr->exclude_guest && chooses_guests,
        .exclude_host = attr->exclude_host && chooses_guests,
    };
}

/* libpfm4 takes these modifiers, and to drop one would be to count something else than was asked.
 */
static const char *unheeded_modifier(const pfm_perf_encode_arg_t *encoding)
{
    if (encoding->cpu >= 0)
        return "cpu= is not taken; an event is counted on every CPU that is not in exclude_cpus";
    if (encoding->attr->pinned || encoding->attr->exclusive)
        return "pinned and excl are not taken, because they would starve other tools";
    return encoding->attr->freq ? "freq= is not taken; set the profile's frequency" : NULL;
}

static bool is_uncore(const struct libpfm *pfm, int event_index)
{
    pfm_event_info_t event = {.size = sizeof event};
    pfm_pmu_info_t pmu = {.size = sizeof pmu};
    return pfm->get_event_info(event_index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
           pfm->get_pmu_info(event.pmu, &pmu) == PFM_SUCCESS && pmu.type == PFM_PMU_TYPE_UNCORE;
}

static void keep_own_core_type(struct event *event)
{
    for (size_t i = 0; i < event->part_count; i++)
        if (event->parts[i].pmu->type == PERF_TYPE_RAW)
            event->parts[0] = event->parts[i];
    event->part_count = 1;
}

/* With no box named, libpfm4 takes the first: one memory channel of six, say. */
static int add_sibling_boxes(struct event *event, const struct node *node, struct error *err)
{
    struct event_part first = event->parts[0];
    int status = 0;
    for (const struct pmu *pmu = node->pmus; pmu < node->pmus + node->pmu_count && !status; pmu++) {
        first.code.type = pmu->type;
        if (pmu != first.pmu && strcmp(pmu_family_of(pmu).name, pmu_family_of(first.pmu).name) == 0)
            status = event_add_part(event, pmu, first.code, 1, err);
    }
    return status;
}

int libpfm_resolve(const struct node *node, const char *spec, struct event *event,
                   struct error *err)
{
    if (strchr(spec, ','))
        return error_set(err, -EINVAL, "\"%s\" is a list; give each event on its own", spec);
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding, .cpu = -1};
    struct libpfm calls;
    const struct libpfm *pfm = &calls;
    int status = libpfm_load(&calls, err);
    if (status < 0)
        return status;
    if (pfm->initialize() != PFM_SUCCESS)
        return SPELLING_OTHER;
    int result =
        pfm->get_os_event_encoding(spec, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &encoding);
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL)
        return SPELLING_OTHER;
    if (result != PFM_SUCCESS && result != PFM_ERR_NOTSUPP)
        return explain_bad_mask(pfm, spec, result, err);
    const char *unheeded = unheeded_modifier(&encoding);
    if (unheeded)
        return error_set(err, -EINVAL, "\"%s\": %s", spec, unheeded);

    bool is_shared = result == PFM_SUCCESS && is_uncore(pfm, encoding.idx);
    /* For an uncore PMU that the kernel lacks, libpfm4 can fall back on the core's type. */
    if (result == PFM_ERR_NOTSUPP || (is_shared && attr.type == PERF_TYPE_RAW))
        return error_set(err, -ENOENT, "the kernel has no driver for the PMU of \"%s\"", spec);
    if (is_shared)
        attr.exclude_user = attr.exclude_kernel = false;
    event->period = attr.sample_period;
    status = event_add_code(event, node, code_from(&attr, spec), err);
    if (status < 0)
        return status;
    /* The table is that of one core type, and on another the code would mean something else. */
    if (attr.type == PERF_TYPE_RAW)
        keep_own_core_type(event);
    return is_shared && !strstr(spec, "::") ? add_sibling_boxes(event, node, err) : 0;
}
