/* message.c: from a message to its handler, by way of a frame if they are on different PEs. */
#include "pe/routing/message.h"

#include "io/socket/stack_binary.h"
#include "pe/codec/pack.h"
#include "pe/codec/shape.h"
#include "pe/codec/unpack.h"
#include "pe/port/export.h"
#include "pe/port/outport.h"
#include "pe/routing/credits.h"
#include "pe/routing/gateway.h"
#include "pe/routing/signals.h"
#include "pe/spawn/fork.h"
#include "process/log/log.h"
#include "process/signal/signal.h"
#include "sched/failure.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/text/print.h"

/* Exports and outports share one sequence of ids, so `id` names at most one of them. */
static rk_status on_terminate(rk_pe from, uint64_t id, rk_term body) {
    (void)body;
    rk__peer *peer = from == rk__own_pe ? NULL : rk__peer_of(from);
    if (!peer || !rk__unexport(peer, id))
        rk__outport_terminate(id);
    rk__peer_release(peer);
    return RK_OK;
}

/* HEAD and ATOMS never stay on one PE, and are not one term. */
static rk__pe_handler *const handlers[RK_PE_MESSAGE_COUNT] = {
    [RK_PE_RFORK] = rk__on_rfork,       [RK_PE_DATA] = rk__on_data,
    [RK_PE_CONSTR] = rk__on_constr,     [RK_PE_CONNECT] = rk__on_connect,
    [RK_PE_TERMINATE] = on_terminate,   [RK_PE_CREDIT] = rk__on_credit,
    [RK_PE_STALL] = rk__on_stall,       [RK_PE_SIGNAL] = rk__on_signal,
    [RK_PE_WITHDRAW] = rk__on_withdraw, [RK_PE_ASK] = rk__on_ask,
    [RK_PE_ROOM] = rk__on_room,         [RK_PE_GATEWAY] = rk__on_gateway,
};

rk_status (*rk__on_inspect)(rk_pe from, const rk__frame *frame);

/* Sending */

rk_status rk__peer_send(rk__peer *peer, uint64_t id, rk__pe_message message, rk_term body,
                        size_t *weight) {
    rk__word first_words[64];
    rk__packet packet = {peer, .words = RK_VECTOR_IN(first_words)};
    if (!rk__packet_begin(&packet, message, id))
        return RK_NO_MEMORY;
    rk_status status = rk__pack(&packet, body, weight);
    if (status == RK_OK)
        status = rk__packet_send(&packet);
    rk__packet_free(&packet);
    return status;
}

rk_status rk__pe_send(rk__port_name to, rk__pe_message message, rk_term body) {
    if (to.pe == rk__own_pe)
        return handlers[message](to.pe, to.id, body);
    size_t weight;
    rk__peer *peer = rk__peer_of(to.pe);
    rk_status status = peer ? rk__peer_send(peer, to.id, message, body, &weight) : RK_NO_MEMORY;
    rk__peer_release(peer);
    return status;
}

