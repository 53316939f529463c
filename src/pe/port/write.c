/* write.c: the calls of a process that has a channel. */
#include "pe/port/outport.h"

#include "heap/copy.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/port.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"

#define CHECK_CHANNEL(term) RK_CHECK_ARGUMENT(rk__boxed_is(term, RK_BOX_CHANNEL), "a channel", term)

bool rk_is_channel(rk_term term) {
    return rk__boxed_is(term, RK_BOX_CHANNEL);
}

bool rk_channel_connect(rk_proc *self, rk_term channel) {
    CHECK_CHANNEL(channel);
    return rk__outport_is_wanted(rk__outport_connect(self, channel));
}

/* The outport for `channel`, if any, which must not have been used for a stream. */
static rk__outport *unused_outport(const char *caller, rk_proc *self, rk_term channel) {
    if (!rk_is_channel(channel))
        rk__bad_argument(caller, "a channel", channel);
    rk__outport *outport = rk__outport_find(self, channel);
    if (outport && outport->has_elements)
        rk__bad_argument(caller, "a channel that no element has been put to", channel);
    return outport;
}

/* Disconnecting waits for the inport's answer, or the next writer's CONNECT could overtake the
 * WITHDRAW. */
void rk_channel_disconnect(rk_proc *self, rk_term channel) {
    rk__outport *outport = unused_outport(__func__, self, channel);
    if (!outport)
        return;
    if (outport->target.pe != rk__own_pe && !rk__can_wait(self, RK_NEVER))
        rk__fail_to_wait(self);
    bool producer = rk_set_producer(self, false);
    rk_status status = RK_OK;
    if (rk__pe_tell(outport->target, RK_PE_WITHDRAW, rk__small((int64_t)outport->listing.id)))
        while (status == RK_OK && rk__outport_is_wanted(outport))
            status = rk__wait(self, RK_NEVER, false, RK_BLOCK_PORT);
    rk__outport_drop(self, outport);
    rk_set_producer(self, producer);
    if (rk_cancelled(self))
        rk__answer_for(self, channel);
    rk__heed_kill(self);
}

/* Ending a stream */

void rk__channel_end(rk_proc *self, rk_term channel, rk_status outcome, rk_term reason) {
    rk__outport *outport = rk__outport_find(self, channel);
    if (outport)
        rk__outport_end(self, outport, outcome, reason);
    else
        rk__inport_end(rk__channel_name(channel), RK_ANY_WRITER, outcome, reason);
}

void rk_channel_close(rk_proc *self, rk_term channel) {
    CHECK_CHANNEL(channel);
    rk__channel_end(self, channel, RK_CLOSED, RK_NIL);
}

void rk_channel_fail(rk_proc *self, rk_term channel, rk_term reason) {
    CHECK_CHANNEL(channel);
    RK_CHECK_TERM(reason);
    rk__channel_end(self, channel, RK_EXITED, reason);
}

/* Filling */

/* Comes before the value leaves, so that no log has it taken before it is put. */
static RK_COLD void note_put(rk_proc *self, rk__port_name target, rk_term value, bool is_element) {
    size_t bytes = 0;
    rk__copy_plan plan;
    if (rk__copy_plan_make(&plan, value)) {
        bytes = plan.words * sizeof(rk__word);
        rk__copy_plan_free(&plan);
    }
    RK_RECORD(signal_put, rk__pid_of(self).bits, target.pe, target.id, bytes, is_element);
}

/* Sends a DATA or a CONSTR, whose first field it sets, and is then done with the channel. Returns
 * false if the PE is gone. */
static bool send_last(const char *caller, rk_proc *self, rk_term channel, rk__pe_message message,
                      rk_term body) {
    rk__outport *outport = unused_outport(caller, self, channel);
    rk__port_name target = rk__channel_name(channel);
    rk__yield_point(self, RK_COST_SEND);
    if (target.pe != rk__own_pe && rk__transport_await_room(self, target.pe, RK_NEVER) != RK_OK)
        rk__heed_kill(self);
    rk__address(body)[1] = rk__small(outport ? (int64_t)outport->listing.id : RK_ANY_WRITER).bits;
    if (RK_TELEMETRY_ON(signal))
        note_put(self, target, message == RK_PE_DATA ? rk__field(body, 2) : RK_NIL, false);
    rk_status status = rk__pe_send(target, message, body);
    if (status == RK_UNSUPPORTED || status == RK_NO_MEMORY) {
        rk__outport_connect(self, channel); /* so that the readers learn of it */
        rk__check_sent(self, status, rk__field(body, rk__field_count(body) - 1));
    }
    if (outport)
        rk__outport_drop(self, outport);
    return status == RK_OK;
}

void rk_fill(rk_proc *self, rk_term channel, rk_term value) {
    RK_CHECK_TERM(value);
    send_last(__func__, self, channel, RK_PE_DATA,
              RK_LOCAL_TUPLE(3, RK_NIL, rk__small(RK_OK), value));
}

