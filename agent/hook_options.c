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

void hook_options_look_up(struct hook_options *options)
{
    if (options->argv[0] && login_find(options->user, &options->login, &options->login_problem) < 0)
        error_prepend(&options->login_problem, "cannot be started: command_user");
}

static bool login_equal(const struct login *left, const struct login *right)
{
    return strcmp(left->name, right->name) == 0 && strcmp(left->home, right->home) == 0 &&
           left->uid == right->uid && left->gid == right->gid &&
           left->group_count == right->group_count &&
           memcmp(left->groups, right->groups, (size_t)left->group_count * sizeof(gid_t)) == 0;
}

bool hook_options_equal(const struct hook_options *left, const struct hook_options *right)
{
    size_t i = 0;
    while (left->argv[i] && right->argv[i] && strcmp(left->argv[i], right->argv[i]) == 0)
        i++;
    return !left->argv[i] && !right->argv[i] && left->timeout_ns == right->timeout_ns &&
           login_equal(&left->login, &right->login) &&
           strcmp(left->login_problem.message, right->login_problem.message) == 0;
}
