#include "counters/events/oprofile_names.h"

#include <stdio.h>
#include <string.h>

#include "counters/events/spellings.h"

#define CORE2_TABLE "core"

/* Where libpfm4's table for the Core 2 has another name, another default mask, or no default. */
static const struct core2_event {
    const char *name;
    uint64_t config;      /* with the default mask */
    const char *masks_of; /* libpfm4's event with the same masks; NULL if there is no choice */
} core2_events[] = {
    {"BR_BOGUS", 0x00e4, NULL},
    {"BR_INST_RETIRED", 0x0ac4, "BR_INST_RETIRED"},
    {"BR_MISS_PRED_RETIRED", 0x00c5, NULL},
    {"BUSQ_EMPTY", 0x407d, "L2_ADS"},
    {"BUS_REQ_OUTSTANDING", 0x4060, "BUS_REQUEST_OUTSTANDING"},
    {"BUS_TRAN_ANY", 0x4070, "BUS_TRANS_ANY"},
    {"BUS_TRAN_BRD", 0x4065, "BUS_TRANS_BRD"},
    {"BUS_TRAN_BURST", 0x406e, "BUS_TRANS_BURST"},
    {"BUS_TRAN_IFETCH", 0x4068, "BUS_TRANS_IFETCH"},
    {"BUS_TRAN_INVAL", 0x4069, "BUS_TRANS_INVAL"},
    {"BUS_TRAN_MEM", 0x406f, "BUS_TRANS_MEM"},
    {"BUS_TRAN_PWR", 0x406a, "BUS_TRANS_PWR"},
    {"BUS_TRAN_RFO", 0x4066, "BUS_TRANS_RFO"},
    {"BUS_TRAN_WB", 0x4067, "BUS_TRANS_WB"},
    {"CMP_SNOOP", 0x4078, "CMP_SNOOP"},
    {"CYCLES_INT_MASKED", 0x02c6, "CYCLES_INT_MASKED"},
    {"DELAYED_BYPASS", 0x0019, "DELAYED_BYPASS"},
    {"DTLB_MISSES", 0x0f08, "DTLB_MISSES"},
    {"EIST_TRANS_ALL", 0x003a, NULL},
    {"ESP", 0x01ab, "ESP"},
    {"FLOPS", 0x0010, NULL},
    {"FP_MMX_TRANS", 0x03cc, "FP_MMX_TRANS"},
    {"IFU_MEM_STALL", 0x0086, NULL},
    {"INST_QUEUE_FULL", 0x0283, NULL},
    {"INST_RETIRED_ANY_P", 0x00c0, NULL},
    {"ITLB", 0x1282, "ITLB"},
    {"L1D_CACHE_LOCK_DURATION", 0x1042, NULL},
    {"L1D_SPLIT", 0x0149, "L1D_SPLIT"},
    {"LLC_REFS", 0x4f2e, NULL},
    {"LOAD_BLOCK", 0x3e03, "LOAD_BLOCK"},
    {"MACHINE_NUKES_SMC", 0x05c3, "MACHINE_NUKES"},
    {"MACRO_INSTS", 0x09aa, "MACRO_INSTS"},
    {"MEMORY_DISAMBIGUATION", 0x0109, "MEMORY_DISAMBIGUATION"},
    {"MEM_LOAD_RETIRED", 0x01cb, "MEM_LOAD_RETIRED"},
    {"MISALIGN_MEM_REF", 0x0005, NULL},
    {"MMX_ASSIST", 0x00cd, NULL},
    {"PAGE_WALKS", 0x020c, "PAGE_WALKS"},
    {"RESOURCE_STALLS", 0x0fdc, "RESOURCE_STALLS"},
    {"SEG_RENAMES", 0x0fd5, "SEG_REG_RENAMES"},
    {"SIMD_COMP_INST_RETIRED", 0x0fca, "SIMD_COMP_INST_RETIRED"},
    {"SIMD_INSTR_RET", 0x00ce, NULL},
    {"SIMD_SAT_INSTR_RET", 0x00cf, NULL},
    {"SIMD_UOP_TYPE_EXEC", 0x3fb3, "SIMD_UOP_TYPE_EXEC"},
    {"SSE_PREF_MISS", 0x004b, "SSE_PRE_MISS"},
    {"SSE_PRE_EXEC", 0x0007, "SSE_PRE_EXEC"},
    {"STORE_BLOCK", 0x0b04, "STORE_BLOCK"},
};

static const struct {
    const char *event;
    struct libpfm_mask mask;
} core2_masks[] = {
    {"INST_RETIRED", {"ANY", 0x00}},
    {"STORE_BLOCK", {"SB_DRAIN_CYCLES", 0x01}},
    {"STORE_BLOCK", {"NOOP", 0x08}},
};

