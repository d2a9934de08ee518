/*
 * The ways to spell an event, for event.c alone. Each `_resolve` adds parts to `event` and returns
 * as event_resolve() does, or SPELLING_OTHER if the text is not in its language.
 */
#pragma once

#include "base/text.h"
#include "counters/events/event.h"

enum {
    SPELLING_OTHER = 1
};

int event_add_part(struct event *event, const struct pmu *pmu, struct perf_code code, double scale,
                   struct error *err);

/* Adds `code` on each PMU that its type stands for. */
int event_add_code(struct event *event, const struct node *node, struct perf_code code,
                   struct error *err);

/* perf's modifier letters u, k, h, G and H. False if there is another. */
bool modifiers_apply(const char *letters, struct perf_code *code);

/* The kernel's portable names, such as "cycles:u", and raw codes such as "r412e". */
int generic_resolve(const struct node *node, const char *spec, struct event *event,
                    struct error *err);
void generic_list(event_visit_fn *visit, void *context);

/* "r412e" or "r0x412e". */
bool raw_code_parse(const char *text, uint64_t *config);

/* `pmu/terms/modifiers`, and an alias of sysfs with no PMU in front. */
int sysfs_resolve(const struct node *node, const char *spec, struct event *event,
                  struct error *err);
int alias_resolve(const struct node *node, const char *spec, struct event *event,
                  struct error *err);
void sysfs_list(const struct node *node, event_visit_fn *visit, void *context);

/* A PMU's name without its number: the boxes of one family count the same events. */
struct pmu_family {
    char name[PMU_MAX_NAME + 1];
};
struct pmu_family pmu_family_of(const struct pmu *pmu);

/* libpfm4's names. */
int libpfm_resolve(const struct node *node, const char *spec, struct event *event,
                   struct error *err);
void libpfm_list(event_visit_fn *visit, void *context);

/* Offers the names in libpfm4's tables, for this CPU or for all the others. */
void libpfm_suggest(struct suggestion *suggestion, bool for_this_cpu);

/* An event as one of libpfm4's tables has it. The names last until event_release_tables(). */
struct libpfm_entry {
    uint64_t code;
    uint64_t default_mask;
    size_t mask_count;
    struct libpfm_mask {
        const char *name;
        uint64_t code;
    } masks[16]; /* the first ones */
};

/* Looks in the named table, whatever the CPU; with NULL, in those for this CPU. */
bool libpfm_find(const char *table, const char *name, struct libpfm_entry *out);
bool libpfm_is_in_use(const char *table);

/* Whether the event has a unit mask of this name on any CPU. */
bool libpfm_has_mask(const char *name, const char *mask);

/* OProfile's "NAME:COUNT:UNITMASK:KERNEL:USER", and the names that only OProfile has. */
int oprofile_resolve(const struct node *node, const char *spec, struct event *event,
                     struct error *err);
void oprofile_list(const struct node *node, event_visit_fn *visit, void *context);

/* Offers OProfile's names for every CPU. */
void oprofile_suggest(struct suggestion *suggestion);
