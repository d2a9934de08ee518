#include <string.h>

#include "counters/events/event.h"
#include "tests/unit/unit.h"

#define CORE2 "GenuineIntel-6-F-6"
#define PENRYN "GenuineIntel-6-17-A"
#define SKYLAKE "GenuineIntel-6-55-4"
#define ZEN "AuthenticAMD-19-11-1"
#define NEOVERSE "arm-41-D0C"

/* Each test is a process of its own, so libpfm4 starts anew with `table`. */
static struct node *node_of(const char *model, const char *table)
{
    struct node *node;
    struct error err;
    setenv("LIBPFM_FORCE_PMU", table, 1);
    assert_ok(node_create(".", model, &(struct cpu_set){0}, &node, &err), &err);
    return node;
}

static const struct encoding {
    const char *model;
    const char *table;
    const char *spec;
    uint32_t type;
    uint64_t config;
    uint64_t period;
    const char *counts;
} encodings[] = {
    {CORE2, "none", "BUS_TRAN_MEM:10000", 4, 0x406f, 10000, "ku"},
    {PENRYN, "none", "bus_tran_mem", 4, 0x406f, 0, "ku"},
    {PENRYN, "none", "Bus_Tran_Mem:500:0xC0", 4, 0xc06f, 500, "ku"},
    {CORE2, "none", "BUS_TRAN_MEM:500:224:0", 4, 0xe06f, 500, "u"},
    {CORE2, "none", "BUS_TRAN_MEM:0x2710:0x40:1:0", 4, 0x406f, 10000, "k"},
    {CORE2, "none", "BUS_TRAN_MEM:0x2710", 4, 0x406f, 10000, "ku"},
    {CORE2, "none", "BUS_TRAN_MEM:0xc0:u", 4, 0xc06f, 0, "u"},
    {CORE2, "none", "core::BUS_TRAN_MEM:500", 4, 0x406f, 500, "ku"},
    {CORE2, "none", "LLC_REFS:6000:0:1:1", 4, 0x4f2e, 6000, "ku"},
    {SKYLAKE, "none", "LLC_MISSES:6000:0x41", 4, 0x412e, 6000, "ku"},
    {SKYLAKE, "none", "inst_retired:6000:any_p", 0, PERF_COUNT_HW_INSTRUCTIONS, 6000, "ku"},
    {SKYLAKE, "none", "cpu_clk_unhalted:1:ref_tsc", 0, PERF_COUNT_HW_REF_CPU_CYCLES, 1, "ku"},
    {ZEN, "none", "CPU_CLK_UNHALTED:100000:0:0:1", 0, PERF_COUNT_HW_CPU_CYCLES, 100000, "u"},
    {ZEN, "none", "RETIRED_INSTRUCTIONS", 0, PERF_COUNT_HW_INSTRUCTIONS, 0, "ku"},
    {NEOVERSE, "none", "CPU_CYCLES:100000", 0, PERF_COUNT_HW_CPU_CYCLES, 100000, "ku"},
    {NEOVERSE, "none", "page-faults:100:0:0:1", 1, PERF_COUNT_SW_PAGE_FAULTS, 100, "u"},
    {NEOVERSE, "none", "r17:5000", 4, 0x17, 5000, "ku"},
#ifdef __x86_64__
    {SKYLAKE, "core", "BUS_TRAN_MEM:10000", 4, 0x406f, 10000, "ku"},
    {CORE2, "none", "BUS_TRAN_MEM:500:all_agents", 4, 0x606f, 500, "ku"},
    {CORE2, "none", "L2_LD:500", 4, 0x7f29, 500, "ku"},
    {CORE2, "none", "L2_LD:500:M_STATE", 4, 0x7829, 500, "ku"},
    {CORE2, "none", "CPU_CLK_UNHALTED:6000:1", 4, 0x013c, 6000, "ku"},
    {CORE2, "core", "STORE_BLOCK:500:sb_drain_cycles", 4, 0x0104, 500, "ku"},
    {CORE2, "core", "LOAD_BLOCK", 4, 0x3e03, 0, "ku"},
    {CORE2, "core", "DTLB_MISSES:500", 4, 0x0f08, 500, "ku"},
    {SKYLAKE, "skx", "br_inst_retired:500:near_call", 4, 0x02c4, 500, "ku"},
    {SKYLAKE, "skx", "longest_lat_cache:500:0x41:0", 4, 0x412e, 500, "u"},
    {SKYLAKE, "skx", "ld_blocks_partial_address_alias:500:address_alias", 4, 0x0107, 500, "ku"},
    /* libpfm4's own syntax keeps its meaning. */
    {CORE2, "core", "DTLB_MISSES", 4, 0x0108, 0, "ku"},
    {CORE2, "core", "BUS_TRANS_MEM:0xc0", 4, 0xc06f, 0, "ku"},
    {CORE2, "core", "BUS_TRANS_MEM:0x40:c=1", 4, 0x100406f, 0, "ku"},
    {CORE2, "core", "core::INST_RETIRED:c=1:u", 4, 0x10000c0, 0, "u"},
    {SKYLAKE, "skx", "FP_ARITH:128B_PACKED_DOUBLE", 4, 0x04c7, 0, "ku"},
#endif
};

