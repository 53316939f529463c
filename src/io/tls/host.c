/* host.c: see host.h. The rules are those of RFC 6066, section 3, and RFC 6125, section 6.4. */
#include "io/tls/host.h"

#include <netdb.h>
#include <openssl/x509v3.h>
#include <string.h>

enum {
    LONGEST_NAME = 253
};

/* Copies `host` without what only this machine cares about: the zone of an IPv6 address, and the
 * final dot that keeps the resolver from searching. False if it is too long. */
static bool strip(const char *host, char bare[static LONGEST_NAME + 1]) {
    size_t size = strchr(host, ':') ? strcspn(host, "%") : strlen(host);
    if (size > 0 && host[size - 1] == '.')
        size--;
    if (size > LONGEST_NAME)
        return false;
    memcpy(bare, host, size);
    bare[size] = 0;
    return true;
}

/* To OpenSSL an empty name means any host, and one with a leading dot any host below it. */
static bool is_name(const char *name) {
    char previous = '.';
    for (; *name; previous = *name++)
        if ((unsigned char)*name <= ' ' || (unsigned char)*name > '~' || *name == '*' ||
            (*name == '.' && previous == '.'))
            return false;
    return previous != '.';
}

static bool expect_address(X509_VERIFY_PARAM *expected, const struct addrinfo *address) {
    const struct sockaddr_in *v4 = (const void *)address->ai_addr;
    const struct sockaddr_in6 *v6 = (const void *)address->ai_addr;
    if (address->ai_family == AF_INET)
        return X509_VERIFY_PARAM_set1_ip(expected, (const void *)&v4->sin_addr,
                                         sizeof v4->sin_addr) == 1;
    return X509_VERIFY_PARAM_set1_ip(expected, v6->sin6_addr.s6_addr, sizeof v6->sin6_addr) == 1;
}

bool rk__tls_set_host(SSL *ssl, const char *host, bool check) {
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    char bare[LONGEST_NAME + 1];
    if (!host || !strip(host, bare))
        return !check;
    /* The parser that rk_tcp_connect uses, so that both take the text for the same address. An
     * address is never sent to the server. */
    struct addrinfo *address;
    if (getaddrinfo(bare, NULL,
                    &(struct addrinfo){.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM},
                    &address) == 0) {
        bool set = !check || expect_address(expected, address);
        freeaddrinfo(address);
        return set;
    }
    if (!is_name(bare))
        return !check;
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(ssl, bare) == 1 &&
           (!check || X509_VERIFY_PARAM_set1_host(expected, bare, 0) == 1);
}

/* OpenSSL 3 falls back on the common name unless the certificate lists a DNS name. But one that
 * lists only addresses or URIs has said whom it is for, so any alternative name rules that out. */
int rk__tls_verify(X509_STORE_CTX *verification, void *unused) {
    (void)unused;
    X509_VERIFY_PARAM *expected = X509_STORE_CTX_get0_param(verification);
    bool has_alternatives =
        X509_get_ext_by_NID(X509_STORE_CTX_get0_cert(verification), NID_subject_alt_name, -1) >= 0;
    X509_VERIFY_PARAM_set_hostflags(
        expected, X509_VERIFY_PARAM_get_hostflags(expected) |
                      (has_alternatives ? X509_CHECK_FLAG_NEVER_CHECK_SUBJECT : 0));
    return X509_verify_cert(verification) > 0;
}
