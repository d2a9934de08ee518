/* The `address` setting, taken apart. Parsing touches neither the network nor the file system. */
#pragma once

#include "host/resolver.h"

enum {
    ADDRESS_DEFAULT_PORT = 8125
};

struct address {
    bool is_unix;
    int type; /* SOCK_DGRAM or SOCK_STREAM; 0 for a unix socket that may be either */
    char place[RESOLVER_MAX_HOST + 1]; /* the host without brackets, or the path */
    uint16_t port;
    char text[RESOLVER_MAX_HOST + 32]; /* the whole of it, spelt out in full */
};

int address_parse(const char *text, struct address *out, struct error *err);
