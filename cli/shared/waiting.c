#include "cli/shared/waiting.h"

#include <math.h>
#include <string.h>

#include "base/intern.h"
#include "cli/shared/charge.h"
#include "cli/shared/table.h"
#include "model/class.h"
#include "model/frame.h"
#include "model/phase.h"
#include "model/waits.h"

enum {
    OPTION_STATE = 0x340,
    OPTION_IDLE,
    OPTION_EVENT,
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct picking *picking = state->input;
    if (key == OPTION_STATE && !waits_parse_states(argument))
        argp_error(state,
                   "--state takes running, runnable, lock, monitor, io, sleep, stopped, idle, "
                   "contended, waiting or all, with commas between them, not \"%s\"",
                   argument);
    else if (key == OPTION_STATE)
        picking->states |= waits_parse_states(argument);
    else if (key == OPTION_IDLE)
        picking->keeps_idle = true;
    else if (key == OPTION_EVENT && strcmp(argument, EVENT_WALL) != 0 &&
             strcmp(argument, "cpu") != 0)
        argp_error(state, "--event takes cpu or wall, not \"%s\"", argument);
    else if (key == OPTION_EVENT)
        picking->is_wall = strcmp(argument, EVENT_WALL) == 0;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp waiting_parser = {
    .options =
        (const struct argp_option[]){
            {"event", OPTION_EVENT, "WHICH", 0,
             "The agent's cpu profile (the default), or the wall-clock one of chosen jobs: wall",
             0},
            {"state", OPTION_STATE, "LIST", 0,
             "Of a wall-clock profile, only these: running, runnable, lock, monitor, io, sleep, "
             "stopped, idle; contended (lock and monitor), waiting or all",
             0},
            {"idle", OPTION_IDLE, NULL, 0, "Of a wall-clock profile, also the idle threads", 0},
            {0},
        },
    .parser = option_parse,
};

/* Null where the length is not known, as for folded stacks. */
static json_t *threads_to_json(const struct material *material, uint64_t weight)
{
    double seconds = material_sampled_seconds(material);
    if (seconds <= 0 || !profile_event(material->profile)->is_time)
        return json_null();
    return json_from_number(round((double)weight / NS_PER_SEC / seconds * 1e3) / 1e3);
}

static json_t *left_out_to_json(const struct material *material, const struct waits_left_out *left)
{
    return json_pack("{so so so so so so so}", "shown",
                     threads_to_json(material, profile_total(material->profile).weight), "idle",
                     threads_to_json(material, left->idle.weight), "other_states",
                     threads_to_json(material, left->others.weight), "guessed_idle",
                     threads_to_json(material, left->guessed.weight), "guessed_in",
                     json_text_or_null(left->guessed_in), "idle_samples",
                     json_from_number((double)left->idle.samples), "other_samples",
                     json_from_number((double)left->others.samples));
}

int waiting_apply(struct material *material, const struct picking *picking, struct error *err)
{
    const char *event = profile_event(material->profile)->name;
    bool is_wall = profile_is_wall(material->profile);
    if (!is_wall && picking->is_wall)
        return error_set(err, -EINVAL,
                         "--event wall is given, but this is no wall-clock profile; "
                         "make one with `perfgauge record --event wall`");
    if (!is_wall && (picking->states || picking->keeps_idle))
        return error_set(
            err, -EINVAL,
            "%s is for wall-clock profiles, and this one has no states; make one "
            "with `perfgauge record --event wall`, or give --event wall for the agent's",
            picking->states ? "--state" : "--idle");
    if ((is_wall || profile_is_alloc(material->profile)) &&
        json_object_set_new(material->window, "event", json_string(event)))
        return error_no_memory(err);
    if (!is_wall)
        return 0;
    unsigned states = picking->states ? picking->states : STATES_BUT_IDLE;
    struct waits_left_out left;
    CLEANUP(profile_destroy) struct profile *raw = TAKE(material->profile);
    material->profile = waits_select(raw, states | (picking->keeps_idle ? STATES_IDLE : 0), &left);
    if (!material->profile ||
        json_object_set_new(material->window, "threads", left_out_to_json(material, &left)))
        return error_no_memory(err);
    return 0;
}

static struct phrase threads_phrase(double threads)
{
    struct phrase phrase;
    bool is_whole = threads > 0.5 && (threads >= 10 || fabs(threads - round(threads)) < 0.05);
    snprintf(phrase.text, sizeof phrase.text, "%.*f", is_whole ? 0 : 2, threads);
    return phrase;
}

void waiting_put_folded(const json_t *window, struct buffer *out)
{
    const json_t *threads = json_object_get(window, "threads");
    struct phrase idle = threads_phrase(json_get_number(threads, "idle"));
    if (json_get_number(threads, "idle_samples") <= 0)
        return;
    if (json_is_number(json_object_get(threads, "idle")))
        buffer_printf(out, "%s idle thread%s folded", idle.text, strcmp(idle.text, "1") ? "s" : "");
    else
        buffer_printf(out, "%.0f idle samples folded", json_get_number(threads, "idle_samples"));
    struct phrase guessed = threads_phrase(json_get_number(threads, "guessed_idle"));
    if (json_get_number(threads, "guessed_idle") >= 0.5)
        buffer_printf(out, " (%s that only %s in %s)", guessed.text,
                      strcmp(guessed.text, "1") ? "seem so, most" : "seems so,",
                      json_get_text(threads, "guessed_in"));
    buffer_append_text(out, "; --idle shows them");
}

int waiting_require_samples(const struct material *material, struct error *err)
{
    const json_t *threads = json_object_get(material->window, "threads");
    if (json_get_number(threads, "other_samples") > 0)
        return error_set(err, -ENODATA, "no thread was seen in such a state; leave out --state");
    if (json_get_number(threads, "idle_samples") > 0)
        return error_set(err, -ENODATA, "all threads were idle; --idle shows them");
    return 0;
}

struct row {
    struct frame frame;
    const char *topping; /* empty if the stack lost it */
    struct tally tally;
};

static int compare_rows(const void *left_row, const void *right_row)
{
    const struct row *left = left_row;
    const struct row *right = right_row;
    if (left->tally.weight != right->tally.weight)
        return left->tally.weight > right->tally.weight ? -1 : 1;
    int order = strcmp(left->frame.function, right->frame.function);
    return order ? order : strcmp(left->topping, right->topping);
}

/* A profile stores each name once, so a row's pointers are its key. */
static struct row row_of(const struct profile *profile, int stack, const struct view *view,
                         const struct frame *phases)
{
    struct row row = {.frame = profile_stack_frame(profile, stack), .topping = ""};
    int caller = profile_stack_caller(profile, stack);
    struct frame topping = row.frame;
    if (frame_is_topping(topping)) {
        row.topping = topping.function;
        row.frame = profile_stack_frame(profile, MAX(caller, 0));
    }
    if (view->is_by_state || (view->by == RANK_BY_CLASS && profile_is_alloc(profile)))
        row.frame = row.topping[0] ? topping : profile_stack_frame(profile, 0);
    else if (phases)
        row.frame = phases[stack];
    else if (!frame_is_code(row.frame))
        row.frame = (struct frame){FRAME_UNKNOWN, ""};
    else if (view->by == RANK_BY_BINARY && row.frame.binary[0])
        row.frame.function = row.frame.binary;
    return row;
}

static int rows_gather(const struct profile *profile, const struct view *view, struct row **rows,
                       size_t *count)
{
    CLEANUP(free) struct frame *phases = view->by == RANK_BY_LABEL ? profile_phases(profile) : NULL;
    if (view->by == RANK_BY_LABEL && !phases)
        return -ENOMEM;
    CLEANUP(intern_deinit) struct intern seen;
    intern_init(&seen, PROFILE_WIDE_STACKS, UINT32_MAX);
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct tally tally = profile_stack_tally(profile, stack);
        if (tally.samples == 0)
            continue;
        struct row row = row_of(profile, stack, view, phases);
        int number = intern_add(&seen, &row, sizeof row);
        if (number < 0 || ((size_t)number >= *count && !ARRAY_PUSH(*rows, *count)))
            return -ENOMEM;
        row.tally = (*rows)[number].tally;
        tally_add(&row.tally, tally);
        (*rows)[number] = row;
    }
    if (*count > 1)
        qsort(*rows, *count, sizeof **rows, compare_rows);
    return 0;
}