TEST_LOOP(oprofile_spellings_encode, ARRAY_SIZE(encodings))
{
    const struct encoding *known = &encodings[_i];
    CLEANUP(node_destroy) struct node *node = node_of(known->model, known->table);
    CLEANUP(event_deinit) struct event event = {0};
    struct error err;
    assert_ok(event_resolve(node, known->spec, &event, &err), &err);
    ck_assert_uint_eq(event.part_count, 1);
    ck_assert_uint_eq(event.parts[0].code.type, known->type);
    ck_assert_uint_eq(event.parts[0].code.config, known->config);
    ck_assert_uint_eq(event.period, known->period);
    ck_assert(event.parts[0].code.exclude_kernel == !strchr(known->counts, 'k'));
    ck_assert(event.parts[0].code.exclude_user == !strchr(known->counts, 'u'));
}

static const struct refusal {
    const char *model;
    const char *spec;
    int status;
    const char *message;
} refusals[] = {
    {SKYLAKE, "BUS_TRAN_MEM:10000", -ENOENT, "`memory` preset"},
    {"GenuineIntel-6-FF-0", "BUS_TRAN_MEM", -ENOENT, "`memory` preset"},
    {NEOVERSE, "bus_tran_mem:10000:0x40:1:1", -ENOENT, "`memory` preset"},
    {NEOVERSE, "BUS_TRANS_MEM:SELF", -ENOENT, "`memory` preset"},
    {ZEN, "LLC_MISSES:6000", -ENOENT, "for other CPUs"},
    {ZEN, "BUS_TRAN_MEM:0", -EINVAL, "the count must be"},
    {CORE2, "BUS_TRAN_MEM:10k", -EINVAL, "not \"10k\""},
    {CORE2, "BUS_TRAN_MEM:-5", -EINVAL, "the count must be"},
    {CORE2, "BUS_TRAN_MEM:9223372036854775808", -EINVAL, "the count must be"},
    {CORE2, "BUS_TRAN_MEM:many:0:1:1", -EINVAL, "the count must be"},
    {CORE2, "BUS_TRAN_MEM::0:1:1", -EINVAL, "the count must be"},
    {CORE2, "BUS_TRAN_MEM:500:0x100", -EINVAL, "above 0xff"},
    {CORE2, "BUS_TRAN_MEM:500:nobody", -EINVAL, "no unit mask \"nobody\""},
    {CORE2, "BUS_TRAN_MEM:500:u", -EINVAL, "a number or a name"},
    {CORE2, "BUS_TRAN_MEM:500::1", -EINVAL, "a number or a name"},
    {CORE2, "LLC_REFS:500:7", -EINVAL, "no unit mask \"7\""},
    {CORE2, "page-faults:500:1", -EINVAL, "no unit mask \"1\""},
    {CORE2, "BUS_TRAN_MEM:500:0:2", -EINVAL, "KERNEL must be 0 or 1"},
    {CORE2, "BUS_TRAN_MEM:500:0:1:yes", -EINVAL, "USER must be 0 or 1"},
    {CORE2, "BUS_TRAN_MEM:500:0:0:0", -EINVAL, "nothing would be counted"},
    {CORE2, "BUS_TRAN_MEM:500:0:1:1:1", -EINVAL, "too many fields"},
    {NEOVERSE, "BUS_TRAN_MEN:500", -EINVAL, "did you mean \"BUS_TRAN_MEM\""},
};

TEST_LOOP(oprofile_refusals_name_the_cause, ARRAY_SIZE(refusals))
{
    const struct refusal *known = &refusals[_i];
    CLEANUP(node_destroy) struct node *node = node_of(known->model, "none");
    struct event event;
    struct error err;
    ck_assert_int_eq(event_resolve(node, known->spec, &event, &err), known->status);
    assert_contains(err.message, known->message);
}

struct census {
    const struct node *node;
    int count;
};

static void listing_resolve(const struct event_listing *listing, void *context)
{
    struct census *census = context;
    CLEANUP(event_deinit) struct event event = {0};
    struct error err;
    if (strcmp(listing->source, "oprofile") != 0)
        return;
    assert_ok(event_resolve(census->node, listing->spec, &event, &err), &err);
    census->count++;
}

TEST(every_listed_oprofile_name_resolves)
{
    CLEANUP(node_destroy) struct node *node = node_of(CORE2, "none");
    struct census census = {node, 0};
    event_list(node, listing_resolve, &census);
    ck_assert_int_gt(census.count, 40);
}
