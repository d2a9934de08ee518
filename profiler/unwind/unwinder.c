#include "profiler/unwind/unwinder.h"

#include "profiler/unwind/guide.h"
#include "profiler/unwind/rules.h"
#include "profiler/unwind/step.h"

enum {
    LINE_BYTES = 64,
    PREFETCHED_BYTES = 4096,
};

struct unwinder {
    struct machine machine;
    struct rules *rules;
};

struct walker {
    const struct machine *machine;
    const struct mappings *mappings;
    const struct guide *guide;
    struct stack_copy stack;
    bool is_copy_full;
    struct registers *frame;
    struct registers *caller;
    bool is_interrupted; /* the frame is at any instruction, not after a call */
    /* How many frames there were at the last step by frame pointer, or 0. */
    size_t count_at_guess;
    struct walk *walk;
};

struct unwinder *unwinder_create_for(const struct machine *machine, struct readers *readers)
{
    CLEANUP(free) struct unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (!unwinder)
        return NULL;
    unwinder->machine = *machine;
    unwinder->rules = rules_create(&unwinder->machine, readers);
    return unwinder->rules ? TAKE(unwinder) : NULL;
}

struct unwinder *unwinder_create(struct readers *readers)
{
    struct machine machine = machine_native();
    return unwinder_create_for(&machine, readers);
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    rules_destroy(unwinder->rules);
    free(unwinder);
}

static bool end_with(struct walker *walker, enum walk_end end)
{
    walker->walk->end = end;
    return false;
}

/* A frame pointer that has led nowhere may have been none, so what it gave is taken back. */
static bool end_astray(struct walker *walker, enum walk_end end)
{
    if (walker->count_at_guess == 0)
        return end_with(walker, end);
    walker->walk->count = walker->count_at_guess;
    return end_with(walker, WALK_NO_RULES);
}

static bool end_unless_found(struct walker *walker, enum finding finding, enum walk_end otherwise)
{
    if (finding == FOUND_PAST_COPY && walker->is_copy_full)
        return end_with(walker, WALK_COPY_TOO_SHORT);
    return finding == FOUND || end_astray(walker, otherwise);
}

static struct walked_frame *last_frame(const struct walker *walker)
{
    return &walker->walk->frames[walker->walk->count - 1];
}

static const struct mapping *mapping_at(const struct walker *walker, uint64_t address)
{
    const struct mapping *last = last_frame(walker)->mapping;
    bool is_in_last = last && address >= last->start && address < last->end;
    return is_in_last ? last : mappings_find(walker->mappings, address);
}

static bool is_guided(const struct guide *guide, const struct mapping *mapping, uint64_t address)
{
    bool is_in_file = mapping && mapping->binary && mapping->binary->kind != BINARY_KIND_NAMELESS;
    return guide && !is_in_file && guide->owns(guide->context, address);
}

static bool add_caller(struct walker *walker, bool was_interrupted)
{
    uint64_t next = walker->caller->values[walker->machine->address_column];
    uint64_t address = next - !was_interrupted;
    const struct mapping *mapping = mapping_at(walker, address);
    if (!mapping && !is_guided(walker->guide, NULL, address))
        return end_astray(walker, next ? WALK_UNKNOWN_CODE : WALK_BAD_STACK);
    if (walker->walk->count == UNWIND_MAX_FRAMES)
        return end_with(walker, WALK_TOO_DEEP);
    walker->walk->frames[walker->walk->count++] =
        (struct walked_frame){.address = address, .mapping = mapping};
    struct registers *spare = walker->frame;
    walker->frame = walker->caller;
    walker->caller = spare;
    walker->is_interrupted = was_interrupted;
    return true;
}

/* A function that has called another has kept its own return address on the stack. */
static bool has_moved_on(const struct walker *walker)
{
    unsigned column = walker->machine->stack_column;
    return walker->is_interrupted || !registers_know(walker->frame, column) ||
           walker->caller->values[column] != walker->frame->values[column];
}

static bool follow_rule(struct walker *walker, const struct rule *rule)
{
    bool is_signal = rule->kind == RULE_SIGNAL;
    if (is_signal) /* nothing called the handler: it returns to the start of this code */
        last_frame(walker)->address = walker->frame->values[walker->machine->address_column];
    enum finding finding =
        step_by_rule(walker->machine, rule, &walker->stack, walker->frame, walker->caller);
    if (finding == FOUND && !has_moved_on(walker))
        finding = FOUND_NOTHING;
    return end_unless_found(walker, finding, WALK_BAD_STACK) && add_caller(walker, is_signal);
}

/* After a call of its own, a function's link register would point back into that function. */
static bool link_leads_elsewhere(const struct walker *walker)
{
    const struct machine *machine = walker->machine;
    if (!machine->has_link_register || !registers_know(walker->frame, machine->return_column))
        return false;
    uint64_t link = walker->frame->values[machine->return_column] & machine->address_mask;
    const struct mapping *mapping = mapping_at(walker, link);
    return mapping && mapping != last_frame(walker)->mapping;
}

/*
 * Before a function has made its frame and after it has left it, the frame pointer is its caller's,
 * and would skip that caller. The top of the stack then has a return address, or that very pointer.
 */
