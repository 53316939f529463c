/* connection.c: the list of peers, and the life of each. */
#include "erlang/connection/connection.h"

#include "erlang/connection/stripes.h"
#include "erlang/settings.h"
#include "erlang/watchers.h"
#include "memory/pool.h"
#include "platform/lock.h"
#include "process/log/log.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "term/core/atom.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"

/* Signals that cannot wait pass the bound on a queue, but only by this much. */
#define MAX_OVERDRAFT ((size_t)256 << 20)

static struct {
    RK_MUTEX(RK_RANK_ERLANG_CONNECTIONS) mutex;
    rk__table by_node; /* holds a reference to each */
    /* Written under the mutex, and also read without. Sequentially consistent, so that they
     * publish the settings. */
    _Atomic uint64_t manager;
    _Atomic bool leaving;
} peers;

void rk__connection_retain(rk__connection *peer) {
    /* Relaxed: another reference keeps the peer alive meanwhile. */
    atomic_fetch_add_explicit(&peer->references, 1, memory_order_relaxed);
}

void rk__connection_release(rk__connection *peer) {
    /* Release and acquire order every holder's use before the end. */
    if (atomic_fetch_sub_explicit(&peer->references, 1, memory_order_acq_rel) == 1)
        rk__pool_free(peer, sizeof *peer);
}

rk_term rk__connections_manager(void) {
    return rk__term(atomic_load(&peers.manager));
}

bool rk__connections_are_leaving(void) {
    return atomic_load(&peers.leaving);
}

void rk__connections_set_manager(rk_term manager) {
    rk__mutex_lock(&peers.mutex);
    atomic_store(&peers.leaving, false);
    atomic_store(&peers.manager, manager.bits);
    rk__mutex_unlock(&peers.mutex);
}

/* Adds a pending peer to the list, which is locked. Null if `node` cannot have one. */
static rk__connection *make_peer(rk_term node, bool dial) {
    rk_term manager = rk__connections_manager();
    if (rk__is_none(manager) || rk__connections_are_leaving() || rk__same(node, rk__local_node()) ||
        (rk__same(node, RK_ATOM(nonode)) && !rk__same(node, rk__settings.parent)) ||
        rk__node_pe(node) >= 0 || !rk__host_of(rk_atom_name(node)))
        return NULL;
    rk__connection *peer = rk__pool_alloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (rk__connection){.node = node, .references = 1};
    if (rk__table_set(&peers.by_node, node.bits, (uintptr_t)peer) &&
        (!dial || rk__post(manager, manager, RK_LOCAL_TUPLE(2, RK_ATOM(dial), node)) == RK_OK))
        return peer;
    rk__table_pop(&peers.by_node, node.bits);
    rk__pool_free(peer, sizeof *peer);
    return NULL;
}

rk__connection *rk__connection_get(rk_term node, rk__connection_want want) {
    if (!rk__is_none(rk__connections_manager()) && !rk__is_none(rk__settings.parent) &&
        !rk__same(node, rk__local_node())) { /* every other node is behind the parent */
        node = rk__settings.parent;
        want = want == RK_CONNECTION_DIAL ? RK_CONNECTION_FIND : want;
    }
    rk__mutex_lock(&peers.mutex);
    rk__connection *peer = (rk__connection *)rk__table_value(&peers.by_node, node.bits);
    if (!peer && want != RK_CONNECTION_FIND)
        peer = make_peer(node, want == RK_CONNECTION_DIAL);
    if (peer)
        rk__connection_retain(peer);
    rk__mutex_unlock(&peers.mutex);
    return peer;
}

/* A reference to the peer whose node's word is the next above `*node`, which it updates. So the
 * list can be walked without its mutex, while it changes. */
static rk__connection *next_peer(rk_term *node) {
    rk__mutex_lock(&peers.mutex);
    const rk__entry *next = NULL;
    for (rk__entry *entry = NULL; (entry = rk__table_next(&peers.by_node, entry));)
        if (entry->key > node->bits && (!next || entry->key < next->key))
            next = entry;
    rk__connection *peer = next ? (rk__connection *)next->value : NULL;
    if (peer)
        rk__connection_retain(peer);
    rk__mutex_unlock(&peers.mutex);
    if (peer)
        *node = peer->node;
    return peer;
}

