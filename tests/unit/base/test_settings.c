#include <string.h>

#include "base/settings.h"
#include "tests/unit/unit.h"

static const cfg_opt_t item_schema[] = {SETTING("spec"), CFG_END()};
static const cfg_opt_t box_schema[] = {
    SETTING("frequency"),
    SETTING_LIST("names", "{a, b}"),
    NAMED_SECTIONS("item", item_schema),
    CFG_END(),
};
static const cfg_opt_t schema[] = {SETTING("interval"), SECTION("box", box_schema),
                                   OPTIONAL_SECTION("output", item_schema), CFG_END()};

static int parse_bytes(const char *bytes, size_t size, cfg_t **out, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    buffer_append(&content, bytes, size);
    return settings_parse("f", &content, schema, out, err);
}

static const char *const same_meaning[] = {
    "# one\n// two\n/* three\n*/ interval = 5 # four\nbox { names += { x/y, # five\n 'z#' } }",
    "\xef\xbb\xbf\r\n\r\n\r\nINTERVAL=\"5\"\r\nBox{Names={a,b,\"x/y\",\"z#\",}}\r\n",
    "\r\r\rinterval\xc2\xa0=\t5\rbox { names += x/y }\rbox { names += \"z#\" }",
};

TEST_LOOP(files_as_people_save_them_mean_the_same, ARRAY_SIZE(same_meaning))
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    assert_ok(parse_bytes(same_meaning[_i], strlen(same_meaning[_i]), &root, &err), &err);
    ck_assert_str_eq(settings_get(root, "interval")->text, "5");
    ck_assert_str_eq(settings_get(root, "interval")->where, "f:4");
    cfg_t *box = cfg_getsec(root, "box");
    ck_assert_str_eq(settings_item(box, "names", 2)->text, "x/y");
    ck_assert_str_eq(settings_item(box, "names", 3)->text, "z#");
    ck_assert_ptr_null(settings_item(box, "names", 4));
}

TEST(variables_are_expanded_if_they_are_set_or_have_a_default)
{
    const char *text =
        "interval = \"${SET_HERE}${UNSET_HERE:-0}\" box { frequency = '${UNSET_HERE}' }";
    setenv("SET_HERE", "6", 1);
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    assert_ok(parse_bytes(text, strlen(text), &root, &err), &err);
    ck_assert_str_eq(settings_text(root, "interval", ""), "60");
    ck_assert_str_eq(settings_text(cfg_getsec(root, "box"), "frequency", ""), "${UNSET_HERE}");
}

static const char *const quoted[][2] = {
    {"interval = \"a\\.b\\d\\0\\b\"", "a\\.b\\d\\0\\b"},
    {"interval = \"a\\\\.b\\\"\\t\\${X}\"", "a\\.b\"\t${X}"},
    {"interval = 'a\\.b\\t'", "a\\.b\\t"},
    {"interval = # on the next line\n \"a=\"", "a="},
    {"interval = [::1]:80", "[::1]:80"},
};

TEST_LOOP(a_value_keeps_its_backslashes_and_brackets, ARRAY_SIZE(quoted))
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    assert_ok(parse_bytes(quoted[_i][0], strlen(quoted[_i][0]), &root, &err), &err);
    ck_assert_str_eq(settings_text(root, "interval", ""), quoted[_i][1]);
}

TEST(utf16_is_read)
{
    static const char text[] = "\xff\xfei\0n\0t\0e\0r\0v\0a\0l\0=\0007\0";
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    assert_ok(parse_bytes(text, sizeof text - 1, &root, &err), &err);
    ck_assert_str_eq(settings_text(root, "interval", ""), "7");
}

static const char *const mistakes[][2] = {
    {"# a\n# b\nintervall = 5", "f:3: unknown key \"intervall\"; did you mean \"interval\"?"},
    {"frequency = 5", "f:1: unknown key \"frequency\"; it belongs in box { }"},
    {"box {\n interval = 5 }", "f:2: unknown key \"interval\"; it belongs at the top level"},
    {"\nbox {\n frequency = 5", "f:2: this { is never closed"},
    {"interval = \"5\nbox {}", "f:1: a quote is not closed on this line"},
    {"box {}\n}", "f:2: this } closes nothing"},
    {"\n/* x", "f:2: this comment is never closed"},
    {"interval = 5;", "f:1: unexpected ;"},
    {"interval = \xe2\x80\x9c"
     "5\xe2\x80\x9d",
     "f:1: typographic quotes"},
    {"\ninterval = \"${UNSET_HERE}\"", "f:2: this ${VARIABLE} is not in the environment"},
    {"interval = ${UNSET_HERE}", "f:1: this ${VARIABLE} is not in the environment"},
    {"box { colour = red }", "the keys here are frequency, names, item"},
    {"interval = 1,3", "needs quotes"},
    {"interval = # later\nbox {}", "f:1: there is no value after the ="},
    {"\nbox { frequency = }", "f:2: there is no value after the ="},
    {"interval = 10 s", "\"s\"; if it is part of the value before it, put the whole in quotes"},
    {"box { names = [\"a\"] }", "f:1: a list goes in braces"},
    {"output { spec = a }\noutput { spec = b }", "f:2: a second output { }"},
    {"interval 5", "f:1: missing equal sign"},
    {"box { item a {}\n item A {} }", "f:2: found duplicate title"},
};

TEST_LOOP(a_mistake_is_named_with_its_line, ARRAY_SIZE(mistakes))
{
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    ck_assert_int_eq(parse_bytes(mistakes[_i][0], strlen(mistakes[_i][0]), &root, &err), -EINVAL);
    assert_contains(err.message, mistakes[_i][1]);
}

TEST(a_section_that_lacks_a_key_is_named)
{
    const char *text = "box {\n item a { } }";
    CLEANUP(cfg_free) cfg_t *root = NULL;
    struct error err;
    assert_ok(parse_bytes(text, strlen(text), &root, &err), &err);
    const struct setting *spec;
    cfg_t *item = cfg_getnsec(cfg_getsec(root, "box"), "item", 0);
    ck_assert_int_eq(settings_require(item, "spec", &spec, &err), -EINVAL);
    ck_assert_str_eq(err.message, "f:2: item a: needs spec = \"...\"");
}