bool rk__pe_tell(rk__port_name to, rk__pe_message message, rk_term body) {
    rk_status status;
    for (unsigned rounds = 0; (status = rk__pe_send(to, message, body)) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
    return status == RK_OK;
}

bool rk__pe_tell_reason(rk__port_name to, rk__pe_message message, rk_term body) {
    rk_status status = rk__pe_send(to, message, body);
    if (status != RK_UNSUPPORTED && status != RK_NO_MEMORY)
        return status == RK_OK;
    rk__word *reason = rk__address(body) + rk__field_count(body);
    char text[RK_INLINE_BINARY_MAX + 1];
    rk__stack_binary brief;
    rk_format(text, sizeof text, rk__term(*reason));
    rk__stack_binary_copy(&brief, text, strlen(text));
    rk_term unsendable = RK_LOCAL_TUPLE(2, RK_ATOM(unsendable), rk__stack_binary_term(&brief));
    if (status == RK_UNSUPPORTED)
        *reason = unsendable.bits;
    else if (rk__is_movable(*reason))
        *reason = RK_ATOM_BITS(no_memory);
    return rk__pe_tell(to, message, body);
}

void rk__check_sent(rk_proc *self, rk_status status, rk_term term) {
    char text[RK_BRIEF_SIZE];
    if (status == RK_UNSUPPORTED)
        rk__fail("badarg", "a resource cannot leave its PE, and there is one in %s",
                 rk__brief(term, text));
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
}

/* Receiving */

enum {
    ELEMENTS_AT_ONCE = 64 /* for each time that the inport is locked */
};

/* The elements for an inport that is gone are unpacked too, since they may hold placeholders. */
static rk_status receive_elements(rk__unpacker *in, rk__inport *inport, rk__port_name writer) {
    rk_status status = RK_OK;
    while (status == RK_OK && !rk__unpacker_is_done(in)) {
        rk__element elements[ELEMENTS_AT_ONCE];
        size_t count = 0;
        while (status == RK_OK && count < ELEMENTS_AT_ONCE && !rk__unpacker_is_done(in)) {
            rk_term term;
            size_t weight;
            status = rk__unpack(in, &term, &weight);
            if (status != RK_OK || !inport)
                continue;
            if (rk__element_pack(term, &elements[count]))
                elements[count++].cost = rk__element_cost(weight, inport->window);
            else
                status = RK_NO_MEMORY;
        }
        if (count > 0 && rk__inport_append(inport, writer, elements, count) == RK_NO_MEMORY)
            status = RK_NO_MEMORY;
    }
    return status;
}

static rk_status receive(rk__unpacker *in, unsigned message, uint64_t id) {
    if (message >= RK_PE_MESSAGE_COUNT || message == RK_PE_INSPECT) /* which has been refused */
        return RK_INVALID;
    if (message == RK_PE_ATOMS)
        return rk__unpack_atoms(in);
    rk_term body;
    size_t weight;
    rk_status status = rk__unpack(in, &body, &weight);
    if (status != RK_OK)
        return status;
    if (message != RK_PE_HEAD)
        return rk__unpacker_is_done(in) ? handlers[message](in->peer->pe, id, body) : RK_INVALID;
    if (!rk__is_small_within(body, 1, RK_MAX_PORT_ID))
        return RK_INVALID;
    rk__inport *inport = rk__inport_find(id);
    status = receive_elements(in, inport, rk__port_named(rk__small(in->peer->pe), body));
    if (inport)
        rk__inport_unpin(inport);
    return status;
}

static const char *name_of(const rk__frame *frame) {
    static const char *const names[] = {
#define RK__ROW(name) #name,
        RK_PE_MESSAGES(RK__ROW)
#undef RK__ROW
    };
    unsigned message = (uint8_t)frame->words[0];
    return message < RK_PE_MESSAGE_COUNT ? names[message] : "unknown";
}

uint64_t rk__message_label(const rk__frame *frame) {
    return rk__intern(name_of(frame));
}

size_t rk__frame_bytes(const rk__frame *frame) {
    size_t bytes = frame->word_count * sizeof(rk__word);
    for (size_t i = 0; i < frame->blob_count; i++)
        bytes += frame->blobs[i].size;
    return bytes;
}

rk_status rk__pe_receive(rk_pe from, const rk__frame *frame) {
    RK_EMIT(signal_pe_receive, from, rk__message_label(frame), rk__frame_bytes(frame));
    if (RK_UNLIKELY((uint8_t)frame->words[0] == RK_PE_INSPECT) &&
        rk__on_inspect(from, frame) == RK_OK)
        return RK_OK;
    rk__peer *peer = rk__peer_of(from);
    rk_status status = RK_NO_MEMORY;
    if (RK_LIKELY(peer)) {
        rk__unpacker in;
        rk__unpacker_begin(&in, peer, frame);
        status = receive(&in, (uint8_t)frame->words[0], frame->words[0] >> 8);
        rk__unpacker_end(&in);
        rk__peer_release(peer);
    }
    if (RK_UNLIKELY(status != RK_OK))
        rk__logf(RK_LOG_ERROR, RK_NONE, "cannot take a message (%s, %zu bytes) from PE %d: %s",
                 name_of(frame), rk__frame_bytes(frame), (int)from, rk_status_text(status));
    return status;
}
