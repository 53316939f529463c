/* context.c: certificates, keys and trust, read once and shared by connections. */
#include "io/tls/context.h"

#include "io/outcome.h"
#include "io/tls/host.h"
#include "rookery/term.h"
#include "rookery/tls.h"
#include "term/core/options.h"
#include "term/core/status.h"

#include <openssl/err.h>
#include <string.h>

enum {
    WEIGHT = 64 << 10 /* a context's memory, roughly, with a few certificates */
};

static void destroy(void *object) {
    SSL_CTX_free(((rk__tls_context *)object)->settings);
}

const rk_resource_type rk__tls_context_type = {.name = "tls_context", .destroy = destroy};

const char *rk__tls_take_error(void) {
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_GET_LIB(error) == ERR_LIB_SYS)
        return rk_atom_name(rk__outcome_reason(rk__outcome_of(ERR_GET_REASON(error))));
    const char *text = ERR_reason_error_string(error);
    return text ? text : "tls failure";
}

/* Without a password callback, OpenSSL would ask on the terminal. */
static int give_password(char *buffer, int room, int writing, void *password) {
    (void)writing;
    size_t size = password ? strlen(password) : SIZE_MAX;
    if (size >= (size_t)room)
        return -1;
    memcpy(buffer, password, size + 1);
    return (int)size;
}

static void configure(rk__tls_context *context, const rk_tls_options *options) {
    SSL_CTX *settings = context->settings;
    if (SSL_CTX_get_min_proto_version(settings) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    /* With no renegotiation a write never has to read. Tickets that a client leaves unread would
     * turn its close into a reset, which can destroy what it wrote. */
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(settings, 0);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(settings, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_default_passwd_cb(settings, give_password);
    /* Any certificate that we trust ends a chain (RFC 5280, section 6.1.1), not only a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(settings), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_cert_verify_callback(settings, rk__tls_verify, NULL);

    context->as_client = options->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER;
    if (options->ca_file)
        context->as_server =
            SSL_VERIFY_PEER | (options->insecure ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT);
    context->checks_host = !options->insecure && !options->any_host;
}

/* load_identity and load_trust return the file that is at fault, or null. */

static const char *load_identity(SSL_CTX *settings, const rk_tls_options *options) {
    const char *key_file = options->key_file ? options->key_file : options->certificate_file;
    if (SSL_CTX_use_certificate_chain_file(settings, options->certificate_file) != 1)
        return options->certificate_file;
    SSL_CTX_set_default_passwd_cb_userdata(settings, (void *)(uintptr_t)options->key_password);
    bool loaded = SSL_CTX_use_PrivateKey_file(settings, key_file, SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(settings) == 1;
    SSL_CTX_set_default_passwd_cb_userdata(settings, NULL);
    return loaded ? NULL : key_file;
}

static const char *load_trust(SSL_CTX *settings, const rk_tls_options *options) {
    if (options->ca_file)
        return SSL_CTX_load_verify_locations(settings, options->ca_file, NULL) == 1
                   ? NULL
                   : options->ca_file;
    return options->insecure || SSL_CTX_set_default_verify_paths(settings) == 1
               ? NULL
               : "the system's authorities";
}

rk_status rk_tls_context(rk_proc *self, const rk_tls_options *options, rk_term *context) {
    static const rk_tls_options defaults;
    RK_CHECK_RESERVED(rk_tls_options, options);
    options = options ? options : &defaults;
    if (options->key_file && !options->certificate_file)
        return rk__refusef(self, RK_INVALID, "%s: a key needs its certificate_file",
                           options->key_file);
    rk_term term = rk_resource_new(self, &rk__tls_context_type, sizeof(rk__tls_context), WEIGHT);
    rk__tls_context *made = rk_resource_get(term, &rk__tls_context_type);
    ERR_clear_error();
    if (!(made->settings = SSL_CTX_new(TLS_method())))
        return rk__refusef(self, RK_SYSTEM, "OpenSSL cannot start: %s", rk__tls_take_error());
    configure(made, options);
    const char *faulty = options->certificate_file ? load_identity(made->settings, options) : NULL;
    if (faulty || (faulty = load_trust(made->settings, options)))
        return rk__refusef(self, RK_INVALID, "%s: %s", faulty, rk__tls_take_error());
    *context = term;
    return RK_OK;
}
