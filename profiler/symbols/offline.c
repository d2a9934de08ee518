#include "profiler/symbols/offline.h"

#include "base/intern.h"
#include "host/untrusted.h"
#include "model/unnamed.h"
#include "profiler/symbols/build_search.h"
#include "profiler/symbols/functions.h"
#include "profiler/symbols/layout.h"

/* The arrays go by the number that `ids` gives a build. */
struct library {
    struct intern ids;
    struct build_files files[PROFILE_MAX_BUILDS];
    struct offsets wanted[PROFILE_MAX_BUILDS];
    struct symbol_table symbols[PROFILE_MAX_BUILDS];
};

static void library_destroy(struct library *library)
{
    for (size_t i = 0; i < library->ids.count; i++) {
        free(library->files[i].binary);
        free(library->files[i].debug);
        free(library->wanted[i].values);
        symbol_table_deinit(&library->symbols[i]);
    }
    intern_deinit(&library->ids);
    free(library);
}
DEFINE_CLEANUP(library_destroy, struct library *)

static int library_want(struct library *library, const struct unnamed *frame)
{
    struct build_id id;
    if (!build_id_parse(frame->build_id, &id))
        return 0;
    int number = intern_add(&library->ids, frame->build_id, strlen(frame->build_id));
    if (number < 0)
        return number == -ENOSPC ? 0 : number;
    library->files[number].id = id;
    uint64_t *offset = ARRAY_PUSH(library->wanted[number].values, library->wanted[number].count);
    if (!offset)
        return -ENOMEM;
    *offset = frame->offset;
    return 0;
}

static int compare_offsets(const void *left, const void *right)
{
    uint64_t left_offset = *(const uint64_t *)left;
    uint64_t right_offset = *(const uint64_t *)right;
    return (left_offset > right_offset) - (left_offset < right_offset);
}

static void offsets_order(struct offsets *offsets)
{
    qsort(offsets->values, offsets->count, sizeof *offsets->values, compare_offsets);
    size_t kept = 1;
    for (size_t i = 1; i < offsets->count; i++)
        if (offsets->values[i] != offsets->values[kept - 1])
            offsets->values[kept++] = offsets->values[i];
    offsets->count = kept;
}

static bool build_open(const char *path, const struct build_id *id, struct elf *out)
{
    return path && elf_open(out, untrusted_open(path)) == 0 && build_id_equal(&out->build_id, id);
}

static void build_read(const struct build_files *files, struct offsets wanted,
                       struct symbol_table *out)
{
    CLEANUP(elf_close) struct elf binary = ELF_CLOSED;
    CLEANUP(elf_close) struct elf debug = ELF_CLOSED;
    bool has_binary = build_open(files->binary, &files->id, &binary);
    bool has_debug = build_open(files->debug, &files->id, &debug);
    if (!has_binary && !(has_debug && layout_restore(&debug)))
        return;
    if (functions_read(has_binary ? &binary : &debug, has_debug ? &debug : &binary, wanted, out) <
        0)
        symbol_table_deinit(out);
}

static struct frame frame_name(struct library *library, struct frame frame)
{
    struct unnamed unnamed;
    if (!unnamed_parse(frame.function, &unnamed))
        return frame;
    int number = intern_find(&library->ids, unnamed.build_id, strlen(unnamed.build_id));
    const char *name =
        number < 0 ? NULL : symbol_table_name(&library->symbols[number], unnamed.offset);
    return (struct frame){name ? name : FRAME_UNKNOWN, frame.binary};
}

static struct profile *copy_named(const struct profile *profile, struct library *library)
{
    CLEANUP(profile_destroy) struct profile *named = profile_create_like(profile);
    CLEANUP(free) int *copies = calloc((size_t)profile_stack_count(profile) + 1, sizeof *copies);
    if (!named || !copies)
        return NULL;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        copies[stack] = profile_stack(named, caller == PROFILE_NO_CALLER ? caller : copies[caller],
                                      frame_name(library, profile_stack_frame(profile, stack)));
    }
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        portion.stack = copies[portion.stack];
        if (portion.tally.samples > 0)
            profile_add_portion(named, portion);
    }
    for (int i = 0; i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        profile_add_build(named, &build);
    }
    profile_set_event(named, profile_event(profile));
    return TAKE(named);
}

struct profile *profile_name_offline(const struct profile *profile, char *const *folders,
                                     size_t folder_count)
{
    CLEANUP(library_destroy) struct library *library = calloc(1, sizeof *library);
    if (!library)
        return NULL;
    intern_init(&library->ids, PROFILE_MAX_BUILDS, PROFILE_MAX_BUILDS * sizeof(struct unnamed));
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct unnamed frame;
        if (unnamed_parse(profile_stack_frame(profile, stack).function, &frame) &&
            library_want(library, &frame) < 0)
            return NULL;
    }
    build_search(library->files, library->ids.count, folders, folder_count);
    for (size_t i = 0; i < library->ids.count; i++) {
        offsets_order(&library->wanted[i]);
        build_read(&library->files[i], library->wanted[i], &library->symbols[i]);
    }
    return copy_named(profile, library);
}
