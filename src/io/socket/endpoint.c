/* endpoint.c: converting addresses, and asking for a socket's own and its peer's. */
#include "io/socket/endpoint.h"

#include "io/socket/socket.h"
#include "rookery/binary.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>

#define HOST_SIZE (INET6_ADDRSTRLEN + IF_NAMESIZE) /* with a zone, and a NUL */
#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

_Static_assert(HOST_SIZE <= RK_INLINE_BINARY_MAX, "a host is a small binary");

rk__endpoint rk__endpoint_from(const struct addrinfo *answer) {
    rk__endpoint endpoint = {.size = (socklen_t)rk__min(answer->ai_addrlen, sizeof endpoint.v6)};
    memcpy(&endpoint.v6, answer->ai_addr, endpoint.size);
    return endpoint;
}

bool rk__endpoint_parse(rk__endpoint *endpoint, rk__bytes host, uint16_t port) {
    static const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    char text[HOST_SIZE];
    if (host.size >= sizeof text || memchr(host.bytes, 0, host.size))
        return false;
    memcpy(text, host.bytes, host.size);
    text[host.size] = 0;
    struct addrinfo *answer;
    if (getaddrinfo(text, NULL, &numeric, &answer) != 0)
        return false;
    *endpoint = rk__endpoint_from(answer);
    freeaddrinfo(answer);
    *(endpoint->any.sa_family == AF_INET ? &endpoint->v4.sin_port : &endpoint->v6.sin6_port) =
        htons(port);
    return true;
}

int rk__endpoint_local(rk__endpoint *endpoint, const char *path) {
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof endpoint->local.sun_path)
        return length ? ENAMETOOLONG : EINVAL;
    bool abstract = path[0] == '@';
    *endpoint = (rk__endpoint){.local.sun_family = AF_UNIX,
                               .size = (socklen_t)(PATH_OFFSET + length + !abstract)};
    memcpy(endpoint->local.sun_path + abstract, path + abstract, length - abstract);
    return 0;
}

void rk__endpoint_host(const rk__endpoint *endpoint, rk__stack_binary *host) {
    char text[HOST_SIZE];
    if (getnameinfo(&endpoint->any, endpoint->size, text, sizeof text, NULL, 0, NI_NUMERICHOST) !=
        0)
        text[0] = 0;
    rk__stack_binary_copy(host, text, strlen(text));
}

uint16_t rk__endpoint_port(const rk__endpoint *endpoint) {
    if (!rk__endpoint_is_ip(endpoint))
        return 0;
    return ntohs(endpoint->any.sa_family == AF_INET ? endpoint->v4.sin_port
                                                    : endpoint->v6.sin6_port);
}

static rk_term path_of(rk_proc *self, const rk__endpoint *endpoint) {
    struct sockaddr_un copy = endpoint->local;
    size_t size = rk__min(endpoint->size, sizeof copy) - PATH_OFFSET;
    if (size > 0 && copy.sun_path[0] == 0)
        copy.sun_path[0] = '@';
    else
        size = strnlen(copy.sun_path, size);
    return rk_binary(self, copy.sun_path, size);
}

rk_term rk__endpoint_term(rk_proc *self, const rk__endpoint *endpoint) {
    if (endpoint->any.sa_family == AF_UNIX)
        return rk_tuple2(self, RK_ATOM(local), path_of(self, endpoint));
    if (!rk__endpoint_is_ip(endpoint))
        return RK_NONE;
    rk__stack_binary host;
    rk__endpoint_host(endpoint, &host);
    return rk_tuple2(self, rk__stack_binary_to_heap(self, &host),
                     rk__small(rk__endpoint_port(endpoint)));
}

/* The address of a socket or of its peer. The family is AF_UNSPEC if there is no such address. */
static rk__endpoint endpoint_of(const char *function, rk_term socket, bool peer) {
    rk__socket *record = rk__socket_of(function, socket, RK_ANY_SOCKET);
    rk__endpoint endpoint = RK_BLANK_ENDPOINT;
    rk__mutex_lock(&record->mutex);
    if (record->fd >= 0)
        rk__net_address(record->fd, peer, &endpoint.any, &endpoint.size);
    rk__mutex_unlock(&record->mutex);
    return endpoint;
}

rk_term rk_socket_address(rk_proc *self, rk_term socket) {
    rk__endpoint endpoint = endpoint_of(__func__, socket, false);
    return rk__endpoint_term(self, &endpoint);
}

rk_term rk_socket_peer(rk_proc *self, rk_term socket) {
    rk__endpoint endpoint = endpoint_of(__func__, socket, true);
    return rk__endpoint_term(self, &endpoint);
}

uint16_t rk_socket_port(rk_term socket) {
    rk__endpoint endpoint = endpoint_of(__func__, socket, false);
    return rk__endpoint_port(&endpoint);
}
