/* inport.c: the life of an inport, and the messages that it takes.
 *
 * Each change is decided under the lock, and noted in a `deferred_work`: whom to wake, tell or
 * kill. That work takes other locks, so it is done once the inport's lock is free.
 */
#include "pe/port/inport.h"

#include "pe/port/export.h"
#include "process/lifecycle/exit.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "term/core/atom.h"

enum {
    /* What an inport counts as in a heap. It is more than its size, since a process that drops
     * many keeps their writers at work until it collects. */
    WEIGHT = 1024
};

static const rk__port_name no_writer = {.pe = -1};

static rk__directory inports;

static bool is_vacant(const rk__inport *inport) {
    return inport->state == RK_INPORT_EMPTY && !inport->writer.id;
}

/* Work for after the unlock */

typedef struct {
    rk__port_name dismissed; /* a writer that is no longer wanted */
    rk_term guard;
    rk_term waiter;
} deferred_work;

/* The first waiter, which is usually the only one, is woken after the lock is free. */
static RK_ALWAYS_INLINE void take_waiters(rk__inport *inport, deferred_work *then) {
    then->waiter = rk__wait_queue_pop(&inport->waiters);
    rk__wake_all(&inport->waiters);
}

static void change_writer(rk__inport *inport, rk__port_name writer, deferred_work *then) {
    then->dismissed = inport->writer;
    then->guard = inport->guard;
    inport->writer = writer;
    inport->guard = RK_NONE;
}

static void settle(rk__inport *inport, rk_status outcome, rk__message *value, deferred_work *then) {
    inport->state = RK_INPORT_SETTLED;
    inport->outcome = outcome;
    inport->value = value;
    change_writer(inport, no_writer, then);
    take_waiters(inport, then);
}

static void terminate(rk__port_name writer) {
    if (writer.id)
        rk__pe_tell(writer, RK_PE_TERMINATE, RK_NIL);
}

static void unlock_and_finish(rk__inport *inport, deferred_work *then) {
    rk__lock_release(&inport->lock);
    if (!rk__is_none(then->waiter))
        rk__notify(then->waiter);
    if (!rk__is_none(then->guard)) /* its work is done, so telemetry is not to show a failure */
        rk__kill_pid(then->guard, rk__message_pack(RK_ATOM(normal)));
    terminate(then->dismissed);
}

/* Life and death */

void rk__inport_unpin(rk__inport *inport) {
    if (rk__unpin(&inport->listing))
        rk__pool_free(inport, sizeof *inport);
}

/* Closes a locked inport for good, dismisses its writer, and unlocks it. */
static void abandon(rk__inport *inport) {
    if (inport->abandoned) {
        rk__lock_release(&inport->lock);
        return;
    }
    deferred_work then = {0};
    rk__message *value = inport->value;
    rk__backlog backlog = inport->backlog;
    inport->abandoned = true;
    inport->backlog = (rk__backlog){0};
    settle(inport, RK_CLOSED, NULL, &then);
    unlock_and_finish(inport, &then);

    rk__directory_remove(&inports, &inport->listing);
    if (inport->hold.id) {
        rk__forget_import(inport);
        terminate(inport->hold);
    }
    rk__backlog_free(&backlog);
    rk__message_free(value);
}

/* A value can hold placeholders, to any depth. So inports that die with this one are queued, and
 * not freed by recursion. */
static void destroy(rk__shared *shared) {
    static _Thread_local struct {
        rk__inport *waiting;
        bool busy;
    } dying;
    rk__inport *inport = rk__inport_in(shared);
    inport->next_dying = dying.waiting;
    dying.waiting = inport;
    if (dying.busy)
        return;
    dying.busy = true;
    while ((inport = dying.waiting)) {
        dying.waiting = inport->next_dying;
        rk__lock_acquire(&inport->lock);
        abandon(inport);
        rk__inport_unpin(inport);
    }
    dying.busy = false;
}

bool rk__is_inport(const rk__shared *shared) {
    return shared->destroy == destroy;
}