static void fail_fields(rk_proc *self, rk_term arg) {
    rk_term fields;
    if (rk_await(self, rk__field(arg, 0), RK_FOREVER, &fields) != RK_OK)
        return;
    for (size_t i = 0; i < rk_arity(fields); i++)
        rk__inport_end(rk__channel_name(rk__field(fields, i)), RK_FAILING_A_WRITER, RK_EXITED,
                       rk__field(arg, 1));
}

/* A writer that ends before it is connected to its fields cannot wait to learn their channels, so
 * it leaves a process behind to fail them. */
static RK_OWN_CLEANUP void give_up_fields(rk_proc *self, void *reply) {
    rk_term reason = self->exiting ? self->exit_reason : RK_ATOM(killed), heir;
    rk__try_spawn_private(self, fail_fields, RK_LOCAL_TUPLE(2, *(rk_term *)reply, reason), NULL,
                          &heir);
}

/* Connects to the channels that `reply` brings, and returns their tuple; or RK_NONE. */
static rk_term take_fields(rk_proc *self, rk_term reply, size_t count) {
    rk_cleanup_push(self, give_up_fields, &reply);
    rk_term channels = RK_NONE;
    rk_status status = rk_await(self, reply, RK_FOREVER, &channels);
    if (!rk__is_tuple_of(channels, count))
        channels = RK_NONE;
    /* A producer would end here if the first field turned out to be unwanted. */
    bool producer = rk_set_producer(self, false);
    for (size_t i = 0; !rk__is_none(channels) && i < count; i++)
        rk_channel_connect(self, rk__field(channels, i));
    rk_set_producer(self, producer);
    rk_cleanup_pop(self, status == RK_CANCELLED);
    return channels;
}

bool rk_fill_tuple(rk_proc *self, rk_term channel, size_t count, rk_term *fields) {
    CHECK_CHANNEL(channel);
    if (count > RK_MAX_TUPLE_FIELDS)
        rk__fail("system_limit", "rk_fill_tuple: at most %d fields", RK_MAX_TUPLE_FIELDS);
    if (count > 0)
        rk__check_pointer(__func__, fields, "a place for the channels");
    rk_term back, reply = rk_placeholder(self, &back), channels = RK_NONE;
    rk__inport_expect(rk__channel_name(back), rk__channel_name(channel).pe);
    if (send_last(
            __func__, self, channel, RK_PE_CONSTR,
            RK_LOCAL_TUPLE(4, RK_NIL, rk__small((int64_t)count), rk__field(channel, 2), back)))
        channels = take_fields(self, reply, count);
    rk_placeholder_close(self, reply);

    bool wanted = !rk__is_none(channels);
    rk_term nowhere =
        rk__channel_in(rk__alloc(self, RK_CHANNEL_WORDS), (rk__port_name){rk__own_pe, 0}, 1);
    for (size_t i = 0; i < count; i++)
        fields[i] = wanted ? rk__field(channels, i) : nowhere;
    if (!wanted || count > 0)
        rk__retire_if_unwanted(self);
    rk__heed_kill(self);
    return wanted;
}

/* Streams */

static RK_ALWAYS_INLINE rk_status put(rk_proc *self, rk_term channel, rk_term element,
                                      rk_time timeout) {
    rk__yield_point(self, RK_COST_RECEIVE);
    rk__outport *outport = rk__outport_connect(self, channel);
    rk_status status = RK_OK;
    if (RK_UNLIKELY(!rk__outport_has_credit(outport)))
        status = rk__await_credit(self, outport, rk__deadline_of(timeout));
    if (RK_UNLIKELY(status == RK_OK && !rk__outport_is_wanted(outport)))
        status = RK_CLOSED;
    if (RK_LIKELY(status == RK_OK)) {
        if (RK_TELEMETRY_ON(signal))
            note_put(self, outport->target, element, true);
        status = rk__outport_put(self, outport, element);
    }
    if (RK_LIKELY(status == RK_OK))
        return RK_OK;
    rk__check_sent(self, status, element);
    if (status == RK_CLOSED || status == RK_NOCONNECTION) {
        status = RK_CLOSED;
        rk__outport_terminate(outport->listing.id);
        rk__retire_if_unwanted(self);
    }
    rk__heed_kill(self);
    return rk__refuse(self, status);
}

bool rk_stream_put(rk_proc *self, rk_term channel, rk_term element) {
    CHECK_CHANNEL(channel);
    RK_CHECK_TERM(element);
    return put(self, channel, element, RK_FOREVER) == RK_OK;
}

rk_status rk_stream_try_put(rk_proc *self, rk_term channel, rk_term element, rk_time timeout) {
    CHECK_CHANNEL(channel);
    RK_CHECK_TERM(element);
    return put(self, channel, element, timeout);
}
