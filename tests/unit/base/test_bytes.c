#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "tests/unit/unit.h"

TEST(a_cursor_reads_what_a_buffer_wrote)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    for (int bits = 0; bits < 64; bits++)
        buffer_put_varint(&buffer, UINT64_MAX >> bits);
    buffer_put_text(&buffer, "end");
    struct cursor cursor = cursor_over(buffer.data, buffer.size);
    for (int bits = 0; bits < 64; bits++)
        ck_assert_uint_eq(cursor_varint(&cursor), UINT64_MAX >> bits);
    ck_assert_str_eq(cursor_text(&cursor), "end");
    ck_assert(!cursor.failed && cursor.left == 0);
}

TEST(a_read_past_the_end_fails_for_good)
{
    struct cursor cursor = cursor_over("abcdef", 6);
    ck_assert_uint_eq(cursor_u64(&cursor), 0);
    ck_assert_uint_eq(cursor_u8(&cursor), 0);
    ck_assert(cursor.failed);
    cursor = cursor_over("abcdef", 6);
    ck_assert_str_eq(cursor_text(&cursor), "");
    ck_assert(cursor.failed);
}

TEST(a_failed_append_is_sticky)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    buffer_printf(&buffer, "%d apples", 12);
    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_append_text(&buffer, " and more");
    ck_assert_int_eq(buffer_status(&buffer), -ENOMEM);
    buffer_consume(&buffer, 3);
    ck_assert_str_eq(buffer_text(&buffer), "apples");
}

TEST(interned_keys_keep_their_numbers_up_to_the_cap)
{
    CLEANUP(intern_deinit) struct intern set;
    intern_init(&set, 1000, UINT32_MAX);
    for (int round = 0; round < 2; round++) {
        uint64_t seed = 1;
        for (int i = 0; i < 1100; i++) {
            uint64_t key = unit_random(&seed);
            ck_assert_int_eq(intern_add(&set, &key, sizeof key), i < 1000 ? i : -ENOSPC);
            ck_assert(i >= 1000 || *(const uint64_t *)intern_key(&set, i) == key);
        }
    }
}

TEST(keys_of_one_size_stay_whole_when_other_sizes_follow)
{
    static const char *const keys[] = {"abc", "abd", "bcd", "ab", "", "abcd", "xyz"};
    CLEANUP(intern_deinit) struct intern set;
    intern_init(&set, 1000, UINT32_MAX);
    for (int count = 1; count <= (int)ARRAY_SIZE(keys); count++) {
        intern_add(&set, keys[count - 1], strlen(keys[count - 1]));
        for (int i = 0; i < count; i++) {
            ck_assert_int_eq(intern_find(&set, keys[i], strlen(keys[i])), i);
            ck_assert_mem_eq(intern_key(&set, i), keys[i], strlen(keys[i]));
        }
    }
}

TEST(interning_stops_at_the_byte_cap)
{
    CLEANUP(intern_deinit) struct intern set;
    intern_init(&set, 1000, 8);
    ck_assert_int_eq(intern_add(&set, "abcde", 5), 0);
    ck_assert_int_eq(intern_add(&set, "abcd", 4), -ENOSPC);
    ck_assert_int_eq(intern_add(&set, "abc", 3), 1);
    ck_assert_int_eq(intern_find(&set, "abcd", 4), -ENOENT);
}
