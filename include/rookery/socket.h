/* socket.h: TCP, Unix and UDP sockets.
 *
 * A socket is a term. Any local process that has it may use it, and one may read while another
 * writes. It also has an owner, at first the process that opened it: the owner gets its messages,
 * and it closes when the owner ends. A term that is no socket, or one of the wrong kind for the
 * call, ends `self` with `badarg`. A call yields if it takes a timeout or says so.
 *
 * After a failure, rk_reason is an atom. Besides RK_TIMEOUT, RK_CANCELLED and RK_NO_MEMORY:
 *
 *     RK_CLOSED      closed (in good order, by either end), truncated, econnreset, epipe
 *     RK_LIMIT       emsgsize (a frame is over the cap), emfile, enfile
 *     RK_EXISTS      eaddrinuse
 *     RK_NOT_FOUND   nxdomain, enoent
 *     RK_INVALID     einval, active, and the faults of TLS
 *     RK_SYSTEM      any other errno, in lower case: econnrefused, eacces
 *
 * An address is `{Host, Port}`, with Host a numeric address as text, or `{local, Path}`.
 */
#ifndef ROOKERY_SOCKET_H
#define ROOKERY_SOCKET_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/** How a stream is cut into frames. */
typedef enum rk_framing {
    RK_FRAME_NONE = 0,     /**< a read gives whatever has arrived */
    RK_FRAME_PREFIX_1 = 1, /**< a big-endian length of this many bytes leads each frame; */
    RK_FRAME_PREFIX_2 = 2, /**< a write adds it, and a read removes it */
    RK_FRAME_PREFIX_4 = 4,
    RK_FRAME_LINE = 8 /**< a read gives a line without its "\n" or "\r\n"; a write adds nothing */
} rk_framing;

/** How to open a socket. Accepted connections take their listener's. */
typedef struct rk_socket_options {
    rk_framing framing;
    uint32_t backlog;        /**< of a listener; default: the most that the system allows */
    size_t max_frame;        /**< the longest frame that is read, in bytes; default 1 MiB */
    uint32_t send_buffer;    /**< the kernel's, in bytes; default: the system tunes it */
    uint32_t receive_buffer; /**< likewise */
    bool delay;              /**< let TCP hold back small writes (Nagle's algorithm) */
    bool keep_alive;         /**< have TCP probe a silent peer */
    bool reuse_port;         /**< let several sockets share the port */
    bool ipv6_only;          /**< on "::", refuse IPv4 */
    uint64_t reserved[8];
} rk_socket_options;

/* Opening. `options` may be null. A `host` is a name or a numeric address; null is 127.0.0.1. */

/** Listens on `host`: "0.0.0.0" or "::" for every interface. With port 0 the system picks one; see
 * rk_socket_port. Yields. */
RK_API RK_NODISCARD rk_status rk_tcp_listen(rk_proc *self, const char *host, uint16_t port,
                                            const rk_socket_options *options, rk_term *listener);

/** Connects to each address of `host` in turn, until one answers. */
RK_API RK_NODISCARD rk_status rk_tcp_connect(rk_proc *self, const char *host, uint16_t port,
                                             const rk_socket_options *options, rk_time timeout,
                                             rk_term *socket);

/** Listens at `path`, or under an abstract name if that starts with '@'. A socket file that nobody
 * listens on is replaced, and the file is removed when the listener closes. */
RK_API RK_NODISCARD rk_status rk_unix_listen(rk_proc *self, const char *path,
                                             const rk_socket_options *options, rk_term *listener);

/** Connects to the listener at `path`, or under an abstract name. */
RK_API RK_NODISCARD rk_status rk_unix_connect(rk_proc *self, const char *path,
                                              const rk_socket_options *options, rk_time timeout,
                                              rk_term *socket);

/** Opens a UDP socket on `host` and `port`, which may be 0. Yields. */
RK_API RK_NODISCARD rk_status rk_udp_open(rk_proc *self, const char *host, uint16_t port,
                                          const rk_socket_options *options, rk_term *socket);

/** Takes over the descriptor of a connected stream socket, a listener or a UDP socket, such as one
 * that was inherited or came from socketpair. On failure too it is no longer the caller's. */
RK_API RK_NODISCARD rk_status rk_socket_adopt(rk_proc *self, int fd,
                                              const rk_socket_options *options, rk_term *socket);

/** Takes the next connection, which `self` then owns. While the OS process is out of descriptors it
 * logs a warning and goes on waiting; if the time runs out so, it returns RK_LIMIT. */
RK_API RK_NODISCARD rk_status rk_socket_accept(rk_proc *self, rk_term listener, rk_time timeout,
                                               rk_term *socket);

