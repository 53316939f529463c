/* socket.h: the record of a socket, which is the object of a resource.
 *
 * A socket's mutex guards the whole record, and is held across each system call on the descriptor,
 * none of which blocks. So a descriptor is never used after it is closed. The holder may take a
 * process's lock, but neither yields nor allocates in a heap. Only a step of a handshake runs
 * unlocked: see layer.c.
 *
 * An open socket is kept alive by its owner's attachment and by its watch.
 *
 * Design: docs/design/io.md
 */
#ifndef RK_IO_SOCKET_SOCKET_H
#define RK_IO_SOCKET_SOCKET_H

#include "io/socket/framer.h"
#include "io/socket/layer.h"
#include "io/socket/network.h"
#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/wait_queue.h"
#include "rookery/resource.h"
#include "sched/poller.h"

typedef enum {
    RK_STREAM = 1,
    RK_LISTENER = 2,
    RK_DATAGRAMS = 4,
    RK_ANY_SOCKET = RK_STREAM | RK_LISTENER | RK_DATAGRAMS
} rk__socket_kind;

typedef enum {
    RK_READING,
    RK_WRITING,
    RK_SIDES
} rk__side;

typedef struct {
    RK_MUTEX(RK_RANK_SOCKET) mutex;
    int fd;       /* -1 once the socket is closed */
    uint8_t kind; /* an rk__socket_kind; never changes */
    bool is_pipe; /* a stream that goes one way, and takes none of the system's socket calls */
    bool trusts_short_reads; /* to mean that nothing is left: true of TCP, until RK_POLL_ODD */
    bool readable;           /* a read may find something; if not, an event will say when */
    bool drained;            /* the peer's last byte has been read */
    bool has_told;     /* it has sent a message, which an owner may still have in its mailbox */
    bool in_handshake; /* a process is using the descriptor and the layer with no lock */
    bool is_simulated; /* never changes; the simulator then stands in for the poller */
    unsigned handing_over : 31; /* former owners that are forwarding its messages; delivery waits */
    unsigned asks_for_room : 1; /* the poller reports room only after rk__socket_renew */
    rk__watch watch;
    rk__attachment ownership;
    rk_term owner;
    size_t credit; /* inputs still to be sent to the owner; a hold while not zero */
    rk__wait_queue waiters[RK_SIDES]; /* processes that wait; the first of each has its turn */
    rk__outcome ending;               /* why the input ended, or will */
    rk__framer input;
    union {
        rk__layer *layer;              /* of a stream; may be null */
        struct rk__listener *listener; /* see accept.c */
    };
} rk__socket;

/* How much is read from one socket before others have their turn. */
#define RK_BYTES_AT_ONCE ((size_t)256 << 10)

/* A call on a socket. It lies in the caller's frames, inside a struct with the call's arguments and
 * results. */
typedef struct rk__operation {
    /* One try, with the socket open and locked. */
    rk__outcome (*attempt)(rk__socket *socket, struct rk__operation *operation);
    rk__side side;
    bool more; /* the last try blocked but made progress, so the next need not wait */
    bool torn; /* to give up now would leave part of a frame in the stream */
} rk__operation;

/* socket.c */

/* Makes a socket for the local process `owner`. It takes over `fd`, and `listener` if that is not
 * null, even if it fails. On success the caller has a reference to the socket. */
rk__outcome rk__socket_open(rk_term owner, int fd, rk__socket_kind kind, bool is_tcp,
                            const rk_socket_options *options, struct rk__listener *listener,
                            rk__socket **opened);

/* Trades the reference from rk__socket_open for a term in the owner's heap. */
rk_term rk__socket_claim(rk_proc *self, rk__socket *socket);

/* The socket that `term` is, which must be of one of `kinds`. */
rk__socket *rk__socket_of(const char *function, rk_term term, unsigned kinds);

/* Tries `operation` in its turn, until it is no longer blocked or the time is up. This may yield,
 * but never ends the process. */
rk__outcome rk__socket_perform(rk_proc *self, rk__socket *socket, rk__operation *operation,
                               int64_t deadline);

/* The functions below take a locked socket. */

/* What is left of a socket that has been shut. To close a descriptor can block, if the user has set
 * SO_LINGER, and so can removing a listener's file: both wait until the socket is unlocked. */
typedef struct {
    int fd; /* -1 if there is nothing */
    struct rk__listener *listener;
} rk__remains;

#define RK_NO_REMAINS ((rk__remains){.fd = -1})

/* Marks the socket as closed, if it is open. If it is `torn`, or a writer is waiting and so may be
 * in the middle of a frame, the peer will see a reset. */
RK_NODISCARD rk__remains rk__socket_shut(rk__socket *socket, bool torn);

/* Unlocks the socket, and then frees `remains`. The caller has a reference to the socket. */
void rk__socket_unlock(rk__socket *socket, rk__remains remains);

/* Wakes the process whose turn it is on `side`, if there is one. */
void rk__socket_notify(const rk__socket *socket, rk__side side);

/* Stops reading until the poller has come round again, so that a flood leaves room for others. */
void rk__socket_defer(rk__socket *socket);

/* Has the poller report the socket again, if it is still ready. The socket need not be locked. */
void rk__socket_renew(rk__socket *socket);

/* active.c */

void rk__socket_set_credit(rk__socket *socket, size_t credit);

/* Sends the owner what has arrived, as far as the credit goes. */
void rk__socket_deliver(rk__socket *socket);

/* Sends the owner `{Tag, Socket, First, Second}`. Second, or both, may be RK_NONE for none. */
void rk__socket_tell(rk__socket *socket, rk_term tag, rk_term first, rk_term second);

/* One step of rk__socket_deliver for each kind of socket: sends the owner one input, and adds its
 * size to `*bytes`. */
rk__outcome rk__stream_deliver(rk__socket *socket, size_t *bytes);
rk__outcome rk__listener_deliver(rk__socket *socket, size_t *bytes);
rk__outcome rk__datagram_deliver(rk__socket *socket, size_t *bytes);

/* The term of a socket, built in `box` instead of a heap, for a message that is copied at once. */
rk_term rk__socket_term(rk__socket *socket, rk__handle_box *box);

/* accept.c */

/* `path` is the file to remove when the listener closes, or null. Returns null if memory has run
 * out. */
struct rk__listener *rk__listener_new(const rk_socket_options *options, const char *path);
void rk__listener_free(struct rk__listener *listener);

/* open.c */

/* Makes a stream, which `self` owns, of one end of a pipe. Takes over `fd`, also if it fails. */
rk__outcome rk__socket_open_pipe(rk_proc *self, int fd, const rk_socket_options *options,
                                 rk_term *stream);

/* Sets the kernel's options on a descriptor. Returns zero or an errno. */
int rk__socket_configure(int fd, bool is_tcp, const rk_socket_options *options);

#endif
