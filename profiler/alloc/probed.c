#include "profiler/alloc/probed.h"

#include "base/log.h"
#include "host/clock.h"
#include "host/family.h"
#include "profiler/jvm/jvms.h"

enum {
    MAX_PROCESSES = 1 << 16
};

/* The whole symbols, so that a JVM whose functions take other arguments is refused. */
static const char *const symbols[PROBE_KINDS] = {
    [PROBE_NEW_TLAB] =
        "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread",
    [PROBE_OUTSIDE_TLAB] =
        "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread",
};

int probed_jvms_init(struct probed_jvms *jvms)
{
    *jvms = (struct probed_jvms){.by_pid = MAP_OF(struct probed_jvm, MAX_PROCESSES)};
    for (int kind = 0; kind < PROBE_KINDS; kind++) {
        site_finder_init(&jvms->finders[kind], symbols[kind]);
        jvms->finders[kind].path_part = "/" JVM_LIBRARY;
    }
    jvms->hotspots = hotspots_create(jvm_memory_live());
    return jvms->hotspots ? 0 : -ENOMEM;
}

static bool jvm_drop(uint64_t pid UNUSED, void *value, void *context UNUSED)
{
    struct probed_jvm *jvm = value;
    breakpoints_deinit(&jvm->breakpoints);
    if (jvm->hotspot)
        hotspot_close(TAKE(jvm->hotspot));
    return false;
}

void probed_jvms_deinit(struct probed_jvms *jvms)
{
    map_sweep(&jvms->by_pid, jvm_drop, NULL);
    map_deinit(&jvms->by_pid);
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        site_finder_deinit(&jvms->finders[kind]);
    if (jvms->hotspots)
        hotspots_destroy(jvms->hotspots);
}

void probed_jvms_add(struct probed_jvms *jvms, pid_t pid)
{
    jvms->is_any_due |= pid > 0 && map_add(&jvms->by_pid, (uint64_t)pid);
}

void probed_jvms_apply(struct probed_jvms *jvms, const struct record *record)
{
    if (record->kind == RECORD_MAP && jvm_is_library(record->map.path))
        probed_jvms_add(jvms, record->pid);
    bool is_over = record->kind == RECORD_EXEC || record->kind == RECORD_EXIT;
    struct probed_jvm *jvm = map_find(&jvms->by_pid, (uint64_t)record->pid);
    if (jvm && is_over && record->pid == record->tid && jvm->armed_ns < record->time_ns) {
        jvm_drop(0, jvm, NULL);
        map_remove(&jvms->by_pid, (uint64_t)record->pid);
    }
}

struct arming {
    struct probed_jvms *jvms;
    struct probes *probes;
    int status;
    struct error *err;
};

static int addresses_find(struct probed_jvms *jvms, pid_t pid, uint64_t *out, struct error *err)
{
    for (int kind = 0; kind < PROBE_KINDS; kind++) {
        struct sites sites;
        if (sites_find(&jvms->finders[kind], pid, &sites, err) < 0 || sites.count != 1)
            return error_set(
                err, -ENOENT,
                "its libjvm.so has no symbols for AllocTracer, as HotSpot 17 and later "
                "have unless stripped; install the JDK's debug symbols (such as "
                "openjdk-17-dbg), or read async-profiler's output with --folded-event "
                "alloc");
        out[kind] = sites.addresses[0];
    }
    return 0;
}

/* -ESRCH if there is no such JVM. */
static int jvm_arm(const struct arming *arming, pid_t pid, struct probed_jvm *jvm,
                   struct error *err)
{
    int status = jvm_find_library(pid, &jvm->library);
    if (perf_is_denied(status))
        return followers_explain(status, pid, err);
    if (!jvm->library)
        return -ESRCH;
    status = addresses_find(arming->jvms, pid, jvm->breakpoints.addresses, err);
    /* Now, since a class that it unloaded before it was first read may have been any sample's. */
    if (status == 0)
        hotspot_open(arming->jvms->hotspots, pid, jvm->library, &jvm->hotspot, NULL);
    if (status == 0)
        status = probes_arm(arming->probes, pid, &jvm->breakpoints, err);
    return status < 0 && family_process_has_ended(pid) ? -ESRCH : status;
}

static bool on_due(uint64_t pid, void *value, void *context)
{
    struct probed_jvm *jvm = value;
    struct arming *arming = context;
    if (jvm->armed_ns)
        return true;
    struct error err;
    int status = jvm_arm(arming, (pid_t)pid, jvm, &err);
    if (status < 0 && status != -ESRCH && arming->status == 0)
        arming->status =
            error_set(arming->err, status, "cannot probe process %d: %s", (pid_t)pid, err.message);
    jvm->armed_ns = clock_monotonic_ns();
    arming->jvms->ever_count += status == 0;
    return status == 0 || jvm_drop(pid, jvm, NULL);
}

int probed_jvms_arm(struct probed_jvms *jvms, struct probes *probes, struct error *err)
{
    struct arming arming = {jvms, probes, .err = err};
    if (jvms->is_any_due)
        map_sweep(&jvms->by_pid, on_due, &arming);
    jvms->is_any_due = false;
    return arming.status;
}

static bool on_pause(uint64_t pid UNUSED, void *value, void *is_paused)
{
    struct probed_jvm *jvm = value;
    if (jvm->armed_ns)
        breakpoints_pause(&jvm->breakpoints, is_paused);
    return true;
}

void probed_jvms_pause(struct probed_jvms *jvms, const bool is_paused[PROBE_KINDS])
{
    bool wanted[PROBE_KINDS];
    memcpy(wanted, is_paused, sizeof wanted);
    map_sweep(&jvms->by_pid, on_pause, wanted);
}

struct hotspot *probed_jvms_read(struct probed_jvms *jvms, pid_t pid)
{
    struct probed_jvm *jvm = map_find(&jvms->by_pid, (uint64_t)pid);
    if (!jvm || jvm->hotspot || jvm->is_unreadable)
        return jvm ? jvm->hotspot : NULL;
    struct error err;
    int status = hotspot_open(jvms->hotspots, pid, jvm->library, &jvm->hotspot, &err);
    jvm->is_unreadable = status < 0 && status != -EAGAIN;
    if (jvm->is_unreadable && !family_process_has_ended(pid))
        log_warning("the classes of process %d will have no names: %s", pid, err.message);
    return jvm->hotspot;
}
