/* read.c: the calls of a process that makes or holds a placeholder.
 *
 * A reader waits with its placeholder in its frames, so a collection meanwhile keeps it.
 */
#include "pe/port/inport.h"

#include "heap/heap.h"
#include "pe/port/export.h"
#include "pe/port/outport.h"
#include "pe/spawn/fork.h"
#include "process/lifecycle/spawn.h"
#include "process/mailbox/receive.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/link.h"
#include "rookery/port.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "util/hash.h"

#define CHECK_PLACEHOLDER(term)                                                                    \
    RK_CHECK_ARGUMENT(rk__boxed_is(term, RK_BOX_PLACEHOLDER), "a placeholder", term)

bool rk_is_placeholder(rk_term term) {
    return rk__boxed_is(term, RK_BOX_PLACEHOLDER);
}

/* Making */

static rk_term new_placeholder(rk_proc *self, uint32_t window) {
    rk__inport *inport = rk__inport_new(window);
    rk__placeholder_box *box = NULL;
    if (inport)
        box = rk__try_alloc_handle(self, RK_BOX_PLACEHOLDER, RK_WORDS_OF(*box), &inport->shared);
    if (!box)
        rk__fail_allocation(self);
    return rk__placeholder_in(box, inport);
}

rk_term rk_placeholder_with(rk_proc *self, rk_term *channel, const rk_port_options *options) {
    rk__check_pointer(__func__, channel, "a place for the channel");
    RK_CHECK_RESERVED(rk_port_options, options);
    size_t window = options && options->window ? options->window : RK_DEFAULT_WINDOW;
    rk_term placeholder = new_placeholder(self, (uint32_t)rk__min(window, RK_MAX_WINDOW));
    rk__word *room = rk__alloc(self, RK_CHANNEL_WORDS);
    *channel = rk__own_channel(room, rk__inport_of(placeholder));
    return placeholder;
}

rk_term rk_placeholder(rk_proc *self, rk_term *channel) {
    return rk_placeholder_with(self, channel, NULL);
}

rk_term rk_remote_data(rk_proc *self, rk_term value) {
    RK_CHECK_TERM(value);
    rk_term placeholder = new_placeholder(self, 1);
    rk__inport *inport = rk__inport_of(placeholder);
    rk_term data = RK_LOCAL_TUPLE(3, rk__small(RK_ANY_WRITER), rk__small(RK_OK), value);
    rk__check_sent(self, rk__pe_send(inport->origin, RK_PE_DATA, data), value);
    rk__heap_weigh(self, rk__message_weight(inport->value));
    return placeholder;
}

void rk_placeholder_close(rk_proc *self, rk_term placeholder) {
    CHECK_PLACEHOLDER(placeholder);
    rk__inport *inport = rk__inport_of(placeholder);
    if (!rk__heap_holds(self, &inport->shared) || rk__inport_abandon_if_sole(inport))
        return;
    rk__inport *closed = rk__inport_ended(RK_CLOSED);
    if (!closed || !rk__heap_exchange(self, &inport->shared, &closed->shared))
        rk__fail_allocation(self);
}

/* A process that does no more than watch the one that a channel is entrusted to. */
static void guard(rk_proc *self, rk_term arg) {
    rk_term pid = rk__field(arg, 1);
    rk_monitor(self, pid);
    rk_term reason = rk_element(rk_receive(self, RK_FOREVER), 4);
    rk_pe pe = rk_pe_of(pid);
    rk__word room[RK_PE_DOWN_WORDS];
    bool lost = rk__same(reason, RK_ATOM(noconnection)) && pe >= 0 && rk__pe_is_lost(pe);
    rk__inport_end(rk__channel_name(rk__field(arg, 0)), RK_FAILING_A_WRITER,
                   lost ? RK_NOCONNECTION : RK_EXITED, lost ? rk__pe_down(pe, room) : reason);
}

void rk_entrust(rk_proc *self, rk_term placeholder, rk_term pid) {
    CHECK_PLACEHOLDER(placeholder);
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    rk__inport *inport = rk__inport_of(placeholder);
    RK_CHECK_ARGUMENT(!inport->hold.id, "a placeholder that was made on this PE", placeholder);
    rk__word room[RK_CHANNEL_WORDS];
    rk__inport_guard(
        inport, rk__spawn_private(self, guard,
                                  RK_LOCAL_TUPLE(2, rk__own_channel(room, inport), pid), NULL));
    RK_KEEP_ALIVE(placeholder);
}

