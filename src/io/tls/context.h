/* context.h: the object of a TLS context. It never changes once it is made. */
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

/* The first cause in this thread's queue of errors, as static text. It empties the queue. */
const char *rk__tls_take_error(void);

#endif
