/* TLS on sockets: verification, client certificates, and the socket calls on top of it. */
#include "io/loopback.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    DAY = 86400
};

typedef struct {
    EVP_PKEY *key;
    X509 *certificate;
} identity;

/* A path in the scratch folder. It stays valid for the next few calls. */
static const char *file(const char *name) {
    static char paths[4][PATH_MAX];
    static size_t calls;
    char *path = paths[calls++ % 4];
    check_range(snprintf(path, PATH_MAX, "%s/%s", scratch_dir(), name), 1, PATH_MAX - 1);
    return path;
}

static void extend(X509 *certificate, int kind, const char *value) {
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    check(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

/* Writes a certificate and its key to the file `name`. With null `hosts` it is an authority, and
 * with empty ones it has only its common name, which is `name`. */
static identity issue(const char *name, const char *hosts, const identity *issuer, long lifetime,
                      const char *password) {
    identity made = {EVP_EC_gen("P-256"), X509_new()};
    X509 *certificate = made.certificate;
    issuer = issuer ? issuer : &made;
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -2L * DAY);
    X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime);
    X509_set_pubkey(certificate, made.key);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                               (const unsigned char *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate));
    if (!hosts)
        extend(certificate, NID_basic_constraints, "critical,CA:TRUE");
    else if (*hosts)
        extend(certificate, NID_subject_alt_name, hosts);
    check(X509_sign(certificate, issuer->key, EVP_sha256()));
    FILE *out = fopen(file(name), "w");
    check(out && PEM_write_X509(out, certificate) &&
          PEM_write_PrivateKey(out, made.key, password ? EVP_aes_128_cbc() : NULL,
                               (const unsigned char *)password,
                               password ? (int)strlen(password) : 0, NULL, NULL));
    check_int(fclose(out), 0);
    return made;
}

static void forget(identity old) {
    EVP_PKEY_free(old.key);
    X509_free(old.certificate);
}

static void issue_all(void) {
    const char *hosts = "DNS:localhost,DNS:www.example.test,IP:127.0.0.1";
    identity authority = issue("ca", NULL, NULL, DAY, NULL);
    forget(issue("server", hosts, &authority, DAY, NULL));
    forget(issue("expired", hosts, &authority, -DAY, NULL));
    forget(issue("stranger", hosts, NULL, DAY, NULL));
    forget(issue("zoë", "DNS:client.test", &authority, DAY, "sesame"));
    forget(authority);
    /* The system's authorities are slow to read, and none of ours. */
    setenv("SSL_CERT_FILE", file("none"), 1);
}

#define CONTEXT(...) context_of(self, &(rk_tls_options){__VA_ARGS__})
#define SERVER CONTEXT(.certificate_file = file("server"))
#define CLIENT CONTEXT(.ca_file = file("ca"))

static rk_term context_of(rk_proc *self, const rk_tls_options *options) {
    rk_term context;
    check_ok(rk_tls_context(self, options, &context));
    return context;
}

static void acceptor(rk_proc *self, rk_term arg) {
    rk_term socket, context;
    check(rk_match(self, arg, "{%, %}", &socket, &context));
    if (rk_tls_accept(self, socket, context, PATIENCE) != RK_OK)
        rk_exit(self, rk_reason(self));
}

/* `near` is the server. Returns `{ClientReason, ServerReason}`, each `normal` after a success. */
static rk_term shake(rk_proc *self, connection link, rk_term server, rk_term client,
                     const char *host) {
    rk_term ref;
    rk_spawn_monitor(self, acceptor, rk_tuple2(self, link.near, server), &ref);
    rk_status status = rk_tls_connect(self, link.far, client, host, PATIENCE);
    rk_term reason = status == RK_OK ? rk_atom("normal") : rk_reason(self);
    check_int(rk_socket_fd(link.far) < 0, status != RK_OK);
    return rk_tuple2(self, reason, await_end(self, ref));
}

static rk_term try_shake(rk_proc *self, rk_term server, rk_term client, const char *host) {
    return shake(self, connect_over_loopback(self, NULL), server, client, host);
}

static connection secure(rk_proc *self, connection link) {
    issue_all();
    check_term(self, shake(self, link, SERVER, CLIENT, "localhost"), "{normal, normal}");
    return link;
}

