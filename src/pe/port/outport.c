/* outport.c: connections, batches and credits, and what becomes of them when a process ends.
 *
 * Elements for another PE gather in a batch. It is sent when it is full or the credit is spent, and
 * otherwise by the PE service, which runs as soon as the writer waits, gives way or keeps its
 * thread for long. So nothing that has been put stays behind while its writer does something else.
 */
#include "pe/port/outport.h"

#include "pe/service.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/port.h"
#include "term/core/atom.h"

enum {
    BATCH_BYTES = 16384
};

/* The outports of one process, attached to the process so that they end with it. */
typedef struct rk__writer {
    rk__attachment attachment;
    rk__table outports;  /* by the id of their targets */
    rk__outport *recent; /* the outport that was last looked up, or null */
    rk__vector answered; /* of rk__port_name; see rk__answer_for */
    /* Relaxed: a count and a flag that stand alone. */
    _Atomic size_t wanted;
    _Atomic bool producer;
} rk__writer;

static rk__directory outports;

static rk__outport *outport_in(rk__listing *port) {
    return port ? RK_CONTAINER_OF(port, rk__outport, listing) : NULL;
}

static void unpin(rk__outport *outport) {
    if (!rk__unpin(&outport->listing))
        return;
    if (outport->local)
        rk__inport_unpin(outport->local);
    rk__packet_free(&outport->batch);
    rk__peer_release(outport->batch.peer);
    rk__pool_free(outport, sizeof *outport);
}

/* Batches */

/* A flush releases the binaries that it has sent, whose destructors must wait for the unlock. */
static void lock_batch(rk__outport *outport) {
    rk__defer_destructors();
    rk__lock_acquire(&outport->batch_lock);
}

static void unlock_batch(rk__outport *outport) {
    rk__lock_release(&outport->batch_lock);
    rk__resume_destructors();
}

