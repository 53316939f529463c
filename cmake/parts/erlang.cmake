include(${CMAKE_CURRENT_LIST_DIR}/tls.cmake)
rookery_find(openssl "Erlang nodes" "libssl>=3.0" libcrypto)
rookery_find(zlib "Erlang nodes and the external term format" zlib)
rookery_glob(sources src/erlang/*.c)
rookery_add_library(erlang DESCRIPTION "Rookery as a node in an Erlang cluster"
    SOURCES ${sources} NEEDS tls openssl zlib)
rookery_programs(tests/encoding NEED erlang)
rookery_programs(bench/encoding.c bench/nodes.c NEED erlang)
rookery_programs(examples/kv_node examples/contained tests/erlang NEED erlang openssl)
