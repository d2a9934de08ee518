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
        else if (strcasecmp(parameter->name, "socket_metrics") == 0)
            read_socket_metrics(parameter->value, out);
        else
            gmond_log("param %s is ignored; the module knows \"config\", \"agent\" and "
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

void gmond_inspect(const mmodule *module, struct gmond *out)
{
    cfg_t *globals = cfg_getsec(module->config_file, "globals");
    *out = (struct gmond){
        .is_listing = is_listing(),
        .is_daemon = daemon_proc != 0,
        .is_deaf = cfg_getbool(globals, "deaf"),
        .is_mute =
            cfg_getbool(globals, "mute") || cfg_size(module->config_file, "udp_send_channel") == 0,
    };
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