STRESSED_TEST(frames_cross_encrypted) {
    connection link = secure(self, connect_narrowly(self, RK_FRAME_LINE));
    say(self, link.far, "a secret\nanother");
    char wire[256];
    ssize_t size;
    while ((size = recv(rk_socket_fd(link.near), wire, sizeof wire, MSG_PEEK)) < 0)
        rk_yield(self);
    check(size > 16 && !memmem(wire, (size_t)size, "secret", 6));
    check_read(self, link.near, "a secret");
    rk_socket_activate(self, link.near, 5);
    say(self, link.far, " one\n");
    check_next(self, "{data, %, <<\"another one\">>}", link.near);
    rk_socket_close(self, link.far);
    check_next(self, "{closed, %, closed}", link.near);
}

PROCESS_TEST(a_client_checks_the_host) {
    issue_all();
    rk_term server = SERVER, client = CLIENT;
    check_term(self, try_shake(self, server, client, "127.0.0.1"), "{normal, normal}");
    check_term_contains(self, try_shake(self, server, client, "other.test"), "{hostname_mismatch,");
    check_term_contains(self, try_shake(self, server, client, "::1"), "{ip_address_mismatch,");
    const char *const no_hosts[] = {NULL, "", ".example.test"};
    for (size_t i = 0; i < 3; i++)
        check_term_contains(self, try_shake(self, server, client, no_hosts[i]), "{bad_host_name,");
    rk_term lenient = CONTEXT(.ca_file = file("ca"), .any_host = true);
    check_term(self, try_shake(self, server, lenient, "other.test"), "{normal, normal}");
    check_term_contains(
        self, try_shake(self, CONTEXT(.certificate_file = file("stranger")), lenient, NULL),
        "{self_signed_certificate,");
}

