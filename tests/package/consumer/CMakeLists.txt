# A project outside the checkout that builds the first program, as a user's would.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(ROOKERY_URL)
    include(FetchContent)
    FetchContent_Declare(rookery GIT_REPOSITORY ${ROOKERY_URL} GIT_TAG main)
    FetchContent_MakeAvailable(rookery)
else()
    find_package(rookery 1.0 REQUIRED)
endif()

foreach(library IN LISTS LIBRARIES)
    add_executable(first-${library} ${PROGRAM})
    target_compile_options(first-${library} PRIVATE -Wall -Werror)
    target_link_libraries(first-${library} PRIVATE rookery::${library})
endforeach()
