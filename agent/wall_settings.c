#include "agent/wall_settings.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    DEFAULT_FREQUENCY_HZ = 3,
    MAX_FREQUENCY_HZ = 100,
    DEFAULT_THREADS_PER_TICK = 64,
    MAX_THREADS_PER_TICK = 4096,
    MAX_PATTERNS = 64,
    PATTERN_BYTES = 256,
};

const cfg_opt_t wall_schema[] = {
    SETTING_LIST("jobs", "{}"),
    SETTING("frequency"),
    SETTING("threads_per_tick"),
    CFG_END(),
};

static bool fits(const char *glob, const char *text)
{
    return text[0] && fnmatch(glob, text, 0) == 0;
}

static bool id_fits(const char *glob, const struct job *job, const char *id)
{
    char whole[sizeof job->scheduler + sizeof job->id];
    snprintf(whole, sizeof whole, "%s:%s", job->scheduler, id);
    /* Without the colon, "s*" would choose all of Slurm's and systemd's jobs. */
    return fits(glob, id) || (id[0] && strchr(glob, ':') && fits(glob, whole));
}

/* 1 or 0; or -EINVAL, whatever the job. */
static int term_match(const char *term, const struct job *job)
{
    const char *equals = strchr(term, '=');
    const char *glob = equals ? equals + 1 : term;
    if (!glob[0])
        return -EINVAL;
    if (!equals && fits(glob, job->name))
        return 1;
    if (!equals || text_starts_with(term, "id="))
        return id_fits(glob, job, job->id) || id_fits(glob, job, job->alias);
    if (text_starts_with(term, "name="))
        return fits(glob, job->name);
    if (text_starts_with(term, "user="))
        return fits(glob, job->user);
    return text_starts_with(term, "scheduler=") ? fits(glob, job->scheduler) : -EINVAL;
}

/* Likewise. */
static int pattern_match(const char *pattern, const struct job *job)
{
    char terms[PATTERN_BYTES];
    if (strlen(pattern) >= sizeof terms || !pattern[strspn(pattern, " ")])
        return -EINVAL;
    TEXT_COPY(terms, pattern);
    int worst = 1;
    char *rest;
    for (char *term = strtok_r(terms, " ", &rest); term; term = strtok_r(NULL, " ", &rest)) {
        int match = term_match(term, job);
        worst = MIN(worst, match);
    }
    return worst;
}

static int patterns_check(cfg_t *section, struct error *err)
{
    unsigned count = cfg_size(section, "jobs");
    if (count == 0 || count > MAX_PATTERNS) {
        error_format(err, 0, "wall needs 1 to %d patterns, such as jobs = {\"name=shop*\"}",
                     MAX_PATTERNS);
        return settings_blame(section, "jobs", -EINVAL, err);
    }
    for (unsigned i = 0; i < count; i++) {
        const struct setting *pattern = settings_item(section, "jobs", i);
        if (pattern_match(pattern->text, &(struct job){0}) < 0)
            return error_set(
                err, -EINVAL,
                "%s: jobs: \"%.80s\" is no pattern; write a job's id or name, or id=, name=, "
                "user= or scheduler= and a value, in under %d bytes",
                pattern->where, pattern->text, PATTERN_BYTES);
    }
    return 0;
}

int wall_settings_read(cfg_t *root, struct wall_settings *out, struct error *err)
{
    *out = (struct wall_settings){0};
    if (cfg_size(root, "wall") == 0)
        return 0;
    cfg_t *section = cfg_getsec(root, "wall");
    *out = (struct wall_settings){section, DEFAULT_FREQUENCY_HZ, DEFAULT_THREADS_PER_TICK};
    int status = patterns_check(section, err);
    if (status == 0)
        status =
            settings_integer(section, "frequency", 1, MAX_FREQUENCY_HZ, &out->frequency_hz, err);
    if (status == 0)
        status = settings_integer(section, "threads_per_tick", 1, MAX_THREADS_PER_TICK,
                                  &out->threads_per_tick, err);
    return status;
}

bool wall_settings_choose(const struct wall_settings *settings, const struct job *job)
{
    if (!settings->section || !run_is_job(job->run))
        return false;
    for (unsigned i = 0; i < cfg_size(settings->section, "jobs"); i++)
        if (pattern_match(settings_item(settings->section, "jobs", i)->text, job) > 0)
            return true;
    return false;
}