PROCESS_TEST(a_host_is_matched_by_the_rules_for_names_and_addresses) {
    identity authority = issue("ca", NULL, NULL, DAY, NULL);
    forget(issue("full.test", "DNS:a.test,DNS:*.b.test,DNS:x*.c.test,IP:fe80::1,IP:8.0.0.1",
                 &authority, DAY, NULL));
    forget(issue("address.test", "IP:192.0.2.1", &authority, DAY, NULL));
    forget(issue("uri.test", "URI:spiffe://other.test", &authority, DAY, NULL));
    forget(issue("plain.test", "", &authority, DAY, NULL));
    forget(issue("192.0.2.2", "", &authority, DAY, NULL));
    forget(authority);
    const struct {
        const char *certificate, *host, *reason;
    } cases[] = {{"full.test", "A.Test.", "normal"},
                 {"full.test", "www.b.test.", "normal"},
                 {"full.test", "fe80::1%lo", "normal"},
                 {"full.test", "FE80:0::1%elsewhere", "normal"},
                 {"full.test", "010.0.0.1", "normal"}, /* octal, as it is when connecting */
                 {"full.test", "fe80::2%lo", "ip_address_mismatch"},
                 {"full.test", "a.test%lo", "hostname_mismatch"},
                 {"full.test", "b.test", "hostname_mismatch"},
                 {"full.test", "deep.www.b.test", "hostname_mismatch"},
                 {"full.test", "xy.c.test", "hostname_mismatch"},
                 {"full.test", "full.test", "hostname_mismatch"},
                 {"full.test", "a.test..", "bad_host_name"},
                 {"full.test", ".", "bad_host_name"},
                 {"full.test", "*.b.test", "bad_host_name"},
                 {"full.test", "é.b.test", "bad_host_name"},
                 {"address.test", "192.0.2.1", "normal"},
                 {"address.test", "address.test", "hostname_mismatch"},
                 {"uri.test", "uri.test", "hostname_mismatch"},
                 {"plain.test", "plain.test", "normal"},
                 {"192.0.2.2", "192.0.2.2", "ip_address_mismatch"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rk_term server = CONTEXT(.certificate_file = file(cases[i].certificate), .insecure = true);
        rk_term reason = rk_element(try_shake(self, server, CLIENT, cases[i].host), 0);
        if (!rk_equal(reason, rk_atom(cases[i].reason)))
            fail_test("%s gave %s, not %s", cases[i].host, rk_atom_name(reason), cases[i].reason);
    }
}

PROCESS_TEST(an_intermediate_authority_can_be_the_one_trusted) {
    identity root = issue("root", NULL, NULL, DAY, NULL);
    identity middle = issue("middle", NULL, &root, DAY, NULL);
    forget(issue("below", "DNS:localhost", &middle, DAY, NULL));
    forget(issue("beside", "DNS:localhost", &root, DAY, NULL));
    forget(middle);
    forget(root);
    rk_term below = CONTEXT(.certificate_file = file("below"), .ca_file = file("middle"));
    rk_term beside = CONTEXT(.certificate_file = file("beside"), .ca_file = file("middle"));
    check_term(self, try_shake(self, below, below, "localhost"), "{normal, normal}");
    check_term_contains(self, try_shake(self, beside, below, "localhost"), "{unable_to_get_local");
    check_term_contains(self, try_shake(self, below, beside, "localhost"), "issuer_certificate}");
}

PROCESS_TEST(a_client_checks_the_certificate) {
    issue_all();
    rk_term stranger = CONTEXT(.certificate_file = file("stranger"));
    check_term_contains(self, try_shake(self, SERVER, context_of(self, NULL), "localhost"),
                        "{unable_to_get_local_issuer_certificate,");
    check_term_contains(
        self, try_shake(self, CONTEXT(.certificate_file = file("expired")), CLIENT, "localhost"),
        "{certificate_has_expired,");
    check_term_contains(self, try_shake(self, stranger, CLIENT, "localhost"), "{self_signed_");
    check_term(self, try_shake(self, stranger, CONTEXT(.insecure = true), NULL),
               "{normal, normal}");
    setenv("SSL_CERT_FILE", file("ca"), 1);
    check_term(self, try_shake(self, SERVER, context_of(self, NULL), "localhost"),
               "{normal, normal}");
}

PROCESS_TEST(a_server_can_demand_a_certificate) {
    issue_all();
    rk_term server = CONTEXT(.certificate_file = file("server"), .ca_file = file("ca"));
    rk_term known =
        CONTEXT(.certificate_file = file("zoë"), .key_password = "sesame", .ca_file = file("ca"));
    rk_term unknown = CONTEXT(.certificate_file = file("stranger"), .ca_file = file("ca")), der;
    connection link = connect_over_loopback(self, NULL);
    check(rk_is_none(rk_tls_peer(self, link.near)));
    check_term(self, shake(self, link, server, known, "localhost"), "{normal, normal}");
    check(rk_match(self, rk_tls_peer(self, link.near), "#{subject => %, der => %}",
                   RK_AS_TEXT("CN=zoë"), &der));
    const uint8_t *bytes = rk_binary_bytes(der);
    X509 *decoded = d2i_X509(NULL, &bytes, (long)rk_binary_size(der));
    check(decoded);
    X509_free(decoded);

    check_term_contains(self, try_shake(self, server, CLIENT, "localhost"),
                        "peer_did_not_return_a_certificate}");
    rk_term optional =
        CONTEXT(.certificate_file = file("server"), .ca_file = file("ca"), .insecure = true);
    check_term(self, try_shake(self, optional, CLIENT, "localhost"), "{normal, normal}");
    check_term_contains(self, try_shake(self, server, unknown, "localhost"),
                        "self_signed_certificate}");
    check_term_contains(self, try_shake(self, optional, unknown, "localhost"),
                        "self_signed_certificate}");
}

static rk_term refusal_of(rk_proc *self, const rk_tls_options *options) {
    rk_term context;
    check_status(rk_tls_context(self, options, &context), RK_INVALID);
    return rk_reason(self);
}

PROCESS_TEST(a_file_at_fault_is_named) {
    issue_all();
#define REFUSAL(...) refusal_of(self, &(rk_tls_options){__VA_ARGS__})
    check_term_contains(self, REFUSAL(.ca_file = file("absent")), "/absent: enoent");
    check_term_contains(self, REFUSAL(.certificate_file = "/dev/null"), "/dev/null: no start line");
    check_term_contains(self, REFUSAL(.certificate_file = file("server"), .key_file = file("ca")),
                        "/ca: key values mismatch");
    check_term_contains(self, REFUSAL(.certificate_file = file("zoë")), "/zoë: ");
    check_term_contains(self, REFUSAL(.certificate_file = file("zoë"), .key_password = "no"),
                        "/zoë: ");
    check_term_contains(self, REFUSAL(.key_file = file("server")), "needs its certificate_file");
    check_term_contains(self, try_shake(self, CLIENT, CLIENT, "localhost"), "no_certificate}");
}

PROCESS_TEST(a_peer_that_is_silent_or_speaks_no_tls_is_refused) {
    issue_all();
    connection silent = connect_over_loopback(self, NULL),
               plain = connect_over_loopback(self, NULL);
    check_status(rk_tls_accept(self, silent.near, SERVER, MOMENT), RK_TIMEOUT);
    check_term(self, read_frame(self, silent.far), "{closed, closed}");
    say(self, plain.far, "GET / HTTP/1.1\r\n\r\n");
    check_failure(self, rk_tls_accept(self, plain.near, SERVER, PATIENCE), RK_INVALID,
                  "http_request");
}

static void upgrade(rk_proc *self, rk_term arg) {
    rk_term socket, context;
    check(rk_match(self, arg, "{%, %}", &socket, &context));
    say(self, socket, "STARTTLS\n");
    check_ok(rk_tls_connect(self, socket, context, "localhost", PATIENCE));
    say(self, socket, "inside\n");
}

PROCESS_TEST(input_that_was_read_ahead_belongs_to_the_handshake) {
    issue_all();
    rk_socket_options lines = {.framing = RK_FRAME_LINE};
    connection link = connect_over_loopback(self, &lines);
    rk_spawn_link(self, upgrade, rk_tuple2(self, link.far, CLIENT));
    rk_sleep(self, MOMENT);
    check_read(self, link.near, "STARTTLS");
    check_ok(rk_tls_accept(self, link.near, SERVER, PATIENCE));
    check_read(self, link.near, "inside");

    link = connect_over_loopback(self, &lines);
    say(self, link.far, "STARTTLS\nslipped in\n");
    check_read(self, link.near, "STARTTLS");
    check_status(rk_tls_accept(self, link.near, SERVER, PATIENCE), RK_INVALID);
}

static void flood(rk_proc *self, rk_term socket) {
    for (uint64_t i = 0; i < 4; i++) {
        ERR_raise(ERR_LIB_USER, 1); /* as other code on this thread may leave behind */
        if (rk_socket_write(self, socket, noise(self, MIB, i), PATIENCE) != RK_OK)
            rk_exit(self, rk_reason(self));
    }
    check_ok(rk_socket_shutdown(self, socket, PATIENCE));
}

STRESSED_TEST(both_directions_run_at_once_and_close_one_by_one) {
    connection link = secure(self, connect_narrowly(self, RK_FRAME_PREFIX_4));
    rk_spawn_link(self, flood, link.near);
    rk_spawn_link(self, flood, link.far);
    rk_socket_activate(self, link.far, SIZE_MAX);
    for (uint64_t i = 0; i < 4; i++) {
        ERR_raise(ERR_LIB_USER, 1);
        check_equal(self, read_frame(self, link.near), noise(self, MIB, i));
        check_next(self, "{data, _, %}", noise(self, MIB, i));
    }
    check_term(self, read_frame(self, link.near), "{closed, closed}");
    check_next(self, "{closed, _, closed}");
}

PROCESS_TEST(a_stream_that_is_cut_short_is_told_from_one_that_ends) {
    connection link = secure(self, connect_narrowly(self, RK_FRAME_LINE));
    say(self, link.far, "whole\npart");
    check_int(shutdown(rk_socket_fd(link.far), SHUT_WR), 0);
    check_read(self, link.near, "whole");
    check_term(self, read_frame(self, link.near), "{closed, truncated}");
}

PROCESS_TEST(a_reset_in_mid_write_is_an_error_and_no_signal) {
    check(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    connection link = secure(self, connect_narrowly(self, RK_FRAME_NONE));
    rk_term ref;
    rk_spawn_monitor(self, flood, link.near, &ref);
    check(rk_is_binary(read_frame(self, link.far)));
    reset(self, link.far);
    check_term(self, await_end(self, ref), "econnreset");
    check_status(rk_socket_write(self, link.near, rk_text(self, "x"), PATIENCE), RK_CLOSED);
}
