/*
 * A changing set of processes, whose threads take turns. They are listed a few at a time, as their
 * turn comes, so a long round still finds short-lived ones. One thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* It starts as ROTA_EMPTY. */
struct rota {
    pid_t *pids; /* in order */
    size_t count;
    uint64_t dropped;
    pid_t pid; /* whose turn it is, or 0 before a round */
    int folder_fd;
    size_t next_byte;
    size_t end_byte;
    uint64_t entries[128];
};

#define ROTA_EMPTY ((struct rota){.folder_fd = -1})

void rota_deinit(struct rota *rota);
void rota_add(struct rota *rota, pid_t pid);
void rota_set(struct rota *rota, const pid_t *pids, size_t count);
bool rota_has(const struct rota *rota, pid_t pid);

/* A thread of `rota->pid`, or 0 at the end of a round. */
pid_t rota_next(struct rota *rota);
void rota_restart(struct rota *rota);
