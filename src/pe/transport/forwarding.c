/* forwarding.c: sending, relaying, and spreading the news of a loss. */
#include "pe/transport/forwarding.h"

#include "memory/pool.h"
#include "pe/routing/losses.h"
#include "pe/transport/congestion.h"
#include "pe/transport/liveness.h"
#include "pe/transport/local/sockets.h"
#include "pe/transport/local/workers.h"
#include "pe/transport/mpi/mpi.h"
#include "pe/transport/session.h"
#include "platform/lock.h"
#include "process/log/log.h"
#include "process/signal/signal.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "term/identity/home.h"
#include "util/table.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the table of the PEs that are not in `launched`: frames have gone to this one or come from it
 * by way of another. Any other value is a worker's wire. A PE leaves the table when it is lost. */
enum {
    RELAYED
};

enum {
    TELL_ATTEMPTS = 1000,
    TELL_PAUSE_US = 1000
};

static struct {
    rk__wire **launched; /* by number; set before any thread starts. A worker has its parent's. */
    RK_SPIN_LOCK(RK_RANK_PE_ROUTES) lock; /* guards `known` */
    rk__table known;
} routes;

static bool is_launched(rk_pe pe) {
    return pe < rk__session.count;
}

rk_pe rk__parent_of(rk_pe pe) {
    return pe == 0 ? -1 : is_launched(pe) ? 0 : pe % rk__session.count;
}

static size_t launched_size(void) {
    return (size_t)rk__session.count * sizeof *routes.launched;
}

bool rk__routes_open(void) {
    return (routes.launched = rk__pool_zalloc(launched_size())) != NULL;
}

void rk__routes_close(void) {
    if (routes.launched)
        rk__pool_free(routes.launched, launched_size());
    routes.launched = NULL;
    rk__table_clear(&routes.known);
    rk__congestion_clear();
}

static rk__wire *launched_wire(rk_pe pe) {
    return routes.launched && is_launched(pe) ? routes.launched[pe] : NULL;
}

static uint64_t key_of(rk_pe pe) {
    return (uint64_t)pe + 1;
}

static bool note(rk_pe pe, uint64_t value) {
    rk__lock_acquire(&routes.lock);
    bool noted = rk__table_set(&routes.known, key_of(pe), value);
    rk__lock_release(&routes.lock);
    return noted;
}

static void forget(rk_pe pe) {
    rk__lock_acquire(&routes.lock);
    rk__table_pop(&routes.known, key_of(pe));
    rk__lock_release(&routes.lock);
}

rk__wire *rk__routes_neighbour(rk_pe pe) {
    if (pe < 0 || is_launched(pe))
        return pe < 0 ? NULL : launched_wire(pe);
    rk__lock_acquire(&routes.lock);
    rk__wire *wire = (rk__wire *)rk__table_value(&routes.known, key_of(pe));
    rk__lock_release(&routes.lock);
    return wire;
}

/* Notes that frames pass between here and a PE that is no neighbour, so that it is lost with its
 * parent. Fails with RK_NOCONNECTION if either is lost already, or with RK_NO_MEMORY. */
static rk_status meet(rk_pe pe) {
    rk_status status = RK_OK;
    rk__lock_acquire(&routes.lock);
    if (!rk__table_find(&routes.known, key_of(pe)))
        status = rk__pe_is_lost(pe)                            ? RK_NOCONNECTION
                 : rk__table_insert(&routes.known, key_of(pe)) ? RK_OK
                                                               : RK_NO_MEMORY;
    rk__lock_release(&routes.lock);
    return status;
}

typedef struct {
    rk__wire *wire;
    rk_pe pe;
} hop;

static inline rk_status first_hop(rk_pe to, hop *next) {
    rk_pe self = rk__session.self;
    if (to < 0)
        return RK_NOCONNECTION;
    *next = (hop){launched_wire(to), to};
    if (RK_LIKELY(next->wire))
        return RK_OK;
    if (rk__parent_of(to) == self)
        return (next->wire = rk__routes_neighbour(to)) ? RK_OK : RK_NOCONNECTION;
    next->pe = rk__parent_of(is_launched(self) ? to : self);
    return (next->wire = rk__routes_neighbour(next->pe)) ? meet(to) : RK_NOCONNECTION;
}