/* Intel's architectural events, and names for what the kernel can count on any CPU. */
static const struct portable_event {
    const char *name;
    const char *spec;
    const char *vendor;   /* how the CPU's model must start */
    const char *masks[2]; /* the names of the default mask */
} portable_events[] = {
    {"CPU_CLK_UNHALTED", "cycles", "", {"thread", "thread_p"}},
    {"CPU_CYCLES", "cycles", "", {0}},
    {"INST_RETIRED", "instructions", "", {"any", "any_p"}},
    {"RETIRED_INSTRUCTIONS", "instructions", "", {0}},
    {"BR_INST_RETIRED", "branches", "GenuineIntel", {"all_branches"}},
    {"BR_MISS_PRED_RETIRED", "branch-misses", "GenuineIntel", {0}},
    {"LLC_MISSES", "r412e", "GenuineIntel", {0}},
    {"LLC_REFS", "r4f2e", "GenuineIntel", {0}},
    {"UNHALTED_REFERENCE_CYCLES", "r013c", "GenuineIntel", {0}},
    {"RETIRED_BRANCH_INSTRUCTIONS", "branches", "AuthenticAMD", {0}},
    {"RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", "branch-misses", "AuthenticAMD", {0}},
};

static uint64_t mask_in(uint64_t config)
{
    return config >> UNIT_MASK_SHIFT & UNIT_MASK_MAX;
}

int unit_mask_check(const char *name, struct unit_mask mask, uint64_t config, struct error *err)
{
    if (!mask.text || (mask.is_number && (mask.number == 0 || mask.number == mask_in(config))))
        return 0;
    return error_set(err, -EINVAL, "%s has no unit mask \"%s\"; write 0 there", name, mask.text);
}

static bool is_core2(const struct node *node)
{
    static const char *const models[] = {"F", "16", "17", "1D"};
    char model[8] = "";
    (void)sscanf(node->cpu_model, "GenuineIntel-6-%7[^-]", model);
    for (size_t i = 0; i < ARRAY_SIZE(models); i++)
        if (strcasecmp(model, models[i]) == 0)
            return true;
    return libpfm_is_in_use(CORE2_TABLE);
}

static const struct core2_event *core2_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(core2_events); i++)
        if (strcasecmp(core2_events[i].name, name) == 0)
            return &core2_events[i];
    return NULL;
}

static const struct libpfm_mask *entry_mask(const struct libpfm_entry *entry, const char *name)
{
    for (size_t i = 0; i < entry->mask_count; i++)
        if (strcasecmp(entry->masks[i].name, name) == 0)
            return &entry->masks[i];
    return NULL;
}

/* A bus or L2 mask has three parts: cores, agents or prefetches, and states. A name sets one. */
static uint64_t bits_named_by(const struct libpfm_entry *entry, uint64_t mask)
{
    if (!entry_mask(entry, "SELF") && !entry_mask(entry, "ALL_AGENTS"))
        return UNIT_MASK_MAX;
    if (mask & 0xc0)
        return 0xc0;
    return mask & 0x0f ? 0x0f : 0x30;
}

static int core2_mask_by_name(const struct core2_event *known, const char *name, uint64_t *out,
                              struct error *err)
{
    struct libpfm_entry entry = {0};
    libpfm_find(CORE2_TABLE, known->masks_of, &entry);
    for (size_t i = 0; i < ARRAY_SIZE(core2_masks); i++)
        if (strcasecmp(core2_masks[i].event, known->name) == 0 &&
            entry.mask_count < ARRAY_SIZE(entry.masks))
            entry.masks[entry.mask_count++] = core2_masks[i].mask;
    const struct libpfm_mask *found = entry_mask(&entry, name);
    if (found) {
        *out = (mask_in(known->config) & ~bits_named_by(&entry, found->code)) | found->code;
        return 0;
    }
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < entry.mask_count; i++)
        buffer_printf(&names, ", %s", entry.masks[i].name);
    return error_set(err, -EINVAL, "%s has no unit mask \"%s\"; it takes a number%s", known->name,
                     name, buffer_text(&names));
}

static int core2_encode(const struct core2_event *known, struct unit_mask mask, uint64_t *config,
                        struct error *err)
{
    *config = known->config;
    if (!mask.text || !known->masks_of)
        return unit_mask_check(known->name, mask, known->config, err);
    int status = mask.is_number ? 0 : core2_mask_by_name(known, mask.text, &mask.number, err);
    *config ^= (mask_in(*config) ^ mask.number) << UNIT_MASK_SHIFT;
    return status;
}

