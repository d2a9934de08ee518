/*
 * One PMU on one CPU: its open groups, and what they have counted so far in this window. Raw counts
 * and times are kept by duty, so groups can be split, switched off and reopened in mid-window.
 */
#pragma once

#include "counters/layout.h"
#include "counters/total.h"

struct site;

/*
 * Opens the groups, with the first `running_count` of them switched on, unless `gap` gives a reason
 * to stay closed. `layout` must outlive the site. NULL if memory runs out.
 */
struct site *site_create(const struct layout *layout, int cpu, size_t running_count,
                         enum value_state gap);
void site_destroy(struct site *site);

int site_cpu(const struct site *site);
int site_socket(const struct site *site);

/* Tells the layout's watcher of the groups that are open now. */
void site_announce(const struct site *site);

/* Closes the groups. What was counted stays, and is scaled up over the pause. */
void site_pause(struct site *site);
void site_resume(struct site *site);

/* Closes for good. The time from here on is not the site's to answer for. */
void site_retire(struct site *site);
bool site_is_retired(const struct site *site);

/* Notes that the CPU may have worked for this long before the site was opened. */
void site_note_unseen(struct site *site, int64_t duration_ns);

#define SITE_ALL_GROUPS SIZE_MAX
#define SITE_FITTING_GROUPS (SIZE_MAX - 1)

/* Switches the first `running_count` groups on, and the others off. */
void site_switch(struct site *site, size_t running_count);

/* What a read found. */
struct site_report {
    bool was_crowded; /* a group that was on had to wait for counters */
    bool was_split;   /* one never ran, and the groups are now smaller */
};

/* Reads the groups, and mends what it finds: dead descriptors, and groups that never run. */
struct site_report site_read(struct site *site);

/* Adds the window's shares to `totals`, which is by slot. */
void site_add_shares(const struct site *site, struct total *totals);

/* Forgets the window, tries again what failed or was split in it, and renews old groups. */
void site_start_window(struct site *site);

int site_descriptor_count(const struct site *site);
bool site_is_split(const struct site *site);
