/* What gmond calls, all on its main thread. docs/ganglia.md tells the whole life cycle. */
#include <dlfcn.h>
#include <limits.h>

#include "gmond_module/gmond.h"
#include "gmond_module/keeper_link.h"
#include "gmond_module/registry.h"
#include "gmond_module/sender.h"
#include "gmond_module/worker.h"
#include "host/clock.h"
#include "model/health.h"

__attribute__((visibility("default"))) extern mmodule perfgauge_module;

/* gmond passes its callbacks no context, so this has to be a global. */
static struct {
    pid_t pid; /* of the process that ran init, or 0 */
    int64_t started_ns;
    struct gmond gmond;
    struct keeper_link keeper;
    struct sender sender;
    struct worker *worker; /* NULL if there will be no agent */
} state = {.keeper.fd = -1};

static int find_program(char *out, size_t size, struct error *err)
{
    Dl_info self;
    bool is_known = dladdr(&perfgauge_module, &self) && self.dli_fname;
    return keeper_find_program(is_known ? self.dli_fname : "the module", out, size, err);
}

static int open_keeper(struct error *err)
{
    char found[PATH_MAX];
    int status = state.gmond.program ? 0 : find_program(found, sizeof found, err);
    if (status < 0)
        return status;
    struct keeper_request request = {
        .program = state.gmond.program ? state.gmond.program : found,
        .config = state.gmond.config,
        .user = state.gmond.user,
        .logs_to_syslog = state.gmond.is_daemon,
    };
    return keeper_link_open(&state.keeper, &request, err);
}

static struct outlet open_outlet(void)
{
    struct error err;
    if (state.gmond.is_mute)
        return (struct outlet){0};
    if (sender_init(&state.sender, &state.gmond, &err) == 0)
        return sender_outlet(&state.sender);
    gmond_log("%s", err.message);
    return (struct outlet){0};
}

static int start_measuring(struct error *err)
{
    int status = keeper_link_go(&state.keeper, err);
    if (status < 0)
        return status;
    gmond_guard_override(&state.gmond);
    struct subscription_options options = {
        .socket = state.keeper.socket,
        .hostname = state.gmond.hostname,
        .uid = state.gmond.uid,
        .socket_metrics = state.gmond.socket_metrics,
        .spread_ns = state.gmond.spread_ns,
        .outlet = open_outlet(),
        .log = gmond_log,
    };
    return worker_start(&options, &state.worker, err);
}

static void start(void)
{
    struct error err;
    int status = open_keeper(&err);
    if (status < 0 || state.gmond.is_listing)
        keeper_link_dismiss(&state.keeper);
    else
        status = start_measuring(&err);
    if (status < 0)
        gmond_log("%s; gmond goes on without measurements", err.message);
}

static void module_cleanup(void)
{
    /* Another module's forked child runs gmond's exit handlers too, but has no worker. */
    if (state.pid != getpid())
        return;
    worker_stop(TAKE(state.worker));
    sender_deinit(&state.sender);
    keeper_link_close(&state.keeper);
}

static apr_status_t cleanup_early(void *context UNUSED)
{
    module_cleanup();
    return APR_SUCCESS;
}

/* gmond links a module that is listed twice into a ring, and would call init for ever. */
static int refuse_second_init(void)
{
    gmond_log("the module is listed twice, which hides the modules listed before it from gmond; "
              "remove one block and restart gmond");
    perfgauge_module.next = NULL;
    return 1;
}

static int module_init(apr_pool_t *pool)
{
    if (state.pid)
        return refuse_second_init();
    CLEANUP(catalogue_release) struct catalogue *health = catalogue_create();
    if (!health || catalogue_add_health(health, NULL) < 0)
        return 1;
    state.pid = getpid();
    state.started_ns = clock_monotonic_ns();
    gmond_inspect(&perfgauge_module, &state.gmond);
    /* gmond calls module_cleanup() only after it has freed the channels that the worker uses. */
    apr_pool_pre_cleanup_register(pool, NULL, cleanup_early);
    start();

    const struct catalogue *catalogue = state.keeper.catalogue ? state.keeper.catalogue : health;
    perfgauge_module.metrics_info = registry_build(pool, health, catalogue);
    if (!perfgauge_module.metrics_info)
        return 1;
    registry_fit_groups(perfgauge_module.config_file, perfgauge_module.metrics_info, health);
    gmond_repeat_metadata(&state.gmond, registry_resend_sec(perfgauge_module.config_file,
                                                            perfgauge_module.metrics_info));
    return 0;
}

static g_val_t module_read(int index)
{
    if (index < 0 || index >= VITAL_COUNT)
        return (g_val_t){0}; /* gmond sends none of these: see registry.h */
    struct vitals vitals =
        state.worker ? worker_vitals(state.worker) : vitals_at_start(state.started_ns);
    return (g_val_t){.d = vitals_read(&vitals, index, clock_monotonic_ns())};
}

mmodule perfgauge_module = {
    STD_MMODULE_STUFF,
    .init = module_init,
    .cleanup = module_cleanup,
    .handler = module_read,
};
