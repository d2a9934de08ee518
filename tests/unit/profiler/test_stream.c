/* Made-up rings, read by the real decoding path. */

#include "profiler/stream.h"
#include "tests/unit/unit.h"

enum {
    RING_BYTES = 16384,
    LANES = 5,
};

struct rig {
    struct perf_event_mmap_page controls[LANES];
    uint64_t data[LANES][RING_BYTES / 8];
    struct lane lanes[LANES];
    uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
    struct record seen[4096];
    size_t seen_count;
};

static struct rig *rig_create(void)
{
    struct rig *rig = calloc(1, sizeof *rig);
    ck_assert_ptr_nonnull(rig);
    for (int i = 0; i < LANES; i++) {
        rig->lanes[i].ring =
            (struct ring){&rig->controls[i], (uint8_t *)rig->data[i], RING_BYTES, 0, 0};
        rig->lanes[i].sample_gap_ns = 10;
    }
    return rig;
}

/* Every record here has four words after its header. */
static void put(struct rig *rig, int lane, uint32_t type, const uint64_t body[4])
{
    uint64_t words[5];
    memcpy(words, &(struct perf_event_header){type, PERF_RECORD_MISC_USER, sizeof words}, 8);
    memcpy(words + 1, body, 32);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        rig->data[lane][rig->controls[lane].data_head % RING_BYTES / 8] = words[i];
        rig->controls[lane].data_head += 8;
    }
}

static void put_sample(struct rig *rig, int lane, uint64_t time_ns)
{
    put(rig, lane, PERF_RECORD_SAMPLE, (uint64_t[]){time_ns * 3, 1, time_ns, 7});
}

static void keep(const struct record *record, void *context)
{
    struct rig *rig = context;
    rig->seen[rig->seen_count++] = *record;
}

static void drain(struct rig *rig, int64_t until_ns)
{
    struct lane *lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = &rig->lanes[i];
    rig->seen_count = 0;
    stream_drain(lanes, LANES, until_ns, rig->scratch, keep, rig);
}

TEST(rings_merge_by_time_up_to_the_cut_as_they_wrap)
{
    CLEANUP(free) struct rig *rig = rig_create();
    uint64_t seed = 1;
    int64_t expected_ns = 1;
    for (int64_t time_ns = 1; time_ns <= 10000; time_ns++) {
        put_sample(rig, (int)(unit_random(&seed) % LANES), time_ns);
        if (time_ns % 250 != 0)
            continue;
        drain(rig, time_ns - 20);
        for (size_t i = 0; i < rig->seen_count; i++, expected_ns++) {
            const struct record *record = &rig->seen[i];
            if (record->time_ns != expected_ns || record->sample.weight != 7 ||
                record->sample.address != (uint64_t)expected_ns * 3)
                ck_abort_msg("sample %ld is wrong", expected_ns);
        }
        ck_assert_int_eq(expected_ns, time_ns - 19);
    }
}

TEST(a_gap_comes_before_what_other_cpus_saw_during_it)
{
    CLEANUP(free) struct rig *rig = rig_create();
    put_sample(rig, 0, 10);
    put(rig, 0, PERF_RECORD_LOST, (uint64_t[]){0, 4, 0, 90});
    put_sample(rig, 1, 50);
    drain(rig, 60);
    ck_assert_uint_eq(rig->seen_count, 3);
    ck_assert_int_eq(rig->seen[1].kind, RECORD_GAP);
    ck_assert_uint_eq(rig->seen[1].lost.count, 4);
    ck_assert_int_eq(rig->seen[1].lost.until_ns, 90);
}

TEST(a_full_ring_is_a_gap_before_the_kernel_says_so)
{
    CLEANUP(free) struct rig *rig = rig_create();
    for (int time_ns = 1; time_ns <= 400; time_ns++)
        put_sample(rig, 0, time_ns);
    put_sample(rig, 1, 500);
    drain(rig, 600);
    ck_assert_uint_eq(rig->seen_count, 402);
    ck_assert_int_eq(rig->seen[400].kind, RECORD_GAP);

    put(rig, 0, PERF_RECORD_LOST, (uint64_t[]){0, 4, 0, 700});
    drain(rig, 800);
    ck_assert_uint_eq(rig->seen_count, 1);
    ck_assert_int_eq(rig->seen[0].kind, RECORD_LOST_SAMPLES);
    ck_assert_uint_eq(rig->seen[0].lost.count, 4);
}

static void note_room(const struct record *record UNUSED, void *context)
{
    struct rig *rig = context;
    rig->seen[rig->seen_count++].lost.count = ring_free_bytes(&rig->lanes[0].ring);
}

TEST(a_long_drain_gives_room_back_as_it_goes_but_never_that_of_the_record_in_hand)
{
    CLEANUP(free) struct rig *rig = rig_create();
    for (int time_ns = 1; time_ns <= 250; time_ns++)
        put_sample(rig, 0, time_ns);
    stream_drain(&(struct lane *){rig->lanes}, 1, 600, rig->scratch, note_room, rig);
    ck_assert_uint_eq(rig->seen_count, 250);
    for (size_t i = 0; i < 250; i++) {
        size_t most_bytes = RING_BYTES - (250 - i) * 40;
        ck_assert_uint_le(rig->seen[i].lost.count, most_bytes);
        ck_assert_uint_ge(rig->seen[i].lost.count, most_bytes - RING_BYTES / 4);
    }
}

