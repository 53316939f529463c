/* context.h: the object of a TLS context, which never changes once it is made. */
#ifndef RK_IO_TLS_CONTEXT_H
#define RK_IO_TLS_CONTEXT_H

#include "rookery/resource.h"

#include <openssl/ssl.h>

typedef struct {
    SSL_CTX *settings;
    int as_client, as_server; /* OpenSSL's verification modes */
    bool checks_host;
} rk__tls_context;

extern const rk_resource_type rk__tls_context_type;

/* Empties this thread's queue of OpenSSL errors, and returns the first cause in it as static text.
 */
const char *rk__tls_take_error(void);

#endif