rk_term rk__connections_up(rk_proc *self, uint64_t flags) {
    rk_term nodes = RK_NIL, node = RK_NONE;
    for (rk__connection *peer; (peer = next_peer(&node));) {
        bool up = rk__connection_state_of(peer) == RK_CONNECTION_UP &&
                  (rk__connection_flags(peer) & flags) == flags;
        rk__connection_release(peer);
        if (up)
            nodes = rk_cons(self, node, nodes);
    }
    return nodes;
}

static void unlock(rk__connection *peer) {
    rk__mutex_unlock(&peer->mutex);
    rk__resume_destructors();
}

bool rk__connection_lock(rk__connection *peer) {
    rk__defer_destructors(); /* the outbox releases the binaries that it has sent or dropped */
    rk__mutex_lock(&peer->mutex);
    if (RK_LIKELY(rk__connection_state_of(peer) != RK_CONNECTION_LOST))
        return true;
    unlock(peer);
    return false;
}

static void log_loss(rk__connection *peer) {
    bool was_up = rk__connection_flags(peer) != 0;
    bool routine =
        rk__same(peer->cause, RK_ATOM(closed)) || rk__same(peer->cause, RK_ATOM(shutdown));
    rk__logf(was_up && !routine ? RK_LOG_WARNING : RK_LOG_DEBUG, RK_NONE, "%s %s: %s",
             was_up ? "lost the connection to" : "cannot connect to", rk_atom_name(peer->node),
             rk_atom_name(peer->cause));
}

/* A lost peer cannot be locked. So only the caller that has just lost the peer finds it lost here,
 * and nobody else touches its outbox again. */
void rk__connection_unlock(rk__connection *peer) {
    bool lost = rk__connection_state_of(peer) == RK_CONNECTION_LOST;
    unlock(peer);
    if (RK_UNLIKELY(lost)) {
        log_loss(peer);
        rk__outbox_clear(&peer->outbox);
    }
}

static void wake_writer(rk__connection *peer) {
    if (peer->writer_asleep) {
        peer->writer_asleep = false;
        rk__notify(peer->writer);
    }
}

static void end_process(rk_term pid) {
    if (!rk__is_none(pid))
        rk__signal_deliver(&(rk__signal){RK_SIGNAL_EXIT, pid, pid, .payload = RK_ATOM(kill)});
}

/* Links fire under the mutex, so that no signal of a later connection can come between. Logging the
 * loss and freeing the outbox are left to rk__connection_unlock. */
static void lose(rk__connection *peer, rk_term cause) {
    bool was_up = rk__connection_state_of(peer) == RK_CONNECTION_UP;
    if (rk__connection_state_of(peer) == RK_CONNECTION_LOST)
        return;
    atomic_store_explicit(&peer->state, RK_CONNECTION_LOST, memory_order_relaxed);
    atomic_store_explicit(&peer->congested, false, memory_order_relaxed);
    rk__stop_staging(peer);
    rk__stripes_unlist(peer);
    peer->cause = cause;
    rk__link_table_clear(&peer->link_table, true);
    rk__watchers_tell_down(peer->node, was_up);
    rk__wake_all(&peer->waiters);
    end_process(peer->reader);
    end_process(peer->writer);

    rk__mutex_lock(&peers.mutex);
    rk__table_pop(&peers.by_node, peer->node.bits);
    rk__mutex_unlock(&peers.mutex);
    /* The list's reference is not the last, since the caller has one, and releases that later. */
    atomic_fetch_sub_explicit(&peer->references, 1, memory_order_relaxed);
}

bool rk__connection_lose(rk__connection *peer, rk__connection_state state, rk_term cause) {
    if (!rk__connection_lock(peer))
        return false;
    bool applies = rk__connection_state_of(peer) == state;
    if (applies)
        lose(peer, cause);
    rk__connection_unlock(peer);
    return applies;
}

/* Calls `fn` with each peer, locked. Returns whether there was any. */
static bool with_each_peer(void (*fn)(rk__connection *peer)) {
    rk_term node = RK_NONE;
    for (rk__connection *peer; (peer = next_peer(&node)); rk__connection_release(peer)) {
        if (rk__connection_lock(peer)) {
            fn(peer);
            rk__connection_unlock(peer);
        }
    }
    return !rk__is_none(node);
}

static void shut_down(rk__connection *peer) {
    lose(peer, RK_ATOM(shutdown));
}

void rk__connections_close(void) {
    rk__connections_set_manager(RK_NONE);
    with_each_peer(shut_down);
}

bool rk__connections_leave(void) {
    atomic_store(&peers.leaving, true);
    return !with_each_peer(wake_writer);
}