static rk_status forward(const rk__envelope *envelope, const rk__frame *frame) {
    hop next;
    rk_status status = first_hop(envelope->to, &next);
    return status == RK_OK ? rk__wire_send(next.wire, next.pe, envelope, frame) : status;
}

rk_status rk__transport_send(rk_pe to, const rk__frame *frame) {
    if (frame->blob_count > UINT32_MAX)
        return RK_NO_MEMORY;
    return forward(&(rk__envelope){rk__session.self, to, RK_FRAME_DATA, (uint32_t)frame->blob_count,
                                   frame->word_count},
                   frame);
}

rk_status rk__transport_await_room(rk_proc *self, rk_pe to, int64_t deadline) {
    hop next;
    /* Until this PE serves, its backlog may not move. */
    if (first_hop(to, &next) != RK_OK || !atomic_load(&rk__session.serving))
        return RK_OK;
    rk_status status = rk__wire_await_room(self, next.wire, next.pe, deadline);
    if (status == RK_OK && RK_UNLIKELY(next.pe != to))
        return rk__congestion_await(self, to, deadline);
    return status == RK_NO_MEMORY ? RK_OK : status;
}

void rk__routes_tell(rk_pe pe, rk__frame_kind kind, int64_t first, int64_t second) {
    rk__word words[] = {(rk__word)first, (rk__word)second};
    rk__envelope envelope = {rk__session.self, pe, kind, 0, RK_COUNT_OF(words)};
    rk__frame frame = {.words = words, .word_count = RK_COUNT_OF(words)};
    /* Someone would wait for ever without this frame, so it waits a while for memory. */
    for (int i = 0; i < TELL_ATTEMPTS && forward(&envelope, &frame) == RK_NO_MEMORY; i++)
        usleep(TELL_PAUSE_US);
}

static void tell_launched(rk__frame_kind kind, int64_t first, int64_t second) {
    for (rk_pe pe = 0; pe < rk__session.count; pe++)
        if (pe != rk__session.self)
            rk__routes_tell(pe, kind, first, second);
}

static void tell_workers(rk__frame_kind kind, int64_t first, int64_t second) {
    rk__pe_socket *socket = NULL;
    for (rk_pe worker; (worker = rk__workers_next(&socket)) >= 0;)
        rk__routes_tell(worker, kind, first, second);
}

void rk__routes_tell_children(rk__frame_kind kind, int64_t first, int64_t second) {
    if (rk__session.self == 0)
        tell_launched(kind, first, second);
    tell_workers(kind, first, second);
}

/* Losses */

/* Returns whether the loss is news. */
static bool note_cause(rk_pe pe, int end) {
    if (end == RK_END_UNKNOWN || end == RK_END_SILENT)
        return rk__pe_losing(pe, end == RK_END_SILENT ? RK_ATOM(timeout) : RK_ATOM(noconnection));
    if (WIFEXITED(end))
        return rk__pe_losing(pe, RK_LOCAL_TUPLE(2, RK_ATOM(status), rk__small(WEXITSTATUS(end))));
    if (WTERMSIG(end) == SIGKILL)
        return rk__pe_losing(pe, RK_ATOM(killed));
    return rk__pe_losing(pe, RK_LOCAL_TUPLE(2, RK_ATOM(signal), rk__small(WTERMSIG(end))));
}

/* One of the workers of `parent` that have been met and are not yet lost, or -1. */
static rk_pe next_orphan(rk_pe parent) {
    rk_pe orphan = -1;
    rk__lock_acquire(&routes.lock);
    for (rk__entry *entry = NULL; orphan < 0 && (entry = rk__table_next(&routes.known, entry));)
        if (entry->value == RELAYED && (rk_pe)(entry->key - 1) % rk__session.count == parent)
            orphan = (rk_pe)(entry->key - 1);
    rk__lock_release(&routes.lock);
    return orphan;
}

/* Announces the loss of `pe`, whose broken wire is `wire` if it is a neighbour. The cause is
 * recorded first, so that no send fails before the cause is known. */
