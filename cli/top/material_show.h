/* Material as one window with hot rows, as `top` shows it. */
#pragma once

#include "cli/shared/material.h"
#include "cli/shared/show.h"

/* A new window with `hot`, and with `files` if it is from files; or NULL. */
json_t *material_to_json(const struct material *material, const struct view *view);

void material_show(const struct material *material, const struct view *view, struct buffer *out);
