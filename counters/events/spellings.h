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

/* libpfm4's names. */
int libpfm_resolve(const struct node *node, const char *spec, struct event *event,
                   struct error *err);
void libpfm_list(event_visit_fn *visit, void *context);

/* Offers the names in libpfm4's tables, for this CPU or for all the others. */
void libpfm_suggest(struct suggestion *suggestion, bool for_this_cpu);
