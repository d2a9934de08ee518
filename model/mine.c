#include "model/mine.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "model/class.h"
#include "model/frame.h"
#include "model/profile_tables.h"
#include "model/ranking.h"

enum {
    LISTED_NAMES = 4,
};

static int prefix_add(struct mine *mine, const char *text, struct error *err)
{
    const char *star = strchr(text, '*');
    if (!text[0] || star == text)
        return error_set(err, -EINVAL,
                         "a prefix is empty; give a package, class, namespace or binary");
    if (star && star[1] && star[-1] != '(')
        return error_set(err, -EINVAL, "\"%.80s\" is no prefix: a * can only be at the end", text);
    if (strlen(text) >= MINE_PREFIX_SIZE || mine->count == MINE_MAX_PREFIXES)
        return error_set(err, -EINVAL, "there can be %d prefixes, of %d bytes each",
                         MINE_MAX_PREFIXES, MINE_PREFIX_SIZE - 1);
    CLEANUP(free) char *copy = strdup(text);
    char **slot = copy ? ARRAY_PUSH(mine->prefixes, mine->count) : NULL;
    if (!slot)
        return error_no_memory(err);
    text_make_printable(copy);
    *slot = TAKE(copy);
    return 0;
}

int mine_add(struct mine *mine, const char *list, struct error *err)
{
    CLEANUP(free) char *copy = strdup(list);
    int status = copy ? 0 : error_no_memory(err);
    for (char *rest = copy; rest && status == 0;)
        status = prefix_add(mine, text_trim(strsep(&rest, ",")), err);
    return status;
}

void mine_deinit(struct mine *mine)
{
    while (mine->count > 0)
        free(mine->prefixes[--mine->count]);
    free((void *)TAKE(mine->prefixes));
}

/* What follows the prefix in the name, or NULL. A slash stands for a dot too. */
static const char *prefix_skip(const char *name, const char *prefix)
{
    for (; *prefix && strcmp(prefix, "*") != 0; prefix++, name++)
        if (*name != *prefix && (*name != '.' || *prefix != '/'))
            return NULL;
    return name;
}

/* "libfoo" is libfoo.so.1 and libfoo-2.so, but not libfoobar.so. */
static bool binary_fits(const char *binary, const char *prefix)
{
    bool is_path = prefix[0] == '/' || text_starts_with(prefix, "./") || strstr(prefix, "../");
    prefix = is_path ? strrchr(prefix, '/') + 1 : prefix;
    const char *rest = prefix[0] ? prefix_skip(binary, prefix) : NULL;
    return rest && (!rest[0] || text_ends_with(prefix, "*") || text_starts_with(rest, ".so") ||
                    (strchr(".-", rest[0]) && isdigit((unsigned char)rest[1])));
}

/* A program called "pipe" must not own the kernel's pipe_write, so there only whole words fit. */
static bool function_fits(const char *function, const char *prefix, bool needs_whole_word)
{
    const char *rest = prefix_skip(function, prefix);
    return rest && (!needs_whole_word || !isalnum((unsigned char)prefix[strlen(prefix) - 1]) ||
                    (!isalnum((unsigned char)*rest) && *rest != '_'));
}

static uint32_t prefixes_fitting(const struct mine *mine, struct frame frame)
{
    if (!frame_is_code(frame))
        return 0;
    struct bare_name name;
    frame_bare_name(frame, &name);
    bool is_runtime = frame_is_runtime(frame);
    /* "void f<int>()" is not in a namespace that starts with "v". */
    bool has_no_type = !strchr(frame.function, ' ');
    uint32_t bits = 0;
    for (size_t i = 0; i < mine->count; i++) {
        const char *prefix = mine->prefixes[i];
        bool fits = function_fits(name.text, prefix, is_runtime) ||
                    ((has_no_type || strpbrk(prefix, " (<")) &&
                     function_fits(frame.function, prefix, is_runtime)) ||
                    binary_fits(frame.binary, prefix);
        bits |= (uint32_t)fits << i;
    }
    return bits;
}

