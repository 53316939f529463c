/* session.c: one TLS connection, as a layer on a socket.
 *
 * OpenSSL keeps its errors in a queue for each thread, and a process changes thread. So each call
 * here empties the queue, calls OpenSSL and reads the queue, with no yield point between. OpenSSL
 * reaches the descriptor through a BIO of ours, since its own would raise SIGPIPE.
 */
#include "io/socket/layer.h"
#include "io/socket/network.h"
#include "io/tls/context.h"
#include "io/tls/host.h"
#include "rookery.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>

typedef struct {
    rk__layer layer;
    SSL *ssl;
    int fd;
    BIO *early;           /* input that was read before the handshake began, or null */
    rk__outcome transfer; /* of the last read or write of the descriptor */
    rk__outcome fault;    /* a protocol error, after which every call fails */
    bool finished;        /* nothing more is to be written */
} session;

static session *session_of(rk__layer *layer) {
    return RK_CONTAINER_OF(layer, session, layer);
}

/* The descriptor, as OpenSSL sees it */

static int note_transfer(BIO *bio, ssize_t count, int direction) {
    session *tls = BIO_get_data(bio);
    tls->transfer = count == 0 ? (rk__outcome){.status = RK_CLOSED, .reason = RK_ATOM(truncated)}
                               : rk__outcome_of(count < 0 ? errno : 0);
    BIO_clear_retry_flags(bio);
    if (rk__is_blocked(tls->transfer))
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return (int)count;
}

static int bio_read(BIO *bio, char *bytes, int size) {
    session *tls = BIO_get_data(bio);
    if (tls->early) {
        int count = BIO_read(tls->early, bytes, size);
        if (count > 0)
            return count;
        BIO_free(tls->early);
        tls->early = NULL;
    }
    return note_transfer(bio, rk__net_receive(tls->fd, bytes, (size_t)size), BIO_FLAGS_READ);
}

static int bio_write(BIO *bio, const char *bytes, int size) {
    const session *tls = BIO_get_data(bio);
    return note_transfer(bio, rk__net_send(tls->fd, bytes, (size_t)size), BIO_FLAGS_WRITE);
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void define_bio_method(void) {
    if ((bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "rookery socket"))) {
        BIO_meth_set_read(bio_method, bio_read);
        BIO_meth_set_write(bio_method, bio_write);
        BIO_meth_set_ctrl(bio_method, bio_control);
    }
}

/* The layer */

static rk__outcome begin(rk__layer *layer, int fd, const uint8_t *early, size_t size) {
    session *tls = session_of(layer);
    size_t written;
    tls->fd = fd;
    if (size == 0 ||
        ((tls->early = BIO_new(BIO_s_mem())) && BIO_write_ex(tls->early, early, size, &written)))
        return RK_DONE;
    return RK_OUTCOME(RK_NO_MEMORY);
}

/* Clears the errors before a call of OpenSSL. False if an earlier fault forbids the call. */
static bool prepare(session *tls) {
    ERR_clear_error();
    tls->transfer = RK_DONE;
    return tls->fault.status == RK_OK;
}

/* The outcome of an OpenSSL call that returned `result`. */
static rk__outcome outcome_of_call(session *tls, int result) {
    int error = SSL_get_error(tls->ssl, result);
    if (error == SSL_ERROR_NONE)
        return RK_DONE;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return RK_BLOCKED;
    bool refused = ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    const char *cause = rk__tls_take_error();
    if (error != SSL_ERROR_SSL && tls->transfer.status != RK_OK) {
        tls->finished = true;
        return tls->transfer;
    }
    if (error == SSL_ERROR_ZERO_RETURN)
        return RK_OUTCOME(RK_CLOSED);
    if (refused)
        cause = X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl));
    return tls->fault = rk__outcome_named(RK_INVALID, cause);
}

static rk__outcome handshake(rk__layer *layer) {
    session *tls = session_of(layer);
    return prepare(tls) ? outcome_of_call(tls, SSL_do_handshake(tls->ssl)) : tls->fault;
}

static rk__outcome decrypt(rk__layer *layer, void *bytes, size_t *size) {
    session *tls = session_of(layer);
    return prepare(tls) ? outcome_of_call(tls, SSL_read_ex(tls->ssl, bytes, *size, size))
                        : tls->fault;
}

static rk__outcome encrypt_some(rk__layer *layer, const void *bytes, size_t *size) {
    session *tls = session_of(layer);
    if (!prepare(tls))
        return tls->fault;
    return tls->finished ? rk__outcome_of(EPIPE)
                         : outcome_of_call(tls, SSL_write_ex(tls->ssl, bytes, *size, size));
}

