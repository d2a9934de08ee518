#include "profiler/jvm/steps.h"

#include "profiler/jvm/instructions.h"

enum {
    WORD = 8,
    LINK_BYTES = 16, /* the caller's rbp, then the return address */
    /* Where the interpreter keeps things, as columns. */
    RAX = 0,  /* the return address, while arguments are moved */
    RBX = 3,  /* the method that is called; the caller's sp on the way back */
    R13 = 13, /* the bytecode; the caller's sp on the way in; the return address on the way back */
    /* How many more frames must make sense before a guess is believed. */
    PROBED_FRAMES = 2,
    MOST_OPERAND_WORDS = 128,
    MOST_PUSHED_WORDS = 6,
    USUAL_FRAME_BYTES = 128,
    MOST_ARGUMENT_BYTES = 8192,
};

/* 0 if it is not in the copy. */
static uint64_t word_at(const struct java_stack *stack, uint64_t address)
{
    uint64_t word;
    return stack_read(stack->copy, address, &word) == FOUND ? word : 0;
}

static uint64_t slot_of(const struct java_frame *frame, int slot)
{
    return frame->fp + (uint64_t)((int64_t)slot * WORD);
}

static uint64_t value_of(const struct registers *registers, unsigned column)
{
    return registers_know(registers, column) ? registers->values[column] : 0;
}

static enum jvm_code_kind kind_at(const struct java_stack *stack, uint64_t address)
{
    return hotspot_code_at(stack->jvm, address, stack->time_ns).kind;
}

static bool window_read(const struct java_stack *stack, const struct java_frame *frame,
                        struct code_window *out)
{
    *out = (struct code_window){0};
    uint64_t before = MIN(frame->pc - frame->code.begin, (uint64_t)CODE_BYTES_BEFORE);
    struct memory_piece piece = {frame->pc - before, out->bytes + CODE_BYTES_BEFORE - before,
                                 before + CODE_BYTES_AFTER};
    return stack->memory.read(stack->memory.context, stack->pid, &piece, 1) == 0;
}

enum finding java_frame_locate(const struct java_stack *stack, struct java_frame *frame)
{
    frame->code = hotspot_code_at(stack->jvm, frame->pc, stack->time_ns);
    if (!frame->code.is_deoptimized)
        return FOUND;
    uint64_t original;
    enum finding finding =
        stack_read(stack->copy, frame->sp + (uint64_t)frame->code.original_pc_bytes, &original);
    if (finding != FOUND)
        return finding;
    if (original < frame->code.begin || original >= frame->code.end)
        return FOUND_NOTHING;
    frame->pc = original;
    return FOUND;
}

struct jvm_name java_frame_method(const struct java_stack *stack, const struct java_frame *frame)
{
    const struct jvm_frames *layout = hotspot_frames(stack->jvm);
    uint64_t method = word_at(stack, slot_of(frame, layout->interpreter_method_slot));
    uint64_t bytecode = word_at(stack, slot_of(frame, layout->interpreter_bytecode_slot));
    if (!method || slot_of(frame, layout->interpreter_bytecode_slot) < frame->sp)
        return (struct jvm_name){0};
    return hotspot_method(stack->jvm, method, bytecode, stack->time_ns);
}

/* `link` is where the frame has saved its caller's rbp. */
static enum finding step_by_link(const struct java_stack *stack, uint64_t link, uint64_t sp,
                                 struct java_frame *caller)
{
    caller->sp = sp;
    enum finding finding = stack_read(stack->copy, link + WORD, &caller->pc);
    caller->fp = word_at(stack, link);
    return finding == FOUND ? java_frame_locate(stack, caller) : finding;
}

static enum finding step_by_size(const struct java_stack *stack, const struct java_frame *frame,
                                 struct java_frame *caller)
{
    if (frame->code.frame_bytes < LINK_BYTES)
        return FOUND_NOTHING;
    uint64_t sp = frame->sp + frame->code.frame_bytes;
    return step_by_link(stack, sp - LINK_BYTES, sp, caller);
}

