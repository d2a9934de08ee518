/* A simulated node: programs with planted costs, sampled into windows that a watch observes. */
#pragma once

#include "alerts/watch.h"
#include "tests/unit/unit.h"

enum {
    PROGRAM_MAX_COSTS = 16,
    NODE_MAX_PROGRAMS = 1024,
    NODE_MAX_NEWS = 128,
};

/* The time that one unit of work spends in a stack such as "main;render;memcpy@libc.so.6". */
struct cost {
    const char *stack;
    double time;
};

struct program {
    struct job job;
    char path[64];
    const char *build;
    struct cost costs[PROGRAM_MAX_COSTS];
    double rate;         /* units of work a second; 0 to keep one core busy */
    double faults;       /* for each unit of work */
    double ipc;          /* 0 on a node without a PMU */
    double major_faults; /* for each CPU second */
    double llc_mpki, branch_mpki;
    double ipc_coverage; /* 0 if it is exact */
    double absence;      /* the part of each window in which it is not there */
    double helper_share; /* the samples of a second executable, over those of the first */
    bool is_idle;
};

struct node {
    struct catalogue *catalogue, *usage_catalogue;
    struct watch *watch;
    uint64_t random;
    int64_t now;
    int interval;
    double frequency;
    const char *event;
    double bandwidth; /* the node's `mem_bytes_per_sec`; missing if 0 */
    struct program *programs[NODE_MAX_PROGRAMS];
    size_t program_count;
    uint64_t next_run;
    struct finding news[NODE_MAX_NEWS]; /* every opening and closing so far */
    size_t news_count;
    struct window *window; /* the last */
};

struct node *node_create(const char *config, int interval, uint64_t seed);
void node_destroy(struct node *node);
DEFINE_CLEANUP(node_destroy, struct node *)

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define NODE(name, config) CLEANUP(node_destroy) struct node *name = node_create(config, 60, _i + 1)
// NOLINTEND(bugprone-macro-parentheses)

/* Replaces the watch by a new one, which has learnt nothing. */
int node_configure(struct node *node, const char *config, struct error *err);

/* The same, by way of the saved state. */
void node_restart(struct node *node, const char *config);

/* These start with the costs parse 3, render 2, store 4 and log 1. */
struct program *node_service(struct node *node, const char *unit);
struct program *node_batch(struct node *node, uid_t uid, const char *path, const char *name);

void node_end(struct node *node, struct program *program);

/* Ends its run and begins another. */
void node_rerun(struct node *node, struct program *program, const char *build);

void node_run(struct node *node, int windows);

/* From 0 to 1. */
double node_uniform(struct node *node);

/* The state of the listed series with that metric, or "". */
const char *node_state(const struct node *node, const char *metric);

#define COSTS(program, ...)                                                                        \
    memcpy((program)->costs, (struct cost[PROGRAM_MAX_COSTS]){__VA_ARGS__}, sizeof(program)->costs)

#define assert_news(node, count)                                                                   \
    ck_assert_msg((node)->news_count == (count), "%zu news, the last: %s", (node)->news_count,     \
                  finding_describe(&(node)->news[MAX((node)->news_count, 1) - 1]).text)
