/* erlang.h: a program as a node: of a cluster of its own, or a hidden one of an Erlang or Elixir
 * cluster. Link with rookery-erlang.
 *
 * Once the node has started, the ordinary calls reach other nodes: rk_send, rk_call, rk_link and
 * rk_monitor take their pids and aliases, and `{Name, Node}`. The first signal to a node connects
 * to it. A node is an atom, `name@host`; any other term in its place ends `self` with `badarg`.
 */
#ifndef ROOKERY_ERLANG_H
#define ROOKERY_ERLANG_H

#include "base.h"
#include "time.h"
#include "tls.h"

RK_BEGIN_DECLS

/** A function that other nodes may call. `self` is a process made for this one call, and `args` is
 * the list of arguments. It may make any call, and block. It fails by ending `self`.
 *
 * Calls run in parallel, and whatever `self` alone holds ends with it, even a resource that it
 * returns. Keep state that outlasts a call in a server, and rk_call that from here. */
typedef rk_term rk_export_fn(rk_proc *self, rk_term args);

/** Offers `fn` as `module:function/arity`. */
typedef struct rk_export {
    const char *module, *function;
    unsigned arity;
    rk_export_fn *fn;
    uint64_t reserved[4];
} rk_export;

/** An array of exports, with its end. In C++ the array is static, and is filled once. */
#define RK_EXPORTS(...) RK__ARRAY(rk_export, fn, __VA_ARGS__)

/** A node's settings. A zero takes the default. Nothing that it points to is kept. */
typedef struct rk_node_options {
    const char *cookie;        /**< default: ROOKERY_COOKIE, then ~/.erlang.cookie */
    const rk_export *exports;  /**< a zeroed export ends the array */
    const rk_tls_options *tls; /**< speak TLS distribution, in both directions */
    const char *address;       /**< to listen on; default: that of the host in the node's name */
    uint16_t port;             /**< to listen on; default: the system picks one */
    uint16_t epmd_port;        /**< default: ERL_EPMD_PORT, then 4369 */
    uint16_t peer_port;        /**< with `no_epmd`, where other nodes listen; default: `port` */
    bool no_epmd;              /**< neither register with EPMD nor ask it */
    bool no_listen;            /**< only connect to others */
    bool stop_on_eof;          /**< halt when standard input ends; also ROOKERY_STOP_ON_EOF=1 */
    rk_time tick_time;         /**< silence that ends a connection: ROOKERY_TICKTIME, or 60 s */
    rk_time setup_time;        /**< to connect and shake hands; default 7 s */
    size_t max_handshakes;     /**< incoming ones under way at once; default 128 */
    size_t max_message;        /**< encoded bytes, in either direction; default 256 MiB */
    size_t max_new_atoms;      /**< that one connection may add; default 65,536 */
    size_t max_queued;         /**< unsent bytes for a node at which senders wait; default 1 MiB */
    size_t max_calls;          /**< exported calls that run at once; default 256 */
    size_t max_waiting_calls;  /**< those that wait for their turn; default 16,384 */
    /** Nodes to stay connected to, as for rk_node_add_peer, with commas or spaces between them;
     * default: ROOKERY_PEERS. This node may be among them, and its port there is the default for
     * `port`. */
    const char *peers;
    rk_time max_backoff; /**< the longest pause between two tries to reach a peer; default 5 s */
    /** Bytes from other nodes that a full mailbox with RK_OVERFLOW_WAIT takes before their
     * connection waits; default 4 MiB. */
    size_t max_overflow;
    uint64_t reserved[12];
} rk_node_options;

/** Makes this runtime the node `name`, which is `name@host`, or `name` for this machine's short
 * host name. `options` may be null. When it returns, other nodes can connect. The node runs until
 * rk_node_stop or the runtime's end, whatever becomes of `self`. Yields.
 *
 * Fails with RK_EXISTS if a node is running or the name or port is taken, RK_INVALID for a bad
 * name, option or cookie, or as a socket does. rk_reason is then text that names the cause. */
RK_API RK_NODISCARD rk_status rk_node_start(rk_proc *self, const char *name,
                                            const rk_node_options *options);

/** Sends what is queued, for up to `timeout`, then closes every connection and gives up the name.
 * Does nothing if no node is running. Yields. */
RK_API void rk_node_stop(rk_proc *self, rk_time timeout);

/** This node's name, or `nonode@nohost`. Any thread may call. */
RK_API rk_term rk_node_name(void);

/** The port that this node listens on, or 0. Any thread may call. */
RK_API uint16_t rk_node_port(void);

/** The node of a pid or a reference. */
RK_API rk_term rk_node_of(rk_term term);

/** The nodes that are connected, as a sorted list. Never yields. */
RK_API rk_term rk_nodes(rk_proc *self);

/** Connects to `node`, unless it is connected. Fails with RK_TIMEOUT, RK_CANCELLED, or with
 * RK_NOCONNECTION and an atom for rk_reason, such as `not_registered` or `bad_cookie`. Yields. */
RK_API RK_NODISCARD rk_status rk_node_connect(rk_proc *self, rk_term node, rk_time timeout);

/** Drops the connection to `node`, with whatever is queued for it, and returns whether there was
 * one. Every link and monitor across it has then fired with `noconnection`. Yields. */
RK_API bool rk_node_disconnect(rk_proc *self, rk_term node);

/** Keeps the node connected to `peer`, which is `name@host` or `name@host:port`, until
 * rk_node_remove_peer. It connects in the background, and again after each loss, with growing
 * pauses. A port replaces EPMD and `peer_port` for that node. Adding one again updates its port.
 * Yields. Fails with RK_INVALID and text as the reason, or with RK_NOCONNECTION and `not_a_node` if
 * no node is running. */
RK_API RK_NODISCARD rk_status rk_node_add_peer(rk_proc *self, const char *peer);

/** Stops reconnecting to `peer`, and returns whether it was one. It is written as for
 * rk_node_add_peer, and a port is ignored. A connection that is up stays up. Yields. */
RK_API bool rk_node_remove_peer(rk_proc *self, const char *peer);

/** With `on`, connects to `node`, and has `{nodedown, Node}` sent to `self` once, when that fails
 * or the connection ends. Without, withdraws that. Asking twice changes nothing. Never yields. */
RK_API void rk_monitor_node(rk_proc *self, rk_term node, bool on);

/** While `on`, `self` gets `{nodeup, Node}` before the first signal of each new connection, and
 * `{nodedown, Node}` after its last. Never yields. */
RK_API void rk_monitor_nodes(rk_proc *self, bool on);

/** Calls `module:function` on `node` with the list `args`, as Erlang's rpc:call does. `result` may
 * be null. Yields. Fails with RK_EXITED and the reason if the function fails, which is
 * `{undef, Stack}` if there is none; or with RK_NOCONNECTION, RK_TIMEOUT or RK_CANCELLED. */
RK_API RK_NODISCARD rk_status rk_rpc(rk_proc *self, rk_term node, const char *module,
                                     const char *function, rk_term args, rk_time timeout,
                                     rk_term *result);

/** In an exported function: whether its caller has ended, given up or lost its connection. `self`
 * then also gets the message `caller_gone`. Never yields, so long C code can poll it. */
RK_API bool rk_caller_gone(rk_proc *self);

RK_END_DECLS

#endif
