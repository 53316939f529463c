/* transport.h: the line between what PEs say to each other and how it gets there.
 *
 * Below it, in pe/transport/, are launching, READY and FINISH, workers, relaying, and the threads
 * that poll. Above it is every other message, which the transport carries as an opaque frame.
 *
 * Launched PEs are 0 to count - 1. The kth worker of PE p, from k = 1, is k * count + p: so no
 * number is used twice, and everyone knows that `worker % count` relays for it.
 *
 * Invariant: frames from one PE to another arrive in the order in which their sends returned, each
 * once, until one of the two is lost. FINISH alone overtakes them.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_TRANSPORT_H
#define RK_PE_TRANSPORT_H

#include "heap/shared.h"
#include "heap/word.h"
#include "rookery/pe.h"

/* A large binary, which travels beside the words of its frame and is never copied by us. */
typedef struct {
    rk__shared *shared; /* keeps the bytes alive */
    const uint8_t *bytes;
    size_t size; /* at least RK_BLOB_MIN, and it may pass 2 GiB */
} rk__blob;

#define RK_BLOB_MIN ((size_t)8192)

typedef struct {
    rk__word *words;
    size_t word_count; /* at least one, with no upper limit */
    const rk__blob *blobs;
    size_t blob_count;
} rk__frame;

/* What the transport provides. `to` is never the caller's own PE. */

/* Sends a frame, or queues it: the words are then copied and the blobs retained. It never waits for
 * the other PE, never yields and never calls up, so anything may call it: a destructor, the holder
 * of a spin lock, or rk__pe_receive. Fails, having sent nothing, with RK_NO_MEMORY, or with
 * RK_NOCONNECTION if `to` is lost or never existed. If a relay finds that out only later,
 * rk__pe_lost follows. */
rk_status rk__transport_send(rk_pe to, const rk__frame *frame);

/* Push-back: waits while too much is queued for `to`. Returns RK_OK, at once in the usual case and
 * in a no-yield region, and also if `to` is lost; else RK_TIMEOUT or RK_CANCELLED. */
rk_status rk__transport_await_room(rk_proc *self, rk_pe to, int64_t deadline);

/* What the transport calls. */

/* Says which PE this is. Called before the runtime starts, if it is not PE 0 of 1. */
void rk__pe_identify(rk_pe self, rk_pe count);

/* Readies this PE for frames, from a process or an attached thread, before the first is sent or
 * received. Further calls do nothing. Fails as rk_try_spawn. */
rk_status rk__pe_open(rk_proc *self);

/* Acts on a frame. Any thread may call, be it a scheduler between tasks, a process or a thread of
 * the transport's, but only one at a time for each `from`. It never waits or yields; it may wake
 * processes and send. The words are aligned, and are overwritten. It retains what it keeps of the
 * blobs, each of which the transport has received straight into an rk__shared_bytes.
 *
 * Anything but RK_OK (RK_INVALID, RK_NO_MEMORY, RK_LIMIT) has been logged, and means that a frame
 * is missing from the order: the transport must give `from` up as lost. */
rk_status rk__pe_receive(rk_pe from, const rk__frame *frame);

/* The transport calls both on every PE, after the last rk__pe_receive from `pe`. rk__pe_losing
 * records the cause, before sends to `pe` begin to fail, and returns whether the loss is news. If
 * so, rk__pe_lost then fails the PE's ports and fires its links. `cause` is as rk_pe_exit_reason
 * gives it, may lie outside any heap, and is copied. */
bool rk__pe_losing(rk_pe pe, rk_term cause);
void rk__pe_lost(rk_pe pe);

#endif
