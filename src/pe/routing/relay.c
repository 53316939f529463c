/* relay.c: each node has a queue, and a process that sends from it as the first senders would have.
 * So a node that is slow holds up no other, and the thread that receives from a PE encodes nothing.
 * The process ends, and the queue goes, when nothing has come for a while. */
#include "pe/routing/relay.h"

#include "memory/pool.h"
#include "pe/routing/credits.h"
#include "pe/routing/gateway.h"
#include "pe/routing/signals.h"
#include "pe/service.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "term/core/atom.h"
#include "term/core/status.h"

/* Above this many bytes in a queue, the senders wait. They go on at half of it. */
#define QUEUE_LIMIT ((size_t)1 << 20)

enum {
    LINGER_MS = 1000,
    SPAWN_PAUSE_MS = 10
};

/* An item of a queue is a tuple of these, or else the number of a PE that is lost. */
enum {
    KIND,
    FROM,
    TO,
    REF,
    PAYLOAD,
    ITEM_FIELDS
};

typedef struct {
    rk__attachment attachment; /* to its process */
    rk_term node;
    rk_term pid; /* RK_NONE until its process runs */
    rk__message_queue items;
    size_t bytes;
    rk__table askers;     /* the PEs that have been told that it is full, each plus one */
    rk__message *current; /* only its process touches this */
} relay;

static struct {
    RK_SPIN_LOCK(RK_RANK_PE_RELAYS) lock; /* guards the table and each relay */
    rk__table by_node;
} relays;

static relay *find(rk_term node) {
    return (relay *)rk__table_value(&relays.by_node, node.bits);
}

/* The nodes that a PE's processes may have links to */

/* False if the PE is lost. */
static bool note_node(rk__peer *peer, rk_term node) {
    for (unsigned rounds = 0;; rk__back_off(&rounds)) {
        rk__lock_acquire(&peer->lock);
        bool lost = peer->retired, noted = !lost && rk__table_insert(&peer->nodes, node.bits);
        rk__lock_release(&peer->lock);
        if (lost || noted)
            return noted;
    }
}

static bool makes_link(const rk__signal *signal) {
    return signal->kind == RK_SIGNAL_LINK || signal->kind == RK_SIGNAL_MONITOR;
}

/* From Erlang */

rk_status rk__relay_pass(const rk__signal *signal) {
    rk_pe pe = rk_pe_of(signal->to);
    if (pe < 0 || pe == rk__own_pe)
        return RK_NOPROC;
    rk__peer *peer = rk__peer_of(pe);
    if (!peer)
        return RK_NO_MEMORY;
    rk__signal sent = *signal;
    uint64_t kind = signal->kind;
    if (kind == RK_SIGNAL_UNLINK && rk__is_none(signal->payload))
        sent.payload = rk__small(0); /* an id that nobody waits to have acknowledged */
    else if (kind == RK_SIGNAL_UNLINK)
        kind = RK_PE_SIGNAL_UNLINK_ACK;
    bool passed = (!makes_link(signal) || note_node(peer, rk__remote_node(signal->from))) &&
                  rk__signal_tell(peer, kind, &sent);
    rk__peer_release(peer);
    return passed ? RK_OK : RK_NOPROC;
}

/* Queues */

static relay *add(rk_term node) {
    relay *it = rk__pool_alloc(sizeof *it);
    if (it && !rk__table_set(&relays.by_node, node.bits, (uintptr_t)it)) {
        rk__pool_free(it, sizeof *it);
        return NULL;
    }
    if (it)
        *it = (relay){.node = node};
    return it;
}

static void free_relay(relay *it) {
    rk__messages_free(it->items.first);
    rk__table_clear(&it->askers);
    rk__pool_free(it, sizeof *it);
}

