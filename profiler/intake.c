/* From a sample to its places, while its process's mappings are current. */
#include "base/hash.h"
#include "host/clock.h"
#include "profiler/cut_off.h"
#include "profiler/jvm/java_guide.h"
#include "profiler/jvm/roles.h"
#include "profiler/state.h"

enum {
    /* Where kernel.perf_event_max_stack ends a chain, unless it has been changed. */
    KERNEL_MAX_FRAMES = 127,
};

_Static_assert(KERNEL_MAX_FRAMES + UNWIND_MAX_FRAMES + 4 <= SAMPLE_MAX_PLACES, "a sample must fit");

struct intake {
    struct engine *engine;
    const struct record *record;
    struct process_view process;
    struct waiting_sample *sample;
    size_t leaf_depth; /* 1 under a topping */
};

static const char *const reasons[] = {
    [WALK_WHOLE] = NULL,
    [WALK_COPY_TOO_SHORT] = CUT_OFF_COPY_TOO_SHORT,
    [WALK_TOO_DEEP] = CUT_OFF_TOO_DEEP,
    [WALK_NO_RULES] = CUT_OFF_NO_RULES,
    [WALK_UNREADABLE] = CUT_OFF_UNREADABLE,
    [WALK_UNKNOWN_CODE] = CUT_OFF_UNKNOWN_CODE,
    [WALK_BAD_STACK] = CUT_OFF_BAD_STACK,
    [WALK_32_BIT] = CUT_OFF_32_BIT,
    [WALK_JAVA_CHANGED] = CUT_OFF_JAVA_CHANGED,
    [WALK_JAVA_UNSURE] = CUT_OFF_JAVA_UNSURE,
    [WALK_JAVA_ON_HEAP] = CUT_OFF_JAVA_ON_HEAP,
};

static struct place place_at(const struct intake *intake, enum place_kind kind, uint64_t offset)
{
    return (struct place){.location.offset = offset,
                          .first_ns = intake->record->time_ns,
                          .last_ns = intake->record->time_ns,
                          .kind = (uint8_t)kind,
                          .is_leaf = intake->sample->depth <= intake->leaf_depth};
}

/* Built in one go, as a copy of a struct that was just written would stall the processor. */
static void push_in(struct intake *intake, enum place_kind kind, const struct mapping *mapping,
                    uint64_t address)
{
    const struct record *record = intake->record;
    int64_t mapped_ns = kind == PLACE_JIT ? intake->process.began_ns : mapping->mapped_ns;
    batch_push(&intake->engine->batch,
               &(struct place){
                   .kind = (uint8_t)kind,
                   .state = intake->engine->is_partial ? PLACE_DOUBTED : PLACE_PENDING,
                   .is_leaf = intake->sample->depth <= intake->leaf_depth,
                   .location = {mapping->binary,
                                mapping_offset_of(mapping, address),
                                mapped_ns,
                                {record->pid, record->tid, mapping->start, mapping->end}},
                   .address = address,
                   .first_ns = record->time_ns,
                   .last_ns = record->time_ns,
               });
}

static void push_frame(struct intake *intake, const struct place *place)
{
    batch_push(&intake->engine->batch, place);
    intake->sample->depth++;
}

static void place_set_text(struct intake *intake, struct place *place, struct frame frame,
                           bool is_leaf)
{
    if (place->state == PLACE_NAMED)
        return;
    place->frame = profile_frame(intake->engine->batch.profile, frame, is_leaf);
    place->state = PLACE_NAMED;
    place->is_closed = place->frame < 0;
}

/* For a frame whose text is at hand. */
static void push_text(struct intake *intake, enum place_kind kind, uint64_t number,
                      struct frame frame)
{
    struct place wanted = place_at(intake, kind, number);
    wanted.is_leaf = true;
    place_set_text(intake, batch_push(&intake->engine->batch, &wanted), frame, true);
}

static void push_named(struct intake *intake, const struct walked_frame *frame)
{
    struct place wanted = place_at(intake, PLACE_TEXT, frame->key);
    place_set_text(intake, batch_push(&intake->engine->batch, &wanted), frame->name,
                   wanted.is_leaf);
    intake->sample->depth++;
}