static void send_batch(rk__outport *outport) {
    rk__packet *batch = &outport->batch;
    for (unsigned rounds = 0; batch->words.used > 0 && rk__packet_send(batch) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
    if (batch->words.capacity > (size_t)2 * BATCH_BYTES)
        rk__packet_free(batch);
}

void rk__outport_flush(rk__outport *outport) {
    lock_batch(outport);
    send_batch(outport);
    unlock_batch(outport);
}

void rk__outport_flush_by_id(uint64_t id) {
    rk__outport *outport = outport_in(rk__directory_find(&outports, id));
    if (!outport)
        return;
    lock_batch(outport);
    outport->flush_asked = false;
    if (!outport->batch_taken) { /* or else the owner asks again when it has finished */
        send_batch(outport);
        rk__packet_free(&outport->batch);
    }
    unlock_batch(outport);
    unpin(outport);
}

static rk_status add_to_batch(rk__outport *outport, rk_term element, size_t *weight) {
    rk__packet *batch = &outport->batch;
    if (batch->words.used == 0 &&
        (!rk__packet_begin(batch, RK_PE_HEAD, outport->target.id) ||
         rk__pack(batch, rk__small((int64_t)outport->listing.id), weight) != RK_OK)) {
        rk__packet_free(batch);
        return RK_NO_MEMORY;
    }
    return rk__pack_small(batch, element, weight);
}

static bool is_full(const rk__packet *batch) {
    return batch->words.used >= BATCH_BYTES || batch->blobs.used > 0;
}

/* Only a small element is packed under the lock. For anything longer the owner takes the batch. */
static rk_status put_remote(rk__outport *outport, rk_term element, size_t *weight) {
    rk__packet *batch = &outport->batch;
    lock_batch(outport);
    rk_status status = add_to_batch(outport, element, weight);
    if (RK_UNLIKELY(status == RK_LIMIT || is_full(batch))) {
        outport->batch_taken = true;
        unlock_batch(outport);
        if (status == RK_LIMIT)
            status = rk__pack(batch, element, weight);
        if (is_full(batch))
            send_batch(outport);
        lock_batch(outport);
        outport->batch_taken = false;
    }
    bool ask = batch->words.used > 0 && !outport->flush_asked;
    outport->flush_asked |= ask;
    unlock_batch(outport);
    if (ask && rk__pe_service_post(rk__small((int64_t)outport->listing.id)) != RK_OK)
        rk__outport_flush_by_id(outport->listing.id);
    return status;
}

static rk_status put_local(rk__outport *outport, rk_term term, size_t *weight) {
    rk__element element;
    if (!rk__element_pack(term, &element))
        return RK_NO_MEMORY;
    *weight = rk__element_message(element) ? rk__message_weight(rk__element_message(element)) : 0;
    element.cost = rk__element_cost(*weight, outport->window);
    return rk__inport_append(outport->local, (rk__port_name){rk__own_pe, outport->listing.id},
                             &element, 1);
}

rk_status rk__outport_put(rk_proc *self, rk__outport *outport, rk_term element) {
    size_t weight = 0;
    rk_status status = RK_CLOSED;
    if (outport->local)
        status = put_local(outport, element, &weight);
    else if (outport->batch.peer)
        status = put_remote(outport, element, &weight);
    if (RK_LIKELY(status == RK_OK)) {
        uint32_t cost = rk__element_cost(weight, outport->window);
        outport->spent += cost;
        outport->has_elements = true;
        rk__task_charge(rk__task_of(self), cost);
    }
    return status;
}

/* Messages */

/* Ends a producer. The reason is `normal`, so that whatever is linked to the producer goes on. */
static void retire(rk_term pid) {
    rk__kill_pid(pid, rk__message_pack(RK_ATOM(normal)));
}

/* Takes the outport out of the table, and returns whether it was a producer's last. */
static bool unlist(rk__outport *outport) {
    rk__directory_remove(&outports, &outport->listing);
    rk__lock_acquire(&outport->lock);
    rk__writer *writer = outport->writer;
    bool last = writer &&
                atomic_fetch_sub_explicit(&writer->wanted, 1, memory_order_relaxed) == 1 &&
                atomic_load_explicit(&writer->producer, memory_order_relaxed);
    outport->writer = NULL;
    rk__lock_release(&outport->lock);
    return last;
}

static void terminate(rk__outport *outport) {
    if (unlist(outport))
        retire(outport->owner);
    atomic_store_explicit(&outport->unwanted, true, memory_order_relaxed);
    rk__notify(outport->owner);
}

void rk__outport_terminate(uint64_t id) {
    rk__outport *outport = outport_in(rk__directory_find(&outports, id));
    if (outport) {
        terminate(outport);
        unpin(outport);
    }
}

static rk_status take_number(uint64_t id, rk_term number, rk__pe_message message) {
    if (!rk__is_small_within(number, 1, RK_SMALL_MAX))
        return RK_INVALID;
    rk__outport *outport = outport_in(rk__directory_find(&outports, id));
    if (!outport)
        return RK_OK;
    if (message == RK_PE_CREDIT)
        atomic_fetch_add_explicit(&outport->granted, (uint64_t)rk__small_value(number),
                                  memory_order_relaxed);
    else
        atomic_store_explicit(&outport->label, rk__small_value(number), memory_order_relaxed);
    rk__notify(outport->owner);
    unpin(outport);
    return RK_OK;
}

rk_status rk__on_credit(rk_pe from, uint64_t id, rk_term body) {
    (void)from;
    return take_number(id, body, RK_PE_CREDIT);
}

rk_status rk__on_stall(rk_pe from, uint64_t id, rk_term body) {
    (void)from;
    return take_number(id, body, RK_PE_STALL);
}

static void terminate_if_to(rk__listing *port, rk_pe pe) {
    if (outport_in(port)->target.pe == pe)
        terminate(outport_in(port));
    unpin(outport_in(port));
}

void rk__outports_lose(rk_pe pe) {
    rk__directory_visit(&outports, terminate_if_to, pe);
}

/* Writers */

static void tell_end(rk__outport *outport, rk_status outcome, rk_term reason) {
    if (!rk__outport_is_wanted(outport))
        return;
    rk__outport_flush(outport);
    rk__inport_end(outport->target, (int64_t)outport->listing.id, outcome, reason);
}

static void writer_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)self;
    rk__writer *writer = RK_CONTAINER_OF(attachment, rk__writer, attachment);
    bool normal = rk__same(reason, RK_ATOM(normal));
    for (rk__entry *entry = NULL; (entry = rk__table_next(&writer->outports, entry));) {
        for (rk__outport *outport = (rk__outport *)entry->value, *next; outport; outport = next) {
            next = outport->next;
            unlist(outport);
            tell_end(outport, normal ? RK_CLOSED : RK_EXITED, reason);
            unpin(outport);
        }
    }
    for (const rk__port_name *name;
         !normal && (name = rk__vector_pop(&writer->answered, sizeof *name));)
        rk__inport_end(*name, RK_FAILING_A_WRITER, RK_EXITED, reason);
    rk__table_clear(&writer->outports);
    rk__vector_free(&writer->answered);
    rk__pool_free(writer, sizeof *writer);
}

static rk__writer *writer_if_any(rk_proc *self) {
    rk__attachment *attachment = rk__find_attachment(self, writer_ended);
    return attachment ? RK_CONTAINER_OF(attachment, rk__writer, attachment) : NULL;
}