static void lose_one(rk_pe pe, rk__wire *wire, int end) {
    bool is_news = note_cause(pe, end);
    if (wire && rk__parent_of(pe) == rk__session.self)
        tell_launched(RK_FRAME_LOST, pe, end);
    tell_workers(RK_FRAME_LOST, pe, end);
    forget(pe);
    rk__congestion_hear(pe, pe, false);
    if (wire && wire->carrier->kill)
        rk__wire_shut(wire, RK_WIRE_GONE);
    else if (wire)
        rk__wire_cut(wire);
    if (is_news && !atomic_load(&rk__session.closed))
        rk__pe_lost(pe);
}

static void lose(rk_pe pe, rk__wire *wire, int end) {
    lose_one(pe, wire, end);
    for (rk_pe orphan; is_launched(pe) && (orphan = next_orphan(pe)) >= 0;)
        lose_one(orphan, NULL, RK_END_UNKNOWN);
}

void rk__routes_lose(rk__wire *wire, int end) {
    rk__wire_shut(wire, RK_WIRE_BROKEN);
    lose(wire->pe, wire, end);
}

static void ignore(rk__wire *wire) {
    wire->verified = false;
    wire->ignored = true;
}

void rk__routes_dismiss(rk__wire *wire, int end) {
    if (wire->ignored)
        return;
    ignore(wire);
    rk__routes_tell(wire->pe, RK_FRAME_DISMISS, 0, 0);
    lose(wire->pe, wire, end);
}

/* A frame from `pe` could not be acted on, so it has to be lost. */
static void give_up(rk_pe pe) {
    rk_pe self = rk__session.self, parent = rk__parent_of(pe);
    rk__wire *wire = rk__routes_neighbour(pe);
    if (pe == 0 || pe == rk__parent_of(self) || (wire && !wire->carrier->kill))
        rk__session_abandon(pe);
    if (wire)
        ignore(wire);
    else
        lose(pe, NULL, RK_END_UNKNOWN);
    if (parent != self)
        rk__routes_tell(parent, RK_FRAME_EXPEL, pe, 0);
    else if (wire)
        wire->carrier->kill(wire, pe);
}

void rk__routes_refuse(rk__wire *wire, rk_status status) {
    rk__logf(RK_LOG_ERROR, RK_NONE, "cannot receive from PE %d: %s", wire->pe,
             rk_status_text(status));
    give_up(wire->pe);
}

/* Frames that arrive */

/* The wire on which frames for `to` leave, or null. */
static rk__wire *wire_towards(rk_pe to) {
    hop next;
    return first_hop(to, &next) == RK_OK ? next.wire : NULL;
}

static void relay(const rk__envelope *envelope, const rk__frame *frame) {
    hop next;
    rk_status status = first_hop(envelope->to, &next);
    size_t before = status == RK_OK ? rk__wire_backlog(next.wire) : 0;
    if (status == RK_OK)
        status = rk__wire_send(next.wire, next.pe, envelope, frame);
    if (status == RK_OK && envelope->kind == RK_FRAME_DATA) {
        rk__congestion_check(next.wire, before, envelope->from, envelope->to);
    } else if (status == RK_NOCONNECTION && envelope->kind == RK_FRAME_DATA) {
        rk__routes_tell(envelope->from, RK_FRAME_LOST, envelope->to, RK_END_UNKNOWN);
    } else if (status == RK_NO_MEMORY) {
        rk__logf(RK_LOG_ERROR, RK_NONE, "no memory to relay a frame from PE %d to PE %d",
                 envelope->from, envelope->to);
        give_up(is_launched(envelope->from) ? envelope->to : envelope->from);
    }
}

static void deliver_here(rk__wire *wire, rk_pe from, const rk__frame *frame) {
    if (atomic_load(&rk__session.closed))
        return;
    rk_status status = from == wire->pe ? RK_OK : meet(from);
    if (status != RK_NOCONNECTION && (status != RK_OK || rk__pe_receive(from, frame) != RK_OK))
        give_up(from);
}

static void hear_of_loss(rk_pe pe, int end) {
    rk__wire *wire = rk__routes_neighbour(pe);
    if (!wire)
        lose(pe, NULL, end);
    else if (pe == 0 || rk__parent_of(pe) == rk__session.self)
        return; /* nobody else can know better */
    else if (wire->carrier->kill)
        rk__pe_sockets_hear_of_end(wire, end); /* its last frames may still be in the socket */
    else
        rk__routes_dismiss(wire, end);
}