/** The numeric addresses of `host`, as a list of binaries. The look-up runs off the schedulers. */
RK_API RK_NODISCARD rk_status rk_resolve(rk_proc *self, const char *host, rk_time timeout,
                                         rk_term *addresses);

/* Reading and writing. Several readers, or several writers, take turns in the order they came. */

/** Reads the next frame, as a binary. A timeout loses nothing. A frame over the cap gives RK_LIMIT
 * and stays unread. At the end of the stream a last line needs no "\n". */
RK_API RK_NODISCARD rk_status rk_socket_read(rk_proc *self, rk_term socket, rk_time timeout,
                                             rk_term *data);

/** Reads just `size` bytes, whatever the framing and the cap. */
RK_API RK_NODISCARD rk_status rk_socket_read_exactly(rk_proc *self, rk_term socket, size_t size,
                                                     rk_time timeout, rk_term *data);

/** Writes an iolist as one frame, and returns once the kernel has all of it. Large binaries are not
 * copied. Returns RK_LIMIT if the length does not fit the prefix. If the time runs out, or `self`
 * is killed, when only part has gone, no frame could follow: the connection is then reset. */
RK_API RK_NODISCARD rk_status rk_socket_write(rk_proc *self, rk_term socket, rk_term data,
                                              rk_time timeout);

/** Half-closes, after any writes that are waiting: the peer reads the end of the stream, and can
 * still write. A subprocess's pipe has only one direction, and so is closed. */
RK_API RK_NODISCARD rk_status rk_socket_shutdown(rk_proc *self, rk_term socket, rk_time timeout);

/** Closes gracefully: half-closes, drops input until the peer has closed too, and then closes. A
 * plain close with input unread resets the connection, and the peer may lose what was written
 * last. The socket is closed whatever this returns. */
RK_API RK_NODISCARD rk_status rk_socket_finish(rk_proc *self, rk_term socket, rk_time timeout);

/** Sends an iolist as one datagram to the address `to`. */
RK_API RK_NODISCARD rk_status rk_udp_send(rk_proc *self, rk_term socket, rk_term to, rk_term data,
                                          rk_time timeout);

/** Takes the next datagram, and the address that it came from. `from` may be null. */
RK_API RK_NODISCARD rk_status rk_udp_receive(rk_proc *self, rk_term socket, rk_time timeout,
                                             rk_term *from, rk_term *data);

/** Changes the framing and the cap (0 for the default) from the next unread byte on. */
RK_API void rk_socket_set_framing(rk_proc *self, rk_term socket, rk_framing framing,
                                  size_t max_frame);

/** Has the next `count` inputs sent to the owner, past any bound on its mailbox, as
 *
 *     {data, Socket, Frame}    {datagram, Socket, From, Bytes}    {accepted, Listener, Socket}
 *
 * and then `{passive, Socket}`. If input ends or fails first, or a process other than the owner
 * closes the socket, the last message is `{closed, Socket, Reason}`; it also answers this call on a
 * closed socket. The end of input leaves the socket open for writing.
 *
 * `count` replaces what was left: 0 stops the messages, and SIZE_MAX never runs out. Reading or
 * accepting meanwhile fails with RK_INVALID. */
RK_API void rk_socket_activate(rk_proc *self, rk_term socket, size_t count);

/* Ownership */

/** Makes the local process `pid` the owner. Any process may call, so a new one can take a socket
 * for itself. If `self` was the owner, the socket's messages in its mailbox move too, in order.
 * Returns RK_NOPROC or RK_CLOSED. */
RK_API RK_NODISCARD rk_status rk_socket_hand_over(rk_proc *self, rk_term socket, rk_term pid);

/** Closes at once; the kernel still sends what was written. Calls that are waiting, and later ones,
 * return RK_CLOSED; if a write is among them the connection is reset. Closing twice does nothing.
 */
RK_API void rk_socket_close(rk_proc *self, rk_term socket);

/* Questions */

/** Whether `term` is a socket of any kind, open or closed. */
RK_API bool rk_is_socket(rk_term term);

/** The address of this end, and of the other; RK_NONE if there is none, or no longer one. */
RK_API rk_term rk_socket_address(rk_proc *self, rk_term socket);
RK_API rk_term rk_socket_peer(rk_proc *self, rk_term socket);

/** The port of this end, or 0. */
RK_API uint16_t rk_socket_port(rk_term socket);

/** The descriptor, for setsockopt and the like, or -1 once closed. It stays the socket's. */
RK_API int rk_socket_fd(rk_term socket);

RK_END_DECLS

#endif
