#include "history/tables/builds.h"

#include <inttypes.h>

#include "history/tables/blob.h"

/* A profile's texts are printable, so this is in none of them. */
#define SEPARATOR "\t"

static void last_drop(struct builds *builds)
{
    builds->other_samples += builds->all[--builds->count].samples;
}

static size_t use_find(const struct builds *builds, uint64_t name)
{
    size_t number = 0;
    while (number < builds->count && builds->all[number].name != name)
        number++;
    return number;
}

static bool has_room_for(const struct builds *builds, uint64_t samples)
{
    return builds->count < BUILDS_KEPT || samples > builds->all[BUILDS_KEPT - 1].samples;
}

static void use_add(struct builds *builds, struct build_use use, bool is_assured)
{
    size_t number = use_find(builds, use.name);
    if (number < builds->count) {
        use.samples += builds->all[number].samples;
    } else if (use.name != NAME_NONE && (is_assured || has_room_for(builds, use.samples))) {
        if (builds->count == BUILDS_KEPT)
            last_drop(builds);
        number = builds->count++;
    } else {
        builds->other_samples += use.samples;
        return;
    }
    for (; number > 0 && builds->all[number - 1].samples < use.samples; number--)
        builds->all[number] = builds->all[number - 1];
    builds->all[number] = use;
}

void builds_add(struct builds *builds, const struct build *build, struct names *names)
{
    struct build_use use = {NAME_NONE, build->samples};
    if (has_room_for(builds, build->samples)) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&text, "%" PRId64 " %" PRId64 " %d" SEPARATOR "%s" SEPARATOR "%s",
                      build->size_bytes, build->modified_ns, build->is_in_other_root,
                      build->build_id, build->path);
        if (db_check(names->db, buffer_status(&text)))
            use.name = names_add(names, text.data);
    }
    use_add(builds, use, false);
}

void builds_merge(struct builds *builds, const struct builds *recent)
{
    builds->other_samples += recent->other_samples;
    /* The known ones first, so that none is pushed out before it has all its samples. */
    bool is_known[BUILDS_KEPT];
    for (size_t i = 0; i < recent->count; i++)
        if ((is_known[i] = use_find(builds, recent->all[i].name) < builds->count))
            use_add(builds, recent->all[i], false);
    for (size_t i = recent->count; i-- > 0;)
        if (!is_known[i])
            use_add(builds, recent->all[i], i == 0);
}

void builds_trim(struct builds *builds, struct names *names, size_t bytes)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    size_t fitting = 0;
    for (size_t used = 0; fitting < builds->count; fitting++) {
        names_get(names, builds->all[fitting].name, &text);
        if ((used += text.size) > bytes)
            break;
    }
    while (builds->count > fitting)
        last_drop(builds);
}

struct build builds_get(const struct builds *builds, size_t number, struct names *names,
                        struct buffer *text)
{
    struct build build = {.path = "", .build_id = "", .samples = builds->all[number].samples};
    names_get(names, builds->all[number].name, text);
    char *rest = text->data;
    char *numbers = strsep(&rest, SEPARATOR);
    const char *build_id = strsep(&rest, SEPARATOR);
    if (!rest) {
        db_fail_damaged(names->db, "a job's build");
        return build;
    }
    build.path = rest;
    build.build_id = build_id;
    build.size_bytes = strtoll(numbers, &numbers, 10);
    build.modified_ns = strtoll(numbers, &numbers, 10);
    build.is_in_other_root = strtoll(numbers, NULL, 10);
    return build;
}

void builds_count_uses(const struct builds *builds, struct names *names, int change)
{
    for (size_t i = 0; i < builds->count; i++)
        names_count_use(names, builds->all[i].name, change);
}

/* The encoding is the other samples, the number of builds, and each one's name and samples. */
void builds_encode(const struct builds *builds, struct buffer *out)
{
    buffer_put_varint(out, builds->other_samples);
    buffer_put_varint(out, builds->count);
    for (size_t i = 0; i < builds->count; i++) {
        buffer_put_varint(out, builds->all[i].name);
        buffer_put_varint(out, builds->all[i].samples);
    }
}

void builds_decode(struct cursor *cursor, struct builds *out)
{
    out->other_samples = cursor_varint(cursor);
    out->count = cursor_varint_below(cursor, BUILDS_KEPT + 1);
    for (size_t i = 0; i < out->count; i++) {
        out->all[i].name = cursor_varint_below(cursor, NAME_LIMIT);
        out->all[i].samples = cursor_varint(cursor);
    }
}
