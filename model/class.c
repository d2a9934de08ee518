#include "model/class.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/frame.h"
#include "model/label.h"
#include "model/profile_tables.h"

/* Perf maps have "long a.B.c(int)" or "La/B;::c", and async-profiler has "a/B.c". */
static void java_respell(char *name)
{
    name[strcspn(name, "(")] = '\0';
    const char *space = strrchr(name, ' ');
    if (space)
        text_cut(name, space + 1);
    char *end = strstr(name, ";::") ?: strstr(name, ":::");
    if (end && name[0] == 'L') {
        text_cut(end + 1, end + strlen(";::"));
        *end = '.';
        text_cut(name, name + 1);
    }
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

/* A lambda, an anonymous class and a generated one count as the class that holds them. */
static size_t java_class_length(const char *name)
{
    const char *method = strrchr(name, '.');
    for (const char *at = name + 1; method && at < method; at++) {
        bool is_nameless = *at == '$' && at[-1] != '.' && (at[1] == '$' || at + 1 == method);
        if (is_nameless || (strchr("$.", *at) && isdigit((unsigned char)at[1])))
            return (size_t)(at - name);
    }
    return method ? (size_t)(method - name) : 0;
}

/* Perf maps and folded files do not say what language a frame is in. */
static bool looks_like_java(const char *name, size_t class_length)
{
    const char *dot = memrchr(name, '.', class_length);
    return class_length > 0 && !strpbrk(name, ":*[") && !strstr(name, "._omp_fn") &&
           isupper((unsigned char)(dot ? dot[1] : name[0]));
}

static bool java_read(struct frame frame, struct bare_name *out)
{
    bool is_told = strcmp(frame.binary, BINARY_JAVA) == 0;
    if (frame.binary[0] != '[' || frame_is_kernel(frame))
        return false;
    if (!is_told)
        java_respell(out->text);
    out->class_length = java_class_length(out->text);
    return is_told || looks_like_java(out->text, out->class_length);
}

/* gfortran has "__m_MOD_p", Intel's compilers "m_mp_p_", and flang "_QMmPp". */
static void fortran_respell(char *name)
{
    char *mark;
    if (text_starts_with(name, "__") && (mark = strstr(name, "_MOD_"))) {
        text_cut(mark + 2, mark + strlen("_MOD_"));
        mark[0] = mark[1] = ':';
        text_cut(name, name + 2);
    } else if (text_ends_with(name, "_") && (mark = strstr(name, "_mp_")) && mark > name) {
        text_cut(mark + 2, mark + strlen("_mp_"));
        mark[0] = mark[1] = ':';
    } else if (text_starts_with(name, "_QM") && (mark = strpbrk(name + 3, "PFS"))) {
        memmove(name, name + 3, (size_t)(mark - name - 3));
        text_cut(mark - 1, mark + 1);
        mark[-3] = mark[-2] = ':';
    }
}

/* Where the first of `marks` is in the name, or its length. */
static size_t length_before(const char *name, const char *const *marks, size_t count)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < count; i++) {
        const char *mark = strstr(name, marks[i]);
        length = mark ? MIN(length, (size_t)(mark - name)) : length;
    }
    return length;
}

static size_t native_class_length(const char *name)
{
    /* A lambda or closure belongs to the class of the function that holds it. */
    static const char *const lambdas[] = {"::{", "::$_", "::'lambda"};
    size_t length = length_before(name, lambdas, ARRAY_SIZE(lambdas));
    /* The type of a conversion has scopes of its own. */
    const char *conversion = strstr(name, "operator ");
    if (conversion)
        length = MIN(length, (size_t)(conversion - name));
    for (; length >= 2; length--)
        if (name[length - 1] == ':' && name[length - 2] == ':')
            return length - 2;
    const char *receiver_end = strstr(name, ").");
    return receiver_end ? (size_t)(receiver_end - name) + 1 : 0; /* Go's "main.(*T).f" */
}

static void native_read(struct bare_name *out)
{
    static const char *const leads[] = {" thunk to ", "&mut ", "&"};
    char *name = out->text;
    fortran_respell(name);
    label_strip(name);
    for (size_t i = 0; i < ARRAY_SIZE(leads); i++) {
        const char *lead = strstr(name, leads[i]);
        if (lead && (lead == name || *lead == ' '))
            text_cut(name, lead + strlen(leads[i]));
    }
    out->class_length = native_class_length(name);
}

/* Python's perf map has "py::Class.method:/path/file.py". */
static void python_read(struct bare_name *out)
{
    text_cut(out->text, out->text + strlen("py::"));
    out->text[strcspn(out->text, ":")] = '\0';
    const char *end = strstr(out->text, ".<locals>");
    const char *dot = memrchr(out->text, '.', end ? (size_t)(end - out->text) : strlen(out->text));
    out->class_length = dot ? (size_t)(dot - out->text) : 0;
}

void frame_bare_name(struct frame frame, struct bare_name *out)
{
    bool is_method = strcmp(frame.binary, BINARY_JAVA) == 0;
    size_t length = is_method ? strlen(frame.function) : function_stem_length(frame.function);
    size_t size = MIN(length + 1, sizeof out->text);
    text_copy(out->text, size, frame.function);
    out->is_java = java_read(frame, out);
    if (out->is_java)
        return;
    text_copy(out->text, size, frame.function);
    if (text_starts_with(out->text, "py::"))
        python_read(out);
    else
        native_read(out);
}

struct class_frame {
    bool is_known;
    bool takes_callees; /* those that are not Java */
    int number;         /* in the new profile */
};

static struct class_frame class_find(struct profile *into, struct frame frame)
{
    struct bare_name name;
    name.is_java = false;
    if (frame_is_code(frame) && frame.function[0] != '[') {
        frame_bare_name(frame, &name);
        name.text[name.class_length] = '\0';
        frame = (struct frame){name.class_length ? name.text : CLASS_NONE,
                               name.is_java ? BINARY_JAVA : frame.binary};
    }
    return (struct class_frame){true, name.is_java || frame_is_jvm_role(frame),
                                profile_frame(into, frame, true)};
}

struct profile *profile_of_classes(const struct profile *profile)
{
    size_t count = (size_t)profile_stack_count(profile);
    CLEANUP(profile_destroy) struct profile *own = profile_create_like(profile);
    CLEANUP(free) struct class_frame *classes = calloc(profile->frames.count, sizeof *classes);
    CLEANUP(free) int *copies = calloc(count, sizeof *copies);
    CLEANUP(free) bool *takes_callees = calloc(count, sizeof *takes_callees);
    if (!own || !classes || !copies || !takes_callees)
        return NULL;
    for (int stack = 0; stack < (int)count; stack++) {
        const struct stack_key *key = stack_key_of(profile, stack);
        struct frame frame = profile_frame_at(profile, key->frame);
        struct class_frame *class = &classes[key->frame];
        if (!class->is_known)
            *class = class_find(own, frame);
        bool has_caller = key->caller != PROFILE_NO_CALLER;
        int below = has_caller ? copies[key->caller] : PROFILE_NO_CALLER;
        bool is_taken = has_caller && takes_callees[key->caller] && !class->takes_callees &&
                        frame_is_code(frame);
        takes_callees[stack] = is_taken || class->takes_callees;
        int copy =
            is_taken ? below : profile_stack_row(own, (struct stack_key){below, class->number});
        copies[stack] = MAX(copy, 0);
    }
    profile_add_moved(own, profile, copies);
    return TAKE(own);
}
