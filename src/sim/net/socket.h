/* socket.h: a socket as a simulated host's kernel has it. socket.c has descriptors, addresses and
 * readiness; tcp.c and udp.c have the protocols. A Unix socket is TCP over the loopback. */
#ifndef RK_SIM_NET_SOCKET_H
#define RK_SIM_NET_SOCKET_H

#include "io/simulated.h"
#include "sim/net/link.h"

#include <sys/un.h>

/* Bytes in order. Zeroed, it is empty. */
typedef struct {
    uint8_t *bytes;
    size_t first, size, capacity;
} rk__byte_fifo;

typedef enum {
    RK_TCP_FRESH,
    RK_TCP_LISTENING,
    RK_TCP_CONNECTING, /* SYN sent */
    RK_TCP_ANSWERING,  /* SYN received */
    RK_TCP_OPEN,
    RK_TCP_OVER
} rk__tcp_state;

typedef struct {
    uint16_t size; /* zero for none */
    char text[sizeof((struct sockaddr_un *)0)->sun_path];
} rk__sim_path;

typedef struct rk__sim_socket {
    struct rk__sim_socket *next_on_port;
    rk__node node; /* in its host's list */
    rk__host *host;
    int fd; /* zero until it is accepted, and once it is closed */
    int family, type;
    rk__sim_address local, peer;
    rk__sim_path local_path, peer_path;
    uint64_t service; /* the key of its port, or of its listener's; zero if it has none */
    bool has_port, reuses_port, only_v6, keeps_alive, aborts_on_close;
    size_t send_buffer, receive_buffer;

    rk__watch *watch;
    unsigned events; /* that the watch has yet to hear of */
    rk__sim_event notice;

    rk__list queue; /* a listener's connections, or the datagrams that have come */
    size_t queued;  /* how many connections, or bytes */
    size_t backlog;

    /* The rest is for a connection; see tcp.c. */
    rk__node in_backlog;
    rk__tcp_state state;
    rk__sim_link *link;
    uint64_t end;
    int error; /* that has yet to be reported */
    bool is_orphan, is_finishing, peer_finished, wants_room;
    rk__byte_fifo output, input;
    uint64_t written, sent, acknowledged, peer_edge;
    uint64_t received, consumed, edge;
    int64_t last_arrival;
    rk__sim_event timer;
    bool timer_is_idle;
    unsigned tries, backoff;
} rk__sim_socket;

extern __attribute__((visibility("hidden"))) const rk__network_simulator rk__sim_network;

/* Frees every socket of `host`, and tells nobody. */
void rk__sim_sockets_drop(rk__host *host);

/* Reports what became ready while `host` was paused. */
void rk__sim_sockets_resume(rk__host *host);

void rk__sim_sockets_stop(void);

/* For the protocols */

rk__sim_socket *rk__sim_socket_new(rk__host *host, int family, int type);
void rk__sim_socket_free(rk__sim_socket *socket);

/* Has the socket's watch told of `events`, after the present step. */
void rk__sim_socket_ready(rk__sim_socket *socket, unsigned events);

uint64_t rk__sim_service(int type, uint16_t port);

/* The socket that is to take `packet`, which is for `service`; or null. */
rk__sim_socket *rk__sim_socket_serving(uint64_t service, const rk__sim_packet *packet);

/* The address that a packet from `socket` to `ip` comes from. */
uint32_t rk__sim_source_ip(const rk__sim_socket *socket, uint32_t ip);

/* Copies the first `size` bytes of `pieces`. */
void rk__sim_gather(uint8_t *to, const struct iovec *pieces, size_t size);

/* tcp.c. Those that return an int give zero or an errno. */

void rk__tcp_connect(rk__sim_socket *socket);
rk__sim_socket *rk__tcp_accept(rk__sim_socket *listener);
int rk__tcp_send(rk__sim_socket *socket, const struct iovec *pieces, size_t *size);
int rk__tcp_receive(rk__sim_socket *socket, void *bytes, size_t *size);
int rk__tcp_shutdown(rk__sim_socket *socket);

/* Takes over a socket that has lost its descriptor, and frees it once its peer has been told. */
void rk__tcp_close(rk__sim_socket *socket);

/* Frees what the socket holds as a connection, and tells nobody. */
void rk__tcp_forget(rk__sim_socket *socket);

void rk__tcp_stop(void);

/* udp.c */

int rk__udp_send(rk__sim_socket *socket, rk__sim_address to, const struct iovec *pieces,
                 size_t size);
int rk__udp_receive(rk__sim_socket *socket, void *bytes, size_t *size, rk__sim_address *from);
void rk__udp_forget(rk__sim_socket *socket);

#endif
