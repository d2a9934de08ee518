/* The part of cli/shared/material.h that reads and merges files. */
#pragma once

#include "cli/shared/material.h"

/* Fills in all but the label's effect. It logs what a reader of the result has to know. */
int material_read_files(const struct picking *picking, struct material *out, struct error *err);
