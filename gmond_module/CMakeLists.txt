# gmond brings libganglia, APR and libconfuse with it, so the module needs only their headers.
function(gmond_headers name header suffix package)
    find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${suffix})
    if(NOT ${name}_INCLUDE_DIR)
        message(FATAL_ERROR "${header} is missing: install ${package}, or run scripts/deps")
    endif()
    target_include_directories(gmond_headers SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

add_library(gmond_headers INTERFACE)
gmond_headers(ganglia gm_metric.h ganglia libganglia1-dev)
gmond_headers(apr apr_pools.h "apr-1.0;apr-1" libapr1-dev)
gmond_headers(tirpc rpc/xdr.h tirpc libtirpc-dev)
gmond_headers(confuse confuse.h "" libconfuse-dev)

perfgauge_component(gmond_module USES base host model LIBS gmond_headers ${CMAKE_DL_LIBS}
                    EXCLUDE module.c)

add_library(modperfgauge MODULE module.c)
target_compile_options(modperfgauge PRIVATE "${PERFGAUGE_FORTIFY}")
target_link_libraries(modperfgauge PRIVATE gmond_module)
# nodelete: gmond unloads its modules while it still holds pointers into them.
target_link_options(modperfgauge PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
set_target_properties(modperfgauge PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ganglia)
install(TARGETS modperfgauge LIBRARY DESTINATION lib/ganglia)
