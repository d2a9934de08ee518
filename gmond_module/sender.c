#include "gmond_module/sender.h"

#include <dlfcn.h>

#include "gmond_module/wording.h"

DEFINE_CLEANUP(Ganglia_metric_destroy, Ganglia_metric)

int sender_init(struct sender *sender, const struct gmond *gmond, struct error *err)
{
    *sender = (struct sender){
        .channels = dlsym(RTLD_DEFAULT, "udp_send_channels"),
        .spoof_host = gmond->spoof_host,
        .is_terse = gmond->spread_ns >= WINDOW_WIDE_SPREAD_NS,
    };
    if (!sender->channels)
        return error_set(err, -ENOTSUP,
                         "this gmond does not export udp_send_channels, so only the health metrics "
                         "can be sent; gmond 3.7.2 does");
    /*
     * With an allocator of its own: under override_hostname gmond goes on reading memory that it
     * has given back to the shared one.
     */
    if (apr_pool_create_unmanaged_ex(&sender->pool, NULL, NULL) != APR_SUCCESS)
        return error_no_memory(err);
    return 0;
}

void sender_deinit(struct sender *sender)
{
    if (sender->pool)
        apr_pool_destroy(TAKE(sender->pool));
}

/* libganglia copies its arguments, though it does not declare them const. */
static void describe(Ganglia_metric message, const char *key, const char *text)
{
    if (*text)
        Ganglia_metadata_add(message, (char *)key, (char *)text);
}

static bool fill(Ganglia_metric message, const struct sending *sending, const struct sender *sender)
{
    struct wording wording = wording_of(sending->metric);
    const char *type = sending->metric->kind == METRIC_TEXT ? "string" : "double";
    const char *value = sending->value ? sending->value : "";
    struct number_text number;
    if (sending->value && sending->metric->kind != METRIC_TEXT) {
        number = wording_pad_number(sending->metric, value);
        value = number.text;
    }
    describe(message, MGROUP, wording.group);
    describe(message, "TITLE", wording.title);
    if (!sender->is_terse)
        describe(message, "DESC", wording.description);
    describe(message, SPOOF_HOST, sender->spoof_host);
    return Ganglia_metric_set(message, wording.name, (char *)value, (char *)type, wording.units,
                              GANGLIA_SLOPE_BOTH, sending->tmax_sec, sending->dmax_sec) == 0;
}

static bool send_metric(void *context, const struct sending *sending)
{
    struct sender *sender = context;
    Ganglia_udp_send_channels channels = __atomic_load_n(sender->channels, __ATOMIC_ACQUIRE);
    if (!channels)
        return false;
    CLEANUP(Ganglia_metric_destroy)
    Ganglia_metric message = Ganglia_metric_create((Ganglia_pool)sender->pool);
    if (!message)
        return false;
    if (!fill(message, sending, sender))
        return true;
    /*
     * Not Ganglia_metric_send(), which keeps the value from every collector if one is down. gmond
     * logs such failures for its own metrics. The metadata goes each time, since a collector
     * sweeps by its age.
     */
    Ganglia_metadata_send(message, channels);
    if (sending->value)
        Ganglia_value_send(message, channels);
    return true;
}

struct outlet sender_outlet(struct sender *sender)
{
    return (struct outlet){.send = send_metric, .context = sender};
}
