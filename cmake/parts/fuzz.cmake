# The fuzz targets, as a library for their test. scripts/fuzz makes the build in which each is also
# linked with libFuzzer.
rookery_programs(tests/fuzz NEED fuzzing)
if(NOT ROOKERY_TESTS OR NOT TARGET rookery-erlang)
    return()
endif()

rookery_glob(sources tests/fuzz/targets/*.c tests/tools/forge.c
    tools/rookery/*.c tools/rookery/log/*.c tools/rookery/analysis/*.c tools/rookery/report/*.c
    tools/rookery/live/*.c)
list(FILTER sources EXCLUDE REGEX "^tools/rookery/(main|explore|sql)\\.c$")
add_library(fuzz-targets STATIC EXCLUDE_FROM_ALL ${sources})
rookery_compile(fuzz-targets)
rookery_use(fuzz-targets -checked-static erlang openssl core)
target_include_directories(fuzz-targets PUBLIC src tests PRIVATE tools/rookery)
target_compile_definitions(fuzz-targets PUBLIC RK_CHECKED=1 PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(fuzz-targets INTERFACE # see tests/fuzz/targets/stage.h
    LINKER:--wrap=rk_tcp_connect,--wrap=rk__transport_send,--wrap=RAND_bytes
    LINKER:--wrap=rk__pe_receive,--wrap=rk__session_abandon)
include(${PROJECT_SOURCE_DIR}/cmake/report.cmake)
rookery_embed_report_page(fuzz-targets)

add_library(rookery-with-fuzzing INTERFACE IMPORTED)
target_link_libraries(rookery-with-fuzzing INTERFACE fuzz-targets)

if(ROOKERY_SANITIZE MATCHES "fuzzer-no-link")
    foreach(name decode text intake unpack message handshake control request log)
        add_executable(fuzz-${name} tests/fuzz/libfuzzer/main.c)
        rookery_compile(fuzz-${name})
        target_link_libraries(fuzz-${name} PRIVATE fuzz-targets)
        target_compile_definitions(fuzz-${name} PRIVATE FUZZ_TARGET=fuzz_${name})
        target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    endforeach()
endif()
