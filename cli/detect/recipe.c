#include "cli/detect/recipe.h"

#include <math.h>
#include <string.h>

#include "alerts/quantity.h"
#include "alerts/threshold.h"
#include "base/text.h"
#include "cli/detect/trace.h"

/* A step of 59.9 s must not turn 10 minutes into 11 rows. */
#define STEP_SLACK 1.01

static int rule_refuse(cfg_t *alerts, const char *name, struct error *err)
{
    struct suggestion nearest = {.wanted = name};
    for (unsigned i = 0; i < cfg_size(alerts, "rule"); i++)
        suggestion_offer(&nearest, cfg_title(cfg_getnsec(alerts, "rule", i)));
    return error_set(err, -EINVAL, "the config has no rule \"%.60s\"%s", name,
                     nearest.best[0] ? suggestion_hint(&nearest).text : "; name another with -c");
}

static void word_borrow(const char **word, cfg_t *section, const char *key)
{
    if (!*word)
        *word = settings_text(section, key, NULL);
}

int recipe_words_borrow(struct recipe_words *words, cfg_t *alerts, const char *rule_name,
                        struct error *err)
{
    cfg_t *rule = cfg_gettsec(alerts, "rule", rule_name);
    if (!rule)
        return rule_refuse(alerts, rule_name, err);
    word_borrow(&words->direction, rule, "direction");
    word_borrow(&words->min_effect, rule, "min_effect");
    word_borrow(&words->duration, rule, "duration");
    word_borrow(&words->above, rule, "above");
    word_borrow(&words->below, rule, "below");
    if (!words->above && !words->below) {
        word_borrow(&words->min_effect, alerts, "min_effect");
        word_borrow(&words->duration, alerts, "duration");
    }
    return 0;
}

static int duration_read(const char *text, struct recipe *out, struct error *err)
{
    const char *unit = text + strspn(text, "0123456789");
    if (unit > text && !*unit)
        return error_set(err, -EINVAL, "%.20s needs a unit, as in %.20sm or %.20srows", text, text,
                         text);
    unit += *unit == ' ';
    if (strcmp(unit, "rows") != 0 && strcmp(unit, "row") != 0)
        return quantity_parse_seconds(text, &out->duration_sec, err);
    unsigned long rows = strtoul(text, NULL, 10);
    if (rows < 1 || rows > TRACE_MAX_ROWS)
        return error_set(err, -EINVAL, "takes 1 to %d rows", TRACE_MAX_ROWS);
    out->duration_rows = (unsigned)rows;
    return 0;
}

static int limit_read(const struct recipe_words *words, struct recipe *out, struct error *err)
{
    const char *option = words->above ? "--above" : "--below";
    if ((words->above && words->below) || words->direction || words->min_effect)
        return error_set(err, -EINVAL,
                         "%s is a rule of its own, and takes no direction, effect or second limit",
                         option);
    *out = (struct recipe){.is_threshold = true,
                           .is_upper = words->above,
                           .duration_rows = THRESHOLD_DEFAULT_PERSISTENCE};
    int status = quantity_parse(words->above ? words->above : words->below, &out->limit, err);
    return status < 0 ? error_wrap(err, status, "%s", option) : 0;
}

static int shift_read(const struct recipe_words *words, struct recipe *out, struct error *err)
{
    struct detector_settings settings = detector_defaults();
    if (words->direction &&
        quantity_parse_direction(words->direction, &settings.direction, err) < 0)
        return error_wrap(err, -EINVAL, "--direction");
    if (words->min_effect &&
        quantity_parse_effect(words->min_effect, &settings.min_effect, err) < 0)
        return error_wrap(err, -EINVAL, "--min-effect");
    *out = (struct recipe){.direction = (int)settings.direction,
                           .min_effect = settings.min_effect,
                           .duration_rows = settings.persistence};
    return 0;
}

int recipe_read(const struct recipe_words *words, struct recipe *out, struct error *err)
{
    int status = (words->above || words->below ? limit_read : shift_read)(words, out, err);
    if (status == 0 && words->duration && duration_read(words->duration, out, err) < 0)
        return error_wrap(err, -EINVAL, "--duration");
    return status;
}

unsigned recipe_persistence(const struct recipe *recipe, double step_sec)
{
    if (recipe->duration_sec <= 0 || step_sec <= 0)
        return recipe->duration_rows;
    double rows = recipe->duration_sec / step_sec;
    return (unsigned)fmin(round(rows) * STEP_SLACK >= rows ? round(rows) : ceil(rows),
                          TRACE_MAX_ROWS + 1);
}
