/* Events as the kernel describes them in sysfs: `pmu/terms/`, or just an alias. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "counters/events/spellings.h"
#include "counters/events/terms.h"
#include "host/file.h"

struct pmu_family pmu_family_of(const struct pmu *pmu)
{
    struct pmu_family family;
    TEXT_COPY(family.name, pmu->name);
    char *suffix = strrchr(family.name, '_');
    if (suffix && suffix[1] && suffix[1 + strspn(suffix + 1, "0123456789")] == '\0')
        *suffix = '\0';
    return family;
}

/* As in perf, "imc" and "uncore_imc" both stand for uncore_imc_0, uncore_imc_1 and so on. */
static bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
    if (pmu->kind == PMU_CORE && strcasecmp(pattern, "cpu") == 0)
        return true;
    struct pmu_family family = pmu_family_of(pmu);
    size_t prefix = text_starts_with(pmu->name, "uncore_") ? strlen("uncore_") : 0;
    const char *names[] = {pmu->name, family.name, pmu->name + prefix, family.name + prefix};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (fnmatch(pattern, names[i], FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* These see the same traffic as the PMUs that they are named after. */
static bool is_free_running(const struct pmu *pmu)
{
    return strstr(pmu->name, "_free_running") != NULL;
}

struct request {
    const struct node *node;
    const char *pattern;
    const char *terms;
    const char *modifiers;
};

static int part_add(const struct request *request, const struct pmu *pmu, struct event *event,
                    struct error *err)
{
    struct encoded_terms encoded;
    int status = terms_encode(request->node, pmu, request->terms, &encoded, err);
    if (status < 0)
        return status;
    if (!modifiers_apply(request->modifiers, &encoded.code))
        return error_set(err, -EINVAL, "unknown modifier \"%s\"; there are u, k, h, G and H",
                         request->modifiers);
    if (pmu->kind == PMU_UNCORE && request->modifiers[0])
        return error_set(err, -EINVAL, "%s counts for a whole socket, so it takes no modifier",
                         pmu->name);
    const struct pmu *first = event->parts ? event->parts[0].pmu : pmu;
    if (first->kind != pmu->kind || (event->parts && strcmp(event->unit, encoded.unit) != 0))
        return error_set(err, -EBADMSG, "the counts of %s and %s cannot be added; name one PMU",
                         first->name, pmu->name);
    struct cpu_set cpus;
    if (node_pmu_cpus(request->node, pmu, &cpus, err) < 0)
        return -EBADMSG;
    TEXT_COPY(event->unit, encoded.unit);
    event->period = MIN(encoded.period, INT64_MAX);
    return event_add_part(event, pmu, encoded.code, encoded.scale, err);
}

static int explain_no_pmu(const struct request *request, struct error *err)
{
    if (strcasecmp(request->pattern, "cpu") == 0)
        return error_set(err, -ENOENT, "%s", NODE_NO_PMU);
    struct suggestion nearest = {.wanted = request->pattern};
    for (size_t i = 0; i < request->node->pmu_count; i++)
        suggestion_offer(&nearest, pmu_family_of(&request->node->pmus[i]).name);
    return error_set(err, -ENOENT, "this node has no PMU \"%s\"%s", request->pattern,
                     suggestion_hint(&nearest).text);
}

/*
 * A PMU that matches but lacks the event is passed over; it is an error only if all lack it. One
 * that has it but cannot be used loses the whole event, as the others would give too small a sum.
 */
static int parts_add(const struct request *request, struct event *event, struct error *err)
{
    bool has_match = false;
    for (int wants_twins = 0; wants_twins <= 1 && event->part_count == 0; wants_twins++) {
        for (size_t i = 0; i < request->node->pmu_count; i++) {
            const struct pmu *pmu = &request->node->pmus[i];
            bool is_listed = pmu->kind != PMU_CORE || request->node->core_pmu_count > 0;
            if (!is_listed || is_free_running(pmu) != wants_twins ||
                !pmu_matches(pmu, request->pattern))
                continue;
            struct error own;
            int status = part_add(request, pmu, event, &own);
            if (status < 0 && (status != -ENOENT || !has_match))
                error_format(err, 0, "%s", own.message);
            if (status < 0 && status != -ENOENT)
                return status == -EBADMSG ? -ENOENT : status;
            has_match = true;
        }
    }
    if (!has_match)
        return explain_no_pmu(request, err);
    return event->part_count > 0 ? 0 : -ENOENT;
}

int sysfs_resolve(const struct node *node, const char *spec, struct event *event, struct error *err)
{
    if (!strchr(spec, '/'))
        return SPELLING_OTHER;
    char copy[EVENT_MAX_SPEC + 1];
    TEXT_COPY(copy, spec);
    char *rest = copy;
    struct request request = {.node = node};
    request.pattern = text_trim(strsep(&rest, "/"));
    request.terms = text_trim(strsep(&rest, "/"));
    request.modifiers = rest;
    if (!request.pattern[0] || !request.terms[0] || !rest || strchr(rest, '/'))
        return error_set(err, -EINVAL,
                         "\"%s\" is not of the form pmu/event=0x3c,umask=0/ or pmu/alias/", spec);
    return parts_add(&request, event, err);
}

static bool pmu_has_alias(const struct node *node, const struct pmu *pmu, const char *alias)
{
    CLEANUP(name_list_deinit) struct name_list found = {0};
    return file_list(node_pmu_path(node, pmu, "events").text, alias, &found) == 0 &&
           found.count > 0;
}

int alias_resolve(const struct node *node, const char *spec, struct event *event, struct error *err)
{
    char alias[EVENT_MAX_SPEC + 1];
    TEXT_COPY(alias, spec);
    size_t length = strcspn(alias, ":");
    alias[length] = '\0';
    struct pmu_family owner = {""};
    for (size_t i = 0; i < node->pmu_count && !strpbrk(alias, "*?[\\"); i++) {
        const struct pmu *pmu = &node->pmus[i];
        struct pmu_family family =
            pmu->kind == PMU_CORE ? (struct pmu_family){"cpu"} : pmu_family_of(pmu);
        if (!pmu_has_alias(node, pmu, alias))
            continue;
        if (owner.name[0] && strcmp(owner.name, family.name) != 0)
            return error_set(err, -EINVAL, "\"%s\" is ambiguous: write %s/%s/ or %s/%s/", alias,
                             owner.name, alias, family.name, alias);
        owner = family;
    }
    if (!owner.name[0])
        return SPELLING_OTHER;
    return parts_add(&(struct request){node, owner.name, alias, spec + length}, event, err);
}

static bool is_first_of_family(const struct node *node, const struct pmu *pmu)
{
    for (const struct pmu *other = node->pmus; other < pmu; other++)
        if (strcmp(pmu_family_of(other).name, pmu_family_of(pmu).name) == 0)
            return false;
    return true;
}

static void aliases_list(const struct node *node, const struct pmu *pmu, event_visit_fn *visit,
                         void *context)
{
    struct pmu_path folder = node_pmu_path(node, pmu, "events");
    CLEANUP(name_list_deinit) struct name_list aliases = {0};
    file_list(folder.text, "*", &aliases);
    for (size_t i = 0; i < aliases.count; i++) {
        char spec[EVENT_MAX_SPEC + 1];
        char terms[EVENT_MAX_SPEC + 1];
        const char *alias = aliases.names[i];
        snprintf(spec, sizeof spec, "%s/%s/", pmu_family_of(pmu).name, alias);
        if (is_alias_file(alias) &&
            file_read_line(terms, sizeof terms, "%s/%s", folder.text, alias) == 0)
            visit(&(struct event_listing){spec, "sysfs", terms}, context);
    }
}

void sysfs_list(const struct node *node, event_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < node->pmu_count; i++)
        if (is_first_of_family(node, &node->pmus[i]))
            aliases_list(node, &node->pmus[i], visit, context);
}