int core2_resolve(const struct node *node, const char *name, struct unit_mask mask,
                  struct event *event, struct error *err)
{
    if (!is_core2(node))
        return SPELLING_OTHER;
    if (strncasecmp(name, CORE2_TABLE "::", strlen(CORE2_TABLE "::")) == 0)
        name += strlen(CORE2_TABLE "::");
    const struct core2_event *own = core2_find(name);
    struct libpfm_entry entry;
    if (!own && !libpfm_find(CORE2_TABLE, name, &entry))
        return SPELLING_OTHER;
    struct core2_event known =
        own ? *own
            : (struct core2_event){name, entry.code | entry.default_mask << UNIT_MASK_SHIFT,
                                   entry.mask_count ? name : NULL};
    struct perf_code code = {.type = PERF_TYPE_RAW};
    int status = core2_encode(&known, mask, &code.config, err);
    return status < 0 ? status : event_add_code(event, node, code, err);
}

static const struct portable_event *portable_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(portable_events); i++)
        if (strcasecmp(portable_events[i].name, name) == 0)
            return &portable_events[i];
    return NULL;
}

static bool is_default_mask(const struct portable_event *known, struct unit_mask mask)
{
    for (size_t i = 0; i < ARRAY_SIZE(known->masks) && known->masks[i] && mask.text; i++)
        if (strcasecmp(mask.text, known->masks[i]) == 0)
            return true;
    uint64_t config = 0;
    raw_code_parse(known->spec, &config);
    return unit_mask_check(known->name, mask, config, NULL) == 0;
}

int portable_resolve(const struct node *node, const char *name, struct unit_mask mask,
                     struct event *event, struct error *err)
{
    const struct portable_event *known = portable_find(name);
    if (!known || !text_starts_with(node->cpu_model, known->vendor))
        return SPELLING_OTHER;
    if (is_default_mask(known, mask))
        return generic_resolve(node, known->spec, event, err);
    if (strcmp(known->name, "CPU_CLK_UNHALTED") == 0 && strcasecmp(mask.text, "ref_tsc") == 0)
        return generic_resolve(node, "ref-cycles", event, err);
    return known->masks[0] ? SPELLING_OTHER : unit_mask_check(name, mask, 0, err);
}

static bool is_bus_traffic(const char *name)
{
    static const char *const kinds[] = {"ANY", "BRD", "BURST", "DEF", "IFETCH", "INVAL",
                                        "IO",  "MEM", "P",     "PWR", "RFO",    "WB"};
    for (size_t i = 0; i < ARRAY_SIZE(kinds) && strncasecmp(name, "BUS_TRANS_", 10) == 0; i++)
        if (strcasecmp(name + 10, kinds[i]) == 0)
            return true;
    return core2_find(name) && strncasecmp(name, "BUS", 3) == 0;
}

bool oprofile_has_name(const char *name)
{
    return core2_find(name) || portable_find(name) || is_bus_traffic(name);
}

int oprofile_explain_absence(const struct node *node, const char *name, struct error *err)
{
    const char *scope_end = strstr(name, "::");
    name = scope_end ? scope_end + 2 : name;
    if (is_bus_traffic(name))
        return error_set(err, -ENOENT,
                         "%s counts on a front-side bus, which this CPU (%s) does not have; the "
                         "`memory` preset measures its DRAM traffic",
                         name, node->cpu_model);
    if (!oprofile_has_name(name))
        return SPELLING_OTHER;
    return error_set(err, -ENOENT,
                     "OProfile has %s for other CPUs, but this one (%s) lacks it or its unit mask; "
                     "`perfgauge events` lists this node's events",
                     name, node->cpu_model);
}

void oprofile_suggest(struct suggestion *suggestion)
{
    for (size_t i = 0; i < ARRAY_SIZE(core2_events); i++)
        suggestion_offer(suggestion, core2_events[i].name);
    for (size_t i = 0; i < ARRAY_SIZE(portable_events); i++)
        suggestion_offer(suggestion, portable_events[i].name);
}

void oprofile_list(const struct node *node, event_visit_fn *visit, void *context)
{
    char description[128];
    bool has_core2 = is_core2(node);
    for (size_t i = 0; i < ARRAY_SIZE(core2_events) && has_core2; i++) {
        snprintf(description, sizeof description, "OProfile's name for r%04x",
                 (unsigned)core2_events[i].config);
        visit(&(struct event_listing){core2_events[i].name, "oprofile", description}, context);
    }
    for (size_t i = 0; i < ARRAY_SIZE(portable_events); i++) {
        const struct portable_event *known = &portable_events[i];
        snprintf(description, sizeof description, "OProfile's name for %s", known->spec);
        if (text_starts_with(node->cpu_model, known->vendor) &&
            !(has_core2 && core2_find(known->name)))
            visit(&(struct event_listing){known->name, "oprofile", description}, context);
    }
}
