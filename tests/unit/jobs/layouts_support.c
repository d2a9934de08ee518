#include "tests/unit/jobs/layouts_support.h"

#include "jobs/options.h"
#include "tests/unit/unit.h"

int layouts_parse(const char *text, struct layouts **out, struct error *err)
{
    const cfg_opt_t schema[] = {SECTION("jobs", jobs_schema), CFG_END()};
    CLEANUP(buffer_deinit) struct buffer content = {0};
    buffer_printf(&content, "jobs { %s }\n", text);
    CLEANUP(cfg_free) cfg_t *root = NULL;
    int status = settings_parse("test.conf", &content, schema, &root, err);
    return status < 0 ? status : layouts_create(cfg_getsec(root, "jobs"), out, err);
}

struct layouts *layouts_of(const char *text)
{
    struct layouts *layouts = NULL;
    struct error err = {""};
    assert_ok(layouts_parse(text, &layouts, &err), &err);
    return layouts;
}
