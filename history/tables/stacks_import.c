#include "history/tables/stacks_import.h"

#include "model/frame.h"

/* Runs that share stacks each get a copy. Past these numbers of frames, callers are left out. */
enum {
    MOST_DRAWN = 2 * PROFILE_MAX_STACKS,
    MOST_DRAWN_FOR_RUNS = 8 * PROFILE_MAX_STACKS, /* shared among them */
};

/* The top of one of the profile's stacks. */
struct imported_frame {
    uint64_t function; /* NAME_NONE if it or the binary has no name */
    uint64_t binary;
    int caller;
    int32_t copy; /* its latest, which was made in `round` */
    uint32_t round;
    bool is_tried;   /* its names were looked up */
    bool is_climbed; /* and so were its callers' */
};

struct imported_portion {
    struct portion portion;
    uint32_t next; /* the next of its run, or 0 */
};

struct imported_run {
    uint32_t first;
    uint32_t count;
};

struct naming {
    struct import *import;
    struct names *names;
    struct map ids; /* by the address of a text, as a profile holds each once */
};

static uint64_t text_name(struct naming *naming, const char *text)
{
    const uint64_t *known = map_find(&naming->ids, (uintptr_t)text);
    if (known)
        return *known;
    uint64_t id = names_add(naming->names, text);
    uint64_t *place = map_add(&naming->ids, (uintptr_t)text);
    if (place)
        *place = id;
    return id;
}

static bool frame_name(struct naming *naming, int number)
{
    struct imported_frame *own = &naming->import->frames[number];
    if (own->is_tried)
        return own->function != NAME_NONE;
    own->is_tried = true;
    struct frame frame = profile_stack_frame(naming->import->profile, number);
    if (frame_is_overflow(frame))
        return false;
    own->binary = text_name(naming, frame.binary);
    own->function = own->binary == NAME_NONE ? NAME_NONE : text_name(naming, frame.function);
    return own->function != NAME_NONE;
}

/* From the root, which may be a phase, and only as far as there is room. */
static void callers_name(struct naming *naming, int number)
{
    struct import *import = naming->import;
    size_t depth = 0;
    for (; number >= 0 && !import->frames[number].is_climbed; depth++) {
        import->frames[number].is_climbed = true;
        import->path[depth] = number;
        number = import->frames[number].caller;
    }
    bool is_whole = number < 0 || import->frames[number].function != NAME_NONE;
    while (is_whole && depth-- > 0)
        is_whole = frame_name(naming, import->path[depth]);
}

static void frames_name(struct import *import, struct names *names)
{
    for (int i = 0; i < profile_stack_count(import->profile); i++)
        import->frames[i].caller = profile_stack_caller(import->profile, i);
    struct naming naming = {import, names, MAP_OF(uint64_t, SIZE_MAX)};
    /* Room for names may run out, and leaves have the first claim on it. */
    for (size_t i = 0; i < import->portion_count; i++)
        frame_name(&naming, import->portions[i].portion.stack);
    for (size_t i = 0; i < import->portion_count; i++)
        callers_name(&naming, import->portions[i].portion.stack);
    map_deinit(&naming.ids);
}

static bool portions_rank(struct import *import)
{
    int all = profile_portion_count(import->profile);
    CLEANUP(free) struct rank *ranks = calloc((size_t)all + 1, sizeof *ranks);
    import->portions = calloc((size_t)all + 1, sizeof *import->portions);
    if (!ranks || !import->portions)
        return false;
    for (int i = 0; i < all; i++) {
        struct tally tally = profile_portion(import->profile, i).tally;
        if (tally.samples > 0)
            ranks[import->portion_count++] = (struct rank){tally.weight, i};
    }
    ranks_sort(ranks, import->portion_count);
    for (size_t i = 0; i < import->portion_count; i++)
        import->portions[i].portion = profile_portion(import->profile, ranks[i].number);
    return true;
}

static bool runs_link(struct import *import)
{
    for (size_t i = import->portion_count; i-- > 0;) {
        struct imported_portion *own = &import->portions[i];
        if (!run_is_job(own->portion.run))
            continue;
        struct imported_run *run = map_add(&import->runs, own->portion.run);
        if (!run)
            return false;
        own->next = run->first;
        *run = (struct imported_run){(uint32_t)i, run->count + 1};
    }
    return true;
}