/* What is known of one stack of the old profile. */
struct verdict {
    int owner;       /* the stack that ends in the user's last frame, or PROFILE_NO_CALLER */
    int base;        /* the one that ends in its label or its cut, or PROFILE_NO_CALLER */
    bool is_cut_off; /* the user's frame could be among those that are missing */
    bool is_needed;  /* it is in the new profile */
};

/* Without stack copies, nothing marks a stack as cut off: user code just has no callers. */
static bool has_callers(const struct profile *profile)
{
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        struct frame frame = profile_stack_frame(profile, stack);
        if (caller != PROFILE_NO_CALLER && frame_is_code(frame) && !frame_is_kernel(frame) &&
            frame_is_code(profile_stack_frame(profile, caller)))
            return true;
    }
    return false;
}

/* How async-profiler and perf begin a stack that they could not follow to its end. */
static bool is_foreign_cut(struct frame root)
{
    static const char *const marks[] = {"[unknown", "[not_walkable", "[truncated]", "[break_"};
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (text_starts_with(root.function, marks[i]))
            return strcmp(root.binary, FRAME_UNKNOWN) == 0;
    return false;
}

static void verdicts_fill(const struct profile *profile, const uint32_t *fitting,
                          struct verdict *verdicts)
{
    struct verdict root = {PROFILE_NO_CALLER, PROFILE_NO_CALLER, !has_callers(profile), false};
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        const struct stack_key *key = stack_key_of(profile, stack);
        struct frame frame = profile_frame_at(profile, key->frame);
        struct verdict verdict = key->caller == PROFILE_NO_CALLER ? root : verdicts[key->caller];
        if (frame_is_cut_off(frame))
            verdict = (struct verdict){PROFILE_NO_CALLER, stack, true, false};
        else if (frame_is_label(frame))
            verdict.base = stack;
        else if (fitting[key->frame] || !frame.binary[0]) /* overflow, and hidden samples */
            verdict.owner = stack;
        else if (frame_is_jvm_role(frame))
            verdict.is_cut_off = false;
        else if (key->caller == PROFILE_NO_CALLER && is_foreign_cut(frame))
            verdict.is_cut_off = true;
        verdicts[stack] = verdict;
    }
}

static int kept_stack(const struct verdict *verdict)
{
    return verdict->owner == PROFILE_NO_CALLER ? verdict->base : verdict->owner;
}

static void needs_mark(const struct profile *profile, struct verdict *verdicts)
{
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        bool has_samples = profile_stack_tally(profile, stack).samples > 0;
        int at = has_samples ? kept_stack(&verdicts[stack]) : PROFILE_NO_CALLER;
        for (; at != PROFILE_NO_CALLER && !verdicts[at].is_needed;
             at = profile_stack_caller(profile, at))
            verdicts[at].is_needed = true;
    }
}

static int copy_of(const int *copies, int stack)
{
    return stack == PROFILE_NO_CALLER ? stack : copies[stack];
}

/* The stack of `into` that takes the samples of one whose leaf was `leaf`. */
static int target_make(struct profile *into, const struct verdict *verdict, const int *copies,
                       struct frame leaf)
{
    int target = copy_of(copies, kept_stack(verdict));
    struct frame rest = {verdict->is_cut_off ? FRAME_MAYBE_MINE : FRAME_NOT_MINE, BINARY_OTHER};
    if (verdict->owner == PROFILE_NO_CALLER)
        target = profile_stack(into, target, rest);
    return frame_is_topping(leaf) ? profile_stack(into, target, leaf) : target;
}