static bool may_lack_its_frame(const struct walker *walker)
{
    const struct machine *machine = walker->machine;
    uint64_t stack_pointer = walker->frame->values[machine->stack_column];
    uint64_t frame_pointer = walker->frame->values[machine->frame_column];
    uint64_t top;
    return !machine->has_link_register && stack_pointer != frame_pointer &&
           stack_read(&walker->stack, stack_pointer, &top) == FOUND &&
           (top == frame_pointer || mapping_at(walker, top));
}

static bool follow_frame_pointer(struct walker *walker)
{
    const struct machine *machine = walker->machine;
    if (walker->is_interrupted && link_leads_elsewhere(walker)) {
        step_by_link_register(machine, &walker->stack, walker->frame, walker->caller);
        return add_caller(walker, false);
    }
    bool is_chain_over = registers_know(walker->frame, machine->frame_column) &&
                         walker->frame->values[machine->frame_column] == 0;
    if (is_chain_over || (walker->is_interrupted && may_lack_its_frame(walker)))
        return end_with(walker, WALK_NO_RULES);
    enum finding finding =
        step_by_frame_pointer(machine, &walker->stack, walker->frame, walker->caller);
    if (finding == FOUND)
        walker->count_at_guess = walker->walk->count;
    return end_unless_found(walker, finding, WALK_NO_RULES) && add_caller(walker, false);
}

static bool take_step(struct walker *walker, const struct rule *rule)
{
    if (!rule)
        return end_with(walker, WALK_UNREADABLE);
    if (rule->kind == RULE_OUTERMOST)
        return end_with(walker, WALK_WHOLE);
    return rule->kind == RULE_NONE ? follow_frame_pointer(walker) : follow_rule(walker, rule);
}

static bool follow_guide(struct walker *walker)
{
    struct walk *walk = walker->walk;
    size_t count = --walk->count;
    struct passage passage = {&walker->stack, walker->is_copy_full, walker->frame,
                              walker->is_interrupted, walk};
    bool goes_on = walker->guide->lead(walker->guide->context, &passage);
    if (walk->count == 0) /* a walk has its leaf, named or not */
        walk->count = 1;
    if (walk->count > count + 1)
        walker->count_at_guess = 0;
    if (!goes_on)
        return end_astray(walker, walk->end);
    *walker->caller = *walker->frame;
    return add_caller(walker, false);
}

static bool walk_on(struct unwinder *unwinder, struct walker *walker, struct rule_request *request)
{
    const struct walked_frame *frame = last_frame(walker);
    if (is_guided(walker->guide, frame->mapping, frame->address))
        return follow_guide(walker);
    if (!frame->mapping)
        return end_with(walker, WALK_UNKNOWN_CODE);
    return take_step(walker, rules_find_for(unwinder->rules, request, frame, walker->frame));
}

static void walk_from(struct unwinder *unwinder, const struct record *sample,
                      const struct mappings *mappings, const struct guide *guide,
                      int64_t deadline_ns, struct walk *out)
{
    const struct machine *machine = &unwinder->machine;
    const struct record_stacks *stacks = &sample->sample.stacks;
    /*
     * The copy is cold, and each step would otherwise wait for the line that the last one led to.
     * It is read once, so it is not to push our tables out of the cache.
     */
    for (size_t offset = 0; offset < MIN(stacks->copy_bytes, PREFETCHED_BYTES);
         offset += LINE_BYTES)
        __builtin_prefetch(stacks->copy + offset, 0, 0);
    struct registers both[2] = {0};
    for (size_t i = 0; i < machine->column_count; i++)
        if (!(stacks->unknown_registers >> i & 1))
            registers_set(&both[0], machine->column_in_sample[i], stacks->registers[i]);
    struct walker walker = {
        .machine = machine,
        .mappings = mappings,
        .guide = guide,
        .stack = {both[0].values[machine->stack_column], stacks->copy, stacks->copy_bytes},
        .is_copy_full = stacks->is_copy_full,
        .frame = &both[0],
        .caller = &both[1],
        .is_interrupted = true,
        .walk = out,
    };
    struct rule_request request = {sample->pid, sample->tid, .deadline_ns = deadline_ns};
    while (walk_on(unwinder, &walker, &request))
        continue;
    uint64_t height = walker.frame->values[machine->stack_column] - walker.stack.address;
    bool is_known = registers_know(walker.frame, machine->stack_column);
    out->used_bytes = is_known ? MIN(height, stacks->copy_bytes) : stacks->copy_bytes;
}

void unwinder_walk(struct unwinder *unwinder, const struct record *sample,
                   const struct mappings *mappings, int64_t deadline_ns, struct walk *out)
{
    unwinder_walk_guided(unwinder, sample, mappings, NULL, deadline_ns, out);
}

void unwinder_walk_guided(struct unwinder *unwinder, const struct record *sample,
                          const struct mappings *mappings, const struct guide *guide,
                          int64_t deadline_ns, struct walk *out)
{
    const struct record_stacks *stacks = &sample->sample.stacks;
    uint64_t address = stacks->registers[unwinder->machine.address_in_sample];
    out->frames[0] =
        (struct walked_frame){.address = address, .mapping = mappings_find(mappings, address)};
    out->count = 1;
    out->used_bytes = 0;
    if (stacks->is_32_bit)
        out->end = WALK_32_BIT;
    else
        walk_from(unwinder, sample, mappings, guide, deadline_ns, out);
}

void unwinder_let_go(struct unwinder *unwinder)
{
    rules_let_go(unwinder->rules);
}

struct unwinder_counts unwinder_count(const struct unwinder *unwinder)
{
    return rules_count(unwinder->rules);
}
