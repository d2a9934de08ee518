#include "jobs/identity/rule.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "jobs/identity/ids.h"

static bool is_title(const char *text)
{
    for (const char *letter = text; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("_-.", *letter))
            return false;
    return *text != '\0';
}

static int expression_compile(regex_t *out, const char *text, struct error *err)
{
    if (strstr(text, "\\d"))
        return error_set(err, -EINVAL, "POSIX expressions have no \\d; write [0-9]");
    if (strstr(text, "/sys/fs/cgroup"))
        return error_set(err, -EINVAL,
                         "leave out the mount point: write the path as /proc/PID/cgroup shows it");
    int code = regcomp(out, text, REG_EXTENDED);
    if (code != 0) {
        char cause[128];
        regerror(code, out, cause, sizeof cause);
        return error_set(err, -EINVAL, "\"%.200s\" is not a POSIX extended regular expression: %s",
                         text, cause);
    }
    if (out->re_nsub > 0)
        return 0;
    regfree(out);
    return error_set(err, -EINVAL,
                     "\"%.200s\" needs brackets round the job's id, as in \"/batch/([^/]+)\"",
                     text);
}

static char *backslashes_drop(const char *text)
{
    char *plain = calloc(1, strlen(text) + 1);
    for (char *next = plain; next && *text; text++)
        if (*text != '\\')
            *next++ = *text;
    return plain;
}

int rule_init(struct rule *rule, cfg_t *section, struct error *err)
{
    if (!TEXT_COPY(rule->title, cfg_title(section)) || !is_title(rule->title)) {
        error_format(err, 0, "its name must be 1 to %zu letters, digits, dots, - or _",
                     sizeof rule->title - 1);
        return settings_blame(section, "cgroup", -EINVAL, err);
    }
    const struct setting *cgroup;
    int status = settings_require(section, "cgroup", &cgroup, err);
    if (status < 0)
        return status;
    CLEANUP(free) char *plain = backslashes_drop(cgroup->text);
    if (!plain)
        return error_no_memory(err);
    status = expression_compile(&rule->expression, cgroup->text, err);
    if (status < 0)
        return settings_blame(section, "cgroup", status, err);
    rule->plain = TAKE(plain);
    return 0;
}

void rule_deinit(struct rule *rule)
{
    regfree(&rule->expression);
    free(rule->plain);
}

int rule_search(const struct rule *rule, const struct trail *trail, int depth, struct job *out)
{
    char path[TRAIL_MAX_BYTES + 1];
    text_copy(path, trail->ends[depth] + 1, trail->path);
    regmatch_t groups[2];
    if (regexec(&rule->expression, path, ARRAY_SIZE(groups), groups, 0) != 0 ||
        groups[1].rm_eo <= groups[1].rm_so)
        return -1;
    id_take_bytes(out, path + groups[1].rm_so, (size_t)(groups[1].rm_eo - groups[1].rm_so));
    /* A match that ends with a slash has not begun the next folder. */
    while (depth > 0 && (size_t)groups[0].rm_eo <= trail->ends[depth - 1] + 1)
        depth--;
    return depth;
}

bool rule_names_folder(const struct rule *rule, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = rule->plain; length > 0 && (at = strstr(at, name)); at++)
        if ((at == rule->plain || strchr("/(|", at[-1])) && at[length] && strchr("/)|", at[length]))
            return true;
    return false;
}
