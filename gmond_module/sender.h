/*
 * The outlet into Ganglia. It borrows gmond's own send channels, because libganglia ends the
 * process when it cannot open one, and because a second socket might leave from another address
 * and show as another host. So it must fall silent before gmond's pools are destroyed.
 *
 * One thread at a time.
 */
#pragma once

#include <ganglia.h>

#include "base/error.h"
#include "gmond_module/gmond.h"
#include "gmond_module/publisher.h"

struct sender {
    apr_pool_t *pool;
    Ganglia_udp_send_channels *channels; /* gmond's variable, which is NULL until after init */
    const char *spoof_host;
    bool is_terse; /* no descriptions, which lengthen the XML that a collector stops to write */
};

/* `gmond` must outlive the sender. */
int sender_init(struct sender *sender, const struct gmond *gmond, struct error *err);
void sender_deinit(struct sender *sender);

struct outlet sender_outlet(struct sender *sender);
