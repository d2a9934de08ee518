#include "cli/top/material_show.h"

#include <string.h>

#include "cli/shared/span.h"
#include "cli/shared/waiting.h"
#include "model/waits.h"

enum {
    LISTED_FILES = 8,
};

static bool has_toppings(const struct material *material)
{
    return profile_is_wall(material->profile) || profile_is_alloc(material->profile);
}

json_t *material_to_json(const struct material *material, const struct view *view)
{
    CLEANUP(json_decref) json_t *window = json_copy(material->window);
    json_t *hot = has_toppings(material) ? waiting_to_json(material, view)
                                         : hot_to_json(material->profile, view->by, view->limit);
    if (json_object_set_new(window, "hot", hot))
        return NULL;
    if (json_array_size(material->files) > 0 && json_object_set(window, "files", material->files))
        return NULL;
    return TAKE(window);
}

static void file_show(const json_t *file, int columns, struct buffer *out)
{
    const char *path = json_get_text(file, "path");
    struct phrase samples = show_number(json_get_number(file, "samples"));
    if (strcmp(json_get_text(file, "format"), "folded") == 0) {
        show_labelled(out, "", 0, columns, "%s: folded stacks, whose counts add up to %s", path,
                      samples.text);
        return;
    }
    show_labelled(out, "", 0, columns, "%s: %s on %s, %s samples of %s%s", path,
                  json_get_text(file, "subject"), json_get_text(file, "host"), samples.text,
                  json_get_text(file, "event"),
                  json_is_true(json_object_get(file, "user_mode_only")) ? " in user mode" : "");
}

static void files_show(const struct material *material, int columns, struct buffer *out)
{
    size_t count = json_array_size(material->files);
    for (size_t i = 0; i < MIN(count, LISTED_FILES); i++)
        file_show(json_array_get(material->files, i), columns, out);
    if (count > LISTED_FILES)
        buffer_printf(out, "and %zu more\n", count - LISTED_FILES);
    if (json_get_number(material->window, "start") <= 0)
        return;
    show_heading(material->window, out);
    /* No counters follow, and the hot rows bring their own blank line. */
    buffer_truncate(out, out->size - 1);
}

void material_show(const struct material *material, const struct view *view, struct buffer *out)
{
    CLEANUP(json_decref) json_t *window = material_to_json(material, view);
    if (json_array_size(material->files) > 0) {
        files_show(material, view->columns, out);
    } else {
        span_show_heading(window, view->columns, out);
        show_counters(window, material->catalogue, view->columns, out);
    }
    if (has_toppings(material))
        waiting_show(window, view, out);
    else
        show_hot(window, material->resolved.job, view, out);
    out->failed |= !window;
}
