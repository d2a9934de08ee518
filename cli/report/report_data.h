/* Gathers what the page of `report` shows. docs/reports.md describes the result. */
#pragma once

#include "cli/shared/material.h"

/*
 * Fails as material_load() does, but first waits a while for a busy agent. Trends and jobs that it
 * cannot get are logged and explained on the page, because the rest is still worth reading.
 */
int report_data_gather(const struct config *config, const struct picking *picking, json_t **out,
                       struct error *err);