void rk_port_info(rk_port_stats *stats) {
    rk__check_pointer(__func__, stats, "a place for the figures");
    *stats = (rk_port_stats){.inports = rk__inport_count(),
                             .outports = rk__outport_count(),
                             .exports = rk__export_count()};
}

/* Waiting */

static RK_ALWAYS_INLINE bool is_ready(const rk__inport *inport) {
    return inport->backlog.count > 0 || inport->state == RK_INPORT_SETTLED;
}

/* Says whether the inport is ready. If not, `waiter`, unless it is null, joins the inport's queue,
 * and a proxy fetches what it stands for. */
static bool look(rk__inport *inport, rk__waiter *waiter) {
    rk__lock_acquire(&inport->lock);
    bool ready = is_ready(inport);
    bool fetch = !ready && inport->hold.id && !inport->fetched;
    inport->fetched |= fetch;
    if (!ready && waiter)
        rk__waiter_join(waiter, &inport->waiters);
    rk__lock_release(&inport->lock);
    if (fetch)
        rk__fetch(inport);
    return ready;
}

/* The placeholders that a process waits for any one of. */
typedef struct {
    rk_proc *self;
    size_t count, index;
    const rk_term *entries;
    rk__waiter *waiters; /* one for each entry; null for a first look */
} selection;

/* Looks at each entry from `index` round, and stops at one that is ready. */
static bool look_at_all(selection *any) {
    for (size_t left = any->count; left > 0; left--, any->index = (any->index + 1) % any->count) {
        rk_term entry = any->entries[any->index];
        if (rk__is_boxed(entry)
                ? look(rk__inport_of(entry), any->waiters ? &any->waiters[any->index] : NULL)
                : rk__is_nil(entry) && rk__has_mail(any->self))
            return true;
    }
    return false;
}

static rk__wait_verdict check_any(rk__wait_spec *wait) {
    return look_at_all(wait->subject) ? RK_WAIT_OVER : RK_WAIT_BLOCKED;
}

static rk_status wait_in_queues(selection *any, bool mail, int64_t deadline) {
    size_t size = rk__max(any->count, 1) * sizeof *any->waiters;
    if (!(any->waiters = rk__pool_alloc(size)))
        return RK_NO_MEMORY;
    for (size_t i = 0; i < any->count; i++)
        any->waiters[i] = (rk__waiter){.pid = rk__pid_of(any->self)};
    rk_status status = rk__wait_until(any->self, &(rk__wait_spec){.check = check_any,
                                                                  .subject = any,
                                                                  .cause = RK_BLOCK_PORT,
                                                                  .deadline = deadline,
                                                                  .mail = mail});
    for (size_t i = 0; i < any->count; i++) {
        if (rk__is_boxed(any->entries[i])) {
            rk__inport *inport = rk__inport_of(any->entries[i]);
            rk__lock_acquire(&inport->lock);
            rk__waiter_leave(&any->waiters[i], &inport->waiters);
            rk__lock_release(&inport->lock);
        }
    }
    rk__pool_free(any->waiters, size);
    return status;
}

static rk_status await_any(rk_proc *self, size_t count, const rk_term *entries, bool mail,
                           int64_t deadline, size_t *index) {
    selection any = {.self = self, .count = count, .index = *index, .entries = entries};
    if (!look_at_all(&any)) {
        rk_status status = wait_in_queues(&any, mail, deadline);
        if (status == RK_CANNOT_WAIT)
            rk__fail_to_wait(self);
        if (status == RK_NO_MEMORY)
            rk__fail_allocation(self);
        rk__heed_kill(self);
        if (status != RK_OK)
            return rk__refuse(self, status);
    }
    *index = any.index;
    return RK_OK;
}

rk_status rk_await_any(rk_proc *self, size_t count, const rk_term *placeholders, rk_time timeout,
                       size_t *index) {
    rk__check_pointer(__func__, index, "a place for the index");
    if (count > 0)
        rk__check_pointer(__func__, placeholders, "placeholders");
    bool mail = false;
    for (size_t i = 0; i < count; i++) {
        rk_term entry = placeholders[i];
        RK_CHECK_ARGUMENT(rk_is_placeholder(entry) || rk__is_nil(entry) || rk__is_none(entry),
                          "a placeholder, RK_MAILBOX or RK_NONE", entry);
        mail |= rk__is_nil(entry);
    }
    rk__yield_point(self, RK_COST_RECEIVE + count / 4);
    size_t at = count ? rk__hash_word(0, rk__task_serial(rk__task_of(self))) % count : 0;
    rk_status status = await_any(self, count, placeholders, mail, rk__deadline_of(timeout), &at);
    if (status == RK_OK)
        *index = at;
    return status;
}