static enum finding step_by_pointer(const struct java_stack *stack, const struct java_frame *frame,
                                    struct java_frame *caller)
{
    if (frame->fp < frame->sp || frame->fp % WORD)
        return FOUND_NOTHING;
    uint64_t sp = frame->fp + LINK_BYTES;
    uint64_t saved_at = slot_of(frame, hotspot_frames(stack->jvm)->interpreter_sender_sp_slot);
    if (frame->code.kind == JVM_CODE_INTERPRETER) {
        enum finding finding = stack_read(stack->copy, saved_at, &sp);
        if (finding != FOUND)
            return finding;
    }
    return sp > frame->sp ? step_by_link(stack, frame->fp, sp, caller) : FOUND_NOTHING;
}

static enum finding step_plainly(const struct java_stack *stack, const struct java_frame *frame,
                                 struct java_frame *caller)
{
    bool has_size = frame->code.kind == JVM_CODE_COMPILED ||
                    (frame->code.kind == JVM_CODE_STUB && frame->code.frame_bytes >= LINK_BYTES);
    return has_size ? step_by_size(stack, frame, caller) : step_by_pointer(stack, frame, caller);
}

static bool is_at_call(const struct java_stack *stack, const struct java_frame *frame)
{
    struct jvm_name name;
    switch (frame->code.kind) {
    case JVM_CODE_COMPILED:
        return hotspot_methods_at(stack->jvm, frame->pc, true, stack->time_ns, &name, 1) > 0;
    case JVM_CODE_INTERPRETER:
        return java_frame_method(stack, frame).text;
    case JVM_CODE_ENTRY:
        return frame->pc == hotspot_frames(stack->jvm)->entry_return && frame->fp > frame->sp;
    default:
        return false;
    }
}

/* The JVM records no call that cannot stop for a collection, so the instruction must show it. */
static bool has_called(const struct java_stack *stack, const struct java_frame *caller,
                       const struct jvm_code *callee)
{
    struct code_window window;
    return caller->code.kind != JVM_CODE_NONE && window_read(stack, caller, &window) &&
           follows_call_into(&window, caller->pc, callee->begin, callee->end);
}

static bool leads_on(const struct java_stack *stack, struct java_frame frame)
{
    for (int i = 0; i < PROBED_FRAMES && frame.code.kind != JVM_CODE_ENTRY; i++) {
        struct java_frame caller;
        enum finding finding = step_plainly(stack, &frame, &caller);
        if (finding != FOUND)
            return finding == FOUND_PAST_COPY && i > 0;
        /* A virtual thread's frames end in a stub. */
        if (caller.code.kind == JVM_CODE_STUB && i + 1 < PROBED_FRAMES &&
            frame.code.kind != JVM_CODE_STUB && caller.pc == caller.code.begin)
            return true;
        if (!is_at_call(stack, &caller))
            return false;
        frame = caller;
    }
    return true;
}

static bool is_caller(const struct java_stack *stack, const struct java_frame *frame,
                      const struct java_frame *caller)
{
    bool has_call = is_at_call(stack, caller) ||
                    (frame->code.kind == JVM_CODE_STUB && has_called(stack, caller, &frame->code));
    return has_call && leads_on(stack, *caller);
}

static bool try_caller(const struct java_stack *stack, const struct java_frame *frame,
                       struct java_frame guess, struct java_frame *caller)
{
    *caller = guess;
    return guess.pc && guess.sp >= frame->sp && java_frame_locate(stack, caller) == FOUND &&
           is_caller(stack, frame, caller);
}

/* The caller, if the return address is at `address` and nothing lies between them. */
static struct java_frame returning_by(const struct java_stack *stack, uint64_t address, uint64_t fp)
{
    return (struct java_frame){.pc = word_at(stack, address), .sp = address + WORD, .fp = fp};
}

static bool try_link(const struct java_stack *stack, const struct java_frame *frame, uint64_t link,
                     struct java_frame *caller)
{
    return try_caller(stack, frame, returning_by(stack, link + WORD, word_at(stack, link)), caller);
}

static bool try_stub_frame(const struct java_stack *stack, const struct java_frame *frame,
                           struct java_frame *caller)
{
    uint32_t bytes = frame->code.frame_bytes;
    if (bytes >= LINK_BYTES && try_link(stack, frame, frame->sp + bytes - LINK_BYTES, caller))
        return true;
    if (frame->fp < frame->sp)
        return false;
    /* The barrier at a method's entry puts a word of all ones under its frame. */
    bool is_barrier = word_at(stack, frame->fp + WORD) == UINT64_MAX;
    uint64_t address = frame->fp + (is_barrier ? LINK_BYTES : WORD);
    return try_caller(stack, frame, returning_by(stack, address, word_at(stack, frame->fp)),
                      caller);
}