struct profile *profile_of_mine(const struct profile *profile, const struct mine *mine,
                                uint32_t *matched)
{
    size_t count = (size_t)profile_stack_count(profile);
    CLEANUP(profile_destroy) struct profile *own = profile_create_like(profile);
    CLEANUP(free) uint32_t *fitting = calloc(profile->frames.count, sizeof *fitting);
    CLEANUP(free) struct verdict *verdicts = calloc(count, sizeof *verdicts);
    CLEANUP(free) int *copies = calloc(count, sizeof *copies);
    CLEANUP(free) int *targets = calloc(count, sizeof *targets);
    if (!own || !fitting || !verdicts || !copies || !targets)
        return NULL;
    uint32_t all = 0;
    for (int frame = 0; frame < (int)profile->frames.count; frame++)
        all |= fitting[frame] = prefixes_fitting(mine, profile_frame_at(profile, frame));
    if (matched)
        *matched = all;
    verdicts_fill(profile, fitting, verdicts);
    needs_mark(profile, verdicts);
    for (int stack = 0; stack < (int)count; stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        if (verdicts[stack].is_needed)
            copies[stack] =
                profile_stack(own, copy_of(copies, profile_stack_caller(profile, stack)), frame);
        targets[stack] = profile_stack_tally(profile, stack).samples > 0
                             ? target_make(own, &verdicts[stack], copies, frame)
                             : PROFILE_NO_CALLER;
    }
    profile_add_moved(own, profile, targets);
    return TAKE(own);
}

/* Offers each scope of the name. One that has the prefix further in is what was meant. */
static void scopes_offer(struct suggestion *suggestion, char *name, char *inner, size_t size)
{
    const char *found = strstr(name, suggestion->wanted);
    if (found && found > name && strchr(".:", found[-1]) && !inner[0])
        text_copy(inner, MIN(size, (size_t)(found - name) + strlen(suggestion->wanted) + 1), name);
    for (size_t length = strlen(name); length > 0; length--) {
        if (name[length] && (!strchr(".:", name[length]) || name[length - 1] == ':'))
            continue;
        name[length] = '\0';
        suggestion_offer(suggestion, name);
    }
}

static struct hint hint_find(const struct profile *profile, const char *prefix)
{
    struct suggestion suggestion = {.wanted = prefix};
    char inner[sizeof suggestion.best] = "";
    for (int number = 0; number < (int)profile->frames.count; number++) {
        struct frame frame = profile_frame_at(profile, number);
        if (!frame_is_code(frame) || frame_is_runtime(frame))
            continue;
        struct bare_name name;
        frame_bare_name(frame, &name);
        scopes_offer(&suggestion, name.text, inner, sizeof inner);
        if (frame.binary[0] != '[')
            suggestion_offer(&suggestion, frame.binary);
    }
    if (inner[0])
        TEXT_COPY(suggestion.best, inner);
    return suggestion_hint(&suggestion);
}

static void hottest_list(const struct profile *profile, enum rank_by by, struct buffer *out)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, profile, by, SIZE_MAX);
    for (size_t i = 0, listed = 0; i < ranking.count && listed < LISTED_NAMES; i++) {
        struct frame frame = ranking.rows[i].frame;
        if (frame.function[0] == '[' || frame_is_runtime(frame))
            continue;
        buffer_printf(out, "%s%.60s", out->size ? ", " : "", frame.function);
        listed++;
    }
}

int mine_refuse(const struct profile *profile, const char *prefix, struct error *err)
{
    struct hint hint = hint_find(profile, prefix);
    CLEANUP(buffer_deinit) struct buffer names = {0};
    if (!hint.text[0]) {
        hottest_list(profile, RANK_BY_CODE_CLASS, &names);
        hottest_list(profile, RANK_BY_BINARY, &names);
    }
    if (!hint.text[0] && names.size == 0)
        hottest_list(profile, RANK_BY_FUNCTION, &names);
    return error_set(err, -ENODATA,
                     "no sampled class, function or binary starts with \"%.80s\"%s%s%s", prefix,
                     hint.text, names.size ? "; the samples are in " : "", buffer_text(&names));
}
