# The manual, and the Debian package: what `cmake --install` puts in /usr, and what stage.cmake adds.

install(FILES ../README.md DESTINATION share/doc/perfgauge)
install(DIRECTORY ../docs DESTINATION share/doc/perfgauge FILES_MATCHING PATTERN *.md PATTERN *.png)

if(CMAKE_VERSION VERSION_LESS 3.19)
    message(STATUS "The Debian package is left out: it needs CMake 3.19")
    return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ^${PROJECT_SOURCE_DIR}/build/)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/stage.cmake)
set(CPACK_PERFGAUGE_STRIP ${CMAKE_STRIP})
set(CPACK_PERFGAUGE_TRIPLET ${CMAKE_LIBRARY_ARCHITECTURE})

set(CPACK_PACKAGE_CONTACT "The perfgauge project <perfgauge@example.org>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "hardware counters and hot functions of a node and its jobs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
An agent that reports each minute what a node's CPUs and memory did, which
jobs did it and in which functions. It sends that to Ganglia, statsd or
Prometheus, keeps a history of fixed size, and tells when a workload has become
slower.

Installing it starts nothing. Restart gmond, or enable perfgauge.service.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libpfm4) # loaded at run time, which dpkg-shlibdeps cannot see
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ganglia-monitor)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
