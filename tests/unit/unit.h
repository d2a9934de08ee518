/* What every unit test includes: Check, self-registration, scratch files and seeded numbers. */
#pragma once

#include <check.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/macros.h"

struct unit_test {
    const TTest *const *test;
    int runs;
};

/* Defines a test that runs `count` times, with the run's number in `_i`. */
#define TEST_LOOP(name, count)                                                                     \
    static void name##_fn(int _i);                                                                 \
    static const TTest name##_info = {#name, name##_fn, __FILE__, __LINE__};                       \
    static const TTest *const name##_test = &name##_info;                                          \
    static const struct unit_test name##_entry = {&name##_test, (int)(count)};                     \
    __attribute__((used, retain,                                                                   \
                   section("unit_tests"))) static const struct unit_test *const name##_pointer =   \
        &name##_entry;                                                                             \
    static void name##_fn(int _i __attribute__((unused)))

#define TEST(name) TEST_LOOP(name, 1)

/* Fails with the message in `err` unless `call` returned 0. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        ck_assert_msg(status_ == 0, "%s: %d: %s", #call, status_, (err)->message);                 \
    } while (0)

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

/* Each test starts in an empty folder of its own. This writes a file there, with its parents. */
void unit_write_file(const char *path, const char *text);

/* The next number of the sequence that `state` seeds. */
uint64_t unit_random(uint64_t *state);
