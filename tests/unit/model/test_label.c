#include <stdio.h>

#include "base/intern.h"
#include "model/label.h"
#include "tests/unit/unit.h"

enum {
    HASH_LENGTH = 7
};

static void assert_safe(const char *label, size_t size)
{
    bool is_safe = strlen(label) < size && !strpbrk(label, "<>&\"'\\");
    for (const char *at = label; *at; at++)
        is_safe = is_safe && *at >= ' ' && *at <= '~';
    ck_assert_msg(is_safe, "\"%s\" is not safe in %zu bytes", label, size);
}

static const struct {
    const char *name;
    size_t size;
    const char *label; /* without its hash */
} changed[] = {
    {"std::vector<int>::operator<<", 64, "std::vector{int}::operator shl"},
    {"Ptr::operator->() const", 64, "Ptr::operator arrow() const"},
    {"operator&&(A const&, A const&)", 24, "operator and"},
    {"bool operator< <int>(Box<int>, Box<int>)", 24, "operator less"},
    {"my_operator<int>", 64, "my_operator{int}"},
    {"physics::Kernel<double>::operator()(int, int) const", 32, "Kernel::operator()"},
    {"void solver::step<double>(std::vector<double>&, int)", 32, "solver::step{double}"},
    {"std::vector<int, std::allocator<int> > a::make<long, 3>(int)", 24, "a::make{long, 3}"},
    {"std::map<int, std::pair<long, long> >::find(int const&)", 32, "std::map::find"},
    {"outer::middle::inner::Mesh::refine(int)", 28, "inner::Mesh::refine"},
    {"app::(anonymous namespace)::pack(char*)", 24, "app::pack"},
    {"app::run(int) const::{lambda(int, int)#2}::operator()(int, int) const", 24,
     "run::{lambda#2}"},
    {"name[abi:cxx11](int, long) [clone .isra.0] [clone .cold]", 24, "name"},
    {"<alloc::vec::Vec<T, A> as core::ops::drop::Drop>::drop", 32, "alloc::vec::Vec::drop"},
    {"core::iter::map::<fn(u8) -> u8>::fold::{{closure}}", 28, "fold::{{closure}}"},
    {"org.example.store.index.Segment.merge", 28, "index.Segment.merge"},
    {"assemble_the_stiffness_matrix_in_blocks.isra.0", 28, "assemble_..ks.isra.0"},
    {"gr\xc3\xb6\xc3\x9f"
     "e_\xce\x94t_\xe8\xae\xa1",
     64, "grosse_Deltat_U+8BA1"},
    {"a\x01\xff\"'\\", 64, "a??``/"},
    {"broken<unclosed<template, arguments, that, go, on", 24, "broken"},
};

TEST_LOOP(a_changed_name_stays_readable_and_ends_in_a_hash, ARRAY_SIZE(changed))
{
    char label[LABEL_SIZE];
    label_function(changed[_i].name, label, changed[_i].size);
    assert_safe(label, changed[_i].size);
    char *hash = label + strlen(label) - HASH_LENGTH;
    ck_assert_int_eq(*hash, '~');
    *hash = '\0';
    ck_assert_str_eq(label, changed[_i].label);
}

TEST(a_plain_frame_is_kept_as_it_is)
{
    char label[LABEL_SIZE];
    label_frame((struct frame){"mesh::solve(int)", "solver"}, label);
    ck_assert_str_eq(label, "mesh::solve(int) [solver]");
    label_frame((struct frame){"schedule", BINARY_KERNEL}, label);
    ck_assert_str_eq(label, "schedule [kernel]");
    label_frame((struct frame){FRAME_OVERFLOW, ""}, label);
    ck_assert_str_eq(label, FRAME_OVERFLOW);
}

TEST(a_long_binary_leaves_room_for_the_function)
{
    char label[LABEL_SIZE];
    label_frame((struct frame){"dgemm_kernel", "libopenblas_with_a_very_long_build_tag-r0.3.21.so"},
                label);
    assert_safe(label, sizeof label);
    assert_contains(label, "dgemm_kernel [libopenblas");
}

TEST(the_function_survives_four_kilobytes_of_template_arguments)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_append_text(&name, "Eigen::Product<");
    while (name.size < 4000)
        buffer_append_text(&name, "Matrix<double, -1, -1>, ");
    buffer_append_text(&name, "0>::evaluate(long)");
    char label[LABEL_SIZE];
    label_frame((struct frame){name.data, "solver"}, label);
    assert_contains(label, "Eigen::Product::evaluate~");
}

TEST(other_text_is_made_safe_without_a_hash)
{
    char text[24];
    label_text("R&D <\xc3\xa9>", text, sizeof text);
    ck_assert_str_eq(text, "R@D {e}");
}

static void random_name(uint64_t *seed, struct buffer *name)
{
    static const char *const parts[] = {
        "<",    ">",        "(",        ")",        "{",    "}",        "[",        "]",
        "::",   " ",        "&",        "\"",       "'",    "\\",       ".",        "->",
        " as ", "operator", "{lambda(", " [clone ", "\xff", "\xc3\xa9", "\xe8\xae", "\n",
        "a",    "solve",    " const",   "[abi:",    "::<",  "()",       "%s",       "Matrix"};
    buffer_truncate(name, 0);
    uint64_t count = 1 + unit_random(seed) % (unit_random(seed) % 64 ? 24 : 2000);
    while (count--)
        buffer_append_text(name, parts[unit_random(seed) % ARRAY_SIZE(parts)]);
}

TEST_LOOP(any_names_give_safe_and_distinct_labels, 4)
{
    uint64_t seed = 1 + _i;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    CLEANUP(intern_deinit) struct intern names;
    CLEANUP(intern_deinit) struct intern labels;
    intern_init(&names, 4096, 1 << 24);
    intern_init(&labels, 4096, 1 << 24);
    size_t size = 24 + 13 * _i;
    CLEANUP(free) char *label = malloc(size);
    for (int i = 0; i < 1000; i++) {
        random_name(&seed, &name);
        label_function(name.data, label, size);
        assert_safe(label, size);
        ck_assert_int_eq(intern_add(&labels, label, strlen(label)),
                         intern_add(&names, name.data, name.size));
        char frame[LABEL_SIZE];
        label_frame((struct frame){name.data, name.data + name.size / 2}, frame);
        assert_safe(frame, sizeof frame);
    }
}
