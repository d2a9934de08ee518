#include "history/options.h"

#include <stdio.h>

#include "base/text.h"
#include "history/store.h"

const cfg_opt_t history_schema[] = {SETTING("max_size"), CFG_END()};

int history_options_read(cfg_t *section, const char *state_dir, struct history_options *out,
                         struct error *err)
{
    const char *text = settings_text(section, "max_size", "256M");
    int64_t bytes;
    if (text_parse_size(text, &bytes) < 0 ||
        (bytes != 0 && (bytes < STORE_LEAST_BYTES || bytes > INT64_C(1) << 40))) {
        error_format(err, 0, "must be 0, or a size from 1M to 1T such as 256M, not \"%.80s\"",
                     text);
        return settings_blame(section, "max_size", -EINVAL, err);
    }
    out->max_bytes = bytes;
    int length = snprintf(out->path, sizeof out->path, "%s/" STORE_FILE_NAME, state_dir);
    if (!state_dir[0] || length + 64 > (int)sizeof out->path)
        return error_set(err, -EINVAL, "state_dir is empty or too long");
    return 0;
}