/* Why no caller was found: it may be that the copy ends in the frame or soon after it. */
static enum finding excuse_of(const struct java_stack *stack, const struct java_frame *frame)
{
    uint64_t word;
    enum finding finding =
        stack_read(stack->copy, frame->sp + frame->code.frame_bytes + USUAL_FRAME_BYTES, &word);
    return finding == FOUND ? FOUND_NOTHING : finding;
}

enum finding java_step(const struct java_stack *stack, const struct java_frame *frame,
                       struct java_frame *caller)
{
    if (frame->code.kind == JVM_CODE_STUB)
        return try_stub_frame(stack, frame, caller) ? FOUND : excuse_of(stack, frame);
    enum finding finding = step_plainly(stack, frame, caller);
    if (finding != FOUND || frame->code.kind == JVM_CODE_ENTRY)
        return finding;
    /* Java is called by Java, or through the entry stub. */
    return caller->code.kind == JVM_CODE_NONE ? FOUND_NOTHING : FOUND;
}

static bool is_near_above(uint64_t address, uint64_t sp)
{
    return address - sp < MOST_ARGUMENT_BYTES;
}

/* Whether a frame of compiled code may lie between the stack pointer and `end`. */
static bool has_return_below(const struct java_stack *stack, uint64_t sp, uint64_t end)
{
    if (end - sp > (uint64_t)MOST_OPERAND_WORDS * WORD)
        return true;
    for (uint64_t address = sp; address < end; address += WORD)
        if (kind_at(stack, word_at(stack, address)) != JVM_CODE_NONE)
            return true;
    return false;
}

/* Compiled code may leave rbp alone, so that it still points to an interpreted frame further up. */
bool java_frame_is_interpreting(const struct java_stack *stack, const struct java_frame *frame,
                                const struct registers *registers)
{
    const struct jvm_frames *layout = hotspot_frames(stack->jvm);
    uint64_t lowest = slot_of(frame, layout->interpreter_bytecode_slot);
    uint64_t bytecode = value_of(registers, R13);
    bool is_entering = bytecode != frame->sp && is_near_above(bytecode, frame->sp);
    if (lowest < frame->sp || is_entering || !java_frame_method(stack, frame).text)
        return false;
    /* It pushes its own return address well before it has found the method to call. */
    bool is_calling = kind_at(stack, word_at(stack, frame->sp)) == JVM_CODE_INTERPRETER;
    uint64_t method = word_at(stack, slot_of(frame, layout->interpreter_method_slot));
    return (bytecode && hotspot_method(stack->jvm, method, bytecode, stack->time_ns).text) ||
           !has_return_below(stack, MIN(frame->sp + (is_calling ? WORD : 0), lowest), lowest);
}

struct jvm_name java_frame_entered(const struct java_stack *stack,
                                   const struct registers *registers)
{
    uint64_t method = value_of(registers, RBX);
    if (!method || !is_near_above(value_of(registers, R13), stack->copy->address))
        return (struct jvm_name){0};
    return hotspot_method(stack->jvm, method, 0, stack->time_ns);
}

/* On the way into the interpreter, or through an adapter, r13 has the caller's stack pointer. */
static bool try_entering(const struct java_stack *stack, const struct java_frame *frame,
                         const struct registers *registers, struct java_frame *caller)
{
    uint64_t sp = value_of(registers, R13);
    uint64_t top = word_at(stack, frame->sp);
    const struct java_frame guesses[] = {
        {.pc = top, .sp = sp, .fp = frame->fp},
        {.pc = value_of(registers, RAX), .sp = sp, .fp = frame->fp},
        {.pc = word_at(stack, frame->sp + WORD), .sp = sp, .fp = top},
    };
    for (size_t i = 0; is_near_above(sp, frame->sp) && i < ARRAY_SIZE(guesses); i++)
        if (try_caller(stack, frame, guesses[i], caller))
            return true;
    return false;
}

static bool try_half_made(const struct java_stack *stack, const struct java_frame *frame,
                          struct java_frame *caller)
{
    int slot = hotspot_frames(stack->jvm)->interpreter_bytecode_slot;
    return slot_of(frame, slot) < frame->sp && step_by_pointer(stack, frame, caller) == FOUND &&
           is_caller(stack, frame, caller);
}

