#include <math.h>
#include <string.h>

#include "cli/diff/summary.h"
#include "reports/exports.h"

/* The lines of one side, which are in the order of their stacks' bytes. */
struct lines {
    struct buffer text;
    char *next;
    const char *stack; /* NULL past the last */
    double weight;
};

static void lines_deinit_at_exit(struct lines (*lines)[SIDES])
{
    buffer_deinit(&(*lines)[BEFORE].text);
    buffer_deinit(&(*lines)[AFTER].text);
}

static void lines_advance(struct lines *lines)
{
    char *line = strsep(&lines->next, "\n");
    char *space = line ? strrchr(line, ' ') : NULL;
    lines->stack = space ? line : NULL;
    if (space) {
        *space = '\0';
        lines->weight = strtod(space + 1, NULL);
    }
}

static int lines_order(const struct lines lines[SIDES])
{
    if (!lines[BEFORE].stack || !lines[AFTER].stack)
        return lines[BEFORE].stack ? -1 : 1;
    return strcmp(lines[BEFORE].stack, lines[AFTER].stack);
}

int diff_fold(const struct terms *terms, const struct comparison *comparison, struct buffer *out)
{
    CLEANUP(lines_deinit) struct lines lines[SIDES] = {0};
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct export_subject subject = {comparison->profiles[side], .is_by_weight = true};
        int status = export_write(EXPORT_FOLDED, &subject, &lines[side].text);
        if (status < 0)
            return status;
        lines[side].next = lines[side].text.data;
        lines_advance(&lines[side]);
    }
    double unit = terms->is_time ? 1e-6 : 1;
    while (lines[BEFORE].stack || lines[AFTER].stack) {
        int order = lines_order(lines);
        const bool has_stack[SIDES] = {order <= 0, order >= 0};
        buffer_append_text(out, lines[has_stack[BEFORE] ? BEFORE : AFTER].stack);
        for (enum side side = BEFORE; side < SIDES; side++) {
            double amount = lines[side].weight * terms->order.sides[side].scale;
            buffer_printf(out, " %.0f", has_stack[side] ? round(amount / unit) : 0);
            if (has_stack[side])
                lines_advance(&lines[side]);
        }
        buffer_append_text(out, "\n");
    }
    return buffer_status(out);
}
