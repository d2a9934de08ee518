/*
 * Starts `perfgauge keeper`, which reads perfgauge.conf for the module and later keeps an agent
 * running with the privileges that gmond had in init. It does nothing until it is told to go.
 */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "model/metric.h"

struct keeper_request {
    const char *program;
    const char *config; /* or NULL */
    const char *user;   /* or NULL */
    bool logs_to_syslog;
};

struct keeper_link {
    int fd;
    char socket[sizeof((struct sockaddr_un){0}.sun_path)];
    struct catalogue *catalogue;
};

/* The program that was installed with the module in the file `module_path`, else a usual one. */
int keeper_find_program(const char *module_path, char *out, size_t size, struct error *err);

/* Waits up to 20 s for the keeper's answer. Needs keeper_link_close() even if it fails. */
int keeper_link_open(struct keeper_link *link, const struct keeper_request *request,
                     struct error *err);

int keeper_link_go(struct keeper_link *link, struct error *err);

/* Ends a keeper that was never told to go, and waits a moment for that. Keeps the catalogue. */
void keeper_link_dismiss(struct keeper_link *link);

void keeper_link_close(struct keeper_link *link);