static void push_nowhere(struct intake *intake)
{
    enum sample_mode mode = intake->record->sample.mode;
    push_text(intake, PLACE_NOWHERE, mode,
              (struct frame){FRAME_UNKNOWN, mode == SAMPLE_GUEST ? BINARY_GUEST : BINARY_UNKNOWN});
    intake->sample->depth++;
}

static void push_topping(struct intake *intake, struct frame frame)
{
    push_text(intake, PLACE_TEXT, hash_text(frame.function) + hash_text(frame.binary), frame);
    intake->leaf_depth = ++intake->sample->depth;
}

/* What /proc has shown holds only from then on. */
static bool is_current(const struct intake *intake, const struct mapping *mapping)
{
    return mapping && mapping->binary && mapping->mapped_ns <= intake->record->time_ns;
}

/* False if the address is in no code that we know. */
static bool push_user(struct intake *intake, const struct mapping *mapping, uint64_t address)
{
    if (!is_current(intake, mapping)) {
        push_nowhere(intake);
        return false;
    }
    bool is_jit = mapping->binary->kind == BINARY_KIND_NAMELESS;
    if (is_jit)
        map_add(&intake->engine->jit_pids, (uint64_t)intake->record->pid);
    push_in(intake, is_jit ? PLACE_JIT : PLACE_FILE, mapping, address);
    intake->sample->depth++;
    return true;
}

static void push_kernel(struct intake *intake)
{
    const struct record_stacks *stacks = &intake->record->sample.stacks;
    struct place place = place_at(intake, PLACE_KERNEL, intake->record->sample.address);
    push_frame(intake, &place);
    for (size_t i = 1; i < MIN(stacks->kernel_count, KERNEL_MAX_FRAMES); i++) {
        /* A call that never returns can be the last instruction of its function. */
        place = place_at(intake, PLACE_KERNEL, stacks->kernel[i] - 1);
        push_frame(intake, &place);
    }
    if (stacks->kernel_count >= KERNEL_MAX_FRAMES)
        intake->sample->cut_off = CUT_OFF_TOO_DEEP;
}

/* Within exec the registers are still the old program's, and lead nowhere in the new one. */
static bool is_stale(const struct intake *intake, const struct walk *walk)
{
    return intake->process.may_be_in_exec && walk->end != WALK_WHOLE && walk->count <= 2;
}

/* The frames of the JVM's allocator tell only how it was probed, and would hide who allocates. */
static size_t first_shown(const struct intake *intake, const struct walk *walk)
{
    const char *topping = intake->record->sample.topping.binary;
    if (!topping || strcmp(topping, BINARY_ALLOCATED) != 0)
        return 0;
    for (size_t i = 0; i < walk->count; i++)
        if (walk->frames[i].name.function && strcmp(walk->frames[i].name.binary, BINARY_JAVA) == 0)
            return i;
    return walk->count > 1;
}

/* Our own stacks are large and seldom met, and would keep everybody's copies large. */
static void note_copy(const struct intake *intake, const struct walk *walk)
{
    struct engine *engine = intake->engine;
    if (intake->record->pid == engine->own_pids[0] || intake->record->pid == engine->own_pids[1])
        return;
    /* One that ended early for another reason does not tell what it would have needed. */
    if (walk->end == WALK_WHOLE)
        copies_note(&engine->copies, walk->used_bytes);
    else if (walk->end == WALK_COPY_TOO_SHORT)
        copies_note(&engine->copies, COPY_UNLIMITED);
}

static void push_walked(struct intake *intake, const struct walk *walk)
{
    note_copy(intake, walk);
    intake->sample->cut_off = reasons[walk->end];
    for (size_t i = first_shown(intake, walk); i < walk->count; i++) {
        const struct walked_frame *frame = &walk->frames[i];
        if (frame->name.function) {
            push_named(intake, frame);
        } else if (!push_user(intake, frame->mapping, frame->address)) {
            intake->sample->cut_off = CUT_OFF_UNKNOWN_CODE;
            return;
        }
    }
}

