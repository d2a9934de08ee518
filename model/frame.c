#include "model/frame.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
    RUST_HASH_DIGITS = 16
};

bool frame_is_label(struct frame frame)
{
    return strcmp(frame.binary, BINARY_LABEL) == 0;
}

bool frame_is_cut_off(struct frame frame)
{
    return strcmp(frame.binary, BINARY_CUT_OFF) == 0;
}

bool frame_is_topping(struct frame frame)
{
    return strcmp(frame.binary, BINARY_STATE) == 0 || strcmp(frame.binary, BINARY_ALLOCATED) == 0;
}

bool frame_is_code(struct frame frame)
{
    return frame.binary[0] != '[' ||
           (!frame_is_label(frame) && !frame_is_cut_off(frame) && !frame_is_topping(frame));
}

bool frame_is_overflow(struct frame frame)
{
    return !frame.binary[0] && strcmp(frame.function, FRAME_OVERFLOW) == 0;
}

/* A module goes by its name in brackets, so only the other words in brackets can be listed. */
bool frame_is_kernel(struct frame frame)
{
    static const char *const others[] = {
        "[anon]",     "[guest]",        BINARY_INLINED, BINARY_JIT,   "[unknown]",
        "[vdso]",     "[vdso32]",       "[heap]",       "[stack]",    "[vsyscall]",
        "[uprobes]",  "[sigpage]",      "[vectors]",    BINARY_LABEL, BINARY_CUT_OFF,
        BINARY_STATE, BINARY_ALLOCATED, BINARY_JAVA,    BINARY_JVM,   BINARY_OTHER};
    if (frame.binary[0] != '[' || !text_ends_with(frame.binary, "]"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (strcmp(frame.binary, others[i]) == 0)
            return false;
    return true;
}

/* Folded files keep the role's name, but not its binary. */
bool frame_is_jvm_role(struct frame frame)
{
    return frame.function[0] == '[' &&
           (strcmp(frame.function, "[GC]") == 0 || strcmp(frame.function, "[VM]") == 0 ||
            strcmp(frame.function, "[JIT compiler]") == 0);
}

static bool is_in_jdk(const char *method)
{
    static const char *const packages[] = {"java",  "javax",  "jdk",           "sun",
                                           "scala", "kotlin", "com.sun.crypto"};
    for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
        if (text_starts_with(method, packages[i]) && strspn(method + strlen(packages[i]), "./") > 0)
            return true;
    return false;
}

bool frame_is_runtime(struct frame frame)
{
    static const char *const prefixes[] = {
        "libc.so",     "libc-",     "libm.so",     "libm-",       "libmvec.",
        "libpthread",  "librt.",    "libdl.",      "ld-",         "libstdc++",
        "libc++",      "libgcc",    "libjemalloc", "libtcmalloc", "libmimalloc",
        "libgfortran", "libc.musl", "[vdso",       "libgomp",     "libjvm.so",
        "libjava.so",  "libjli.so", "libnio.so",   "libnet.so",   "libzip.so",
    };
    if (frame.binary[0] != 'l' && frame.binary[0] != '[')
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(frame.binary, prefixes[i]))
            return true;
    if (strcmp(frame.binary, BINARY_JVM) == 0)
        return !frame_is_jvm_role(frame);
    if (strcmp(frame.binary, BINARY_JAVA) == 0 || strcmp(frame.binary, BINARY_JIT) == 0 ||
        strcmp(frame.binary, BINARY_INLINED) == 0)
        return is_in_jdk(frame.function);
    return frame_is_kernel(frame);
}

size_t function_stem_length(const char *name)
{
    static const char *const marks[] = {".isra",  ".constprop",  ".part",    ".cold",   ".lto_priv",
                                        ".llvm.", ".localalias", ".__uniq.", " [clone "};
    size_t length = strlen(name);
    bool has_dot = strchr(name, '.');
    for (size_t i = 0; has_dot && i < ARRAY_SIZE(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        if (!mark || mark == name)
            continue;
        /* Java's "Table.partition" and Python's "str.part" are whole names. */
        const char *rest = mark + strlen(marks[i]);
        bool is_numbered = isdigit(rest[0]) || (rest[0] == '.' && rest[1] && !isupper(rest[1]));
        if (is_numbered || (!rest[0] && strcmp(marks[i], ".part") != 0))
            length = MIN(length, (size_t)(mark - name));
    }
    const size_t hash = strlen("::h") + RUST_HASH_DIGITS;
    if (length > hash && text_starts_with(name + length - hash, "::h") &&
        strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") >= RUST_HASH_DIGITS)
        length -= hash;
    return length;
}
