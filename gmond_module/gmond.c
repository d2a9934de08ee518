#include "gmond_module/gmond.h"

#include <dlfcn.h>
#include <pwd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "gmond_module/sockets.h"
#include "model/window.h"

enum {
    MAX_SPREAD_SEC = 3600
};

extern int daemon_proc; /* libganglia's switch from standard error to syslog */

void gmond_log(const char *format, ...)
{
    char message[900];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    err_msg("perfgauge: %s", message);
}

static void read_socket_metrics(const char *text, struct gmond *out)
{
    if (text[strspn(text, "0123456789")] == '\0')
        out->socket_metrics = strtoul(text, NULL, 10);
    else
        gmond_log("param socket_metrics is ignored: \"%s\" is not a whole number from 0 up", text);
}

static void read_spread(const char *text, struct gmond *out)
{
    char *end;
    long seconds = strtol(text, &end, 10);
    if (*end || seconds < 1 || seconds > MAX_SPREAD_SEC)
        gmond_log("param spread is ignored: \"%s\" is not a whole number of seconds from 1 to %d",
                  text, MAX_SPREAD_SEC);
    else
        out->spread_ns = seconds * NS_PER_SEC;
}

static void read_parameters(const apr_array_header_t *list, struct gmond *out)
{
    out->socket_metrics = SOCKETS_DEFAULT_METRICS;
    for (int i = 0; list && i < list->nelts; i++) {
        const mmparam *parameter = &APR_ARRAY_IDX(list, i, mmparam);
        if (!parameter->value || !*parameter->value)
            gmond_log("param %s has no value and is ignored", parameter->name);
        else if (strcasecmp(parameter->name, "config") == 0)
            out->config = parameter->value;
        else if (strcasecmp(parameter->name, "agent") == 0)
            out->program = parameter->value;
        else if (strcasecmp(parameter->name, "spread") == 0)
            read_spread(parameter->value, out);
        else if (strcasecmp(parameter->name, "socket_metrics") == 0)
            read_socket_metrics(parameter->value, out);
        else
            gmond_log("param %s is ignored; the module knows \"config\", \"agent\", \"spread\" and "
                      "\"socket_metrics\"",
                      parameter->name);
    }
}

static void read_user(cfg_t *globals, struct gmond *out)
{
    out->uid = geteuid();
    if (!cfg_getbool(globals, "setuid"))
        return;
    const char *user = cfg_getstr(globals, "user");
    const struct passwd *entry = user ? getpwnam(user) : NULL;
    if (entry) {
        out->user = user;
        out->uid = entry->pw_uid;
    }
}

static void read_host(cfg_t *globals, struct gmond *out)
{
    const char *name = cfg_getstr(globals, "override_hostname");
    const char *address = cfg_getstr(globals, "override_ip");
    if (name) {
        TEXT_COPY(out->hostname, name);
        snprintf(out->spoof_host, sizeof out->spoof_host, "%s:%s", address ? address : name, name);
    } else {
        gethostname(out->hostname, sizeof out->hostname - 1);
    }
}

/*
 * gmond does not tell a module its flags, but it sets its signal handlers before init only when it
 * is going to stay. A handler call would prove nothing: -b makes some, and a mute gmond none.
 */
static bool is_listing(void)
{
    struct sigaction action;
    return sigaction(SIGINT, NULL, &action) == 0 &&
           (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

static bool is_unicast(cfg_t *config)
{
    for (unsigned i = 0; i < cfg_size(config, "udp_send_channel"); i++)
        if (cfg_getstr(cfg_getnsec(config, "udp_send_channel", i), "host"))
            return true;
    return false;
}

void gmond_inspect(const mmodule *module, struct gmond *out)
{
    cfg_t *globals = cfg_getsec(module->config_file, "globals");
    *out = (struct gmond){
        .is_listing = is_listing(),
        .is_daemon = daemon_proc != 0,
        .is_deaf = cfg_getbool(globals, "deaf"),
        .is_unicast = is_unicast(module->config_file),
        .is_mute =
            cfg_getbool(globals, "mute") || cfg_size(module->config_file, "udp_send_channel") == 0,
    };
    /*
     * A deaf gmond reports to a collector, which reads no packet while it writes its XML for
     * gmetad. What the whole cluster sends in that time has to fit in the collector's socket.
     */
    out->spread_ns = out->is_deaf ? WINDOW_WIDE_SPREAD_NS : 0;
    read_parameters(module->module_params_list, out);
    read_user(globals, out);
    read_host(globals, out);
}

/*
 * Under override_hostname, gmond 3.7.2 takes the host of each value from memory that it freed after
 * sending the metadata. Once it has swept away an expired metric, that memory is used again and all
 * its own metrics stop, the heartbeat too. With a negative interval the metadata goes with every
 * value, so the name is always fresh. A deaf gmond never sweeps.
 */
void gmond_guard_override(const struct gmond *gmond)
{
    int *interval_sec = dlsym(RTLD_DEFAULT, "send_metadata_interval");
    if (interval_sec && *gmond->spoof_host && !gmond->is_deaf)
        *interval_sec = -1;
}

/*
 * A collector shows no value without its metadata. After a restart it can ask for that by multicast
 * only, so with unicast and the default interval of 0 the health metrics would be gone for good.
 */
void gmond_repeat_metadata(const struct gmond *gmond, int interval_sec)
{
    int *setting_sec = dlsym(RTLD_DEFAULT, "send_metadata_interval");
    if (setting_sec && *setting_sec == 0 && gmond->is_unicast)
        *setting_sec = interval_sec;
}