/* Reading */

static RK_NOINLINE rk_status await_and_lock(rk_proc *self, rk_term placeholder, rk_time timeout) {
    rk__inport *inport = rk__inport_of(placeholder);
    int64_t deadline = rk__deadline_of(timeout);
    do { /* another reader may take the element first */
        rk__lock_release(&inport->lock);
        size_t index = 0;
        rk_status status = await_any(self, 1, &placeholder, false, deadline, &index);
        if (status != RK_OK)
            return status;
        rk__lock_acquire(&inport->lock);
    } while (!is_ready(inport));
    return RK_OK;
}

/* After RK_OK the inport is ready, and locked. */
static RK_ALWAYS_INLINE rk_status lock_when_ready(rk_proc *self, rk_term placeholder,
                                                  rk_time timeout) {
    rk__yield_point(self, RK_COST_RECEIVE);
    rk__inport *inport = rk__inport_of(placeholder);
    rk__lock_acquire(&inport->lock);
    return RK_LIKELY(is_ready(inport)) ? RK_OK : await_and_lock(self, placeholder, timeout);
}

/* Copies out the value or the reason of a settled inport, and returns its outcome. */
static rk_status read_outcome(rk_proc *self, rk_term placeholder, rk_term *value) {
    rk__inport *inport = rk__inport_of(placeholder);
    rk_status outcome = inport->outcome;
    if (!inport->value)
        return rk__refuse(self, outcome);
    rk__message *copy = rk__message_pack(inport->value->term);
    if (!copy)
        rk__fail_allocation(self);
    rk__task_charge(rk__task_of(self), rk__message_bytes(copy) / RK_BYTES_PER_COST);
    if (outcome == RK_OK)
        RK_EMIT(signal_take, rk__pid_of(self).bits, inport->listing.id, 0, false);
    rk_term term = rk__message_open(self, copy);
    if (outcome != RK_OK)
        return rk__explain(self, outcome, term);
    *value = term;
    return RK_OK;
}

rk_status rk__await_kind(rk_proc *self, rk_term placeholder, bool *is_stream) {
    rk_status status = lock_when_ready(self, placeholder, RK_FOREVER);
    if (status == RK_OK) {
        rk__inport *inport = rk__inport_of(placeholder);
        *is_stream = inport->backlog.count > 0 || inport->outcome != RK_OK;
        rk__lock_release(&inport->lock);
    }
    return status;
}

rk_status rk_await(rk_proc *self, rk_term placeholder, rk_time timeout, rk_term *value) {
    CHECK_PLACEHOLDER(placeholder);
    rk__check_pointer(__func__, value, "a place for the value");
    rk_status status = lock_when_ready(self, placeholder, timeout);
    if (status != RK_OK)
        return status;
    rk__inport *inport = rk__inport_of(placeholder);
    bool is_stream = inport->backlog.count > 0;
    rk__lock_release(&inport->lock);
    RK_CHECK_ARGUMENT(!is_stream, "a placeholder for one value, and not a stream", placeholder);
    return read_outcome(self, placeholder, value);
}

rk_status rk_stream_next(rk_proc *self, rk_term stream, rk_time timeout, rk_term *element) {
    CHECK_PLACEHOLDER(stream);
    rk__check_pointer(__func__, element, "a place for the element");
    rk_status status = lock_when_ready(self, stream, timeout);
    if (RK_UNLIKELY(status != RK_OK))
        return status;
    rk__inport *inport = rk__inport_of(stream);
    if (RK_UNLIKELY(inport->backlog.count == 0)) {
        rk__lock_release(&inport->lock);
        RK_CHECK_ARGUMENT(inport->outcome != RK_OK, "a stream, and not one value", stream);
        return read_outcome(self, stream, element);
    }
    rk__element taken = rk__backlog_take(&inport->backlog);
    inport->reader = rk__pid_of(self);
    RK_EMIT(signal_take, inport->reader.bits, inport->listing.id, inport->backlog.count, true);
    /* Credit goes back a quarter of a window at a time. A writer with no credit is owed a whole
     * window, so the reader always reaches that quarter. */
    uint32_t owed = inport->owed + taken.cost;
    bool repay = owed >= inport->window / 4;
    inport->owed = repay ? 0 : owed;
    rk__port_name writer = inport->writer;
    rk__lock_release(&inport->lock);
    if (repay && writer.id)
        rk__pe_tell(writer, RK_PE_CREDIT, rk__small(owed));
    rk__message *message = rk__element_message(taken);
    *element = message ? rk__message_open(self, message) : rk__term(taken.word);
    return RK_OK;
}
