#include <stdio.h>
#include <string.h>

#include "counters/formula.h"
#include "tests/unit/unit.h"

/* a is 6, b is a scaled 3, c is starved and d is 0. */
static const struct value inputs[] = {
    {VALUE_EXACT, 6, 1}, {VALUE_SCALED, 3, 0.5}, {VALUE_STARVED, 0, 0}, {VALUE_EXACT, 0, 1}};

static const struct formula *letter_lookup(const char *name, void *context, struct error *err)
{
    struct formula *formula = context;
    if (strlen(name) != 1 || name[0] < 'a' || name[0] > 'd') {
        error_format(err, 0, "unknown");
        return NULL;
    }
    formula->steps[0] = (struct formula_step){FORMULA_EVENT, name[0] - 'a', 0};
    return formula;
}

static int parse(const char *text, struct formula *out, struct error *err)
{
    struct formula letter = {&(struct formula_step){0}, 1};
    return formula_parse(text, letter_lookup, &letter, out, err);
}

static const struct {
    const char *text;
    double number;
    enum value_state state;
    bool is_ratio;
} good[] = {
    {"a * 64 / seconds", 38.4, VALUE_EXACT, false},
    {"1 + 2 * 3 - 4 / 8", 6.5, VALUE_EXACT, false},
    {"a - 1 - 2", 3, VALUE_EXACT, false},
    {"a / 2 / 3", 1, VALUE_EXACT, false},
    {"-(a + 1) * -2", 14, VALUE_EXACT, false},
    {"1e3*a/b", 2000, VALUE_SCALED, true},
    {"a / (1 + b * 0)", 6, VALUE_SCALED, true},
    {"a + 0 * c", 0, VALUE_STARVED, false},
    {"a / d", 0, VALUE_UNDEFINED, true},
    {"1 / (a / d)", 0, VALUE_UNDEFINED, true},
    {"1e308 * a", 0, VALUE_UNDEFINED, false},
};

TEST_LOOP(formulas_give_a_number_or_a_reason, ARRAY_SIZE(good))
{
    struct formula formula;
    struct error err;
    assert_ok(parse(good[_i].text, &formula, &err), &err);
    struct value value = formula_evaluate(&formula, inputs, 10);
    ck_assert_int_eq(value.state, good[_i].state);
    ck_assert_double_eq_tol(value.number, good[_i].number, 1e-9);
    ck_assert_int_eq(formula_is_ratio(&formula), good[_i].is_ratio);
    formula_deinit(&formula);
}

static const struct {
    const char *text;
    int position;
} bad[] = {
    {"", 1},
    {"a +", 4},
    {"a b", 3},
    {"(a + b", 7},
    {"a ) ", 3},
    {"a * * b", 5},
    {"a / zz", 5},
    {"1e999", 1},
    {"a % b", 3},
    {"64a", 3},
    {"1,5 * a", 2},
    {".", 1},
    {"((((((((((((((((((((((((((((((((((((a", 33},
};

TEST_LOOP(a_bad_formula_is_refused_with_its_position, ARRAY_SIZE(bad))
{
    struct formula formula;
    struct error err;
    ck_assert_int_eq(parse(bad[_i].text, &formula, &err), -EINVAL);
    char expected[32];
    snprintf(expected, sizeof expected, "at position %d ", bad[_i].position);
    assert_contains(err.message, expected);
}

TEST(any_text_is_refused_or_gives_a_finite_value)
{
    static const char alphabet[] = "abcd0129.e+-*/() ";
    uint64_t seed = 3;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[9] = "";
        for (size_t i = 0, length = unit_random(&seed) % sizeof text; i < length; i++)
            text[i] = alphabet[unit_random(&seed) % strlen(alphabet)];
        struct formula formula;
        if (parse(text, &formula, NULL) < 0)
            continue;
        accepted++;
        ck_assert_double_finite(formula_evaluate(&formula, inputs, 1).number);
        formula_deinit(&formula);
    }
    ck_assert_int_gt(accepted, 1000);
}

static const char *const means[] = {
    "1000 * a / b",
    "a * 64 / seconds",
    "a / seconds + b / seconds",
    "(a / seconds) / (b / seconds)",
    "a / (a + b) / 4",
    "1 - a / b",
};

TEST_LOOP(the_weighted_mean_of_windows_is_the_value_of_their_sums, ARRAY_SIZE(means))
{
    struct formula formula;
    struct error err;
    assert_ok(parse(means[_i], &formula, &err), &err);
    const struct value first[] = {value_exact(600), value_exact(7)};
    const struct value second[] = {value_exact(5), value_exact(90)};
    const struct value both[] = {value_exact(605), value_exact(97)};
    double weights[] = {formula_weight(&formula, first, 60), formula_weight(&formula, second, 2)};
    double sum = formula_evaluate(&formula, first, 60).number * weights[0] +
                 formula_evaluate(&formula, second, 2).number * weights[1];
    ck_assert_double_eq_tol(sum / (weights[0] + weights[1]),
                            formula_evaluate(&formula, both, 62).number, 1e-9);
    formula_deinit(&formula);
}
