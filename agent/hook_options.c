#include "agent/hook_options.h"

#include <string.h>

#include "base/text.h"

static int words_read(cfg_t *section, struct hook_options *out, struct error *err)
{
    unsigned count = cfg_size(section, "command");
    if (count > HOOK_MAX_WORDS)
        return error_set(err, -EINVAL, "it has %u words, and may have %d", count, HOOK_MAX_WORDS);
    for (unsigned i = 0; i < count; i++)
        out->argv[i] = settings_item(section, "command", i)->text;
    const char *path = out->argv[0];
    if (path && strpbrk(path, " \t") && access(path, F_OK) < 0 && errno != EACCES)
        return error_set(err, -EINVAL,
                         "there is no file \"%.200s\". No shell splits it, so give each word by "
                         "itself: command = { \"/usr/bin/logger\", \"-t\", \"perfgauge\" }",
                         path);
    if (path && path[0] != '/')
        return error_set(err, -EINVAL, "give the program's whole path, from /, not \"%.200s\"",
                         path);
    return 0;
}

int hook_options_read(cfg_t *section, struct hook_options *out, struct error *err)
{
    *out = (struct hook_options){.user = settings_text(section, "command_user", NULL)};
    if (words_read(section, out, err) < 0)
        return settings_blame(section, "command", -EINVAL, err);
    const char *text = settings_text(section, "command_timeout", "10s");
    if (text_parse_duration(text, &out->timeout_ns) < 0 || out->timeout_ns < 100 * NS_PER_MS ||
        out->timeout_ns > 3600 * NS_PER_SEC) {
        error_format(err, 0, "must be a time from 100ms to 1h, such as 10s, not \"%.80s\"", text);
        return settings_blame(section, "command_timeout", -EINVAL, err);
    }
    return 0;
}