static rk__inport *allocate(uint32_t window) {
    rk__inport *inport = rk__pool_alloc(sizeof *inport);
    uint64_t id = rk__new_port_id();
    if (inport)
        *inport = (rk__inport){.listing = {.pins = 1, .id = id},
                               .shared = {.references = 1, .destroy = destroy, .weight = WEIGHT},
                               .origin = {rk__own_pe, id},
                               .window = window,
                               .writer = no_writer};
    return inport;
}

rk__inport *rk__inport_new(uint32_t window) {
    rk__inport *inport = allocate(window);
    if (!inport || rk__directory_add(&inports, &inport->listing))
        return inport;
    rk__inport_unpin(inport);
    return NULL;
}

rk__inport *rk__inport_ended(rk_status outcome) {
    rk__inport *inport = allocate(1);
    if (inport) {
        inport->state = RK_INPORT_SETTLED;
        inport->outcome = outcome;
        inport->abandoned = true;
    }
    return inport;
}

rk__inport *rk__inport_find(uint64_t id) {
    rk__listing *port = rk__directory_find(&inports, id);
    return port ? RK_CONTAINER_OF(port, rk__inport, listing) : NULL;
}

bool rk__inport_retain(rk__inport *inport) {
    rk__lock_acquire(&inport->lock);
    /* Relaxed: the lock orders this against abandonment. */
    _Atomic size_t *references = &inport->shared.references;
    size_t holders = inport->abandoned ? 0 : atomic_load_explicit(references, memory_order_relaxed);
    while (holders > 0 &&
           !atomic_compare_exchange_weak_explicit(references, &holders, holders + 1,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
    rk__lock_release(&inport->lock);
    return holders > 0;
}

bool rk__inport_abandon_if_sole(rk__inport *inport) {
    rk__lock_acquire(&inport->lock);
    /* Acquire pairs with rk__shared_release: the other holders have finished with the value. */
    bool sole = atomic_load_explicit(&inport->shared.references, memory_order_acquire) == 1;
    if (sole)
        abandon(inport);
    else
        rk__lock_release(&inport->lock);
    return sole;
}

rk_term rk__placeholder_in(rk__placeholder_box *box, rk__inport *inport) {
    *box = (rk__placeholder_box){rk__header(RK_BOX_PLACEHOLDER, RK_WORDS_OF(*box) - 1, 0),
                                 &inport->shared, rk__small(inport->origin.pe),
                                 rk__small((int64_t)inport->origin.id)};
    return rk__boxed_at(box);
}

rk_term rk__channel_in(rk__word room[static RK_CHANNEL_WORDS], rk__port_name name,
                       uint32_t window) {
    room[0] = rk__header(RK_BOX_CHANNEL, RK_CHANNEL_WORDS - 1, 0);
    room[1] = rk__small(name.pe).bits;
    room[2] = rk__small((int64_t)name.id).bits;
    room[3] = rk__small(window).bits;
    return rk__boxed_at(room);
}

void rk__inport_guard(rk__inport *inport, rk_term guard) {
    deferred_work then = {.guard = guard};
    rk__lock_acquire(&inport->lock);
    if (is_vacant(inport)) {
        then.guard = inport->guard;
        inport->guard = guard;
    }
    unlock_and_finish(inport, &then);
}

/* Losing a PE */

static void fail_if_written_from(rk__listing *port, rk_pe pe) {
    rk__inport *inport = RK_CONTAINER_OF(port, rk__inport, listing);
    rk__word room[RK_PE_DOWN_WORDS];
    rk_term reason = rk__pe_down(pe, room);
    deferred_work then = {0};
    rk__lock_acquire(&inport->lock);
    if (inport->writer.pe == pe) /* without memory for the reason, the status stands for it */
        settle(inport, RK_NOCONNECTION, rk__message_pack(reason), &then);
    unlock_and_finish(inport, &then);
    rk__inport_unpin(inport);
}

void rk__inports_lose(rk_pe pe) {
    rk__directory_visit(&inports, fail_if_written_from, pe);
}

/* CONNECT and WITHDRAW */

void rk__inport_expect(rk__port_name name, rk_pe pe) {
    rk__pe_tell(name, RK_PE_CONNECT, RK_LOCAL_TUPLE(2, rk__small(pe), rk__small(0)));
}

rk_status rk__on_connect(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_tuple_of(body, 2) || !rk__is_port_name(rk__field(body, 0), rk__field(body, 1)))
        return RK_INVALID;
    rk__port_name writer = rk__port_named(rk__field(body, 0), rk__field(body, 1));
    if (writer.id && writer.pe != from)
        return RK_INVALID;
    rk__inport *inport = rk__inport_find(id);
    if (!inport) { /* a writer that comes late must stop too */
        terminate(writer);
        return RK_OK;
    }
    deferred_work then = {.dismissed = writer};
    rk__lock_acquire(&inport->lock);
    if (is_vacant(inport) && writer.id)
        change_writer(inport, writer, &then);
    else if (is_vacant(inport))
        inport->writer = writer;
    unlock_and_finish(inport, &then);
    /* A PE is marked as lost before rk__inports_lose visits the inports, so either that visit or
     * this test fails the inport. */
    if (!writer.id && rk__pe_is_lost(writer.pe))
        fail_if_written_from(&inport->listing, writer.pe);
    else
        rk__inport_unpin(inport);
    return RK_OK;
}

/* The writer's PE stays recorded, so that the inport fails if that PE is lost before another writer
 * connects. */
rk_status rk__on_withdraw(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_small_within(body, 1, RK_MAX_PORT_ID))
        return RK_INVALID;
    rk__port_name writer = rk__port_named(rk__small(from), body);
    rk__inport *inport = rk__inport_find(id);
    if (inport) {
        rk__lock_acquire(&inport->lock);
        if (inport->state == RK_INPORT_EMPTY && rk__same_port(inport->writer, writer))
            inport->writer.id = 0;
        rk__lock_release(&inport->lock);
        rk__inport_unpin(inport);
    }
    terminate(writer);
    return RK_OK;
}

