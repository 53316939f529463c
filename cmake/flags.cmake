# How our own code is compiled, and what a program that uses the library must be compiled with.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    message(FATAL_ERROR "Rookery needs Linux, and GCC or Clang")
endif()

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
    endif()
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS ON)

# Without probes, a large frame can step over a stack's guard and into another process's frames.
set(ROOKERY_USAGE_CFLAGS -fstack-clash-protection)
if(CMAKE_C_COMPILER_ID MATCHES "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 18
   AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(ROOKERY_USAGE_CFLAGS "") # it has no probes for this processor, and warns
endif()
# The unwinder needs the index of frames. Compilers ask for it by default, but musl-gcc does not.
set(ROOKERY_USAGE_LDFLAGS -pthread -Wl,--eh-frame-hdr)
if(ROOKERY_SANITIZE)
    list(APPEND ROOKERY_USAGE_CFLAGS -fsanitize=${ROOKERY_SANITIZE} -fno-sanitize-recover=all
         -fno-omit-frame-pointer)
    list(APPEND ROOKERY_USAGE_LDFLAGS -fsanitize=${ROOKERY_SANITIZE})
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        set(ROOKERY_WERROR OFF) # its instrumentation gives rise to false warnings
    endif()
endif()

# Gives one of our own targets the project's warnings and definitions.
function(rookery_compile target)
    set(warnings -Wall -Wextra -Wshadow -Wconversion -Wundef -Wformat=2 -Wwrite-strings -Wvla
        -Wpointer-arith -Wimplicit-fallthrough
        -Wno-missing-field-initializers # structs here are valid when zeroed
        $<$<BOOL:${ROOKERY_WERROR}>:-Werror>)
    target_compile_options(${target} PRIVATE
        ${ROOKERY_USAGE_CFLAGS} -pthread
        "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
        "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-Wold-style-definition>"
        $<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>
        $<$<NOT:$<BOOL:$<CONFIG>>>:-O2> # a parent project that chose no kind of build
        -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
endfunction()

# Sets `result` to the files that match the patterns. Both are relative to the project's root.
function(rookery_glob result)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB files LIST_DIRECTORIES false RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${ARGN})
    set(${result} ${files} PARENT_SCOPE)
endfunction()

# Sets `result` to the C and assembly files in `folder`, at any depth.
function(rookery_sources_under result folder)
    file(GLOB_RECURSE files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
        ${PROJECT_SOURCE_DIR}/${folder}/*.c ${PROJECT_SOURCE_DIR}/${folder}/*.S)
    set(${result} ${files} PARENT_SCOPE)
endfunction()
