#include "reports/diff_page.h"

#include "reports/page.h"

static int64_t start_of(const json_t *summary, const char *side)
{
    return (int64_t)json_get_number(json_object_get(summary, side), "start");
}

int diff_page_write(const json_t *summary, const struct profile *before,
                    const struct profile *after, struct buffer *out, struct error *err)
{
    CLEANUP(json_decref) json_t *data = page_data_create(start_of(summary, "after"));
    json_t *parts = json_pack("{so so}", "diff", json_deep_copy(summary), "profile",
                              page_sides_to_json(before, after));
    if (json_object_update_new(data, parts) < 0 || page_write(data, out) < 0)
        return error_no_memory(err);
    return 0;
}
