#include "statsd/options.h"

#include <strings.h>

#include "statsd/address.h"
#include "statsd/syntax.h"

const cfg_opt_t statsd_schema[] = {
    SETTING("address"),         SETTING("dialect"),         SETTING("prefix"),
    SETTING("max_frame_names"), SETTING("top_jobs"),        SETTING("max_job_names"),
    SETTING("top_traces"),      SETTING("max_trace_names"), CFG_END(),
};

int statsd_check_address(const char *address, struct error *err)
{
    struct address parsed;
    return address_parse(address, &parsed, err);
}

int statsd_check_dialect(const char *dialect, struct error *err)
{
    return dialect_find(dialect, err) ? 0 : -EINVAL;
}

int statsd_check_prefix(const char *prefix, struct error *err)
{
    struct syntax syntax;
    return syntax_set_prefix(&syntax, prefix, "", err);
}

static int job_limits_read(cfg_t *section, struct job_limits *out, struct error *err)
{
    uint64_t top = 10;
    uint64_t max_names = 1000;
    bool is_unlimited = strcasecmp(settings_text(section, "max_job_names", ""), "unlimited") == 0;
    int status = settings_integer(section, "top_jobs", 0, JOB_SERIES_MAX_TOP, &top, err);
    if (status == 0 && !is_unlimited)
        status = settings_integer(section, "max_job_names", 0, 100000, &max_names, err);
    *out = (struct job_limits){(int)top, is_unlimited ? JOB_NAMES_UNLIMITED : (int)max_names};
    return status;
}

static int trace_limits_read(cfg_t *section, struct trace_limits *out, struct error *err)
{
    uint64_t top = 0;
    uint64_t max_names = 500;
    int status = settings_integer(section, "top_traces", 0, TRACES_MAX_TOP, &top, err);
    if (status == 0)
        status = settings_integer(section, "max_trace_names", 1, TRACES_MAX_NAMES, &max_names, err);
    *out = (struct trace_limits){(int)top, (int)max_names};
    return status;
}

int statsd_options_read(cfg_t *root, int top, int64_t interval_ns, struct statsd_options *out,
                        struct error *err)
{
    *out = (struct statsd_options){0};
    if (cfg_size(root, "statsd") == 0)
        return 0;
    cfg_t *section = cfg_getsec(root, "statsd");
    const struct {
        const char *key;
        const char **value;
        const char *fallback;
        int (*check)(const char *, struct error *);
    } keys[] = {
        {"address", &out->address, "udp://127.0.0.1:8125", statsd_check_address},
        {"dialect", &out->dialect, "plain", statsd_check_dialect},
        {"prefix", &out->prefix, "perf.%h", statsd_check_prefix},
    };
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        *keys[i].value = settings_text(section, keys[i].key, keys[i].fallback);
        if (keys[i].check(*keys[i].value, err) < 0)
            return settings_blame(section, keys[i].key, -EINVAL, err);
    }
    uint64_t max_names = 200;
    int status = settings_integer(section, "max_frame_names", 0, 10000, &max_names, err);
    out->max_frame_names = (int)max_names;
    out->top = top;
    out->interval_ns = interval_ns;
    if (status == 0)
        status = trace_limits_read(section, &out->traces, err);
    return status < 0 ? status : job_limits_read(section, &out->jobs, err);
}
