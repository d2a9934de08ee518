#include "reports/spool_options.h"

#include <string.h>

#include "base/text.h"

const cfg_opt_t spool_schema[] = {
    SETTING("dir"), SETTING("format"), SETTING("max_age"), SETTING("max_size"), CFG_END(),
};

static int value_refuse(cfg_t *section, const char *key, const char *wanted, struct error *err)
{
    error_format(err, 0, "must be %s, not \"%.80s\"", wanted, settings_text(section, key, ""));
    return settings_blame(section, key, -EINVAL, err);
}

static int max_age_read(cfg_t *section, int64_t *seconds, struct error *err)
{
    const char *text = settings_text(section, "max_age", "7d");
    int64_t ns;
    if (strcasecmp(text, "unlimited") == 0)
        *seconds = SPOOL_UNLIMITED;
    else if (text_parse_duration(text, &ns) == 0 && ns >= NS_PER_SEC)
        *seconds = ns / NS_PER_SEC;
    else
        return value_refuse(section, "max_age", "1s or more, such as 7d, or \"unlimited\"", err);
    return 0;
}

static int max_size_read(cfg_t *section, int64_t *bytes, struct error *err)
{
    const char *text = settings_text(section, "max_size", "1G");
    if (strcasecmp(text, "unlimited") == 0)
        *bytes = SPOOL_UNLIMITED;
    else if (text_parse_size(text, bytes) < 0 || *bytes < 1024)
        return value_refuse(section, "max_size", "1K or more, such as 1G, or \"unlimited\"", err);
    return 0;
}

int spool_options_read(cfg_t *root, struct spool_options *out, struct error *err)
{
    *out = (struct spool_options){0};
    if (cfg_size(root, "spool") == 0)
        return 0;
    cfg_t *section = cfg_getsec(root, "spool");
    const struct setting *dir;
    int status = settings_require(section, "dir", &dir, err);
    if (status < 0)
        return status;
    if (dir->text[0] != '/' || !TEXT_COPY(out->dir, dir->text))
        return value_refuse(section, "dir", "a folder's path that starts with /", err);
    int format = export_format_parse(settings_text(section, "format", "folded"));
    if (format < 0)
        return value_refuse(section, "format", "folded or pprof", err);
    out->format = format;
    status = max_age_read(section, &out->max_age_seconds, err);
    return status < 0 ? status : max_size_read(section, &out->max_bytes, err);
}