/* Null if memory has run out. */
static rk__writer *writer_of(rk_proc *self) {
    rk__writer *writer = writer_if_any(self);
    if (writer || !(writer = rk__pool_zalloc(sizeof *writer)))
        return writer;
    writer->attachment.end = writer_ended;
    if (rk__attach_to(rk__pid_of(self), &writer->attachment) == RK_OK)
        return writer;
    rk__pool_free(writer, sizeof *writer);
    return NULL;
}

/* For a process that has had no memory to take on `channel`, which must not be left waiting. */
static RK_COLD void fail_to_take(rk_term channel) {
    rk__inport_end(rk__channel_name(channel), RK_FAILING_A_WRITER, RK_EXITED, RK_ATOM(no_memory));
}

void rk__answer_for(rk_proc *proc, rk_term channel) {
    rk__writer *writer = writer_of(proc);
    rk__port_name *name = writer ? rk__vector_push(&writer->answered, sizeof *name) : NULL;
    if (name) {
        *name = rk__channel_name(channel);
        return;
    }
    fail_to_take(channel);
    rk__kill_for_memory(rk__pid_of(proc), false);
}

bool rk_set_producer(rk_proc *self, bool producer) {
    rk__writer *writer = writer_of(self);
    if (!writer)
        rk__fail_allocation(self);
    return atomic_exchange_explicit(&writer->producer, producer, memory_order_relaxed);
}

void rk__retire_if_unwanted(rk_proc *self) {
    rk__writer *writer = writer_if_any(self);
    if (writer && atomic_load_explicit(&writer->producer, memory_order_relaxed) &&
        atomic_load_explicit(&writer->wanted, memory_order_relaxed) == 0)
        retire(rk__pid_of(self));
}

/* Connections */

/* A channel that leads nowhere has the id zero, which is no key. */
static uint64_t key_of(rk__port_name target) {
    return target.id + 1;
}

rk__outport *rk__outport_find(rk_proc *self, rk_term channel) {
    rk__writer *writer = writer_if_any(self);
    rk__port_name target = rk__channel_name(channel);
    if (!writer || (writer->recent && rk__same_port(writer->recent->target, target)))
        return writer ? writer->recent : NULL;
    rk__outport *outport = (rk__outport *)rk__table_value(&writer->outports, key_of(target));
    while (outport && outport->target.pe != target.pe)
        outport = outport->next;
    return writer->recent = outport;
}

static rk__outport *new_outport(rk_proc *self, rk__writer *writer, rk_term channel) {
    rk__port_name target = rk__channel_name(channel);
    bool local = target.pe == rk__own_pe;
    rk__peer *peer = local ? NULL : rk__peer_of(target.pe);
    rk__outport *outport = local || peer ? rk__pool_alloc(sizeof *outport) : NULL;
    if (!outport) {
        rk__peer_release(peer);
        return NULL;
    }
    *outport = (rk__outport){.listing = {.pins = 1, .id = rk__new_port_id()},
                             .target = target,
                             .window = rk__channel_window(channel),
                             .owner = rk__pid_of(self),
                             .local = local ? rk__inport_find(target.id) : NULL,
                             .granted = rk__channel_window(channel),
                             .writer = writer,
                             .batch = {.peer = peer}};
    atomic_fetch_add_explicit(&writer->wanted, 1, memory_order_relaxed);
    if (rk__directory_add(&outports, &outport->listing) &&
        rk__table_chain(&writer->outports, key_of(target), outport))
        return outport;
    unlist(outport);
    unpin(outport);
    return NULL;
}

rk__outport *rk__outport_connect(rk_proc *self, rk_term channel) {
    rk__outport *outport = rk__outport_find(self, channel);
    if (RK_LIKELY(outport))
        return outport;
    rk__writer *writer = writer_of(self);
    if (!writer || !(outport = new_outport(self, writer, channel))) {
        fail_to_take(channel);
        rk__fail_allocation(self);
    }
    if (!rk__pe_tell(
            outport->target, RK_PE_CONNECT,
            RK_LOCAL_TUPLE(2, rk__small(rk__own_pe), rk__small((int64_t)outport->listing.id))))
        terminate(outport);
    return outport;
}

void rk__outport_drop(rk_proc *self, rk__outport *outport) {
    rk__writer *writer = writer_if_any(self);
    writer->recent = NULL;
    rk__table_unchain(&writer->outports, key_of(outport->target), outport);
    unlist(outport);
    unpin(outport);
}

void rk__outport_end(rk_proc *self, rk__outport *outport, rk_status outcome, rk_term reason) {
    unlist(outport); /* first, so that no TERMINATE in answer takes it for a producer's last */
    tell_end(outport, outcome, reason);
    rk__outport_drop(self, outport);
}

size_t rk__outport_count(void) {
    return rk__directory_count(&outports);
}

void rk__outports_stop(void) {
    rk__directory_clear(&outports);
}
