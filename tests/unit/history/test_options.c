#include "history/options.h"
#include "tests/unit/history/scene.h"

static int options_parse(const char *text, const char *state_dir, struct history_options *out,
                         struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    CLEANUP(cfg_free) cfg_t *section = NULL;
    buffer_append_text(&content, text);
    assert_ok(settings_parse("f", &content, history_schema, &section, err), err);
    return history_options_read(section, state_dir, out, err);
}

static const struct {
    const char *text;
    int64_t bytes;
} sizes[] = {
    {"", 256 * MEGABYTE},
    {"max_size = 0", 0},
    {"max_size = 1M", MEGABYTE},
    {"max_size = '64 MB'", 64 * MEGABYTE},
    {"max_size = 1.5GiB", 1536 * MEGABYTE},
    {"max_size = 2048k", 2 * MEGABYTE},
    {"max_size = 2000000", 2000000},
    {"max_size = 1T", MEGABYTE << 20},
};

TEST_LOOP(a_size_is_read_in_powers_of_1024, ARRAY_SIZE(sizes))
{
    struct history_options options;
    struct error err;
    assert_ok(options_parse(sizes[_i].text, "/var/lib/perfgauge", &options, &err), &err);
    ck_assert_int_eq(options.max_bytes, sizes[_i].bytes);
    ck_assert_str_eq(options.path, "/var/lib/perfgauge/history.db");
}

TEST(a_bad_size_is_refused_with_what_would_do)
{
    const char *bad[] = {"256", "1023K", "2T", "-1M", "lots", "5X", "1MM", "1e999", "nan", ""};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&text, "max_size = '%s'", bad[i]);
        struct history_options options;
        struct error err;
        ck_assert_msg(options_parse(text.data, "/x", &options, &err) == -EINVAL, "%s", bad[i]);
        assert_contains(err.message, "max_size");
        assert_contains(err.message, "from 1M to 1T");
    }
}

TEST(a_state_dir_must_leave_room_for_the_files)
{
    char deep[PATH_MAX - 32] = "";
    memset(deep, 'x', sizeof deep - 1);
    struct history_options options;
    struct error err;
    ck_assert_int_eq(options_parse("", deep, &options, &err), -EINVAL);
    ck_assert_int_eq(options_parse("", "", &options, &err), -EINVAL);
    assert_contains(err.message, "state_dir");
}
