/* Gathers what the page of `report` shows. docs/reports.md describes the result. */
#pragma once

#include "cli/material.h"

/*
 * A new object, or NULL if memory runs out. For material from history it asks for trends and jobs,
 * and adds to the window's builds what is on disk now.
 * What it cannot get is logged and explained on the page, because the rest is still worth reading.
 */
json_t *report_data_gather(const struct config *config, const struct material *material);
