# The fuzz targets, as a library for their test. scripts/fuzz makes the build in which each is also
# linked with libFuzzer.
rookery_programs(tests/fuzz NEED fuzzing)
if(NOT ROOKERY_TESTS OR NOT TARGET rookery-erlang)
    return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/sql.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/top.cmake)
rookery_glob(verbs tools/rookery/*.c tools/rookery/*/*.c)
list(FILTER verbs EXCLUDE REGEX
    "^tools/rookery/(main|explore/(explore|shrink)|metrics/(metrics|serve)|symbols/.*|top/top)\\.c$")
rookery_select(verbs parts ${verbs})
rookery_present(parts sqlite ncurses)
rookery_glob(sources tests/fuzz/targets/*.c tests/tools/forge.c)
add_library(fuzz-targets STATIC EXCLUDE_FROM_ALL ${sources} ${verbs})
rookery_compile(fuzz-targets)
rookery_use(fuzz-targets -checked-static ${parts} erlang openssl core)
target_include_directories(fuzz-targets PUBLIC src tests PRIVATE tools/rookery)
target_compile_definitions(fuzz-targets PUBLIC RK_CHECKED=1 PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
foreach(function rk_tcp_connect rk_unix_connect rk__transport_send rk__pe_receive rk__session_abandon
        RAND_bytes rk_main_with rk__snapshot_take live_find_sockets live_connect tether_of_process
        chunks_wait)
    target_link_options(fuzz-targets INTERFACE LINKER:--wrap=${function}) # see FUZZ_STAND_IN
endforeach()
include(${PROJECT_SOURCE_DIR}/cmake/report.cmake)
rookery_embed_report_page(fuzz-targets)
rookery_embed_flame_graph_script(fuzz-targets)

add_library(rookery-with-fuzzing INTERFACE IMPORTED)
target_link_libraries(rookery-with-fuzzing INTERFACE fuzz-targets)

if(ROOKERY_SANITIZE MATCHES "fuzzer-no-link")
    foreach(name decode text intake unpack message handshake control request log
            frame setting inspect answer)
        add_executable(fuzz-${name} tests/fuzz/libfuzzer/main.c)
        rookery_compile(fuzz-${name})
        target_link_libraries(fuzz-${name} PRIVATE fuzz-targets)
        target_compile_definitions(fuzz-${name} PRIVATE FUZZ_TARGET=fuzz_${name})
        target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    endforeach()
else() # the seeds run in less time than optimising would take
    target_compile_options(fuzz-targets PRIVATE -O0 -U_FORTIFY_SOURCE)
endif()
