# The libraries that we link, each as the imported target lib::NAME.

find_package(Threads REQUIRED)

function(perfgauge_library name header package)
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${name})
    if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
        message(FATAL_ERROR "lib${name} is missing: install ${package}, or run scripts/deps")
    endif()
    add_library(lib::${name} UNKNOWN IMPORTED)
    set_target_properties(lib::${name} PROPERTIES
        IMPORTED_LOCATION ${${name}_LIBRARY}
        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

perfgauge_library(cap sys/capability.h libcap-dev)
perfgauge_library(confuse confuse.h libconfuse-dev)
perfgauge_library(event_core event2/event.h libevent-dev)
perfgauge_library(iberty libiberty/demangle.h libiberty-dev)
perfgauge_library(jansson jansson.h libjansson-dev)
perfgauge_library(lzma lzma.h liblzma-dev)
perfgauge_library(pfm perfmon/pfmlib.h libpfm4-dev)
perfgauge_library(seccomp seccomp.h libseccomp-dev)
perfgauge_library(sqlite3 sqlite3.h libsqlite3-dev)
perfgauge_library(z zlib.h zlib1g-dev)
perfgauge_library(zstd zstd.h libzstd-dev)

# libpfm4 is loaded at run time, and only for a moment: see counters/events/libpfm_loader.h.
add_library(lib::pfm_headers INTERFACE IMPORTED)
set_target_properties(lib::pfm_headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${pfm_INCLUDE_DIR})

if(BUILD_TESTING)
    find_package(PkgConfig)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(check QUIET IMPORTED_TARGET check)
    endif()
    if(NOT check_FOUND)
        message(WARNING "Check is missing, so the tests are left out: run scripts/deps to get it")
        set(BUILD_TESTING OFF)
    endif()
endif()
