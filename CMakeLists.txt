cmake_minimum_required(VERSION 3.21)

file(STRINGS include/rookery/base.h version_lines REGEX "^#define RK_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
list(JOIN version . version)
project(rookery VERSION ${version} DESCRIPTION "Erlang's process model as a C library" LANGUAGES C ASM)

# Inside another project, the default is the core library and nothing else.
option(ROOKERY_PARTS "Build the optional parts whose libraries are installed" ${PROJECT_IS_TOP_LEVEL})
option(ROOKERY_PROGRAMS "Build the command, the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ROOKERY_TESTS "Offer the target `tests`" ${PROJECT_IS_TOP_LEVEL})
option(ROOKERY_INSTALL "Generate the rules that install and package" ${PROJECT_IS_TOP_LEVEL})
option(ROOKERY_WERROR "Treat warnings as errors, as CI and `make check` do" OFF)
set(ROOKERY_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/libraries.cmake)
include(cmake/programs.cmake)

# The core is all of src/ but the folders of the optional parts, which cmake/parts/ builds.
rookery_sources_under(core_sources src)
list(FILTER core_sources EXCLUDE REGEX "^src/(erlang|io/tls|pe/transport/mpi/module)/")
set_source_files_properties(src/pe/transport/mpi/load.c PROPERTIES COMPILE_DEFINITIONS
    "RK_BUILD_LIBDIR=\"${PROJECT_BINARY_DIR}/lib\";RK_INSTALL_LIBDIR=\"${CMAKE_INSTALL_FULL_LIBDIR}\"")
rookery_add_library(core DESCRIPTION "${PROJECT_DESCRIPTION}" SOURCES ${core_sources})

if(ROOKERY_PARTS)
    rookery_glob(parts cmake/parts/*.cmake)
    foreach(part IN LISTS parts)
        include(${part})
    endforeach()
endif()
if(ROOKERY_PROGRAMS)
    rookery_add_programs()
endif()
if(ROOKERY_TESTS)
    include(cmake/tests.cmake)
endif()
if(ROOKERY_INSTALL)
    include(cmake/install.cmake)
endif()