/* HEAD */

rk_status rk__inport_append(rk__inport *inport, rk__port_name writer, const rk__element *elements,
                            size_t count) {
    rk_status status = RK_CLOSED;
    rk__lock_acquire(&inport->lock);
    if (RK_LIKELY(rk__same_port(inport->writer, writer))) {
        inport->state = RK_INPORT_STREAMING;
        status = rk__backlog_add(&inport->backlog, elements, count) ? RK_OK : RK_NO_MEMORY;
    }
    if (!inport->waiters.first) {
        rk__lock_release(&inport->lock);
    } else {
        deferred_work then = {0};
        take_waiters(inport, &then);
        unlock_and_finish(inport, &then);
    }
    for (size_t i = 0; RK_UNLIKELY(status != RK_OK) && i < count; i++)
        rk__element_free(elements[i]);
    return status;
}

/* DATA */

/* Whether a DATA from `writer` settles the inport. Anyone may fill an empty inport, but a writer
 * that has been refused cannot end it. */
static bool heeds(const rk__inport *inport, rk__port_name writer, rk_status outcome) {
    bool empty = inport->state == RK_INPORT_EMPTY;
    if (outcome == RK_OK || writer.id == RK_ANY_WRITER)
        return empty;
    if (writer.id == (uint64_t)RK_FAILING_A_WRITER)
        return is_vacant(inport);
    return rk__same_port(inport->writer, writer);
}

/* Takes over `value`, and returns whether it was wanted. */
static bool offer(uint64_t id, rk__port_name writer, rk_status outcome, rk__message *value) {
    rk__inport *inport = rk__inport_find(id);
    bool wanted = false;
    if (inport) {
        deferred_work then = {0};
        rk__lock_acquire(&inport->lock);
        if ((wanted = heeds(inport, writer, outcome)))
            settle(inport, outcome, value, &then);
        if (rk__same_port(then.dismissed, writer))
            then.dismissed = no_writer;
        unlock_and_finish(inport, &then);
        rk__inport_unpin(inport);
    }
    if (!wanted)
        rk__message_free(value);
    return wanted;
}