static void push_role(struct intake *intake)
{
    const char *role = roles_find(&intake->engine->jvms.roles, intake->record);
    if (!role)
        return;
    push_text(intake, PLACE_TEXT, hash_text(role), (struct frame){role, BINARY_JVM});
    intake->sample->depth++;
    intake->sample->has_role = true;
}

/* The walk's names may lie in `java`. */
static void walk_java(const struct intake *intake, struct hotspot *jvm, struct java_guide *java,
                      struct walk *walk)
{
    const struct engine *engine = intake->engine;
    const struct record *record = intake->record;
    *java = (struct java_guide){
        .stack = {jvm, hotspot_instructions(jvm), record->pid, record->time_ns}};
    struct guide guide = java_guide_of(java);
    unwinder_walk_guided(engine->unwinder, record, &intake->process.mappings, jvm ? &guide : NULL,
                         engine->walk_deadline_ns, walk);
}

static void push_jvm_walk(struct intake *intake, struct walk *walk)
{
    struct engine *engine = intake->engine;
    const struct record *record = intake->record;
    struct hotspot *jvm = jvms_find(&engine->jvms, record, intake->process.jvm_address);
    struct java_guide java;
    if (jvm)
        hotspot_presume(jvm);
    walk_java(intake, jvm, &java, walk);
    if (jvm && !hotspot_confirm(jvm))
        walk_java(intake, jvm, &java, walk);
    push_walked(intake, walk);
    if (!java.has_java)
        push_role(intake);
    if (jvm && walk->end == WALK_COPY_TOO_SHORT && !intake->sample->has_role)
        engine->jvms.cut_ns = record->time_ns;
}

static void push_walk(struct intake *intake)
{
    struct engine *engine = intake->engine;
    if (!engine->walk_deadline_ns)
        engine->walk_deadline_ns = clock_monotonic_ns() + BATCH_PATIENCE_NS;
    struct walk walk;
    if (intake->process.jvm_address) {
        push_jvm_walk(intake, &walk);
        return;
    }
    unwinder_walk(engine->unwinder, intake->record, &intake->process.mappings,
                  engine->walk_deadline_ns, &walk);
    if (is_stale(intake, &walk))
        intake->sample->cut_off = CUT_OFF_EXEC;
    else
        push_walked(intake, &walk);
}

static void push_frames(struct intake *intake)
{
    const struct record *record = intake->record;
    enum sample_mode mode = record->sample.mode;
    if (record->sample.topping.function)
        push_topping(intake, record->sample.topping);
    if (mode == SAMPLE_KERNEL)
        push_kernel(intake);
    if (intake->sample->has_callers && !intake->sample->cut_off)
        push_walk(intake);
    if (intake->sample->depth > intake->leaf_depth)
        return;
    uint64_t address = record->sample.address;
    push_user(intake,
              mode == SAMPLE_USER ? mappings_find(&intake->process.mappings, address) : NULL,
              address);
}

static void push_process(struct intake *intake)
{
    const struct process_view *process = &intake->process;
    intake->sample->has_label = process->label != NULL;
    if (process->label)
        push_text(intake, PLACE_LABEL, process->label_serial,
                  (struct frame){process->label, BINARY_LABEL});
    const struct mapping *program = process->program;
    intake->sample->has_program =
        is_current(intake, program) && program->binary->kind == BINARY_KIND_FILE;
    if (intake->sample->has_program)
        push_in(intake, PLACE_PROGRAM, program, program->start);
}

void intake_sample(struct engine *engine, const struct record *record)
{
    struct intake intake = {engine, record, processes_view(engine->processes, record),
                            batch_begin(&engine->batch, record), 0};
    enum sample_mode mode = record->sample.mode;
    intake.sample->has_callers =
        record->sample.stacks.registers && (mode == SAMPLE_USER || mode == SAMPLE_KERNEL);
    engine->newest_began_ns = MAX(engine->newest_began_ns, intake.process.began_ns);
    push_frames(&intake);
    push_process(&intake);
}
