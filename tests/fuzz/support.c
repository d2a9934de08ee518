#include <check.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/text.h"
#include "host/file.h"
#include "tests/fuzz/fuzz.h"

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "fuzz: %s:%d: not true: %s\n", file, line, what);
    abort();
}

char *fuzz_text(struct cursor input)
{
    char *text = strndup(input.left ? (const char *)input.next : "", input.left);
    require(text);
    return text;
}

struct cursor fuzz_until(struct cursor *input, char mark)
{
    const uint8_t *end = input->left ? memchr(input->next, mark, input->left) : NULL;
    struct cursor part = cursor_over(input->next, end ? (size_t)(end - input->next) : input->left);
    cursor_bytes(input, part.left + (end != NULL));
    return part;
}

struct cursor fuzz_piece(struct cursor *input)
{
    size_t size = cursor_u16(input);
    struct cursor piece = cursor_over(input->next, MIN(size, input->left));
    cursor_bytes(input, piece.left);
    return piece;
}

void fuzz_put_piece(struct buffer *out, const void *bytes, size_t size)
{
    require(size <= UINT16_MAX);
    buffer_append(out, &(uint16_t){(uint16_t)size}, 2);
    buffer_append(out, bytes, size);
}

void fuzz_write(const char *path, struct cursor content)
{
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    CLEANUP(close) int fd = open(path, flags, 0644);
    if (fd < 0 && file_make_parents(path) == 0)
        fd = open(path, flags, 0644);
    require(write(fd, content.next, content.left) == (ssize_t)content.left);
}

void fuzz_write_text(const char *path, const char *text)
{
    fuzz_write(path, cursor_over(text, strlen(text)));
}

int fuzz_memory_file(struct cursor content)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    require(pwrite(fd, content.next, content.left, 0) == (ssize_t)content.left);
    return fd;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): others chose the names
/* The unit tests' fixtures make the seeds. These two let them do so outside Check's runner. */
void _mark_point(UNUSED const char *file, UNUSED int line)
{
}

void _ck_assert_failed(const char *file, int line, const char *expr, UNUSED const char *msg, ...)
{
    fuzz_fail(file, line, expr);
}

int __real_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...);
int __wrap_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline);

/* On a busy machine the profiler would leave a slow reader behind, which looks like a leak. */
int __wrap_sem_clockwait(sem_t *semaphore, UNUSED clockid_t clock,
                         UNUSED const struct timespec *deadline)
{
    return sem_wait(semaphore);
}

int __wrap_open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    char prefix[32], other[256];
    int length = snprintf(prefix, sizeof prefix, "/proc/%d/", FUZZ_PID);
    if (!text_starts_with(path, prefix))
        return __real_open64(path, flags, mode);
    snprintf(other, sizeof other, "process/%s", path + length);
    return __real_open64(other, flags, mode);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The first loop does not rest on the product's own idea of printable. */
bool is_printable(const char *text)
{
    bool is_ascii = true;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            return false;
        is_ascii &= *at < 0x80;
    }
    if (is_ascii)
        return true;
    CLEANUP(free) char *copy = strdup(text);
    text_make_printable(copy);
    return strcmp(copy, text) == 0;
}

struct profile *fuzz_profile(void)
{
    static const struct frame stacks[][4] = {
        {{"main", "app"}, {"ns::Solver<int>::step(double)", "libm.so.6"}, {"read", BINARY_KERNEL}},
        {{"load", BINARY_LABEL}, {"too deep", BINARY_CUT_OFF}, {FRAME_UNKNOWN, "app"}},
        {{"main", "app"}, {"futex_wait", BINARY_KERNEL}, {"sleeping", BINARY_STATE}},
        {{"[GC]", BINARY_JVM}, {"org.A.run", BINARY_JAVA}, {"byte[]", BINARY_ALLOCATED}},
    };
    struct profile *profile = profile_create();
    require(profile);
    profile_set_event(profile, &(struct sampled_event){"cpu-clock", true});
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
        int stack = PROFILE_NO_CALLER;
        for (const struct frame *frame = stacks[i]; frame->function; frame++)
            stack = profile_stack(profile, stack, *frame);
        profile_add_portion(profile, (struct portion){RUN_SYSTEM + i % 2, stack, {i + 1, 1000}});
    }
    profile_add_build(profile, &(struct build){RUN_FIRST_JOB, "/bin/app", "00ff", .samples = 3});
    return profile;
}

static bool is_name(const char *text)
{
    return strlen(text) <= PROFILE_MAX_NAME && is_printable(text);
}

void profile_require_sound(const struct profile *profile)
{
    struct tally sum = {0};
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        require(is_name(frame.function) && is_name(frame.binary));
        int caller = profile_stack_caller(profile, stack);
        require(caller >= PROFILE_NO_CALLER && caller < stack);
        struct tally tally = profile_stack_tally(profile, stack);
        require(!__builtin_add_overflow(sum.samples, tally.samples, &sum.samples));
        require(!__builtin_add_overflow(sum.weight, tally.weight, &sum.weight));
    }
    require(sum.samples == profile_total(profile).samples);
    require(sum.weight == profile_total(profile).weight);
    for (int number = 0; number < profile_build_count(profile); number++) {
        struct build build = profile_build(profile, number);
        require(is_name(build.path) && is_name(build.build_id));
    }
    require(is_printable(profile_event(profile)->name));
}