rk_status rk__on_data(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_tuple_of(body, 3) ||
        !rk__is_small_within(rk__field(body, 0), RK_FAILING_A_WRITER, RK_MAX_PORT_ID) ||
        !rk__is_small_within(rk__field(body, 1), RK_OK, RK_NOCONNECTION))
        return RK_INVALID;
    rk_status outcome = (rk_status)rk__small_value(rk__field(body, 1));
    rk__message *value = NULL;
    if (outcome != RK_CLOSED && !(value = rk__message_pack(rk__field(body, 2))))
        return RK_NO_MEMORY;
    offer(id, rk__port_named(rk__small(from), rk__field(body, 0)), outcome, value);
    return RK_OK;
}

void rk__inport_end(rk__port_name name, int64_t outport, rk_status outcome, rk_term reason) {
    rk__pe_tell_reason(name, RK_PE_DATA,
                       RK_LOCAL_TUPLE(3, rk__small(outport), rk__small(outcome), reason));
}

/* CONSTR */

/* The new inports, and room for a tuple of their placeholders or of their channels. */
typedef struct {
    rk__word *room;
    rk__inport **fields;
    size_t count;
} constr;

static size_t constr_size(size_t count) {
    _Static_assert(RK_CHANNEL_WORDS == RK_WORDS_OF(rk__placeholder_box), "they share their room");
    return (1 + count * (2 + RK_CHANNEL_WORDS)) * sizeof(rk__word);
}

static rk_term constr_tuple(const constr *c, bool channels) {
    c->room[0] = rk__header(RK_BOX_TUPLE, c->count, 0);
    for (size_t i = 0; i < c->count; i++) {
        rk__word *box = c->room + 1 + c->count + i * RK_CHANNEL_WORDS;
        rk__placeholder_box handle;
        rk__placeholder_in(&handle, c->fields[i]);
        if (channels)
            rk__own_channel(box, c->fields[i]);
        else
            memcpy(box, &handle, sizeof handle);
        c->room[1 + i] = rk__boxed_at(box).bits;
    }
    return rk__boxed_at(c->room);
}

rk_status rk__on_constr(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_tuple_of(body, 4) || !rk__is_small_within(rk__field(body, 0), 0, RK_MAX_PORT_ID) ||
        !rk__is_small_within(rk__field(body, 1), 0, RK_MAX_TUPLE_FIELDS) ||
        !rk__is_small_within(rk__field(body, 2), 1, RK_MAX_WINDOW) ||
        !rk__boxed_is(rk__field(body, 3), RK_BOX_CHANNEL))
        return RK_INVALID;
    size_t count = (size_t)rk__small_value(rk__field(body, 1));
    constr c = {.room = rk__pool_alloc(constr_size(count))};
    if (!c.room)
        return RK_NO_MEMORY;
    c.fields = (rk__inport **)(c.room + 1 + count * (1 + RK_CHANNEL_WORDS));
    uint32_t window = (uint32_t)rk__small_value(rk__field(body, 2));
    for (; c.count < count && (c.fields[c.count] = rk__inport_new(window)); c.count++)
        rk__inport_expect(c.fields[c.count]->origin, from);

    rk__message *value = c.count == count ? rk__message_pack(constr_tuple(&c, false)) : NULL;
    rk_status status = value ? RK_OK : RK_NO_MEMORY;
    if (value) {
        bool wanted = offer(id, rk__port_named(rk__small(from), rk__field(body, 0)), RK_OK, value);
        rk__pe_tell(rk__channel_name(rk__field(body, 3)), RK_PE_DATA,
                    RK_LOCAL_TUPLE(3, rk__small(RK_ANY_WRITER),
                                   rk__small(wanted ? RK_OK : RK_CLOSED),
                                   wanted ? constr_tuple(&c, true) : RK_NIL));
    }
    for (size_t i = 0; i < c.count; i++)
        rk__shared_release(&c.fields[i]->shared);
    rk__pool_free(c.room, constr_size(count));
    return status;
}

/* The table */

size_t rk__inport_count(void) {
    return rk__directory_count(&inports);
}

static void abandon_anyway(rk__listing *port, rk_pe unused) {
    (void)unused;
    rk__inport *inport = RK_CONTAINER_OF(port, rk__inport, listing);
    rk__lock_acquire(&inport->lock);
    abandon(inport);
    rk__inport_unpin(inport);
}

void rk__inports_stop(void) {
    rk__directory_visit(&inports, abandon_anyway, 0);
    rk__directory_clear(&inports);
}
