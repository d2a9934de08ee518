/*
 * A library for LD_PRELOAD that lets software events stand in for hardware, and a few CPUs for
 * many. The system calls and descriptors stay real.
 *
 *   SHIM_PMU_MAP="4:0x406f=1:2,0:1=1:0"   opens type:config on the left as that on the right
 *   SHIM_PMU_FOLD=1                       opens CPU n on CPU n modulo the real number of CPUs
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void event_map(struct perf_event_attr *attr)
{
    for (char *next = getenv("SHIM_PMU_MAP"); next && *next;) {
        unsigned long long numbers[4];
        for (int i = 0; i < 4; i++) {
            numbers[i] = strtoull(next, &next, 0);
            next += *next != '\0';
        }
        if (attr->type == numbers[0] && attr->config == numbers[1]) {
            attr->type = numbers[2];
            attr->config = numbers[3];
            return;
        }
    }
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
__attribute__((visibility("default"))) long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);

    struct perf_event_attr attr;
    if (number == SYS_perf_event_open) {
        attr = *(struct perf_event_attr *)arguments[0]; // NOLINT(performance-no-int-to-ptr)
        event_map(&attr);
        arguments[0] = (long)&attr;
        if (getenv("SHIM_PMU_FOLD") && (int)arguments[2] > 0)
            arguments[2] = (int)arguments[2] % sysconf(_SC_NPROCESSORS_ONLN);
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}
