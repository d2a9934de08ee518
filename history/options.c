#include "history/options.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "history/store.h"

const cfg_opt_t history_schema[] = {SETTING("max_size"), CFG_END()};

/* "256M", "256 MB", "1.5GiB" or plain bytes, in powers of 1024. Negative if it is none of them. */
static double size_parse(const char *text)
{
    static const char letters[] = "kmgt";
    if (!isdigit((unsigned char)text[0]))
        return -1;
    char *unit;
    double bytes = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *letter = *unit ? strchr(letters, tolower((unsigned char)*unit)) : NULL;
    if (letter) {
        bytes *= (double)(INT64_C(1) << (10 * (letter - letters + 1)));
        unit += strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0 ? 2 : 1;
    }
    return !*unit || strcasecmp(unit, "b") == 0 ? bytes : -1;
}

int history_options_read(cfg_t *section, const char *state_dir, struct history_options *out,
                         struct error *err)
{
    const char *text = settings_text(section, "max_size", "256M");
    double bytes = size_parse(text);
    if (bytes != 0 && (bytes < STORE_LEAST_BYTES || bytes > 0x1p40)) {
        error_format(err, 0, "must be 0, or a size from 1M to 1T such as 256M, not \"%.80s\"",
                     text);
        return settings_blame(section, "max_size", -EINVAL, err);
    }
    out->max_bytes = (int64_t)bytes;
    int length = snprintf(out->path, sizeof out->path, "%s/" STORE_FILE_NAME, state_dir);
    if (!state_dir[0] || length + 64 > (int)sizeof out->path)
        return error_set(err, -EINVAL, "state_dir is empty or too long");
    return 0;
}
