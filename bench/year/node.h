/* A simulated node that makes windows, the same ones on every run. */
#pragma once

#include "model/window.h"

enum {
    NODE_SERVICES = 30,
};

struct node;

/* It always runs `job_count` jobs, half of them short, and each has `stacks` distinct stacks. */
struct node *node_create(int64_t start, int job_count, int stacks);
void node_destroy(struct node *node);
DEFINE_CLEANUP(node_destroy, struct node *)

/* For the short jobs that start from now on. */
void node_set_short_stacks(struct node *node, int stacks);

/* Release each window before asking for the next. */
struct window *node_next_window(struct node *node, int seconds);
void node_release_window(struct window *window);

/* Their ids count up from 1. */
int node_jobs_started(const struct node *node);
