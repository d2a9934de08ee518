# The program finds its data beside itself, so the build tree gets the layout of an installed one.

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM files CMakeLists.txt)
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/share/perfgauge)
foreach(file ${files})
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/perfgauge/${file} COPYONLY)
    get_filename_component(folder ${file} DIRECTORY)
    if(folder STREQUAL "slurm")
        install(PROGRAMS ${file} DESTINATION share/perfgauge/${folder})
    else()
        install(FILES ${file} DESTINATION share/perfgauge/${folder})
    endif()
endforeach()