bool rk__connection_claim(rk__connection *peer, rk_term reader, uint64_t flags) {
    if (!rk__connection_lock(peer))
        return false;
    bool claimed = rk__connection_state_of(peer) == RK_CONNECTION_PENDING;
    if (claimed) {
        peer->reader = reader;
        atomic_store_explicit(&peer->flags, flags, memory_order_relaxed);
        atomic_store_explicit(&peer->state, RK_CONNECTION_UP, memory_order_relaxed);
        rk__watchers_tell_up(peer->node);
        rk__wake_all(&peer->waiters);
        if (!rk__outbox_open(&peer->outbox, flags & RK_FLAG_FRAGMENTS))
            lose(peer, RK_ATOM(no_memory));
    }
    rk__connection_unlock(peer);
    return claimed;
}

static rk__wait_verdict check_room(rk__wait_spec *wait) {
    return rk__connection_is_congested(wait->subject) ? RK_WAIT_BLOCKED : RK_WAIT_OVER;
}

static rk__wait_verdict check_settled(rk__wait_spec *wait) {
    bool pending = rk__connection_state_of(wait->subject) == RK_CONNECTION_PENDING;
    return pending ? RK_WAIT_BLOCKED : RK_WAIT_OVER;
}

rk_status rk__connection_await(rk_proc *self, rk__connection *peer, bool for_room,
                               int64_t deadline) {
    rk__wait_spec wait = {.check = for_room ? check_room : check_settled,
                          .subject = peer,
                          .queue = &peer->waiters,
                          RK_GUARDED_BY(&peer->mutex),
                          .cause = RK_BLOCK_IO,
                          .deadline = deadline};
    rk__mutex_lock(&peer->mutex);
    rk_status status = rk__wait_until(self, &wait);
    rk__mutex_unlock(&peer->mutex);
    return status == RK_NO_MEMORY ? RK_CANNOT_WAIT : status;
}

void rk__connection_push(rk__connection *peer, rk__encoded *packet) {
    size_t size = packet->encoder.bytes.used;
    if (RK_UNLIKELY(rk__connection_state_of(peer) == RK_CONNECTION_LOST))
        return;
    if (RK_UNLIKELY((rk__has_staged(peer) && !rk__stripes_gather(peer)) ||
                    !rk__outbox_add(&peer->outbox, packet))) {
        lose(peer, RK_ATOM(no_memory));
        return;
    }
    if (RK_UNLIKELY(peer->outbox.lanes.first))
        rk__stop_staging(peer);
    wake_writer(peer);
    if (RK_LIKELY(peer->outbox.size < rk__settings.options.max_queued))
        return;
    atomic_store_explicit(&peer->congested, true, memory_order_relaxed);
    if ((peer->overdraft += rk__min(size, RK_FRAGMENT_SIZE)) > MAX_OVERDRAFT)
        lose(peer, rk_atom("send_queue_overflow"));
}

void rk__connection_send_control(rk__connection *peer, rk_term sender, rk_term control) {
    rk__encoded packet;
    if (rk__encode_signal(&packet, sender, control, RK_NONE) == RK_OK)
        rk__connection_push(peer, &packet);
    else
        lose(peer, RK_ATOM(no_memory));
    rk__encoded_free(&packet);
}

bool rk__connection_has_output(const rk__connection *peer) {
    return peer->outbox.size > 0 || rk__has_staged(peer);
}

bool rk__connection_take(rk__connection *peer, rk__vector *batch) {
    rk__stripes_note_batch(peer);
    if ((rk__has_staged(peer) && !rk__stripes_gather(peer)) ||
        !rk__outbox_take(&peer->outbox, batch)) {
        lose(peer, RK_ATOM(no_memory));
        return false;
    }
    if (RK_UNLIKELY(rk__connection_is_congested(peer))) {
        peer->overdraft -= rk__min(peer->overdraft, batch->used);
        if (peer->outbox.size < rk__settings.options.max_queued) {
            atomic_store_explicit(&peer->congested, false, memory_order_relaxed);
            peer->overdraft = 0;
            rk__wake_all(&peer->waiters);
        }
    }
    return true;
}

void rk__connection_wake_writer(rk__connection *peer) {
    if (rk__connection_lock(peer)) {
        wake_writer(peer);
        rk__connection_unlock(peer);
    }
}

void rk__connection_hear_tick(rk__connection *peer) {
    if (rk__connection_lock(peer)) {
        peer->tick_heard = true;
        wake_writer(peer);
        rk__connection_unlock(peer);
    }
}