void import_init(struct import *import, const struct profile *profile, struct names *names)
{
    *import = (struct import){profile, .runs = MAP_OF(struct imported_run, SIZE_MAX)};
    if (!profile)
        return;
    size_t stack_count = (size_t)profile_stack_count(profile);
    import->frames = calloc(stack_count, sizeof *import->frames);
    import->path = malloc(stack_count * sizeof *import->path);
    import->failed =
        !import->frames || !import->path || !portions_rank(import) || !runs_link(import);
    if (!import->failed)
        frames_name(import, names);
}

void import_deinit(struct import *import)
{
    free(import->frames);
    free(import->portions);
    free(import->path);
    map_deinit(&import->runs);
    *import = (struct import){0};
}

static struct stack stack_of(const struct imported_frame *frame, uint64_t run, int32_t caller)
{
    return (struct stack){run, frame->function, frame->binary, .caller = caller};
}

static bool whole_draw(struct import *import, struct portion portion, size_t most,
                       struct stacks *out)
{
    size_t depth = 0;
    int32_t copy = PROFILE_NO_CALLER;
    for (int number = portion.stack; number >= 0; number = import->frames[number].caller) {
        const struct imported_frame *frame = &import->frames[number];
        if (frame->function == NAME_NONE)
            return false;
        if (frame->round == import->round && out->all[frame->copy].run == portion.run) {
            copy = frame->copy;
            break;
        }
        import->path[depth++] = number;
    }
    if (out->count + depth > most)
        return false;
    while (depth-- > 0) {
        struct imported_frame *frame = &import->frames[import->path[depth]];
        copy = frame->copy = stacks_add(out, stack_of(frame, portion.run, copy));
        frame->round = import->round;
    }
    if (!out->failed)
        tally_add(&out->all[copy].tally, portion.tally);
    return true;
}

static bool leaf_draw(const struct import *import, struct portion portion, struct stacks *out)
{
    const struct imported_frame *root = &import->frames[portion.stack];
    struct stack leaf = stack_of(root, portion.run, PROFILE_NO_CALLER);
    if (leaf.function == NAME_NONE)
        return false;
    while (root->caller != PROFILE_NO_CALLER)
        root = &import->frames[root->caller];
    if (root->function != NAME_NONE && root->binary == NAME_LABEL)
        leaf.caller = stacks_add(out, stack_of(root, portion.run, PROFILE_NO_CALLER));
    leaf.tally = portion.tally;
    stacks_add_leaf(out, leaf);
    return true;
}

static void portion_draw(struct import *import, struct portion portion, size_t most,
                         struct stacks *out)
{
    if (import->is_bare ||
        !(whole_draw(import, portion, most, out) || leaf_draw(import, portion, out)))
        stacks_add_overflow(out, portion.run, portion.tally);
}

static void drawing_begin(struct import *import, struct stacks *out)
{
    import->round++;
    out->failed |= import->failed;
    if (import->profile)
        out->event = *profile_event(import->profile);
}

void import_draw(struct import *import, stacks_choose_fn *choose, const void *context,
                 struct stacks *out)
{
    drawing_begin(import, out);
    for (size_t i = 0; i < import->portion_count && !out->failed; i++) {
        struct portion portion = import->portions[i].portion;
        if (choose)
            choose(&portion.run, context);
        portion_draw(import, portion, MOST_DRAWN, out);
    }
}

bool import_has_run(const struct import *import, uint64_t run)
{
    return map_find(&import->runs, run) != NULL;
}

void import_draw_run(struct import *import, uint64_t run, struct stacks *out)
{
    const struct imported_run *own = map_find(&import->runs, run);
    if (!own)
        return;
    drawing_begin(import, out);
    /* An even share, or one by its number of stacks. */
    size_t most = MAX(MOST_DRAWN_FOR_RUNS / import->runs.count,
                      (uint64_t)MOST_DRAWN_FOR_RUNS * own->count / import->portion_count);
    for (uint32_t left = own->count, i = own->first; left-- > 0 && !out->failed;
         i = import->portions[i].next) {
        struct portion portion = import->portions[i].portion;
        portion.run = RUN_UNATTRIBUTED;
        portion_draw(import, portion, most, out);
    }
}