static rk__outcome finish(rk__layer *layer) {
    session *tls = session_of(layer);
    if (!prepare(tls) || tls->finished || !SSL_is_init_finished(tls->ssl))
        return tls->fault;
    int result = SSL_shutdown(tls->ssl); /* zero only says that the peer has not finished too */
    rk__outcome outcome = result >= 0 ? RK_DONE : outcome_of_call(tls, result);
    tls->finished = !rk__is_blocked(outcome);
    return outcome;
}

static void free_session(rk__layer *layer) {
    session *tls = session_of(layer);
    SSL_free(tls->ssl);
    BIO_free(tls->early);
    OPENSSL_free(tls);
}

static const rk__layer_type session_type = {begin,        handshake, decrypt,
                                            encrypt_some, finish,    free_session};

/* Null if memory has run out. */
static session *new_session(const rk__tls_context *context, int verification) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_bio_method);
    session *tls = bio_method ? OPENSSL_zalloc(sizeof *tls) : NULL;
    if (!tls)
        return NULL;
    tls->layer.type = &session_type;
    BIO *bio = (tls->ssl = SSL_new(context->settings)) ? BIO_new(bio_method) : NULL;
    if (!bio) {
        free_session(&tls->layer);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_verify(tls->ssl, verification, NULL);
    return tls;
}

/* Fails a handshake, and closes the socket, so that a caller who overlooks the failure cannot go on
 * in plain text. */
static rk_status give_up(rk_proc *self, rk_term socket, session *tls, rk__outcome outcome) {
    if (tls)
        free_session(&tls->layer);
    rk_socket_close(self, socket);
    return rk__conclude(self, outcome);
}

rk_status rk_tls_connect(rk_proc *self, rk_term socket, rk_term context, const char *host,
                         rk_time timeout) {
    rk__layer_check(__func__, socket);
    const rk__tls_context *shared = rk_resource_get(context, &rk__tls_context_type);
    session *tls = new_session(shared, shared->as_client);
    if (!tls)
        return give_up(self, socket, NULL, RK_OUTCOME(RK_NO_MEMORY));
    if (!rk__tls_set_host(tls->ssl, host, shared->checks_host))
        return give_up(self, socket, tls, rk__outcome_named(RK_INVALID, "bad host name"));
    SSL_set_connect_state(tls->ssl);
    return rk__layer_add(self, socket, &tls->layer, timeout);
}

rk_status rk_tls_accept(rk_proc *self, rk_term socket, rk_term context, rk_time timeout) {
    rk__layer_check(__func__, socket);
    const rk__tls_context *shared = rk_resource_get(context, &rk__tls_context_type);
    session *tls = new_session(shared, shared->as_server);
    if (!tls)
        return give_up(self, socket, NULL, RK_OUTCOME(RK_NO_MEMORY));
    if (!SSL_get_certificate(tls->ssl))
        return give_up(self, socket, tls, rk__outcome_named(RK_INVALID, "no certificate"));
    SSL_set_accept_state(tls->ssl);
    return rk__layer_add(self, socket, &tls->layer, timeout);
}

/* The peer */

typedef struct {
    BIO *subject, *der;
} description;

static void describe_peer(rk__layer *layer, void *context) {
    description *peer = context;
    const SSL *ssl = layer->type == &session_type ? session_of(layer)->ssl : NULL;
    const X509 *certificate = ssl ? SSL_get0_peer_certificate(ssl) : NULL;
    if (!certificate || !SSL_is_init_finished(ssl))
        return;
    peer->subject = BIO_new(BIO_s_mem());
    peer->der = BIO_new(BIO_s_mem());
    if (!peer->subject || !peer->der || i2d_X509_bio(peer->der, certificate) != 1 ||
        X509_NAME_print_ex(peer->subject, X509_get_subject_name(certificate), 0,
                           XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) < 0) {
        BIO_free(peer->der);
        peer->der = NULL;
    }
}

static void free_description(rk_proc *self, void *peer) {
    (void)self;
    BIO_free(((description *)peer)->subject);
    BIO_free(((description *)peer)->der);
}

static rk_term content_of(rk_proc *self, BIO *memory) {
    char *bytes;
    long size = BIO_get_mem_data(memory, &bytes);
    return rk_binary(self, bytes, (size_t)size);
}

rk_term rk_tls_peer(rk_proc *self, rk_term socket) {
    rk__layer_check(__func__, socket);
    description peer = {0};
    RK_DEFER(self, free_description, &peer);
    rk__layer_inspect(socket, describe_peer, &peer);
    if (!peer.der)
        return RK_NONE;
    return rk_make(self, "#{subject => %, der => %}", content_of(self, peer.subject),
                   content_of(self, peer.der));
}
