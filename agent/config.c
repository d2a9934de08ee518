#include "agent/config.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "counters/plan.h"
#include "host/file.h"
#include "host/settings_file.h"
#include "host/stream.h"

#define DEFAULT_SOCKET "/run/perfgauge/control"

static const cfg_opt_t profile_schema[] = {
    SETTING("event"),      SETTING("frequency"), SETTING("period"),          SETTING("top"),
    SETTING("stack_size"), SETTING("by"),        SETTING_LIST("mine", "{}"), CFG_END(),
};

static const cfg_opt_t config_schema[] = {
    SETTING("interval"),
    SETTING("state_dir"),
    SETTING("socket"),
    SETTING("sysfs"),
    SETTING("procfs"),
    SETTING("cgroupfs"),
    SETTING("tracefs"),
    SETTING("pod_logs"),
    SETTING("cpu_model"),
    SETTING("exclude_cpus"),
    SETTING("share_pmu"),
    SETTING_LIST("pause_users", "{}"),
    SETTING("max_pause"),
    SETTING("cpu_budget"),
    SETTING_LIST("trusted_users", "{ganglia}"),
    SECTION("counters", plan_schema),
    SECTION("profile", profile_schema),
    SECTION("jobs", jobs_schema),
    SECTION("history", history_schema),
    SECTION("alerts", alerts_schema),
    OPTIONAL_SECTION("wall", wall_schema),
    OPTIONAL_SECTION("spool", spool_schema),
    OPTIONAL_SECTION("statsd", statsd_schema),
    OPTIONAL_SECTION("prometheus", prometheus_schema),
    CFG_END(),
};

static int interval_read(struct config *config, struct error *err)
{
    const char *text = settings_text(config->root, "interval", "60");
    int64_t *ns = &config->interval_ns;
    if (text_parse_duration(text, ns) == 0 && *ns >= NS_PER_SEC && *ns <= 86400 * NS_PER_SEC &&
        *ns % NS_PER_SEC == 0)
        return 0;
    error_format(err, 0, "must be whole seconds from 1 to 86400, not \"%.80s\"", text);
    return settings_blame(config->root, "interval", -EINVAL, err);
}

static int paths_read(struct config *config, struct error *err)
{
    config->socket = settings_text(config->root, "socket", DEFAULT_SOCKET);
    config->state_dir = settings_text(config->root, "state_dir", "/var/lib/perfgauge");
    config->sysfs = settings_text(config->root, "sysfs", "/sys");
    struct sockaddr_un address;
    if (!config->socket[0] || stream_address(config->socket, &address) < 0) {
        error_format(err, 0, "must be a path of 1 to %zu bytes", sizeof address.sun_path - 1);
        return settings_blame(config->root, "socket", -EINVAL, err);
    }
    if (!config->state_dir[0] || config->state_dir[0] == '~') {
        error_format(err, 0, "must be a folder's path, and no shell fills in a ~");
        return settings_blame(config->root, "state_dir", -EINVAL, err);
    }
    struct stat info;
    if (settings_get(config->root, "sysfs") &&
        (stat(config->sysfs, &info) < 0 || !S_ISDIR(info.st_mode))) {
        error_format(err, 0, "\"%.200s\" is not a folder", config->sysfs);
        return settings_blame(config->root, "sysfs", -EINVAL, err);
    }
    return 0;
}

static int courtesy_read(struct config *config, struct error *err)
{
    const char *text = settings_text(config->root, "max_pause", "24h");
    if (text_parse_duration(text, &config->max_pause_ns) < 0 || config->max_pause_ns < NS_PER_SEC ||
        config->max_pause_ns > 20 * 86400 * NS_PER_SEC) {
        error_format(err, 0, "must be a time from 1s to 20d, such as 90m, not \"%.80s\"", text);
        return settings_blame(config->root, "max_pause", -EINVAL, err);
    }
    config->should_share = true;
    return settings_bool(config->root, "share_pmu", &config->should_share, err);
}

