# The libraries, and what the files in cmake/parts/ call to add optional ones.
#
# A *part* is a name for something that may be missing: outside libraries (rookery_find) or one of
# our own (rookery_add_library). A whole file of cmake/parts/ can be as short as this:
#
#   rookery_find(openssl "TLS" libssl libcrypto)
#   rookery_sources_under(sources src/io/tls)
#   rookery_add_library(tls DESCRIPTION "TLS for Rookery's sockets" SOURCES ${sources} NEEDS openssl)
#   rookery_programs(tests/io/test_tls examples/https NEED tls)
#
# Code that is given a part sees RK_HAVE_<PART> defined as 1.

find_package(PkgConfig QUIET)
if(PROJECT_IS_TOP_LEVEL)
    add_custom_target(libraries)
endif()

# rookery_find(PART FEATURE MODULE...)
# rookery_find(PART FEATURE HEADER file LIBRARY name)
# Makes PART of pkg-config modules, or of a library that has none; or says that FEATURE is off.
# -DROOKERY_WITH_<PART>=OFF turns it off too.
function(rookery_find part feature)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADER;LIBRARY" "")
    string(TOUPPER ${part} upper)
    option(ROOKERY_WITH_${upper} "Use ${part}, if it is installed" ON)
    if(NOT ROOKERY_WITH_${upper})
        message(STATUS "Rookery: ${feature}: off, as ROOKERY_WITH_${upper} asks")
        return()
    endif()
    if(arg_LIBRARY)
        set(wanted "lib${arg_LIBRARY} and ${arg_HEADER}")
        find_path(ROOKERY_${upper}_INCLUDE_DIRS ${arg_HEADER})
        find_library(ROOKERY_${upper}_LDFLAGS ${arg_LIBRARY})
        if(ROOKERY_${upper}_INCLUDE_DIRS AND ROOKERY_${upper}_LDFLAGS)
            set(ROOKERY_${upper}_FOUND TRUE)
        endif()
    else()
        list(JOIN ARGN " and " wanted)
        string(PREPEND wanted "pkg-config to find ")
        if(PKG_CONFIG_FOUND)
            pkg_check_modules(ROOKERY_${upper} QUIET ${ARGN})
        endif()
    endif()
    if(NOT ROOKERY_${upper}_FOUND)
        message(STATUS "Rookery: ${feature}: off, since it needs ${wanted}")
    elseif(NOT TARGET rookery-with-${part})
        add_library(rookery-with-${part} INTERFACE IMPORTED)
        set_target_properties(rookery-with-${part} PROPERTIES
            INTERFACE_INCLUDE_DIRECTORIES "${ROOKERY_${upper}_INCLUDE_DIRS}"
            INTERFACE_COMPILE_OPTIONS "${ROOKERY_${upper}_CFLAGS_OTHER}"
            INTERFACE_LINK_LIBRARIES "${ROOKERY_${upper}_LDFLAGS}")
    endif()
endfunction()

# rookery_have(RESULT PART...) sets RESULT to whether all the parts are there.
function(rookery_have result)
    set(${result} TRUE PARENT_SCOPE)
    foreach(part IN LISTS ARGN)
        if(NOT TARGET rookery-with-${part} AND NOT TARGET rookery-${part})
            set(${result} FALSE PARENT_SCOPE)
        endif()
    endforeach()
endfunction()

# Sets `result` to the target of one of our libraries. A suffix is a variety's ("", -bare or
# -checked), and then -static if it is not the shared library.
function(rookery_target result part suffix)
    if(part STREQUAL "core")
        set(${result} rookery${suffix} PARENT_SCOPE)
    else()
        set(${result} rookery-${part}${suffix} PARENT_SCOPE)
    endif()
endfunction()

# Compiles and links `target` with the parts, ours in the form that `suffix` names.
function(rookery_use target suffix)
    foreach(part IN LISTS ARGN)
        string(TOUPPER ${part} upper)
        target_compile_definitions(${target} PRIVATE RK_HAVE_${upper}=1)
        if(TARGET rookery-with-${part})
            # The installed package names the libraries, and so need not find them again.
            get_target_property(flags rookery-with-${part} INTERFACE_LINK_LIBRARIES)
            target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:rookery-with-${part}> ${flags})
        elseif(TARGET rookery-${part}-static OR part STREQUAL "core")
            rookery_target(library ${part} "${suffix}")
            target_link_libraries(${target} PUBLIC ${library})
        else() # a module
            add_dependencies(${target} rookery-${part})
        endif()
    endforeach()
endfunction()

# Compiles a library's sources once, for both its static and its shared form.
function(rookery_add_objects target variety)
    set(sources ${ARGN})
    if(variety STREQUAL "-bare") # of src/telemetry it has only these two
        list(FILTER sources EXCLUDE REGEX "^src/telemetry/")
        list(FILTER ARGN INCLUDE REGEX "^src/telemetry/(bare|labels)\\.c$")
        list(APPEND sources ${ARGN})
    endif()
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
    rookery_compile(${target})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${target} PRIVATE RK_IN_LIBRARY=1)
    target_compile_options(${target} PRIVATE
        "$<$<COMPILE_LANGUAGE:C>:-fno-semantic-interposition;-fno-plt;-fasynchronous-unwind-tables>")
    if(variety STREQUAL "-bare")
        target_compile_definitions(${target} PRIVATE RK_BARE=1)
    endif()
    if(variety STREQUAL "-checked")
        target_compile_definitions(${target} PRIVATE RK_CHECKED=1)
    else() # so that linters and editors see each file once
        set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
