/* host.h: the rules by which a TLS client names a server, and matches its certificate. */
#ifndef RK_IO_TLS_HOST_H
#define RK_IO_TLS_HOST_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* Tells the server which host is meant and, if `check` is set, has its certificate checked against
 * `host`. False if that check is impossible, because `host` is null or is no name or address. */
bool rk__tls_set_host(SSL *ssl, const char *host, bool check);

/* For SSL_CTX_set_cert_verify_callback: OpenSSL's verification, with our rule on common names. */
int rk__tls_verify(X509_STORE_CTX *verification, void *unused);

#endif