static int budget_read(struct config *config, struct error *err)
{
    const char *text = settings_text(config->root, "cpu_budget", "auto");
    bool is_auto = strcasecmp(text, "auto") == 0;
    config->cpu_budget_pct = is_auto ? CPU_BUDGET_AUTO : 0;
    if (is_auto || strcasecmp(text, "off") == 0)
        return 0;
    char *unit;
    config->cpu_budget_pct = strtod(text, &unit);
    /* Without the sign, 0.5 could be half a core. */
    if (strcmp(unit, "%") == 0 && config->cpu_budget_pct >= 0.01 && config->cpu_budget_pct <= 1e4)
        return 0;
    error_format(err, 0,
                 "must be auto, off, or a share of one core from 0.01%% to 10000%%, not \"%.80s\"",
                 text);
    return settings_blame(config->root, "cpu_budget", -EINVAL, err);
}

static int alerts_read(struct config *config, struct error *err)
{
    cfg_t *section = cfg_getsec(config->root, "alerts");
    int status = alerts_options_read(section, &config->alerts, err);
    return status < 0 ? status : hook_options_read(section, &config->hook, err);
}

/* A link may lead elsewhere by the next reading, as in a Kubernetes volume. */
static void source_note(struct config *config, const char *path)
{
    char folder[PATH_MAX];
    if (path[0] != '/' && getcwd(folder, sizeof folder))
        snprintf(config->source, sizeof config->source, "%s/%s", folder, path);
    else
        TEXT_COPY(config->source, path);
}

static int file_parse(struct config *config, const char *path, struct error *err)
{
    /* The block for gmond.conf names the default path, and must work without a file there. */
    path = path ? path : CONFIG_DEFAULT_PATH;
    source_note(config, path);
    if (strcmp(path, CONFIG_DEFAULT_PATH) == 0 && access(path, F_OK) < 0 && errno == ENOENT)
        return settings_parse("(defaults)", &(struct buffer){0}, config_schema, &config->root, err);
    if (!realpath(path, config->path))
        TEXT_COPY(config->path, path);
    return settings_file_read(path, config_schema, &config->root, &config->digest, err);
}

int config_load(const char *path, struct config **out, struct error *err)
{
    CLEANUP(config_destroy) struct config *config = calloc(1, sizeof *config);
    if (!config)
        return error_no_memory(err);
    uint64_t top = 5;
    int status = file_parse(config, path, err);
    if (status == 0)
        status = interval_read(config, err);
    if (status == 0)
        status = paths_read(config, err);
    if (status == 0)
        status = courtesy_read(config, err);
    if (status == 0)
        status = budget_read(config, err);
    if (status == 0)
        status = settings_integer(cfg_getsec(config->root, "profile"), "top", 0, 50, &top, err);
    config->top = (int)top;
    if (status == 0)
        status = hot_options_read(cfg_getsec(config->root, "profile"), &config->hot, err);
    if (status == 0)
        status = jobs_options_read(cfg_getsec(config->root, "jobs"), &config->jobs, err);
    if (status == 0)
        status = wall_settings_read(config->root, &config->wall, err);
    if (status == 0)
        status = history_options_read(cfg_getsec(config->root, "history"), config->state_dir,
                                      &config->history, err);
    if (status == 0)
        status = alerts_read(config, err);
    if (status == 0)
        status = spool_options_read(config->root, &config->spool, err);
    if (status == 0)
        status = statsd_options_read(config->root, config->top, config->interval_ns,
                                     &config->statsd, err);
    if (status == 0)
        status =
            prometheus_options_read(config->root, config->interval_ns, &config->prometheus, err);
    if (status == 0)
        *out = TAKE(config);
    return status;
}

void config_destroy(struct config *config)
{
    if (config && config->root)
        cfg_free(config->root);
    if (config)
        mine_deinit(&config->hot.mine);
    free(config);
}

int config_find_socket(const char *path, char *out)
{
    text_copy(out, PATH_MAX, DEFAULT_SOCKET);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status = file_read(path, SETTINGS_MAX_BYTES, &content);
    for (const char *line = buffer_text(&content); status == 0 && *line;) {
        size_t length = strcspn(line, "\n");
        CLEANUP(buffer_deinit) struct buffer alone = {0};
        CLEANUP(cfg_free) cfg_t *root = NULL;
        struct error err;
        buffer_append(&alone, line, length);
        if (strcasestr(buffer_text(&alone), "socket") &&
            settings_parse(path, &alone, config_schema, &root, &err) == 0 &&
            settings_get(root, "socket"))
            text_copy(out, PATH_MAX, settings_text(root, "socket", ""));
        line += length + (line[length] == '\n');
    }
    return status;
}
