if(NOT PERFGAUGE_GMOND_MODULE)
    return()
endif()

# gmond brings libganglia, APR and libconfuse with it, so the module needs only their headers.
function(gmond_headers name header suffix package)
    find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${suffix})
    if(${name}_INCLUDE_DIR)
        target_include_directories(gmond_headers SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
    else()
        set(missing ${missing} ${package} PARENT_SCOPE)
    endif()
endfunction()

set(missing "")
add_library(gmond_headers INTERFACE)
gmond_headers(ganglia gm_metric.h ganglia libganglia1-dev)
gmond_headers(apr apr_pools.h "apr-1.0;apr-1" libapr1-dev)
gmond_headers(tirpc rpc/xdr.h tirpc libtirpc-dev)
gmond_headers(confuse confuse.h "" libconfuse-dev)

list(JOIN missing " " missing)
if(missing AND PERFGAUGE_GMOND_MODULE STREQUAL "AUTO")
    message(NOTICE "The gmond module is left out. To get it, install ${missing} and run cmake again")
    return()
elseif(missing)
    message(FATAL_ERROR "The gmond module lacks headers: install ${missing}, or run scripts/deps")
endif()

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
