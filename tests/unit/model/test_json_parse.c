#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "model/json.h"
#include "tests/unit/unit.h"

static int allocations_until_failure;

static void *failing_malloc(size_t bytes)
{
    if (--allocations_until_failure != 0)
        return malloc(bytes);
    errno = ENOMEM;
    return NULL;
}

static void fail_each_allocation(const char *text)
{
    allocations_until_failure = 0;
    CLEANUP(json_decref) json_t *expected = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(expected);
    for (int nth = 1;; nth++) {
        allocations_until_failure = nth;
        CLEANUP(json_decref) json_t *parsed = NULL;
        int status = json_parse(text, strlen(text), &parsed);
        ck_assert(status == 0 ? json_equal(parsed, expected) : status == -ENOMEM && !parsed);
        if (allocations_until_failure > 0) {
            ck_assert_int_eq(status, 0);
            return;
        }
    }
}

TEST(a_failed_allocation_changes_no_token_of_any_length)
{
    json_set_alloc_funcs(failing_malloc, free);
    for (int length = 1; length < 140; length++) {
        char text[400];
        snprintf(text, sizeof text, "{\"a\":\"%0*d\"}", length, 7);
        fail_each_allocation(text);
        snprintf(text, sizeof text, "{\"a\":\"%0*d\\\"%0*d\"}", length, 7, length, 7);
        fail_each_allocation(text);
        snprintf(text, sizeof text, "{\"a\":0.%0*d,\"b\":1}", length, 7);
        fail_each_allocation(text);
    }
    json_set_alloc_funcs(malloc, free);
}

TEST(only_one_whole_value_is_taken)
{
    const char *texts[] = {"", "{", "{},{}", "{}]", "{}] ", "{} x", "\"\\"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        json_t *parsed;
        ck_assert_int_eq(json_parse(texts[i], strlen(texts[i]), &parsed), -EBADMSG);
        ck_assert_ptr_null(parsed);
    }
}
