/* message.h: sending one of the messages of frame.h. For this PE itself nothing is packed: the
 * message's handler is called at once. Any thread may send, with no lock of a port or a process.
 */
#ifndef RK_PE_ROUTING_MESSAGE_H
#define RK_PE_ROUTING_MESSAGE_H

#include "pe/codec/frame.h"
#include "pe/port/directory.h"
#include "pe/routing/peer.h"
#include "pe/transport.h"

/* Acts on a message. `body` may be any term, and lies outside the heaps. Fails, with no effect,
 * with RK_INVALID or RK_NO_MEMORY. A message for a port that is gone is no failure. */
typedef rk_status rk__pe_handler(rk_pe from, uint64_t id, rk_term body);

/* Never waits. Fails as rk__pack. */
rk_status rk__pe_send(rk__port_name to, rk__pe_message message, rk_term body);

/* As rk__pe_send, for a caller that has the peer. Stores the weight of `body` in bytes. */
rk_status rk__peer_send(rk__peer *peer, uint64_t id, rk__pe_message message, rk_term body,
                        size_t *weight);

/* For a small message that must not be lost: without memory, it waits until there is some. Returns
 * false if the PE is gone. */
bool rk__pe_tell(rk__port_name to, rk__pe_message message, rk_term body);

/* As rk__pe_tell, for a tuple in a local array whose last field is an exit reason. A reason that
 * cannot be sent is replaced with `{unsendable, Text}` or `no_memory`. */
bool rk__pe_tell_reason(rk__port_name to, rk__pe_message message, rk_term body);

/* Ends `self` if `status`, of sending `term`, is RK_UNSUPPORTED or RK_NO_MEMORY. */
void rk__check_sent(rk_proc *self, rk_status status, rk_term term);

/* For telemetry. */
uint64_t rk__message_label(const rk__frame *frame);
size_t rk__frame_bytes(const rk__frame *frame);

/* Takes an INSPECT frame, as rk__pe_receive does. The runtime sets it before any frame can come. */
extern rk_status (*rk__on_inspect)(rk_pe from, const rk__frame *frame);

#endif
