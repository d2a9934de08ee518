/* What one job has been charged in the open window, and the values that follow from it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/value.h"

/* One event, over the part of the job's time in which it could be told from the others'. */
struct meter {
    double count;
    int64_t measured_ns;
};

struct account {
    int64_t time_ns;    /* on a CPU */
    int64_t sampled_ns; /* the part of it that is known from ticks alone */
    int64_t first_ns;   /* when it was first and last on a CPU; 0 if never */
    int64_t last_ns;
    struct meter *meters; /* by event */
};

int account_init(struct account *account, size_t event_count);
void account_deinit(struct account *account);
void account_clear(struct account *account, size_t event_count);

/* Makes room for more events than the `old_count` that it has. */
int account_widen(struct account *account, size_t old_count, size_t event_count);

struct value account_cpu_seconds(const struct account *account);

/* The count, scaled up to the job's time if need be. It is missing whenever the node's is. */
struct value account_count(const struct account *account, size_t event, struct value node);
