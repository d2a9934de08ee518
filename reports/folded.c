#include "reports/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "model/frame.h"

struct line {
    uint32_t text; /* its number among the texts */
    uint64_t count;
};

struct folding {
    const struct profile *profile;
    struct intern texts;
    struct line *lines;
    size_t line_count;
    int *path; /* room for the deepest stack */
    struct buffer text;
};

static void folding_deinit_at_exit(struct folding *folding)
{
    intern_deinit(&folding->texts);
    free(folding->lines);
    free(folding->path);
    buffer_deinit(&folding->text);
}

void folded_name(struct frame frame, struct buffer *out)
{
    bool is_unknown = !frame.function[0] || strcmp(frame.function, FRAME_UNKNOWN) == 0;
    if (frame_is_label(frame))
        buffer_printf(out, FOLDED_LABEL "%s]", frame.function);
    else if (frame_is_cut_off(frame))
        buffer_printf(out, FOLDED_CUT_OFF "%s]", frame.function);
    else if (strcmp(frame.binary, BINARY_STATE) == 0)
        buffer_printf(out, FOLDED_STATE "%s]", frame.function);
    else if (strcmp(frame.binary, BINARY_ALLOCATED) == 0)
        buffer_printf(out, FOLDED_ALLOCATED "%s]", frame.function);
    else if (is_unknown && frame.binary[0] && frame.binary[0] != '[')
        buffer_printf(out, FOLDED_UNKNOWN "%s)", frame.binary);
    else
        buffer_append_text(out, is_unknown ? FRAME_UNKNOWN : frame.function);
}

static void frame_spell(struct frame frame, struct buffer *out)
{
    folded_name(frame, out);
    if (frame_is_kernel(frame))
        buffer_append_text(out, "_[k]");
    else if (strcmp(frame.binary, BINARY_JIT) == 0)
        buffer_append_text(out, "_[j]");
    else if (strcmp(frame.binary, BINARY_INLINED) == 0)
        buffer_append_text(out, "_[i]");
}

/*
 * The format has no escapes. A semicolon would split the frame, a number after a last space would
 * be taken for a second count, and "# " for a comment. A profile's names hold no line breaks.
 */
static void frame_defuse(char *name)
{
    for (char *semicolon = name; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    char *space = strrchr(name, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
    char *first = name + strspn(name, "#");
    if (*first == ' ')
        *first = '_';
    else if (*first == '\0')
        *name = '_';
}

static int stack_spell(struct folding *folding, int stack)
{
    size_t depth = 0;
    for (; stack != PROFILE_NO_CALLER; stack = profile_stack_caller(folding->profile, stack))
        folding->path[depth++] = stack;
    struct buffer *text = &folding->text;
    buffer_truncate(text, 0);
    while (depth-- > 0) {
        size_t start = text->size;
        frame_spell(profile_stack_frame(folding->profile, folding->path[depth]), text);
        if (text->failed)
            return -ENOMEM;
        frame_defuse(text->data + start);
        buffer_append_text(text, depth > 0 ? ";" : "");
    }
    return buffer_status(text);
}

static int line_add(struct folding *folding, uint64_t count)
{
    int number = intern_add(&folding->texts, folding->text.data, folding->text.size + 1);
    if (number < 0)
        return number == -ENOSPC ? -EFBIG : number;
    if ((size_t)number == folding->line_count && !ARRAY_PUSH(folding->lines, folding->line_count))
        return -ENOMEM;
    folding->lines[number].text = (uint32_t)number;
    folding->lines[number].count += count;
    return 0;
}

static int compare_lines(const void *left, const void *right, void *texts)
{
    return strcmp(intern_key(texts, ((const struct line *)left)->text),
                  intern_key(texts, ((const struct line *)right)->text));
}

int folded_write(const struct export_subject *subject, struct buffer *out)
{
    int stack_count = profile_stack_count(subject->profile);
    CLEANUP(folding_deinit)
    struct folding folding = {subject->profile, .path = calloc((size_t)stack_count, sizeof(int))};
    intern_init(&folding.texts, PROFILE_WIDE_STACKS, (uint32_t)MIN(subject->max_bytes, UINT32_MAX));
    int status = folding.path ? 0 : -ENOMEM;
    for (int stack = 0; stack < stack_count && status == 0; stack++) {
        struct tally tally = profile_stack_tally(subject->profile, stack);
        uint64_t count = subject->is_by_weight ? tally.weight : tally.samples;
        if (count > 0 && (status = stack_spell(&folding, stack)) == 0)
            status = line_add(&folding, count);
    }
    if (status < 0)
        return status;
    if (folding.line_count > 1)
        qsort_r(folding.lines, folding.line_count, sizeof *folding.lines, compare_lines,
                &folding.texts);
    for (size_t i = 0; i < folding.line_count; i++) {
        buffer_append_text(out, intern_key(&folding.texts, folding.lines[i].text));
        buffer_printf(out, " %" PRIu64 "\n", folding.lines[i].count);
    }
    return buffer_status(out);
}
