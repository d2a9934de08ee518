#include "statsd/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-_."

static const struct scheme {
    const char *name;
    bool is_unix;
    int type;
} schemes[] = {
    {"udp", false, SOCK_DGRAM},     {"tcp", false, SOCK_STREAM},       {"unix", true, 0},
    {"unixgram", true, SOCK_DGRAM}, {"unixstream", true, SOCK_STREAM},
};

static const struct scheme *scheme_find(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        if (strlen(schemes[i].name) == length && strncasecmp(schemes[i].name, name, length) == 0)
            return &schemes[i];
    }
    return NULL;
}

/* Steps `*text` over the scheme, if it has one. NULL if that is unknown. */
static const struct scheme *scheme_take(char **text)
{
    char *colon = *text + strcspn(*text, ":/");
    if (!text_starts_with(colon, ":/")) {
        const char *implied = **text == '/' ? "unix" : "udp";
        return scheme_find(implied, strlen(implied));
    }
    const struct scheme *scheme = scheme_find(*text, (size_t)(colon - *text));
    *text = colon + (text_starts_with(colon, "://") ? 3 : 1);
    return scheme;
}

static bool consists_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static int parse_path(const char *path, struct address *out, struct error *err)
{
    struct endpoint endpoint;
    if (path[0] != '/')
        return error_set(err, -EINVAL, "the path must be absolute, as in unix:///run/statsd.sock");
    if (endpoint_from_path(path, &endpoint) < 0)
        return error_set(err, -EINVAL, "a socket's path can have 107 bytes at most");
    TEXT_COPY(out->place, path);
    return 0;
}

/* `rest` is what follows the host. */
static int parse_port(const char *rest, struct address *out, struct error *err)
{
    uint64_t port = ADDRESS_DEFAULT_PORT;
    if (rest[0] && rest[0] != ':')
        return error_set(err, -EINVAL, "only \":PORT\" may follow the host, not \"%s\"", rest);
    if (rest[0] && (!consists_of(rest + 1, DIGITS) || text_parse_u64(rest + 1, &port) < 0 ||
                    port == 0 || port > UINT16_MAX))
        return error_set(err, -EINVAL, "the port must be a number from 1 to 65535");
    out->port = (uint16_t)port;
    return 0;
}

static int parse_bracketed(char *text, struct address *out, struct error *err)
{
    char *end = strchr(text, ']');
    if (!end)
        return error_set(err, -EINVAL, "the closing \"]\" is missing");
    *end = '\0';
    bool fits = TEXT_COPY(out->place, text + 1);
    /* The interface after a % need not exist yet. */
    *strchrnul(text, '%') = '\0';
    struct in6_addr ignored;
    if (!fits || inet_pton(AF_INET6, text + 1, &ignored) != 1)
        return error_set(err, -EINVAL, "what is in brackets is not an IPv6 address");
    return parse_port(end + 1, out, err);
}

static int check_host(const char *host, struct error *err)
{
    struct in_addr ignored;
    if (!host[0])
        return error_set(err, -EINVAL, "the host is missing, as in udp://127.0.0.1:8125");
    if (!consists_of(host, HOST_CHARACTERS))
        return error_set(err, -EINVAL, "a host name has only letters, digits, '-', '_' and '.'");
    /* The resolver would read a lone port number, or "10.1", as some other machine's address. */
    if (consists_of(host, DIGITS ".") && inet_pton(AF_INET, host, &ignored) != 1)
        return error_set(err, -EINVAL, "%s is neither an IPv4 address nor a host name", host);
    return 0;
}

static int parse_host_and_port(char *text, struct address *out, struct error *err)
{
    if (text_ends_with(text, "/"))
        text[strlen(text) - 1] = '\0';
    if (text[0] == '[')
        return parse_bracketed(text, out, err);
    if (strchr(text, ':') != strrchr(text, ':'))
        return error_set(err, -EINVAL, "an IPv6 address goes in brackets, as in udp://[::1]:8125");
    size_t length = strcspn(text, ":/");
    if (length >= sizeof out->place)
        return error_set(err, -EINVAL, "a host name can have %d bytes at most", RESOLVER_MAX_HOST);
    memcpy(out->place, text, length);
    int status = check_host(out->place, err);
    return status < 0 ? status : parse_port(text + length, out, err);
}

static int parse_trimmed(char *text, struct address *out, struct error *err)
{
    const struct scheme *scheme = scheme_take(&text);
    if (!scheme)
        return error_set(err, -EINVAL,
                         "unknown scheme; use udp://, tcp://, unix://, unixgram:// or "
                         "unixstream://");
    *out = (struct address){.is_unix = scheme->is_unix, .type = scheme->type};
    int status = out->is_unix ? parse_path(text, out, err) : parse_host_and_port(text, out, err);
    if (status < 0)
        return status;
    if (out->is_unix)
        snprintf(out->text, sizeof out->text, "%s://%s", scheme->name, out->place);
    else
        snprintf(out->text, sizeof out->text, text[0] == '[' ? "%s://[%s]:%u" : "%s://%s:%u",
                 scheme->name, out->place, out->port);
    return 0;
}

int address_parse(const char *text, struct address *out, struct error *err)
{
    CLEANUP(free) char *copy = strdup(text);
    if (!copy)
        return error_no_memory(err);
    int status = parse_trimmed(text_trim(copy), out, err);
    return status < 0 ? error_wrap(err, status, "bad statsd address \"%.120s\"", text) : 0;
}