TEST(a_ring_that_only_lacked_room_for_a_stack_copy_has_lost_no_mapping)
{
    CLEANUP(free) struct rig *rig = rig_create();
    rig->lanes[0].format.has_stacks = true;
    put(rig, 0, PERF_RECORD_LOST, (uint64_t[]){0, 4, 0, 90});
    drain(rig, 100);
    ck_assert_int_eq(rig->seen[0].kind, RECORD_LOST_SAMPLES);
    ck_assert_uint_eq(rig->seen[0].lost.count, 4);

    put(rig, 0, PERF_RECORD_LOST, (uint64_t[]){0, 4, 0, 190});
    for (int i = 0; i < 400; i++)
        put(rig, 0, PERF_RECORD_COMM, (uint64_t[]){0, 0, 0, 200});
    drain(rig, 300);
    ck_assert_int_eq(rig->seen[0].kind, RECORD_GAP);
}

TEST(no_more_samples_count_as_lost_than_were_due_in_the_gap)
{
    CLEANUP(free) struct rig *rig = rig_create();
    put_sample(rig, 0, 10);
    put(rig, 0, PERF_RECORD_LOST, (uint64_t[]){0, 40000, 0, 95});
    drain(rig, 100);
    ck_assert_uint_eq(rig->seen[1].lost.count, 9);
}

TEST(throttling_counts_the_samples_that_were_not_taken)
{
    CLEANUP(free) struct rig *rig = rig_create();
    put(rig, 0, PERF_RECORD_THROTTLE, (uint64_t[]){0, 0, 0, 100});
    put(rig, 0, PERF_RECORD_UNTHROTTLE, (uint64_t[]){0, 0, 0, 180});
    drain(rig, 200);
    ck_assert_int_eq(rig->seen[1].kind, RECORD_LOST_SAMPLES);
    ck_assert_uint_eq(rig->seen[1].lost.count, 8);
}

TEST(a_thread_that_sleeps_while_throttled_has_lost_only_a_ticks_samples)
{
    CLEANUP(free) struct rig *rig = rig_create();
    rig->lanes[0].sample_gap_ns = NS_PER_MS;
    put(rig, 0, PERF_RECORD_THROTTLE, (uint64_t[]){0, 0, 0, 100});
    put(rig, 0, PERF_RECORD_UNTHROTTLE, (uint64_t[]){0, 0, 0, 5 * NS_PER_SEC});
    drain(rig, 6 * NS_PER_SEC);
    ck_assert_uint_eq(rig->seen[1].lost.count, 10);
}

TEST(a_time_from_another_clock_does_not_hold_up_its_ring)
{
    CLEANUP(free) struct rig *rig = rig_create();
    put_sample(rig, 0, 10);
    put_sample(rig, 0, 1766631600 * NS_PER_SEC);
    put_sample(rig, 0, 30);
    drain(rig, 40);
    ck_assert_uint_eq(rig->seen_count, 3);
    ck_assert_int_eq(rig->seen[1].time_ns, 10);
}

TEST_LOOP(a_kernel_symbol_has_its_time_whatever_other_listeners_add_to_its_size, 3)
{
    uint64_t words[10] = {0, 0xffff0000, 64 | (uint64_t)PERF_RECORD_KSYMBOL_TYPE_BPF << 32};
    memcpy(words, &(struct perf_event_header){PERF_RECORD_KSYMBOL, 0, (uint16_t)(56 + 8 * _i)}, 8);
    memcpy(words + 3, "bpf_prog", 8);
    words[6] = 50;
    words[7] = words[8] = INT64_MAX;
    struct record record = record_decode((void *)words, &(struct record_format){0});
    ck_assert_int_eq(record.kind, RECORD_KERNEL_SYMBOL);
    ck_assert_str_eq(record.symbol.name, "bpf_prog");
    ck_assert_int_eq(record.time_ns, 50);
}

TEST(random_records_stay_inside_their_bytes)
{
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        size_t words = 1 + unit_random(&seed) % 14;
        CLEANUP(free) uint64_t *bytes = calloc(words, 8);
        for (size_t i = 1; i < words; i++)
            bytes[i] = unit_random(&seed);
        struct perf_event_header header = {(uint32_t)unit_random(&seed) % 20,
                                           (uint16_t)unit_random(&seed), (uint16_t)(words * 8)};
        memcpy(bytes, &header, 8);
        struct record record =
            record_decode((void *)bytes, &(struct record_format){0, true, true, round % 2});
        if (record.kind == RECORD_MAP &&
            record.map.path + strlen(record.map.path) >= (char *)(bytes + words))
            ck_abort_msg("a path runs past its record in round %d", round);
    }
}

TEST_LOOP(a_sample_has_its_cgroup_where_the_kernel_tells_it, 2)
{
    struct record_format format = {.has_cgroups = _i};
    ck_assert_int_eq((record_sample_type(&format) & PERF_SAMPLE_CGROUP) != 0, _i);
    uint64_t words[] = {0, 0x1000, UINT64_MAX, 50, 7, 4242};
    memcpy(words, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, _i ? 48 : 40}, 8);
    struct record record = record_decode((void *)words, &format);
    ck_assert(record.kind == RECORD_SAMPLE && record.pid == -1 && record.sample.weight == 7);
    ck_assert_uint_eq(record.sample.cgroup_id, _i ? 4242 : 0);
}
