/* The agent's metrics about itself. The gmond module knows them even when no agent can start. */
#pragma once

#include "model/metric.h"

int catalogue_add_health(struct catalogue *catalogue, struct error *err);