static json_t *row_to_json(const struct material *material, const struct row *row)
{
    bool is_wall = profile_is_wall(material->profile);
    double whole = (double)MAX(profile_total(material->profile).weight, 1);
    return json_pack("{so so sf so so so}", "function", json_from_text(row->frame.function),
                     "binary", json_from_text(row->frame.binary), "percent",
                     round(1e4 * (double)row->tally.weight / whole) / 100, "samples",
                     json_from_number((double)row->tally.samples), is_wall ? "state" : "allocated",
                     json_text_or_null(row->topping), is_wall ? "threads" : "bytes",
                     is_wall ? threads_to_json(material, row->tally.weight)
                             : json_from_number((double)row->tally.weight));
}

json_t *waiting_to_json(const struct material *material, const struct view *view)
{
    /* --mine has already said who answers, and an allocation is its leaf's, as CPU time is. */
    bool is_charged = view->mine || !profile_is_wall(material->profile);
    CLEANUP(profile_destroy)
    struct profile *charged = is_charged ? NULL : waits_charge(material->profile);
    const struct profile *profile = is_charged ? material->profile : charged;
    bool has_classes = profile && rank_is_by_class(view->by);
    CLEANUP(profile_destroy)
    struct profile *classes = has_classes ? profile_of_classes(profile) : NULL;
    profile = has_classes ? classes : profile;
    CLEANUP(free) struct row *rows = NULL;
    size_t count = 0;
    if (!profile || rows_gather(profile, view, &rows, &count) < 0)
        return NULL;
    CLEANUP(json_decref) json_t *list = json_array();
    for (size_t i = 0; i < MIN(count, view->limit); i++)
        if (json_array_append_new(list, row_to_json(material, &rows[i])) < 0)
            return NULL;
    return TAKE(list);
}

