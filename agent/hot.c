#include "agent/hot.h"

#include <stdio.h>
#include <string.h>

#include "model/class.h"
#include "model/label.h"
#include "model/ranking.h"

struct slot_names {
    char frame[32];
    char pct[32];
};

static struct slot_names slot_names(int slot)
{
    struct slot_names names;
    snprintf(names.frame, sizeof names.frame, "hot%d_frame", slot + 1);
    snprintf(names.pct, sizeof names.pct, "hot%d_pct", slot + 1);
    return names;
}

static int slot_add(struct catalogue *catalogue, int slot, struct error *err)
{
    static const char frame_meaning[] =
        "The function of this rank in the window, as function [binary]; (none) if there are fewer";
    struct slot_names names = slot_names(slot);
    char frame_title[48];
    char pct_title[48];
    snprintf(frame_title, sizeof frame_title, "Hot function %d", slot + 1);
    snprintf(pct_title, sizeof pct_title, "Hot function %d, share", slot + 1);
    struct metric frame = {names.frame, METRIC_TEXT, GROUP_HOT, frame_title, "", frame_meaning};
    struct metric pct = {names.pct, METRIC_GAUGE,
                         GROUP_HOT, pct_title,
                         "%",       "Its share of the samples in the window, idle time left out"};
    int status = catalogue_add(catalogue, &frame, err);
    return status < 0 ? status : catalogue_add(catalogue, &pct, err);
}

int hot_add_metrics(struct catalogue *catalogue, int top, bool has_stacks, struct error *err)
{
    static const struct metric cut_off = {"profile_cut_off_pct",
                                          METRIC_GAUGE,
                                          GROUP_HOT,
                                          "Stacks cut off",
                                          "%",
                                          "Samples whose stack ends before its outermost caller"};
    static const struct metric samples = {
        "profile_samples", METRIC_COUNT,
        GROUP_HOT,         "Profile samples",
        "samples",         "Samples behind the hot functions; a share of only a few says little"};
    int status = 0;
    for (int slot = 0; slot < top && status >= 0; slot++)
        status = slot_add(catalogue, slot, err);
    if (status >= 0)
        status = catalogue_add(catalogue, &samples, err);
    if (status >= 0 && has_stacks)
        status = catalogue_add(catalogue, &cut_off, err);
    return MIN(status, 0);
}

int hot_options_read(cfg_t *section, struct hot_options *out, struct error *err)
{
    for (unsigned i = 0; i < cfg_size(section, "mine"); i++) {
        int status = mine_add(&out->mine, settings_item(section, "mine", i)->text, err);
        if (status < 0)
            return settings_blame(section, "mine", status, err);
    }
    const char *by = settings_text(section, "by", "function");
    out->is_by_class = strcasecmp(by, "class") == 0;
    if (out->is_by_class || strcasecmp(by, "function") == 0)
        return 0;
    error_set(err, -EINVAL, "it takes function or class, not \"%.40s\"", by);
    return settings_blame(section, "by", -EINVAL, err);
}

bool hot_options_equal(const struct hot_options *left, const struct hot_options *right)
{
    bool is_same = left->is_by_class == right->is_by_class && left->mine.count == right->mine.count;
    for (size_t i = 0; is_same && i < left->mine.count; i++)
        is_same = strcmp(left->mine.prefixes[i], right->mine.prefixes[i]) == 0;
    return is_same;
}

/* A window may wait long for a disk or a peer, and its outputs need no callers. */
static struct profile *profile_of_leaves(const struct profile *profile)
{
    CLEANUP(profile_destroy) struct profile *flat = profile_create();
    CLEANUP(free) int *targets = calloc((size_t)profile_stack_count(profile), sizeof *targets);
    if (!flat || !targets)
        return NULL;
    for (int stack = 0; stack < profile_stack_count(profile); stack++)
        targets[stack] =
            profile_stack_tally(profile, stack).samples == 0
                ? PROFILE_NO_CALLER
                : profile_stack(flat, PROFILE_NO_CALLER, profile_stack_frame(profile, stack));
    profile_add_moved(flat, profile, targets);
    return TAKE(flat);
}

void hot_charge(struct window *window, const struct hot_options *options)
{
    const struct profile *source = window->profile;
    CLEANUP(profile_destroy) struct profile *charged = NULL;
    CLEANUP(profile_destroy) struct profile *classes = NULL;
    if (source && options->mine.count > 0)
        source = charged = profile_of_mine(source, &options->mine, NULL);
    if (source && options->is_by_class)
        source = classes = profile_of_classes(source);
    if (source && source != window->profile)
        window->published = profile_of_leaves(source);
}

static void cut_off_fill(struct window *window, uint64_t samples, struct value trust)
{
    struct tally cut_off = {0};
    if (samples > 0 && profile_cut_off(window->profile, &cut_off) < 0)
        trust = value_missing(VALUE_UNAVAILABLE);
    double pct = 100.0 * (double)cut_off.samples / (double)MAX(samples, 1);
    window_set(window, "profile_cut_off_pct", value_derive(pct, trust, trust));
}

void hot_fill(struct window *window, int top, struct value trust)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    if (ranking_init(&ranking, window_published(window), RANK_BY_FUNCTION, (size_t)top) < 0)
        trust = value_missing(VALUE_UNAVAILABLE);
    for (int slot = 0; slot < top; slot++) {
        const struct ranked *row = (size_t)slot < ranking.count ? &ranking.rows[slot] : NULL;
        char label[LABEL_SIZE] = "(none)";
        if (row)
            label_frame(row->frame, label);
        struct slot_names names = slot_names(slot);
        window_set_text(window, names.frame, label, trust);
        window_set(window, names.pct, value_derive(row ? row->percent : 0, trust, trust));
    }
    uint64_t samples = window->profile ? profile_total(window->profile).samples : 0;
    window_set(window, "profile_samples", value_derive((double)samples, trust, trust));
    cut_off_fill(window, samples, trust);
}