endfunction()

# Symbols are bound at load time: a lazy look-up would spill kilobytes on a process's stack.
function(rookery_link_shared target)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions,--as-needed,-z,now,-z,noexecstack)
    if(NOT ROOKERY_SANITIZE) # Clang leaves a sanitizer's runtime to the executable
        target_link_options(${target} PRIVATE LINKER:--no-undefined)
    endif()
endfunction()

# Writes PART.map, the linker's version script. cmake/symbols/PART-VERSION.txt lists the symbols that
# an earlier release added, and any other is this release's.
function(rookery_write_exports part)
    set(released "")
    rookery_glob(lists cmake/symbols/${part}-*.txt)
    foreach(list IN LISTS lists)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
        string(REGEX MATCH "-([0-9.]+)\\.txt$" _ ${list})
        file(STRINGS ${list} names)
        list(JOIN names ";\n    " names)
        string(APPEND released "ROOKERY_${CMAKE_MATCH_1} {\n    ${names};\n};\n")
    endforeach()
    configure_file(cmake/exports.map.in ${part}.map @ONLY)
endfunction()

# Makes `target`, and its public name: rookery-checked-static is also rookery::checked-static.
function(rookery_add_linkable part target kind file objects)
    add_library(${target} ${kind} $<TARGET_OBJECTS:${objects}>)
    string(REGEX REPLACE "^rookery-" "" public_name ${target})
    add_library(rookery::${public_name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${file} EXPORT_NAME ${public_name} LINKER_LANGUAGE C)
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_compile_options(${target} INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${ROOKERY_USAGE_CFLAGS}>")
    target_link_options(${target} PUBLIC ${ROOKERY_USAGE_LDFLAGS})
    target_link_libraries(${target} PRIVATE m ${CMAKE_DL_LIBS})
    if(kind STREQUAL "SHARED")
        rookery_link_shared(${target})
        set(exports ${PROJECT_BINARY_DIR}/${part}.map)
        target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
        set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports}
            VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
    endif()
    if(PROJECT_IS_TOP_LEVEL)
        add_dependencies(libraries ${target})
    endif()
    if(ROOKERY_INSTALL)
        install(TARGETS ${target} EXPORT rookery)
    else()
        set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endfunction()

# rookery_add_library(PART DESCRIPTION text SOURCES file... [NEEDS part...] [MAY_USE part...])
# Builds librookery-PART, static and shared, in each variety, unless a part that it needs is
# missing. Its shared form can call only what the core exports.
function(rookery_add_library part)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" DESCRIPTION "SOURCES;NEEDS;MAY_USE")
    rookery_have(possible ${arg_NEEDS})
    if(NOT possible)
        return()
    endif()
    rookery_present(parts ${arg_NEEDS} ${arg_MAY_USE})
    if(NOT part STREQUAL "core")
        list(APPEND parts core)
    endif()
    rookery_write_exports(${part})
    foreach(variety "" -bare -checked)
        rookery_target(name ${part} "${variety}")
        rookery_add_objects(${name}-objects "${variety}" ${arg_SOURCES})
        rookery_target(code ${part} "${variety}")
        if(ROOKERY_ALL_CHECKED) # for `make test-sanitizers`, which so compiles each file once
            rookery_target(code ${part} -checked)
        endif()
        rookery_add_linkable(${part} ${name} SHARED ${name} ${code}-objects)
        rookery_add_linkable(${part} ${name}-static STATIC ${name} ${code}-objects)
        rookery_use(${name}-objects "${variety}-static" ${parts})
        rookery_use(${name}-static "${variety}-static" ${parts})
        rookery_use(${name} "${variety}" ${parts})
        set_target_properties(${name} PROPERTIES ROOKERY_DESCRIPTION "${arg_DESCRIPTION}")
        set_property(GLOBAL APPEND PROPERTY ROOKERY_LIBRARIES ${name})
    endforeach()
endfunction()

# rookery_add_module(NAME SOURCES file... [NEEDS part...])
# Builds lib/rookery/NAME.so, for dlopen, as the target rookery-NAME. It is not linked with the
# core, so it serves every variety. NAME becomes a part that programs may need, but never link.
function(rookery_add_module name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;NEEDS")
    rookery_have(possible ${arg_NEEDS})
    if(NOT possible)
        return()
    endif()
    set(target rookery-${name})
    add_library(${target} MODULE ${arg_SOURCES})
    rookery_compile(${target})
    rookery_link_shared(${target})
    rookery_use(${target} "" ${arg_NEEDS})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_options(${target} PRIVATE ${ROOKERY_USAGE_LDFLAGS})
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rookery)
    if(ROOKERY_INSTALL)
        install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/rookery)
    endif()
endfunction()

# Sets `result` to those of the parts that are there.
function(rookery_present result)
    set(present "")
    foreach(part IN LISTS ARGN)
        rookery_have(there ${part})
        if(there)
            list(APPEND present ${part})
        endif()
    endforeach()
    set(${result} ${present} PARENT_SCOPE)
endfunction()
