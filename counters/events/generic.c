/* The kernel's portable events. They work on CPUs that libpfm4 does not know. */
#include <string.h>

#include "counters/events/spellings.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Cycles while the CPU is not halted"},
    {"instructions", "", HARDWARE(INSTRUCTIONS), "Retired instructions"},
    {"ref-cycles", "", HARDWARE(REF_CPU_CYCLES), "Unhalted cycles at the nominal frequency"},
    {"bus-cycles", "", HARDWARE(BUS_CYCLES), "Cycles of the bus clock"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Retired branches"},
    {"branch-misses", "", HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"cache-references", "", HARDWARE(CACHE_REFERENCES),
     "Cache accesses; the level differs between vendors"},
    {"cache-misses", "", HARDWARE(CACHE_MISSES),
     "Misses in the last level on Intel, in L2 on Zen and in L1D on Arm"},
    {"stalled-cycles-frontend", "", HARDWARE(STALLED_CYCLES_FRONTEND), "Cycles stalled on issue"},
    {"stalled-cycles-backend", "", HARDWARE(STALLED_CYCLES_BACKEND), "Cycles stalled on retiring"},
    {"cpu-clock", "", SOFTWARE(CPU_CLOCK), "Nanoseconds on each CPU, idle ones included"},
    {"task-clock", "", SOFTWARE(TASK_CLOCK), "Nanoseconds of any task, the idle task included"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
    {"minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory"},
    {"major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Switches from one task to another"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU"},
    {"alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that trapped"},
    {"emulation-faults", "", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
};

static bool named_code(const char *name, struct perf_code *code)
{
    for (size_t i = 0; i < ARRAY_SIZE(generic_events) && name[0]; i++) {
        const struct generic_event *known = &generic_events[i];
        if (strcasecmp(name, known->name) == 0 || strcasecmp(name, known->alias) == 0) {
            *code = (struct perf_code){.type = known->type, .config = known->config};
            return true;
        }
    }
    return false;
}

bool raw_code_parse(const char *text, uint64_t *config)
{
    if (text[0] != 'r' && text[0] != 'R')
        return false;
    const char *digits = text + (strncasecmp(text + 1, "0x", 2) == 0 ? 3 : 1);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > 16 || digits[length] != '\0')
        return false;
    *config = strtoull(digits, NULL, 16);
    return true;
}

int generic_resolve(const struct node *node, const char *spec, struct event *event,
                    struct error *err)
{
    char name[EVENT_MAX_SPEC + 1];
    TEXT_COPY(name, spec);
    size_t length = strcspn(name, ":");
    name[length] = '\0';
    /* "page_faults" is the metric's spelling. In capitals it may be one of libpfm4's own names. */
    for (char *next = name; (next = strchr(next, '_')) && name[0] >= 'a';)
        *next = '-';
    struct perf_code code = {.type = PERF_TYPE_RAW};
    bool is_known = named_code(name, &code) || raw_code_parse(name, &code.config);
    if (!is_known || !modifiers_apply(spec + length, &code))
        return SPELLING_OTHER;
    return event_add_code(event, node, code, err);
}

void generic_list(event_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
        const struct generic_event *known = &generic_events[i];
        const char *source = known->type == PERF_TYPE_SOFTWARE ? "software" : "hardware";
        visit(&(struct event_listing){known->name, source, known->description}, context);
    }
}
