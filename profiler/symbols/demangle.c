#include "profiler/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#undef ARRAY_SIZE /* libiberty has its own */
#include "base/macros.h"
#include "base/text.h"

enum {
    MAX_MANGLED = 1024, /* libiberty's own limit, which bounds the stack that it takes */
    CPU_LIMIT_NS = 10 * 1000 * 1000,
};

typedef int demangler_fn(const char *name, int options, demangle_callbackref emit, void *context);

/* Back-references let a short name stand for an endless one, so we need a way out in mid-name. */
struct attempt {
    char *text;
    size_t size;
    size_t used;
    sigjmp_buf escape;
};

static void emit(const char *piece, size_t size, void *context)
{
    struct attempt *attempt = context;
    if (size == 0) /* for an empty identifier, `piece` is NULL */
        return;
    if (size >= attempt->size - attempt->used)
        siglongjmp(attempt->escape, 1);
    memcpy(attempt->text + attempt->used, piece, size);
    attempt->used += size;
    attempt->text[attempt->used] = '\0';
}

static void on_timeout(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    if (info->si_code == SI_TIMER)
        siglongjmp(((struct attempt *)info->si_value.sival_ptr)->escape, 1);
}

static bool watchdog_create(struct attempt *attempt, timer_t *out)
{
    struct sigaction action = {.sa_sigaction = on_timeout, .sa_flags = SA_SIGINFO | SA_NODEFER};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGVTALRM,
                             .sigev_value.sival_ptr = attempt,
                             ._sigev_un._tid = gettid()};
    return sigaction(SIGVTALRM, &action, NULL) == 0 &&
           timer_create(CLOCK_THREAD_CPUTIME_ID, &event, out) == 0;
}

static bool run_bounded(demangler_fn *demangler, int options, const char *name, char *out,
                        size_t size)
{
    struct attempt attempt = {.text = out, .size = size};
    timer_t watchdog;
    if (!watchdog_create(&attempt, &watchdog))
        return false;
    volatile bool is_done = false;
    if (sigsetjmp(attempt.escape, 0) == 0) {
        timer_settime(watchdog, 0, &(struct itimerspec){.it_value.tv_nsec = CPU_LIMIT_NS}, NULL);
        is_done = demangler(name, options, emit, &attempt) && attempt.used > 0;
    }
    timer_delete(watchdog);
    return is_done;
}

static bool looks_like_rust(const char *name)
{
    return text_starts_with(name, "_R") || (text_starts_with(name, "_ZN") && strstr(name, "17h"));
}

static bool demangle_fortran(const char *name, char *out, size_t size)
{
    const char *mark = text_starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    if (!mark || mark == name + 2 || !mark[5])
        return false;
    return (size_t)snprintf(out, size, "%.*s::%s", (int)(mark - name - 2), name + 2, mark + 5) <
           size;
}

static bool demangle_bare(const char *name, char *out, size_t size)
{
    /* Rust first, because its older names are valid C++ names too. */
    if (looks_like_rust(name) && run_bounded(rust_demangle_callback, 0, name, out, size))
        return true;
    if (!text_starts_with(name, "_Z"))
        return demangle_fortran(name, out, size);
    /* The parameters tell overloads apart. */
    return run_bounded(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, name,
                       out, size);
}

bool demangle(const char *name, char *out, size_t size)
{
    char bare[MAX_MANGLED + 1];
    size_t length = strcspn(name, "@");
    if (name[0] != '_' || length > MAX_MANGLED)
        return false;
    text_copy(bare, length + 1, name);
    if (!demangle_bare(bare, out, size))
        return false;
    size_t used = strlen(out);
    return text_copy(out + used, size - used, name + length);
}
