# CPack runs this on the installed tree, before it packs that. It adds what lies outside the prefix
# or differs on Debian.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
    return()
endif()

set(root ${CPACK_TEMPORARY_DIRECTORY})
set(share ${root}/usr/share/perfgauge)
set(doc ${root}/usr/share/doc/perfgauge)
set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)

function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(copyright_write)
    execute_process(COMMAND dpkg-query --show [[--showformat=${source:Version}]] libiberty-dev
                    OUTPUT_VARIABLE libiberty_version COMMAND_ERROR_IS_FATAL ANY)
    file(READ ${CMAKE_CURRENT_LIST_DIR}/../LICENSE license)
    string(REGEX MATCH "Redistribution and use.*[^\n]" license "${license}")
    string(REPLACE "\n\n" "\n.\n" license " ${license}")
    string(REPLACE "\n" "\n " license "${license}")
    configure_file(${debian}/copyright.in ${doc}/copyright @ONLY)
endfunction()

function(library_move folder)
    file(READ ${root}/usr/lib/pkgconfig/perfgauge.pc text)
    string(REGEX REPLACE "^prefix=[^\n]*" "prefix=/usr" text "${text}")
    string(REPLACE "}/lib\n" "}/${folder}\n" text "${text}")
    file(REMOVE_RECURSE ${root}/usr/lib/pkgconfig)
    file(WRITE ${root}/usr/${folder}/pkgconfig/perfgauge.pc "${text}")
    file(RENAME ${root}/usr/lib/libperfgauge.a ${root}/usr/${folder}/libperfgauge.a)
endfunction()

if(NOT EXISTS ${root}/usr/lib/ganglia/modperfgauge.so)
    message(FATAL_ERROR "The package holds the gmond module, which this build left out: "
                        "run scripts/package, which installs its headers")
endif()

configure_file(${share}/perfgauge.conf ${root}/etc/perfgauge/perfgauge.conf COPYONLY)
configure_file(${share}/ganglia/perfgauge.conf ${root}/etc/perfgauge/gmond.conf COPYONLY)
file(COPY ${share}/systemd/ DESTINATION ${root}/usr/lib/systemd/system)
# The unit's sandbox does not let the agent make it.
file(MAKE_DIRECTORY ${root}/var/spool/perfgauge)

copyright_write()
configure_file(${debian}/changelog ${doc}/changelog COPYONLY)
file(GLOB pages ${root}/usr/share/man/man?/*)
run(gzip -9n ${doc}/changelog ${pages})
run(${CPACK_PERFGAUGE_STRIP} --strip-debug --remove-section=.comment --enable-deterministic-archives
    ${root}/usr/lib/libperfgauge.a ${root}/usr/bin/perfgauge ${root}/usr/lib/ganglia/modperfgauge.so)
library_move(lib/${CPACK_PERFGAUGE_TRIPLET})
# Whatever the umask is.
run(chmod -R u=rwX,go=rX,a-s ${root})