static void expel(rk__wire *wire, rk_pe pe) {
    if (!wire->carrier->kill)
        rk__session_abandon(pe);
    rk__logf(RK_LOG_ERROR, RK_NONE, "PE %d is killed, as another could not receive from it", pe);
    wire->carrier->kill(wire, pe);
}

static bool is_pe(rk__word word) {
    return word < RK_MAX_PES && (rk_pe)word != rk__session.self;
}

static bool handle_control(rk__wire *wire, const rk__envelope *envelope,
                           const rk__word words[static 2]) {
    switch (envelope->kind) {
    case RK_FRAME_INITIALISED:
        rk__mutex_lock(&wire->mutex);
        wire->initialised = true;
        wire->keeps_log |= words[0] != 0;
        rk__wake_all(&wire->waiters);
        rk__mutex_unlock(&wire->mutex);
        rk__liveness_watch(wire);
        return true;
    case RK_FRAME_HEARTBEAT:
        return rk__liveness_hear(wire, (int64_t)words[0], words[1] != 0);
    case RK_FRAME_CONGESTED:
        if (is_pe(words[0]))
            rk__congestion_hear(envelope->from, (rk_pe)words[0], words[1] != 0);
        return is_pe(words[0]);
    case RK_FRAME_PROBE:
        if (is_pe(words[0]))
            rk__congestion_answer(wire_towards((rk_pe)words[0]), envelope->from, (rk_pe)words[0]);
        return is_pe(words[0]);
    case RK_FRAME_ACCUSE:
    case RK_FRAME_DISMISS:
    case RK_FRAME_ABORTING:
        return rk__mpi_hear(wire, (rk__frame_kind)envelope->kind, words[0]);
    case RK_FRAME_FINISH:
        rk__session_hear_finish(envelope->from, (int)words[0]);
        return true;
    case RK_FRAME_LOST:
        if (is_pe(words[0]))
            hear_of_loss((rk_pe)words[0], (int)words[1]);
        return is_pe(words[0]);
    case RK_FRAME_EXPEL:
        if (is_pe(words[0]) && (wire = rk__routes_neighbour((rk_pe)words[0])))
            expel(wire, (rk_pe)words[0]);
        return is_pe(words[0]);
    case RK_FRAME_DIE:
        if (!is_launched(rk__session.self) && envelope->from == rk__parent_of(rk__session.self))
            rk__session_die();
        return false;
    default:
        return false;
    }
}

static void verify(rk__wire *wire, uint64_t identity) {
    wire->verified = rk__session_accepts(wire->pe, identity);
    if (!wire->verified)
        give_up(wire->pe);
}

static void deliver(rk__deframer *deframer, const rk__envelope *envelope, const rk__frame *frame) {
    rk__wire *wire = RK_CONTAINER_OF(deframer, rk__wire, deframer);
    bool valid = envelope->to >= 0 && is_pe((rk__word)envelope->from) &&
                 (envelope->from == wire->pe || is_launched(wire->pe));
    if (RK_UNLIKELY(!wire->verified)) {
        if (envelope->kind == RK_FRAME_READY && !wire->ignored)
            verify(wire, frame->words[0]);
    } else if (valid && envelope->to != rk__session.self) {
        relay(envelope, frame);
    } else if (valid && envelope->kind == RK_FRAME_DATA) {
        deliver_here(wire, envelope->from, frame);
    } else if (!valid || frame->word_count != 2 || !handle_control(wire, envelope, frame->words)) {
        rk__routes_refuse(wire, RK_INVALID);
    }
}

bool rk__routes_add(rk__wire *wire, rk_pe pe) {
    if (!is_launched(pe) && !note(pe, (uintptr_t)wire))
        return false;
    if (is_launched(pe))
        routes.launched[pe] = wire;
    wire->deframer.deliver = deliver;
    wire->verified = rk__parent_of(pe) != rk__session.self; /* or else its parent checks it */
    wire->ignored = wire->watched = false;
    rk__mutex_lock(&wire->mutex);
    wire->pe = pe;
    wire->state = RK_WIRE_OPEN;
    wire->initialised = wire->keeps_log = false;
    rk__mutex_unlock(&wire->mutex);
    return true;
}
