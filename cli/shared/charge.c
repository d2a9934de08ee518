#include "cli/shared/charge.h"

#include <string.h>

#include "base/log.h"

enum {
    OPTION_MINE = 0x380,
    JOB_WIDTH = 32,
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct error err;
    if (key != OPTION_MINE)
        return ARGP_ERR_UNKNOWN;
    if (mine_add(state->input, argument, &err) < 0) {
        text_make_printable(err.message);
        argp_error(state, "--mine: %s", err.message);
    }
    return 0;
}

const struct argp charge_parser = {
    .options =
        (const struct argp_option[]){
            {"mine", OPTION_MINE, "PREFIX", 0,
             "Charge each sample to its innermost frame in this package, class, namespace or "
             "binary; repeat it, or use commas, for several",
             0},
            {0},
        },
    .parser = option_parse,
};

json_t *charge_to_json(const struct mine *mine)
{
    json_t *list = json_array();
    for (size_t i = 0; i < mine->count; i++)
        json_array_append_new(list, json_from_text(mine->prefixes[i]));
    return list;
}

static int refuse(const struct profile *whole, const char *prefix, struct error *err)
{
    int status = mine_refuse(whole, prefix, err);
    struct tally cut_off = {0};
    profile_cut_off(whole, &cut_off);
    double percent = 100.0 * (double)cut_off.samples / (double)profile_total(whole).samples;
    if (percent >= 1)
        return error_wrap(err, status, "--mine (%.0f%% of the samples lack their callers)",
                          percent);
    return error_wrap(err, status, "--mine");
}

int charge_check(const struct profile *whole, const struct mine *mine, uint32_t matched,
                 struct error *err)
{
    if (profile_total(whole).samples == 0)
        return 0;
    if (!matched)
        return refuse(whole, mine->prefixes[0], err);
    for (size_t i = 0; i < mine->count; i++) {
        struct error warning;
        if (!(matched >> i & 1) && refuse(whole, mine->prefixes[i], &warning) < 0)
            log_warning("%s", warning.message);
    }
    return 0;
}

int charge_profile(struct profile **profile, const struct mine *mine, struct error *err)
{
    if (!*profile || mine->count == 0)
        return 0;
    uint32_t matched;
    CLEANUP(profile_destroy) struct profile *whole = TAKE(*profile);
    *profile = profile_of_mine(whole, mine, &matched);
    return *profile ? charge_check(whole, mine, matched, err) : error_no_memory(err);
}

int charge_jobs(json_t *span, const struct profile *charged, struct error *err)
{
    const json_t *jobs = json_object_get(span, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        CLEANUP(profile_destroy)
        struct profile *own = profile_of_run(charged, job_from_json(job).run);
        if (!own || json_object_set_new(job, "hot", hot_to_json(own, RANK_BY_FUNCTION, 1)))
            return error_no_memory(err);
    }
    return 0;
}

void charge_show_heading(const json_t *window, int columns, struct buffer *out)
{
    const json_t *prefixes = json_object_get(window, "mine");
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; i < json_array_size(prefixes); i++)
        buffer_printf(&list, "%s\"%s\"", i ? ", " : "",
                      json_string_value(json_array_get(prefixes, i)));
    if (list.size > 0)
        show_labelled(out, "", 2, columns,
                      "Each sample counts for its innermost frame in %s:", buffer_text(&list));
}

void charge_show_caveat(const json_t *window, int columns, struct buffer *out)
{
    const json_t *hot = json_object_get(window, "hot");
    double percent = 0;
    for (size_t i = 0; json_object_get(window, "mine") && i < json_array_size(hot); i++) {
        const char *function = json_get_text(json_array_get(hot, i), "function");
        if (strcmp(function, FRAME_MAYBE_MINE) == 0 || strcmp(function, FRAME_OVERFLOW) == 0)
            percent += json_get_number(json_array_get(hot, i), "percent");
    }
    if (percent >= 1)
        show_labelled(out, "", 2, columns,
                      "%.0f%% may be yours too: those stacks were cut off, or not kept whole.",
                      percent);
}

void charge_show_jobs(const json_t *span, int columns, struct buffer *out)
{
    const json_t *jobs = json_object_get(span, "jobs");
    if (!json_object_get(span, "mine") || json_array_size(jobs) == 0)
        return;
    buffer_append_text(out, "\n");
    charge_show_heading(span, columns, out);
    buffer_printf(out, "  %-*s  OF JOB  COSTLIEST\n", JOB_WIDTH, "JOB");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        const json_t *row = json_array_get(json_object_get(job, "hot"), 0);
        if (!row)
            continue;
        size_t line_start = out->size;
        buffer_append_text(out, "  ");
        show_fitted(out, json_get_text(job, "id"), JOB_WIDTH, true);
        buffer_printf(out, "  %5.1f%%  ", json_get_number(row, "percent"));
        int room = columns ? MAX(columns - (int)(out->size - line_start), 12) : 0;
        show_fitted(out, json_get_text(row, "function"), room, false);
        buffer_append_text(out, "\n");
    }
}
