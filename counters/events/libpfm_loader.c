#include "counters/events/libpfm_loader.h"

#include <dlfcn.h>
#include <stdbool.h>

#define LIBRARY "libpfm.so.4"

/* NULL if it is not loaded. The loader's own count stays at one, so we need keep no handle. */
static void *find_loaded(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    return library;
}

#define BIND(calls, library, name) ((calls)->name = dlsym(library, "pfm_" #name))

int libpfm_load(struct libpfm *out, struct error *err)
{
    void *library = find_loaded();
    if (!library)
        library = dlopen(LIBRARY, RTLD_NOW);
    bool is_whole = library && BIND(out, library, initialize) && BIND(out, library, get_pmu_info) &&
                    BIND(out, library, get_event_next) && BIND(out, library, get_event_info) &&
                    BIND(out, library, get_event_attr_info) &&
                    BIND(out, library, get_os_event_encoding) && BIND(out, library, strerror);
    if (is_whole)
        return 0;
    const char *cause = dlerror();
    return error_set(err, -ENOENT,
                     "cannot load libpfm4, which knows the events' names: %s; "
                     "install the package libpfm4",
                     cause ? cause : LIBRARY);
}

void libpfm_unload(void)
{
    void *library = find_loaded();
    if (!library)
        return;
    __typeof__(pfm_terminate) *terminate = dlsym(library, "pfm_terminate");
    if (terminate)
        terminate();
    dlclose(library);
}
