/* Settles from a whole column what its cells leave open: 1.234, and 01/02/2025. */
#pragma once

#include "cli/detect/sheet.h"

struct spelling {
    char decimal_mark;
    enum date_order date_order;
};

/* -EINVAL if nothing settles it. Where only the values' scale is open, `notes` gets a line. */
int spelling_find(const struct sheet *sheet, struct spelling *out, struct buffer *notes,
                  struct error *err);
