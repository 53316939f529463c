# rookery-nif, which runs compiled NIF libraries. Of Erlang it needs only the header erl_nif.h.
include(${CMAKE_CURRENT_LIST_DIR}/erlang.cmake)
rookery_programs(tools/nif tests/nif NEED erlang erl_nif)
option(ROOKERY_WITH_ERL_NIF "Use erl_nif.h, if it is installed" ON)
if(NOT ROOKERY_WITH_ERL_NIF)
    message(STATUS "Rookery: rookery-nif: off, as ROOKERY_WITH_ERL_NIF asks")
    return()
endif()
find_program(ROOKERY_ERL erl)
if(ROOKERY_ERL)
    file(REAL_PATH ${ROOKERY_ERL} erl)
    cmake_path(GET erl PARENT_PATH erlang_bin)
endif()
find_path(ROOKERY_ERL_NIF_INCLUDE_DIR erl_nif.h
    HINTS ${erlang_bin}/../usr/include
    PATHS /usr/lib/erlang/usr/include /usr/lib64/erlang/usr/include)
if(NOT ROOKERY_ERL_NIF_INCLUDE_DIR)
    message(STATUS "Rookery: rookery-nif: off, since it needs Erlang's erl_nif.h")
    return()
endif()
add_library(rookery-with-erl_nif INTERFACE IMPORTED)
set_target_properties(rookery-with-erl_nif PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES ${ROOKERY_ERL_NIF_INCLUDE_DIR} INTERFACE_LINK_LIBRARIES m)

if(ROOKERY_PROGRAMS)
    rookery_glob(sources tools/nif/*.c)
    rookery_add_program(rookery-nif bin/rookery-nif "" ${sources})
endif()
if(NOT TARGET rookery-nif)
    return()
endif()
target_include_directories(rookery-nif PRIVATE src)
target_compile_options(rookery-nif PRIVATE -Wno-unused-parameter) # the interface fixes them
foreach(prefix enif erl driver) # the rest stay private, so that none overrides a library's own
    target_link_options(rookery-nif PRIVATE LINKER:--export-dynamic-symbol=${prefix}_*)
endforeach()

# A library may bring its own OpenSSL, and could not have that if the node's were loaded under the
# same name. So the node's copy is private, where the system has OpenSSL's archives.
find_library(ROOKERY_SSL_ARCHIVE libssl.a HINTS ${ROOKERY_OPENSSL_libssl_LIBDIR})
find_library(ROOKERY_CRYPTO_ARCHIVE libcrypto.a HINTS ${ROOKERY_OPENSSL_libcrypto_LIBDIR})
if(ROOKERY_SSL_ARCHIVE AND ROOKERY_CRYPTO_ARCHIVE)
    target_link_libraries(rookery-nif PRIVATE rookery-tls-static
        ${ROOKERY_SSL_ARCHIVE} ${ROOKERY_CRYPTO_ARCHIVE} ${ROOKERY_OPENSSL_STATIC_LDFLAGS})
endif()
if(ROOKERY_INSTALL)
    install(TARGETS rookery-nif)
    install(FILES tools/nif/rookery-nif.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
