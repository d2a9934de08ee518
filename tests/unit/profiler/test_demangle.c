#include "base/buffer.h"
#include "profiler/symbols/demangle.h"
#include "tests/unit/unit.h"

static const char *const names[][2] = {
    {"_ZNSt6vectorIiElsEi", "std::vector<int>::operator<<(int)"},
    {"_Z5solveIdEvT_", "solve<double>(double)"},
    {"_Z5solvei.cold", "solve(int) [clone .cold]"},
    {"_Znwm@plt", "operator new(unsigned long)@plt"},
    {"_ZN6solver4grid5relax17h0123456789abcdefE", "solver::grid::relax"},
    {"_RNvNtCs1234_6solver4grid5relax", "solver::grid::relax"},
    {"__heat_flow_MOD_step", "heat_flow::step"},
    {"main", NULL},
    {"_Z", NULL},
    {"___MOD_", NULL},
};

TEST_LOOP(names_are_demangled_or_left, ARRAY_SIZE(names))
{
    char plain[256];
    ck_assert_pstr_eq(demangle(names[_i][0], plain, sizeof plain) ? plain : NULL, names[_i][1]);
}

/* Each parameter holds the one before it twice; in a pack expansion that prints nothing. */
TEST_LOOP(a_name_that_doubles_at_each_step_is_given_up, 2)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_append_text(&name, _i ? "_Z1fDp1AI1BIiiE" : "_Z1f1AI1BIiiE");
    const char *digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (const char *digit = digits; *digit; digit++)
        buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
    buffer_append_text(&name, "E");
    char plain[4096];
    ck_assert(!demangle(name.data, plain, sizeof plain));
    ck_assert(demangle("_Z1fv", plain, sizeof plain));
}
