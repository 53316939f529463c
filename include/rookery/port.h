/* port.h: placeholders, channels and streams, within one PE or between several.
 *
 * A placeholder is a term that stands for something still to come, and its channel is the term that
 * a writer supplies it through. The writer decides what comes: one value, a stream of elements, or
 * a tuple of further placeholders. Both can be sent in messages, to any PE.
 *
 * When the last holder of a placeholder closes it, ends or drops it, its writer is told. When a
 * writer that is connected to a channel crashes, or its PE dies, the placeholder fails.
 */
#ifndef ROOKERY_PORT_H
#define ROOKERY_PORT_H

#include "base.h"
#include "pe.h"
#include "time.h"

RK_BEGIN_DECLS

/** Zeroed, it gives the defaults. */
typedef struct rk_port_options {
    /** How many elements a stream's writer may be ahead of its reader; default 8192. An element
     * counts once more for each 256 bytes, up to a quarter of the window. */
    size_t window;
    uint64_t reserved[7];
} rk_port_options;

/** Makes a placeholder, and stores its channel. Never yields. */
RK_API rk_term rk_placeholder(rk_proc *self, rk_term *channel);
RK_API rk_term rk_placeholder_with(rk_proc *self, rk_term *channel, const rk_port_options *options);

/** Makes a placeholder that is filled with a copy of `value`. The value stays on this PE wherever
 * the placeholder is sent, goes straight to each PE that awaits it, once, and is freed when the
 * last holder on any PE drops it. Never yields. */
RK_API rk_term rk_remote_data(rk_proc *self, rk_term value);

/** Whether any term, or RK_NONE, is of that type. */
RK_API bool rk_is_placeholder(rk_term term);
RK_API bool rk_is_channel(rk_term term);

/* Reading. A call that waits yields, and fails with RK_TIMEOUT, RK_CANCELLED, or:
 *   RK_CLOSED        the writer closed the channel or ended normally: for a stream, its end;
 *   RK_EXITED        the writer crashed or failed the channel, and rk_reason says why;
 *   RK_NOCONNECTION  the writer's PE is gone, and rk_reason is `{pe_down, Pe, Cause}`.
 */

/** Waits for the value, and stores a copy. It can be read again, and by every holder. */
RK_API RK_NODISCARD rk_status rk_await(rk_proc *self, rk_term placeholder, rk_time timeout,
                                       rk_term *value);

/** Takes the next element of a stream. Each goes to one reader. The elements that were put before
 * the stream ended or failed come first. */
RK_API RK_NODISCARD rk_status rk_stream_next(rk_proc *self, rk_term stream, rk_time timeout,
                                             rk_term *element);

/** Waits until one of `count` placeholders can be read without waiting, be it only to fail, and
 * stores its index. An entry that is RK_MAILBOX is ready when `self` has a message, and one that is
 * RK_NONE never is. Nothing is consumed. None is starved when several are ready. Fails only with
 * RK_TIMEOUT or RK_CANCELLED. */
RK_API RK_NODISCARD rk_status rk_await_any(rk_proc *self, size_t count, const rk_term *placeholders,
                                           rk_time timeout, size_t *index);

/** For rk_await_any: stands for the mailbox of `self`. */
#define RK_MAILBOX RK__STRUCT(rk_term, 7)

/** Lets go of `placeholder` now, and not at some later collection. From then on it reads as
 * RK_CLOSED for `self`; other holders are not affected. Never yields. */
RK_API void rk_placeholder_close(rk_proc *self, rk_term placeholder);

/** Has `placeholder` fail with the exit reason of `pid`, if that ends before anyone has connected
 * to the channel or filled it. Use it when you send the channel in a message. Yields. */
RK_API void rk_entrust(rk_proc *self, rk_term placeholder, rk_term pid);

/* Writing. What is written to a placeholder that is gone, or already filled, is dropped. */

/** Fills the placeholder with a copy of `value`. Yields. */
RK_API void rk_fill(rk_proc *self, rk_term channel, rk_term value);

/** Fills the placeholder with a tuple of `count` new ones, and stores their channels in `fields`,
 * with `self` connected to each. Returns false, and stores channels that lead nowhere, if nobody
 * wants the tuple. Yields. */
RK_API bool rk_fill_tuple(rk_proc *self, rk_term channel, size_t count, rk_term *fields);

/** Adds a copy of `element` to the stream, and connects to it first if need be. Waits while the
 * window is full. Returns false if nobody wants the stream any more, it has another writer, or
 * `self` is cancelled; the connection is still to be closed. Yields. */
RK_API bool rk_stream_put(rk_proc *self, rk_term channel, rk_term element);

/** As rk_stream_put, but fails with RK_CLOSED, RK_CANCELLED, or RK_TIMEOUT if no room comes. */
RK_API RK_NODISCARD rk_status rk_stream_try_put(rk_proc *self, rk_term channel, rk_term element,
                                                rk_time timeout);

/** Ends the stream, and the connection to it. Never yields. */
RK_API void rk_channel_close(rk_proc *self, rk_term channel);

/** As rk_channel_close, but readers get RK_EXITED with `reason`. */
RK_API void rk_channel_fail(rk_proc *self, rk_term channel, rk_term reason);

/** Makes `self` the writer, until it fills, closes or fails the channel. If `self` ends first, the
 * channel is closed, or failed with its reason. Returns false once it is known that nobody wants
 * the output, or that there is already a writer; so call it again to ask. Never yields. */
RK_API bool rk_channel_connect(rk_proc *self, rk_term channel);

/** Undoes that before anything is written, so that the channel can be handed on. Yields. */
RK_API void rk_channel_disconnect(rk_proc *self, rk_term channel);

/* Producers: processes that exist only for their output */

/** Chooses whether `self` is a producer. One is killed, with the reason `normal`, when nobody wants
 * the last of the channels that it is connected to. Returns the old setting. */
RK_API bool rk_set_producer(rk_proc *self, bool producer);

/** The body of a producer, which writes to `channel`. */
typedef void rk_producer_fn(rk_proc *self, rk_term channel, rk_term arg);

/** Returns the value for the placeholder of rk_compute. */
typedef rk_term rk_compute_fn(rk_proc *self, rk_term arg);

/** Starts a producer on `pe` that is connected to a new placeholder, and runs the registered `fn`
 * with the channel and a copy of `arg`, which may be RK_NONE. Returns the placeholder without
 * waiting for the PE; if the producer cannot start, it fails. Yields. */
RK_API rk_term rk_produce(rk_proc *self, rk_pe pe, rk_producer_fn *fn, rk_term arg);
RK_API rk_term rk_produce_with(rk_proc *self, rk_pe pe, rk_producer_fn *fn, rk_term arg,
                               const rk_port_options *options);

/** As rk_produce, and the placeholder is filled with what `fn` returns. */
RK_API rk_term rk_compute(rk_proc *self, rk_pe pe, rk_compute_fn *fn, rk_term arg);

/** The sizes of this PE's tables. */
typedef struct rk_port_stats {
    size_t inports;  /**< placeholders that somebody holds */
    size_t outports; /**< connections whose output is wanted */
    size_t exports;  /**< placeholders that are kept for holders on other PEs */
    uint64_t reserved[5];
} rk_port_stats;

/** Any thread may call. */
RK_API void rk_port_info(rk_port_stats *stats);

RK_END_DECLS

#endif
