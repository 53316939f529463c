# The tests. In each folder of tests/:
#
#   test_NAME.c, test_NAME.cpp   a cmocka program, run as the test FOLDER/NAME
#   test_NAME.sh                 a script, run as FOLDER/NAME; see tests/support/script.sh
#   test_NAME.py                 a script too, with the same environment
#   any other .c file            code that the folder's tests share
#   programs/NAME.c, .cpp        a program with its own main, for a test to start
#
# All are linked with the checked variety, and land in the same place under the build folder.

include(CheckLanguage)
if(NOT CMAKE_CXX_COMPILER) # a failed search is cached, but `make test` may have installed one since
    unset(CMAKE_CXX_COMPILER CACHE)
endif()
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    message(STATUS "Rookery: tests: off, since they need a C++ compiler")
    return()
endif()
rookery_find(cmocka "cmocka's reports of tests" cmocka)

enable_language(CXX)
enable_testing()
add_custom_target(tests)
add_custom_target(unit-tests) # the cmocka programs alone, for `make check`

function(rookery_compile_for_tests target)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    target_include_directories(${target} PRIVATE src tests tools)
    target_compile_definitions(${target} PRIVATE RK_CHECKED=1)
    target_compile_options(${target} PRIVATE -Wno-unused-parameter)
endfunction()

function(rookery_add_test_library folder)
    rookery_glob(sources tests/${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
    rookery_select(sources parts ${sources})
    if(sources)
        add_library(tests-${folder} STATIC ${sources})
        rookery_compile(tests-${folder})
        rookery_compile_for_tests(tests-${folder})
        rookery_use(tests-${folder} -checked-static ${parts} core)
        if(NOT folder STREQUAL "support")
            target_link_libraries(tests-${folder} PUBLIC tests-support)
        endif()
    endif()
endfunction()

function(rookery_add_test_program folder source)
    string(REGEX REPLACE "\\.[a-z]+$" "" path ${source})
    string(REPLACE / - target ${path})
    rookery_add_program(${target} ${path} -checked ${source})
    if(NOT TARGET ${target})
        return()
    endif()
    rookery_compile_for_tests(${target})
    target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:tests-${folder}> tests-support)
    add_dependencies(tests ${target})
    if(path MATCHES "^tests/${folder}/test_(.*)")
        rookery_add_test(${folder}/${CMAKE_MATCH_1} ${target})
        set_tests_properties(${folder}/${CMAKE_MATCH_1} PROPERTIES LABELS unit)
        add_dependencies(unit-tests ${target})
    endif()
endfunction()

function(rookery_add_test name)
    if(ROOKERY_SANITIZE)
        list(TRANSFORM ARGN REPLACE "^tests-.*" "$<TARGET_FILE:\\0>")
        list(PREPEND ARGN bash ${PROJECT_SOURCE_DIR}/tests/support/sanitized.sh)
    endif()
    add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set(environment SOURCE_DIR=${PROJECT_SOURCE_DIR} BUILD_DIR=${PROJECT_BINARY_DIR}
        CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} SANITIZE=${ROOKERY_SANITIZE})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

rookery_add_test_library(support)
rookery_present(reporter cmocka)
rookery_use(tests-support "" ${reporter})
target_compile_definitions(tests-support PRIVATE
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
    EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING_EMULATOR}>)

rookery_glob(files tests/*/test_* tests/*/programs/*)
list(TRANSFORM files REPLACE "^tests/([^/]+)/.*" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders support)
foreach(folder IN LISTS folders)
    rookery_add_test_library(${folder})
endforeach()
target_link_libraries(tests-skeleton PUBLIC tests-pe)

rookery_select(files parts ${files})
foreach(file IN LISTS files)
    if(file MATCHES "^tests/([^/]+)/.*\\.(c|cpp)$")
        rookery_add_test_program(${CMAKE_MATCH_1} ${file})
    elseif(CMAKE_CROSSCOMPILING)
        continue() # a script would start what was built without the emulator
    elseif(file MATCHES "^tests/([^/]+)/test_(.*)\\.sh$")
        rookery_add_test(${CMAKE_MATCH_1}/${CMAKE_MATCH_2} bash ${PROJECT_SOURCE_DIR}/${file})
    elseif(file MATCHES "^tests/([^/]+)/test_(.*)\\.py$")
        rookery_add_test(${CMAKE_MATCH_1}/${CMAKE_MATCH_2} python3 -B ${PROJECT_SOURCE_DIR}/${file})
    endif()
endforeach()
target_link_libraries(tests-pg-programs-scenarios PRIVATE tests-pe)
