/* tls.h: TLS 1.2 and 1.3 on connected sockets. Link with librookery-tls.
 *
 * After a handshake the calls of socket.h work as before, on the plain text. A fault of TLS is
 * RK_INVALID, with OpenSSL's words as an atom for rk_reason: `hostname_mismatch`,
 * `certificate_has_expired`. A stream that ends without TLS's own farewell ends with `truncated`.
 */
#ifndef ROOKERY_TLS_H
#define ROOKERY_TLS_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/** Who we are, and whom we trust. Files are in PEM. Zeroed, it suits a client of public servers. */
typedef struct rk_tls_options {
    const char *certificate_file; /**< ours, then any intermediates; a server needs one */
    const char *key_file;         /**< default: the key is in certificate_file */
    const char *key_password;     /**< if the key is encrypted */
    /** The authorities to trust. A client's default is the system's. A server that has this demands
     * a certificate of every client; one that has not asks for none. */
    const char *ca_file;
    bool insecure; /**< accept any peer, or on a server one with no certificate */
    bool any_host; /**< a client verifies the certificate, but not whose name is in it */
    uint64_t reserved[8];
} rk_tls_options;

/** Reads the files, and makes a context: a term that any number of processes and connections can
 * share. `options` may be null. Fails with RK_INVALID, and text that names the file and the cause.
 */
RK_API RK_NODISCARD rk_status rk_tls_context(rk_proc *self, const rk_tls_options *options,
                                             rk_term *context);

/** Shakes hands as the client, and verifies that the server is `host`, a name or a numeric address.
 * Yields. The socket must be passive, and not in use. After any failure it is closed. */
RK_API RK_NODISCARD rk_status rk_tls_connect(rk_proc *self, rk_term socket, rk_term context,
                                             const char *host, rk_time timeout);

/** The same as the server. Call it in the connection's own process, so that a slow client does not
 * hold up the one that accepts. */
RK_API RK_NODISCARD rk_status rk_tls_accept(rk_proc *self, rk_term socket, rk_term context,
                                            rk_time timeout);

/** The peer's certificate as `#{subject => Text, der => Bytes}`, with the subject as RFC 2253
 * writes it; RK_NONE if it showed none, or the socket is closed or has no TLS. */
RK_API rk_term rk_tls_peer(rk_proc *self, rk_term socket);

RK_END_DECLS

#endif