static void ask_for_process(rk_term node) {
    for (unsigned rounds = 0; rk__pe_service_post(node) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
}

/* Returns RK_FULL if the item has been queued past the limit. */
static rk_status enqueue(rk_term node, rk_term item) {
    rk__message *message = rk__message_pack(item);
    if (!message)
        return RK_NO_MEMORY;
    size_t weight = rk__message_weight(message);
    rk__lock_acquire(&relays.lock);
    relay *it = find(node);
    bool is_new = !it && (it = add(node));
    rk_term sleeper = it && !it->items.first ? it->pid : RK_NONE;
    rk_status status = !it ? RK_NO_MEMORY : (it->bytes += weight) > QUEUE_LIMIT ? RK_FULL : RK_OK;
    if (it)
        rk__message_queue_append(&it->items, message);
    rk__lock_release(&relays.lock);
    if (!it)
        rk__message_free(message);
    if (is_new)
        ask_for_process(node);
    if (!rk__is_none(sleeper))
        rk__notify(sleeper);
    return status;
}

static void tell_room(rk_pe pe, rk_term node, rk__room_state state) {
    rk__tell_room(pe, (rk__credit_target){node, true},
                  (rk__room){state, SIZE_MAX, QUEUE_LIMIT / 2});
}

static bool is_full(const relay *it) {
    return it && it->bytes > QUEUE_LIMIT / 2;
}

/* "Full" is sent before `pe` is listed, so that the news of room cannot overtake it. */
static void answer(rk_pe pe, rk_term node, bool asked) {
    rk__lock_acquire(&relays.lock);
    relay *it = find(node);
    bool full = is_full(it), listed = full && rk__table_find(&it->askers, (uint64_t)pe + 1);
    rk__lock_release(&relays.lock);
    if (listed && !asked)
        return;
    if (full) {
        tell_room(pe, node, RK_ROOM_NONE);
        rk__lock_acquire(&relays.lock);
        it = find(node);
        full = is_full(it) && rk__table_insert(&it->askers, (uint64_t)pe + 1);
        rk__lock_release(&relays.lock);
    }
    if (!full)
        tell_room(pe, node, RK_ROOM_SOME);
}

void rk__relay_ask(rk_pe from, rk_term node) {
    answer(from, node, true);
}

rk_status rk__relay_post(rk__peer *from, rk_term node, const rk__signal *signal) {
    if (makes_link(signal))
        note_node(from, node);
    rk_status status =
        enqueue(node, RK_LOCAL_TUPLE(ITEM_FIELDS, rk__small(signal->kind), signal->from, signal->to,
                                     rk__or_nil(signal->ref), signal->payload));
    if (status != RK_FULL)
        return status;
    answer(from->pe, node, false);
    return RK_OK;
}

void rk__relay_lose(rk__peer *peer) {
    rk__lock_acquire(&peer->lock);
    rk__table nodes = peer->nodes;
    peer->nodes = (rk__table){0};
    rk__lock_release(&peer->lock);
    for (rk__entry *node = NULL; (node = rk__table_next(&nodes, node));)
        for (unsigned rounds = 0;
             enqueue(rk__term(node->key), rk__small(peer->pe)) == RK_NO_MEMORY;)
            rk__back_off(&rounds);
    rk__table_clear(&nodes);
}

/* The process */

/* Makes the next item the current one, and returns whether there was any. */
static bool take_item(rk_proc *self, relay *it) {
    rk__lock_acquire(&relays.lock);
    it->pid = rk__pid_of(self);
    if ((it->current = it->items.first) && !(it->items.first = it->current->next))
        it->items.last = NULL;
    rk__lock_release(&relays.lock);
    return it->current != NULL;
}

static void finish_item(relay *it) {
    size_t weight = rk__message_weight(it->current);
    rk__message_free(it->current);
    it->current = NULL;
    rk__table askers = {0};
    rk__lock_acquire(&relays.lock);
    it->bytes -= weight;
    if (!is_full(it)) {
        askers = it->askers;
        it->askers = (rk__table){0};
    }
    rk__lock_release(&relays.lock);
    for (rk__entry *asker = NULL; (asker = rk__table_next(&askers, asker));)
        tell_room((rk_pe)(asker->key - 1), it->node, RK_ROOM_SOME);
    rk__table_clear(&askers);
}

/* Answers for a node that cannot be reached, as rk_link and rk_monitor would on this PE. */
static void bounce(const rk__signal *signal, rk_status status) {
    rk__signal reply = {signal->kind == RK_SIGNAL_LINK ? RK_SIGNAL_LINK_EXIT : RK_SIGNAL_DOWN,
                        rk_is_pid(signal->to) ? signal->to : RK_NONE, signal->from, signal->ref,
                        rk__status_atom(status)};
    if (signal->kind == RK_SIGNAL_UNLINK) {
        reply.kind = RK_SIGNAL_UNLINK;
        reply.payload = signal->payload;
    } else if (!makes_link(signal)) {
        return;
    }
    for (unsigned rounds = 0; rk__relay_pass(&reply) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
}

static void send_item(rk_proc *self, rk_term node, rk_term item) {
    const rk__router *router = rk__gateway_router();
    if (rk__is_small(item)) {
        if (router)
            router->lose_pe(self, node, (rk_pe)rk__small_value(item));
        return;
    }
    const rk_term *fields = rk__fields(item);
    rk__signal signal = {(rk__signal_kind)rk__small_value(fields[KIND]), fields[FROM], fields[TO],
                         rk__is_nil(fields[REF]) ? RK_NONE : fields[REF], fields[PAYLOAD]};
    rk_status status = RK_NOCONNECTION;
    for (unsigned rounds = 0;
         router && (status = router->send(self, node, &signal, RK_NEVER)) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
    if (status != RK_OK)
        bounce(&signal, status);
}

static bool remove_if_empty(const relay *it) {
    rk__lock_acquire(&relays.lock);
    bool empty = !it->items.first;
    if (empty)
        rk__table_pop(&relays.by_node, it->node.bits);
    rk__lock_release(&relays.lock);
    return empty;
}

/* However the process ends, another takes over what is left. A router ends whoever sends what the
 * node cannot take: that fault is the first sender's, which gets the reason as an exit signal. */
static void hand_on(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    relay *it = RK_CONTAINER_OF(attachment, relay, attachment);
    if (it->current && !rk__is_small(it->current->term) && !(rk__peek(self) & RK_KILLED))
        rk__relay_pass(&(rk__signal){RK_SIGNAL_EXIT, rk__pid_of(self),
                                     rk__field(it->current->term, FROM), .payload = reason});
    if (it->current)
        finish_item(it);
    if (remove_if_empty(it))
        free_relay(it);
    else
        ask_for_process(it->node);
}

static relay *relay_of(rk_term node) {
    rk__lock_acquire(&relays.lock);
    relay *it = find(node);
    rk__lock_release(&relays.lock);
    return it;
}

static void run_relay(rk_proc *self, rk_term node) {
    rk__become_essential(self);
    relay *it = relay_of(node);
    do {
        for (; take_item(self, it); rk__yield_point(self, RK_COST_SEND)) {
            send_item(self, node, it->current->term);
            finish_item(it);
        }
    } while (rk__wait(self, rk__deadline_of(RK_MILLIS(LINGER_MS)), false, RK_BLOCK_PORT) == RK_OK);
}

void rk__relay_start(rk_proc *self, rk_term node) {
    relay *it = relay_of(node);
    rk_spawn_options options = {.label = "relay", .heap.max_size = SIZE_MAX};
    rk_proc *proc;
    if (rk__create(self, run_relay, run_relay, node, &options, &proc) != RK_OK) {
        if (rk_sleep(self, RK_MILLIS(SPAWN_PAUSE_MS)))
            ask_for_process(node);
        return;
    }
    it->attachment.end = hand_on;
    for (unsigned rounds = 0; rk__attach_to(rk__pid_of(proc), &it->attachment) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
    rk__start_private(self, proc);
}

void rk__relays_stop(void) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&relays.by_node, entry));)
        free_relay((relay *)entry->value);
    rk__table_clear(&relays.by_node);
}
