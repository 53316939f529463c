rookery_find(openssl "TLS" "libssl>=3.0" libcrypto)
rookery_glob(sources src/io/tls/*.c)
rookery_add_library(tls DESCRIPTION "TLS for Rookery's sockets" SOURCES ${sources} NEEDS openssl)
rookery_programs(tests/io/test_tls NEED tls openssl)