static bool try_leaving(const struct java_stack *stack, const struct java_frame *frame,
                        const struct registers *registers, struct java_frame *caller)
{
    struct java_frame guess = {.sp = value_of(registers, RBX), .fp = frame->fp};
    if (!is_near_above(guess.sp, frame->sp))
        return false;
    guess.pc = value_of(registers, R13);
    if (try_caller(stack, frame, guess, caller))
        return true;
    guess.pc = word_at(stack, frame->sp);
    return try_caller(stack, frame, guess, caller);
}

static bool try_frameless(const struct java_stack *stack, const struct java_frame *frame,
                          struct java_frame *caller)
{
    return try_caller(stack, frame, returning_by(stack, frame->sp, frame->fp), caller);
}

/* A stub that makes no frame may still save a few registers. */
static bool try_pushed(const struct java_stack *stack, const struct java_frame *frame,
                       struct java_frame *caller)
{
    for (uint64_t i = 1; i <= MOST_PUSHED_WORDS; i++) {
        *caller = returning_by(stack, frame->sp + i * WORD, frame->fp);
        if (java_frame_locate(stack, caller) == FOUND && has_called(stack, caller, &frame->code) &&
            leads_on(stack, *caller))
            return true;
    }
    return false;
}

static bool try_in_stub(const struct java_stack *stack, const struct java_frame *frame,
                        const struct registers *registers, struct java_frame *caller)
{
    bool is_whole = frame->fp + LINK_BYTES == frame->sp + frame->code.frame_bytes;
    if (is_whole && try_stub_frame(stack, frame, caller))
        return true;
    if (try_frameless(stack, frame, caller) || try_entering(stack, frame, registers, caller) ||
        (word_at(stack, frame->sp) == frame->fp && try_link(stack, frame, frame->sp, caller)))
        return true;
    /* Its rbp may be an older frame's, which would skip callers, so that takes more proof. */
    if (try_stub_frame(stack, frame, caller) &&
        (has_called(stack, caller, &frame->code) ||
         !has_return_below(stack, frame->sp, caller->sp - LINK_BYTES)))
        return true;
    return try_pushed(stack, frame, caller);
}

static bool try_in_method(const struct java_stack *stack, const struct java_frame *frame,
                          struct java_frame *caller)
{
    uint32_t bytes = frame->code.frame_bytes;
    if (bytes < LINK_BYTES)
        return try_frameless(stack, frame, caller);
    /* Old return addresses lie about in frames, so only the instructions can tell among several. */
    enum frame_stage stage = STAGE_WHOLE;
    bool is_in_prologue = frame->pc < frame->code.frame_complete;
    if (is_in_prologue || has_return_below(stack, frame->sp, frame->sp + LINK_BYTES)) {
        struct code_window window;
        if (!window_read(stack, frame, &window))
            return false;
        stage = is_in_prologue ? stage_in_prologue(&window, bytes)
                               : stage_after_prologue(&window, bytes);
    }
    if (stage == STAGE_BARE)
        return try_frameless(stack, frame, caller);
    if (stage == STAGE_RESERVED)
        return try_caller(stack, frame, returning_by(stack, frame->sp + bytes - WORD, frame->fp),
                          caller);
    if (stage == STAGE_PUSHED)
        return try_link(stack, frame, frame->sp, caller);
    return step_by_size(stack, frame, caller) == FOUND &&
           (caller->code.kind == JVM_CODE_STUB ? caller->pc == caller->code.begin
                                               : is_at_call(stack, caller));
}

enum finding java_step_interrupted(const struct java_stack *stack, const struct java_frame *frame,
                                   const struct registers *registers, struct java_frame *caller)
{
    bool is_found;
    if (frame->code.kind == JVM_CODE_COMPILED)
        is_found = try_in_method(stack, frame, caller);
    else if (frame->code.kind == JVM_CODE_INTERPRETER)
        is_found = try_half_made(stack, frame, caller) ||
                   try_entering(stack, frame, registers, caller) ||
                   try_leaving(stack, frame, registers, caller);
    else if (frame->code.kind == JVM_CODE_STUB)
        is_found = try_in_stub(stack, frame, registers, caller);
    else
        is_found = frame->pc == hotspot_frames(stack->jvm)->entry_return &&
                   step_by_pointer(stack, frame, caller) == FOUND;
    return is_found ? FOUND : FOUND_NOTHING;
}
