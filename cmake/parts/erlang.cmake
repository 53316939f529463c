include_guard()
include(${CMAKE_CURRENT_LIST_DIR}/tls.cmake)
rookery_find(openssl "Erlang nodes" "libssl>=3.0" libcrypto)
rookery_find(zlib "Erlang nodes and the external term format" zlib)
rookery_sources_under(sources src/erlang)
rookery_add_library(erlang DESCRIPTION "Rookery as a node in an Erlang cluster"
    SOURCES ${sources} NEEDS tls openssl zlib)
rookery_programs(tests/encoding NEED erlang)
rookery_programs(tests/soak NEED erlang openssl)
rookery_programs(bench/encoding.c bench/nodes.c tests/releases/programs/terms.c
    tests/abi/programs/variables.c NEED erlang)
rookery_programs(examples/kv_node examples/contained examples/pubsub tests/examples/test_pubsub
    tests/erlang tests/mix NEED erlang openssl)
rookery_programs(examples/zlib_node tests/examples/test_zlib_node NEED erlang zlib)
rookery_programs(tests/tools/test_gdb_commands NEED erlang) # to decode terms of every kind