static const char *names_title(const struct view *view)
{
    if (rank_is_by_class(view->by))
        return "CLASS";
    if (view->by == RANK_BY_FUNCTION)
        return "FUNCTION";
    return view->by == RANK_BY_LABEL ? "LABEL" : "BINARY";
}

static void amount_add(struct table *table, const json_t *row)
{
    if (json_object_get(row, "bytes"))
        table_add_cell(table, "%s", show_bytes(json_get_number(row, "bytes")).text);
    else if (json_is_number(json_object_get(row, "threads")))
        table_add_cell(table, "%.2f", json_get_number(row, "threads"));
    else
        table_add_cell(table, "-");
}

static void rows_show(const json_t *hot, bool is_wall, const struct view *view, struct buffer *out)
{
    bool has_names = !view->is_by_state && (is_wall || view->by != RANK_BY_CLASS);
    bool has_binaries = has_names && (view->by == RANK_BY_FUNCTION || rank_is_by_class(view->by));
    const struct column columns[] = {
        {.title = "   SHARE", .is_right = true},
        {.title = is_wall ? "THREADS" : "BYTES", .is_right = true},
        {.title = is_wall ? "STATE" : "ALLOCATED", .fit = is_wall ? FIT_WHOLE : FIT_CUT},
        {.title = names_title(view), .fit = FIT_CUT},
        {.title = "BINARY", .fit = FIT_CUT, .spare = 1},
    };
    CLEANUP(table_deinit) struct table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(columns) - !has_names - !has_binaries; i++)
        table_add_column(&table, columns[i]);
    for (size_t i = 0; i < json_array_size(hot); i++) {
        const json_t *row = json_array_get(hot, i);
        table_add_cell(&table, "%.1f%%", json_get_number(row, "percent"));
        amount_add(&table, row);
        table_add_cell(&table, "%s", json_get_text(row, is_wall ? "state" : "allocated"));
        if (has_names)
            table_add_cell(&table, "%s", json_get_text(row, "function"));
        if (has_binaries)
            table_add_cell(&table, "%s", json_get_text(row, "binary"));
    }
    table_show(&table, view->columns, out);
}

void waiting_show(const json_t *window, const struct view *view, struct buffer *out)
{
    const json_t *hot = json_object_get(window, "hot");
    const json_t *threads = json_object_get(window, "threads");
    buffer_append_text(out, "\n");
    if (json_object_get(window, "label"))
        show_labelled(out, "", 2, view->columns,
                      "Of the samples with the label \"%s\":", json_get_text(window, "label"));
    if (json_array_size(hot) > 0) {
        charge_show_heading(window, view->columns, out);
        rows_show(hot, threads != NULL, view, out);
    } else if (view->limit > 0) {
        buffer_append_text(out, json_get_number(threads, "other_samples") > 0
                                    ? "  No thread was seen in such a state.\n"
                                    : "  No thread was busy or held up.\n");
    }
    CLEANUP(buffer_deinit) struct buffer folded = {0};
    waiting_put_folded(window, &folded);
    if (folded.size > 0) {
        buffer_append_text(out, "\n");
        show_labelled(out, "", 2, view->columns, "%s.", buffer_text(&folded));
    }
    double sampled_sec = json_get_number(window, "wall_seconds");
    if (sampled_sec > 0 && sampled_sec < json_get_number(window, "seconds") * 0.9)
        show_labelled(out, "", 2, view->columns, "Threads were sampled for only %s of this time.",
                      show_duration(sampled_sec).text);
    charge_show_caveat(window, view->columns, out);
}
