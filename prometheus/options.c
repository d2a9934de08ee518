#include "prometheus/options.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define EXAMPLES "write \"127.0.0.1:9779\", \"[::1]:9779\", or \":9779\" for every address"

enum {
    DEFAULT_TOP = 10
};

const cfg_opt_t prometheus_schema[] = {
    SETTING("listen"), SETTING("textfile"), SETTING("top_jobs"), SETTING("top_frames"), CFG_END(),
};

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    long port = digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : 0;
    return port >= 1 && port <= UINT16_MAX;
}

/* Only numbers are taken, so nothing is asked of DNS. */
static bool endpoint_from_numbers(const char *host, const char *port, int family,
                                  struct endpoint *out)
{
    struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                              .ai_family = family,
                              .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(host, port, &wanted, &found) != 0)
        return false;
    *out = (struct endpoint){.size = found->ai_addrlen};
    memcpy(&out->address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static bool host_parse(char *host, const char *port, struct endpoint *out)
{
    if (!host[0])
        return endpoint_from_numbers("::", port, AF_INET6, out);
    if (strcasecmp(host, "localhost") == 0)
        return endpoint_from_numbers("127.0.0.1", port, AF_INET, out);
    if (host[0] == '[' && text_ends_with(host, "]")) {
        host[strlen(host) - 1] = '\0';
        return endpoint_from_numbers(host + 1, port, AF_INET6, out);
    }
    /* getaddrinfo() would take "0" and "10.1" for addresses too. */
    struct in_addr strict;
    return inet_pton(AF_INET, host, &strict) == 1 &&
           endpoint_from_numbers(host, port, AF_INET, out);
}

int prometheus_listen_parse(const char *text, struct endpoint *out, struct error *err)
{
    char host[128];
    char *colon = TEXT_COPY(host, text) ? strrchr(host, ':') : NULL;
    if (strchr(text, '/'))
        return error_set(err, -EINVAL, "\"%.80s\" must have no scheme or path; " EXAMPLES, text);
    if (!colon || text_ends_with(text, "]"))
        return error_set(err, -EINVAL, "\"%.80s\" is not ADDRESS:PORT; " EXAMPLES, text);
    *colon = '\0';
    if (host[0] != '[' && strchr(host, ':'))
        return error_set(err, -EINVAL, "an IPv6 address needs brackets; " EXAMPLES);
    if (!is_port(colon + 1))
        return error_set(err, -EINVAL, "the port must be 1 to 65535, not \"%.80s\"", colon + 1);
    if (!host_parse(host, colon + 1, out))
        return error_set(err, -EINVAL,
                         "\"%.80s\" is not an IP address, and names are not looked up; " EXAMPLES,
                         host);
    return 0;
}

static int textfile_read(cfg_t *section, struct prometheus_options *out, struct error *err)
{
    const char *path = settings_text(section, "textfile", "");
    if (!path[0] ||
        (path[0] == '/' && text_ends_with(path, ".prom") && TEXT_COPY(out->textfile, path)))
        return 0;
    error_format(err, 0,
                 "must be a file's path that starts with / and ends in .prom, since node_exporter "
                 "reads no other, not \"%.200s\"",
                 path);
    return settings_blame(section, "textfile", -EINVAL, err);
}

static int caps_read(cfg_t *section, struct name_caps *out, struct error *err)
{
    uint64_t jobs = DEFAULT_TOP;
    uint64_t frames = DEFAULT_TOP;
    int status = settings_integer(section, "top_jobs", 0, PROMETHEUS_MAX_TOP, &jobs, err);
    if (status == 0)
        status = settings_integer(section, "top_frames", 0, PROMETHEUS_MAX_TOP, &frames, err);
    *out = (struct name_caps){jobs, frames};
    return status;
}

int prometheus_options_read(cfg_t *root, int64_t interval_ns, struct prometheus_options *out,
                            struct error *err)
{
    *out = (struct prometheus_options){.interval_ns = interval_ns};
    if (cfg_size(root, "prometheus") == 0)
        return 0;
    cfg_t *section = cfg_getsec(root, "prometheus");
    const char *address = settings_text(section, "listen", "");
    if (address[0] && prometheus_listen_parse(address, &out->listen, err) < 0)
        return settings_blame(section, "listen", -EINVAL, err);
    int status = textfile_read(section, out, err);
    return status < 0 ? status : caps_read(section, &out->caps, err);
}
