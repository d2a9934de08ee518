#include "base/map.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 600
};

static bool keep_even(uint64_t key, void *value UNUSED, void *context UNUSED)
{
    return key % 2 == 0;
}

static void assert_same(const struct map *map, const uint32_t *truth)
{
    size_t count = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        const uint32_t *value = map_find(map, key);
        if ((value ? *value : 0) != truth[key])
            ck_abort_msg("key %d is wrong", (int)key);
        count += value != NULL;
    }
    ck_assert_uint_eq(map->count, count);
}

TEST_LOOP(a_map_agrees_with_an_array, 4)
{
    uint64_t seed = _i;
    uint32_t truth[KEYS] = {0};
    struct map map = MAP_OF(uint32_t, KEYS);
    for (uint32_t step = 1; step < 6000; step++) {
        uint64_t key = 1 + unit_random(&seed) % (KEYS - 1);
        bool is_growing = step / 1500 % 2 == 0;
        truth[key] = unit_random(&seed) % 16 < (is_growing ? 13 : 1) ? step : 0;
        if (truth[key])
            *(uint32_t *)map_add(&map, key) = step;
        else
            map_remove(&map, key);
        if (step % 700 == 0) {
            map_sweep(&map, keep_even, NULL);
            for (int odd = 1; odd < KEYS; odd += 2)
                truth[odd] = 0;
        }
        if (step % 50 == 0)
            assert_same(&map, truth);
    }
    map_deinit(&map);
}

TEST(a_map_is_capped_and_gives_its_memory_back)
{
    struct map map = MAP_OF(uint64_t, 1000);
    ck_assert_ptr_null(map_add(&map, 0));
    for (uint64_t key = 1; key <= 1000; key++)
        map_add(&map, key);
    ck_assert_ptr_null(map_add(&map, 1001));
    ck_assert_ptr_nonnull(map_add(&map, 1000));
    for (uint64_t key = 1; key < 1000; key++)
        map_remove(&map, key);
    ck_assert_uint_eq(map.capacity, 64);
    map_deinit(&map);
}
