#include "jobs/identity/layouts.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "jobs/identity/rule.h"
#include "jobs/identity/schedulers.h"

enum {
    MAX_RULES = 32,
    LONG_PATH_BYTES = 160,
};

struct layouts {
    bool includes[SCHEDULER_COUNT];
    size_t rule_count;
    struct rule rules[];
};

const cfg_opt_t layouts_rule_schema[] = {SETTING("cgroup"), CFG_END()};

static int scheduler_find(const char *name)
{
    for (int i = 0; i < SCHEDULER_COUNT; i++)
        if (strcasecmp(known_schedulers[i].name, name) == 0)
            return i;
    return -1;
}

static int scheduler_refuse(const struct setting *item, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer all = {0};
    struct suggestion nearest = {.wanted = item->text};
    for (int i = 0; i < SCHEDULER_COUNT; i++) {
        suggestion_offer(&nearest, known_schedulers[i].name);
        buffer_printf(&all, "%s%s", i ? ", " : "; the schedulers are ", known_schedulers[i].name);
    }
    buffer_append_text(&all, "; any other needs a rule");
    struct hint hint = suggestion_hint(&nearest);
    return error_set(err, -EINVAL, "%s: unknown scheduler \"%.80s\"%s", item->where, item->text,
                     hint.text[0] ? hint.text : buffer_text(&all));
}

static int schedulers_read(struct layouts *layouts, cfg_t *section, struct error *err)
{
    const struct setting *item;
    for (unsigned i = 0; (item = settings_item(section, "schedulers", i)); i++) {
        int index = scheduler_find(item->text);
        if (index < 0)
            return scheduler_refuse(item, err);
        layouts->includes[index] = true;
    }
    return 0;
}

int layouts_create(cfg_t *section, struct layouts **out, struct error *err)
{
    unsigned count = cfg_size(section, "rule");
    if (count > MAX_RULES) {
        error_format(err, 0, "there can be %d rules at most; join some with |", MAX_RULES);
        return settings_blame(cfg_getnsec(section, "rule", MAX_RULES), "cgroup", -EINVAL, err);
    }
    CLEANUP(layouts_destroy)
    struct layouts *layouts = calloc(1, sizeof *layouts + count * sizeof *layouts->rules);
    if (!layouts)
        return error_no_memory(err);
    int status = schedulers_read(layouts, section, err);
    for (unsigned i = 0; i < count && status == 0; i++) {
        status = rule_init(&layouts->rules[i], cfg_getnsec(section, "rule", i), err);
        layouts->rule_count += status == 0;
    }
    if (status == 0)
        *out = TAKE(layouts);
    return status;
}

void layouts_destroy(struct layouts *layouts)
{
    for (size_t i = 0; layouts && i < layouts->rule_count; i++)
        rule_deinit(&layouts->rules[i]);
    free(layouts);
}

bool layouts_include(const struct layouts *layouts, const char *scheduler)
{
    int index = scheduler_find(scheduler);
    return index >= 0 && layouts->includes[index];
}

/*
 * The name of the folder that root has handed over, if only its keeper could have made the job's.
 * Root chose that name, so it shows whether the folder was meant for a scheduler.
 */
static const char *handed_name(const struct trail *trail, struct custody custody)
{
    return custody.kind == CUSTODY_HANDED && custody.is_kept ? trail_name(trail, custody.depth)
                                                             : "";
}

static bool rule_trusts(const struct rule *rule, const struct trail *trail, struct custody custody)
{
    return custody.kind == CUSTODY_ROOT || rule_names_folder(rule, handed_name(trail, custody));
}

static bool rule_match(const struct rule *rule, const struct trail *trail, int depth,
                       struct place *out)
{
    struct place place = {.rank = RANK_RULE, .job.uid = JOB_NO_UID};
    int last = rule_search(rule, trail, depth, &place.job);
    if (last < 0 || !rule_trusts(rule, trail, trail_custody(trail, last)))
        return false;
    TEXT_COPY(place.job.scheduler, rule->title);
    place.folder_length = trail->ends[last];
    *out = place;
    return true;
}

/*
 * A search can cost the square of the path's length, which a user can choose. So for a long path
 * the owners come first. `screen` starts as root's, and stays as it is once it is anyone else's.
 */
static bool rules_match(const struct layouts *layouts, const struct trail *trail, int depth,
                        struct custody *screen, struct place *out)
{
    if (layouts->rule_count > 0 && trail->ends[depth] > LONG_PATH_BYTES &&
        screen->kind == CUSTODY_ROOT)
        *screen = trail_custody(trail, depth - 1);
    for (const struct rule *rule = layouts->rules; rule < layouts->rules + layouts->rule_count;
         rule++)
        if (rule_trusts(rule, trail, *screen) && rule_match(rule, trail, depth, out))
            return true;
    return false;
}

/* Whether the folder can be believed. A user's own container is theirs, and has the lowest rank. */
static bool scheduler_vouch(const struct scheduler *scheduler, const struct trail *trail, int depth,
                            struct place *place)
{
    struct custody custody = trail_custody(trail, depth);
    if (custody.kind == CUSTODY_ROOT)
        return true;
    if (scheduler->handed_word)
        return strstr(handed_name(trail, custody), scheduler->handed_word) != NULL;
    if (!scheduler->has_rootless_form || custody.kind == CUSTODY_ANYONE ||
        custody.uid == JOB_NO_UID)
        return false;
    place->job.uid = custody.uid;
    place->rank = RANK_SERVICE;
    return true;
}

static void scheduler_match(const struct scheduler *scheduler, const struct trail *trail, int depth,
                            struct place *best)
{
    struct place place = {
        .rank = scheduler->rank, .folder_length = trail->ends[depth], .job.uid = JOB_NO_UID};
    if (!scheduler->recognize(trail, depth, &place) ||
        !scheduler_vouch(scheduler, trail, depth, &place) || place.rank <= best->rank)
        return;
    TEXT_COPY(place.job.scheduler, scheduler->name);
    *best = place;
}

/* It goes from the outside in, so that nothing inside a job can hide that job or change its id. */
bool layouts_match(const struct layouts *layouts, const char *mount, const char *path,
                   struct place *out)
{
    struct trail trail;
    trail_init(&trail, mount, path);
    *out = (struct place){.rank = RANK_NONE, .job.uid = JOB_NO_UID};
    struct custody screen = {.kind = CUSTODY_ROOT};
    for (int depth = 0; depth < trail.count; depth++) {
        if (rules_match(layouts, &trail, depth, &screen, out))
            return true;
        for (int i = 0; i < SCHEDULER_COUNT; i++)
            if (layouts->includes[i] && known_schedulers[i].rank > out->rank)
                scheduler_match(&known_schedulers[i], &trail, depth, out);
    }
    return out->rank != RANK_NONE;
}
