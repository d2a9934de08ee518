# Language, warnings and hardening for everything in the tree.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Parts of the tree are linked into gmond, which exports plain names such as `hash_create`.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

add_library(perfgauge_flags INTERFACE)
target_include_directories(perfgauge_flags INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(perfgauge_flags INTERFACE
    _GNU_SOURCE _FILE_OFFSET_BITS=64 PERFGAUGE_VERSION="${PROJECT_VERSION}")
target_compile_options(perfgauge_flags INTERFACE
    -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes
    -Wmissing-prototypes -Wconversion -Wno-sign-conversion -Wimplicit-fallthrough
    -fstack-protector-strong -ffunction-sections -fdata-sections
    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
    # Unlike GCC, it warns of the zeros that a nested initialiser leaves out.
    $<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>
    $<$<BOOL:${PERFGAUGE_WERROR}>:-Werror>)
target_link_options(perfgauge_flags INTERFACE
    LINKER:--as-needed LINKER:--gc-sections LINKER:-z,relro LINKER:-z,now)

set(PERFGAUGE_FORTIFY "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
set(PERFGAUGE_SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
if(PERFGAUGE_LIBFUZZER)
    list(APPEND PERFGAUGE_SANITIZERS -fsanitize=fuzzer-no-link)
endif()
