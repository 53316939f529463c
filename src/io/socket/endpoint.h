/* endpoint.h: the kernel's socket addresses, to and from text and terms. */
#ifndef RK_IO_SOCKET_ENDPOINT_H
#define RK_IO_SOCKET_ENDPOINT_H

#include "io/socket/stack_binary.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
} rk__endpoint;

/* An endpoint for the kernel to fill in. */
#define RK_BLANK_ENDPOINT ((rk__endpoint){.size = sizeof(struct sockaddr_un)})

static inline bool rk__endpoint_is_ip(const rk__endpoint *endpoint) {
    return endpoint->any.sa_family == AF_INET || endpoint->any.sa_family == AF_INET6;
}

/* The address in one answer of getaddrinfo. */
rk__endpoint rk__endpoint_from(const struct addrinfo *answer);

/* False unless `host` is a numeric address. This never looks a name up, and so never blocks. */
bool rk__endpoint_parse(rk__endpoint *endpoint, rk__bytes host, uint16_t port);

/* The address of a Unix socket, which is abstract if `path` starts with '@'. Returns zero or an
 * errno. */
int rk__endpoint_local(rk__endpoint *endpoint, const char *path);

/* An IP address's host as text, which is short enough to need no freeing, and its port. */
void rk__endpoint_host(const rk__endpoint *endpoint, rk__stack_binary *host);
uint16_t rk__endpoint_port(const rk__endpoint *endpoint);

/* `{Host, Port}`, `{local, Path}` or RK_NONE. */
rk_term rk__endpoint_term(rk_proc *self, const rk__endpoint *endpoint);

#endif
