#include "profiler/jvm/java_guide.h"

#include "base/hash.h"
#include "base/text.h"

enum {
    MOST_INLINED = 64,
    RBP = 6,
    RSP = 7,
    RIP = 16,
};

static bool end_with(struct walk *walk, enum walk_end end)
{
    walk->end = end;
    return false;
}

static bool add_name(struct walk *walk, struct jvm_name name, const char *binary)
{
    if (walk->count == UNWIND_MAX_FRAMES)
        return end_with(walk, WALK_TOO_DEEP);
    walk->frames[walk->count++] =
        (struct walked_frame){.name = {name.text, binary}, .key = name.key};
    return true;
}

static bool add_stub(struct java_guide *java, struct walk *walk, const char *name)
{
    size_t size = name ? strlen(name) + 1 : 0;
    const char *text = "stub";
    if (size > 1 && size <= sizeof java->names - java->name_bytes) {
        text = memcpy(java->names + java->name_bytes, name, size);
        java->name_bytes += size;
    }
    return add_name(walk, (struct jvm_name){text, ~hash_text(text)}, BINARY_JVM);
}

static bool add_methods(struct java_guide *java, struct walk *walk, const struct jvm_name *names,
                        size_t count)
{
    if (count == 0 || !names[0].text)
        return end_with(walk, WALK_JAVA_CHANGED);
    java->has_java = true;
    for (size_t i = 0; i < count; i++)
        if (!add_name(walk, names[i], BINARY_JAVA))
            return false;
    return true;
}

/* How a frame was come to. */
enum arrival {
    INTERRUPTED,
    FROM_JAVA, /* so it is at a call that the JVM has recorded */
    FROM_ELSEWHERE,
};

static bool add_compiled(struct java_guide *java, struct walk *walk, uint64_t pc,
                         enum arrival arrival)
{
    const struct java_stack *stack = &java->stack;
    struct jvm_name names[MOST_INLINED];
    size_t count = 0;
    if (arrival != INTERRUPTED)
        count = hotspot_methods_at(stack->jvm, pc, true, stack->time_ns, names, MOST_INLINED);
    if (count == 0 && arrival != FROM_JAVA)
        count = hotspot_methods_at(stack->jvm, pc - (arrival != INTERRUPTED), false, stack->time_ns,
                                   names, MOST_INLINED);
    return add_methods(java, walk, names, count);
}

static bool add_frame(struct java_guide *java, struct walk *walk, const struct java_frame *frame,
                      enum arrival arrival)
{
    if (frame->code.kind == JVM_CODE_COMPILED)
        return add_compiled(java, walk, frame->pc, arrival);
    if (frame->code.kind == JVM_CODE_INTERPRETER) {
        struct jvm_name name = java_frame_method(&java->stack, frame);
        return add_methods(java, walk, &name, 1);
    }
    if (frame->code.kind == JVM_CODE_ENTRY)
        return arrival == FROM_JAVA || add_stub(java, walk, "call_stub");
    /* The name may have gone with a later look-up. */
    return add_stub(java, walk,
                    hotspot_code_at(java->stack.jvm, frame->pc, java->stack.time_ns).name);
}

static bool add_unfinished(struct java_guide *java, const struct passage *passage)
{
    struct jvm_name name = java_frame_entered(&java->stack, passage->frame);
    return name.text ? add_methods(java, passage->walk, &name, 1)
                     : add_stub(java, passage->walk, "Interpreter");
}

static bool end_unless_found(const struct passage *passage, enum finding finding)
{
    bool is_short = finding == FOUND_PAST_COPY && passage->is_copy_full;
    return finding == FOUND ||
           end_with(passage->walk, is_short ? WALK_COPY_TOO_SHORT : WALK_JAVA_UNSURE);
}

static bool leave_interrupted(struct java_guide *java, const struct passage *passage,
                              const struct java_frame *frame, struct java_frame *caller)
{
    bool is_added = frame->code.kind == JVM_CODE_INTERPRETER
                        ? add_unfinished(java, passage)
                        : add_frame(java, passage->walk, frame, INTERRUPTED);
    return is_added && end_unless_found(passage, java_step_interrupted(&java->stack, frame,
                                                                       passage->frame, caller));
}

static bool leave(struct java_guide *java, const struct passage *passage,
                  const struct java_frame *frame, enum arrival arrival, struct java_frame *caller)
{
    if (arrival == INTERRUPTED &&
        (frame->code.kind != JVM_CODE_INTERPRETER ||
         !java_frame_is_interpreting(&java->stack, frame, passage->frame)))
        return leave_interrupted(java, passage, frame, caller);
    /* A method returns into a stub only where the JVM has put its callers away. */
    if (arrival == FROM_JAVA && frame->code.kind == JVM_CODE_STUB)
        return end_with(passage->walk, WALK_JAVA_ON_HEAP);
    uint64_t word;
    if (frame->code.kind == JVM_CODE_INTERPRETER &&
        !end_unless_found(passage, stack_read(passage->stack, frame->fp, &word)))
        return false;
    return add_frame(java, passage->walk, frame, arrival) &&
           end_unless_found(passage, java_step(&java->stack, frame, caller));
}

static bool lead(void *context, const struct passage *passage)
{
    struct java_guide *java = context;
    struct registers *registers = passage->frame;
    java->stack.copy = passage->stack;
    struct java_frame frame = {.pc = registers->values[RIP],
                               .sp = registers->values[RSP],
                               .fp = registers_know(registers, RBP) ? registers->values[RBP] : 0};
    if (!end_unless_found(passage, java_frame_locate(&java->stack, &frame)))
        return false;
    enum arrival arrival = passage->is_interrupted ? INTERRUPTED : FROM_ELSEWHERE;
    while (frame.code.kind != JVM_CODE_NONE) {
        struct java_frame caller;
        if (!leave(java, passage, &frame, arrival, &caller))
            return false;
        bool is_java =
            frame.code.kind == JVM_CODE_COMPILED || frame.code.kind == JVM_CODE_INTERPRETER;
        arrival = is_java ? FROM_JAVA : FROM_ELSEWHERE;
        frame = caller;
    }
    registers->known = 0;
    registers_set(registers, RIP, frame.pc);
    registers_set(registers, RSP, frame.sp);
    registers_set(registers, RBP, frame.fp);
    return true;
}

static bool owns(void *context, uint64_t address)
{
    const struct java_stack *stack = &((struct java_guide *)context)->stack;
    return hotspot_code_at(stack->jvm, address, stack->time_ns).kind != JVM_CODE_NONE;
}

struct guide java_guide_of(struct java_guide *java)
{
    return (struct guide){owns, lead, java};
}
