/* credits.c: an ASK is the target's name, and a ROOM is `{Name, State, Count, Bytes}`. The id of
 * both says whether the target is a node.
 *
 * Every ASK gets a ROOM at once, and every ROOM that says "full" is followed by one that does not.
 * An account is only a cache: if it is forgotten, the target says "full" when it overflows.
 */
#include "pe/routing/credits.h"

#include "memory/pool.h"
#include "pe/codec/shape.h"
#include "pe/routing/relay.h"
#include "process/names.h"
#include "process/wait.h"
#include "process/wait_queue.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "util/hash.h"

enum {
    IDLE_ACCOUNTS = 4096, /* for each peer, before those that nobody waits at are forgotten */
    /* How long a send with a shorter timeout still waits to learn whether the target is full. */
    ANSWER_TIME_MS = 100,
    BOUNDED_PIDS = 1024
};

#define MOST_CREDIT ((int64_t)1 << 48)

typedef enum {
    UNASKED, /* when the credit runs out, ask */
    ASKED,
    FULL,
    REFUSING,
    CLOSED /* it has no bound any more, and is in no table */
} account_state;

/* What this PE may send to one target. The peer's `credit_mutex` guards it. */
typedef struct {
    rk__peer *peer;
    rk__credit_target target;
    account_state state;
    int64_t count, bytes; /* below zero if some senders could not wait */
    int64_t answer_due;   /* while it is ASKED */
    size_t overdrawn;     /* bytes sent since the credit ran out */
    size_t taken;         /* the `count` with which it was last said to be full */
    size_t users;
    rk__wait_queue senders, askers; /* those who wait for credit; and for an answer only */
} account;

/* Pids of other PEs that have had an account, each at its hash. Relaxed: only a hint. */
static _Atomic uint64_t bounded_pids[BOUNDED_PIDS];

static size_t slot_of(rk_term pid, size_t slots) {
    return rk__hash_word(0, pid.bits) % slots;
}

/* Accounts */

static uint64_t key_of(rk__credit_target target) {
    return target.name.bits ^ target.is_node;
}

static account *find(const rk__peer *peer, rk__credit_target target) {
    return (account *)rk__table_value(&peer->accounts, key_of(target));
}

static bool has_credit(const account *it) {
    return it->count > 0 && it->bytes > 0;
}

static void wake(account *it) {
    rk__wake_all(&it->askers);
    rk__wake_first(&it->senders);
}

static void free_if_unused(account *it) {
    if (it->state == CLOSED && it->users == 0)
        rk__pool_free(it, sizeof *it);
}

static void close_account(account *it) {
    it->state = CLOSED;
    wake(it);
    free_if_unused(it);
}

static void note_count(rk__peer *peer) {
    atomic_store_explicit(&peer->has_accounts, peer->accounts.count > 0, memory_order_relaxed);
}

/* Takes an account out of the table, and closes it. */
static void drop_account(account *it) {
    rk__table_pop(&it->peer->accounts, key_of(it->target));
    note_count(it->peer);
    close_account(it);
}

/* Closes every account, or only those that nobody is using. */
static void close_accounts(rk__peer *peer, bool all) {
    rk__table old = peer->accounts;
    peer->accounts = (rk__table){0};
    for (rk__entry *entry = NULL; (entry = rk__table_next(&old, entry));) {
        account *it = (account *)entry->value;
        if (all || it->users == 0 || !rk__table_set(&peer->accounts, entry->key, entry->value))
            close_account(it);
    }
    rk__table_clear(&old);
    peer->accounts_kept = peer->accounts.count;
    note_count(peer);
}

/* Null if memory has run out, or the PE is lost. */
static account *open_account(rk__peer *peer, rk__credit_target target) {
    if (rk__pe_is_lost(peer->pe))
        return NULL;
    if (peer->accounts.count >= IDLE_ACCOUNTS + 2 * peer->accounts_kept)
        close_accounts(peer, false);
    account *it = rk__pool_alloc(sizeof *it);
    if (it && !rk__table_set(&peer->accounts, key_of(target), (uintptr_t)it)) {
        rk__pool_free(it, sizeof *it);
        return NULL;
    }
    if (it)
        *it = (account){.peer = peer, .target = target};
    note_count(peer);
    return it;
}

void rk__credits_lose(rk__peer *peer) {
    rk__mutex_lock(&peer->credit_mutex);
    close_accounts(peer, true);
    rk__mutex_unlock(&peer->credit_mutex);
}

/* Sending */

/* The mutex is released for the sending. A worker that has died with its parent is announced only
 * where frames have passed, so an ASK that cannot be sent closes the account itself. */
static void ask_if_spent(account *it) {
    while (it->state == UNASKED && !has_credit(it)) {
        it->state = ASKED;
        it->answer_due = rk_now() + RK_MILLIS(ANSWER_TIME_MS).ns;
        rk__mutex_unlock(&it->peer->credit_mutex);
        bool is_sent = rk__pe_tell((rk__port_name){it->peer->pe, it->target.is_node}, RK_PE_ASK,
                                   it->target.name);
        rk__mutex_lock(&it->peer->credit_mutex);
        if (!is_sent && it->state != CLOSED)
            drop_account(it);
    }
}

static rk__wait_verdict check_answered(rk__wait_spec *wait) {
    return ((const account *)wait->subject)->state == ASKED ? RK_WAIT_BLOCKED : RK_WAIT_OVER;
}

static rk__wait_verdict check_credit(rk__wait_spec *wait) {
    account *it = wait->subject;
    ask_if_spent(it);
    bool settled = it->state == CLOSED || it->state == REFUSING;
    return settled || (has_credit(it) && rk__has_turn(wait)) ? RK_WAIT_OVER : RK_WAIT_BLOCKED;
}

static rk_status await(rk_proc *self, account *it, bool for_credit, int64_t deadline) {
    rk__wait_spec wait = {.check = for_credit ? check_credit : check_answered,
                          .subject = it,
                          .queue = for_credit ? &it->senders : &it->askers,
                          RK_GUARDED_BY(&it->peer->credit_mutex),
                          .cause = RK_BLOCK_MAILBOX_FULL,
                          .owner =
                              for_credit && rk_is_pid(it->target.name) ? it->target.name : RK_NONE,
                          .deadline = deadline};
    return rk__wait_until(self, &wait);
}

/* Waits for credit for as long as the receiver takes some message in each `stall` nanoseconds. */
static rk_status await_while_read(rk_proc *self, account *it, int64_t stall) {
    rk_status status;
    while ((status = await(self, it, true, rk__later(rk_now(), stall))) == RK_TIMEOUT) {
        size_t taken = it->taken;
        it->state = it->state == FULL ? UNASKED : it->state;
        ask_if_spent(it);
        await(self, it, false, RK_NEVER);
        if (it->state == FULL && it->taken == taken)
            break;
    }
    return status;
}

static rk_status take(rk_proc *self, account *it, rk__patience patience) {
    ask_if_spent(it);
    if (it->state == ASKED && (patience.deadline < it->answer_due || patience.backlog > 0))
        await(self, it, false, it->answer_due);
    rk_status status = RK_OK;
    if (it->overdrawn >= patience.backlog)
        status = patience.stall ? await_while_read(self, it, patience.stall)
                                : await(self, it, true, patience.deadline);
    if (status == RK_TIMEOUT || it->state == REFUSING)
        return status == RK_TIMEOUT ? RK_TIMEOUT : RK_FULL;
    it->count--;
    return RK_OK;
}

rk_status rk__credit_take(rk_proc *self, rk__peer *peer, rk__credit_target target,
                          rk__patience patience) {
    rk_status status = RK_OK;
    rk__mutex_lock(&peer->credit_mutex);
    account *it = find(peer, target);
    if (it) {
        it->users++;
        status = take(self, it, patience);
        it->users--;
        free_if_unused(it);
    }
    rk__mutex_unlock(&peer->credit_mutex);
    return status;
}

void rk__credit_charge(rk__peer *peer, rk__credit_target target, size_t bytes) {
    rk__mutex_lock(&peer->credit_mutex);
    account *it = find(peer, target);
    if (it) {
        it->overdrawn += it->count < 0 || it->bytes <= 0 ? bytes : 0;
        it->bytes -= it->bytes > 0 ? (int64_t)bytes : 0;
    }
    rk__mutex_unlock(&peer->credit_mutex);
}

/* Hearing of room */

static void apply_room(rk__peer *peer, rk__credit_target target, rk__room room) {
    account *it = find(peer, target);
    if (room.state == RK_ROOM_UNBOUNDED) {
        if (it)
            drop_account(it);
        return;
    }
    if ((!it && !(it = open_account(peer, target))) || room.state == RK_ROOM_UNKNOWN)
        return;
    it->state = room.state == RK_ROOM_SOME ? UNASKED : room.state == RK_ROOM_NONE ? FULL : REFUSING;
    it->count = room.state == RK_ROOM_SOME ? (int64_t)room.count : 0;
    it->bytes = (int64_t)room.bytes;
    if (room.state == RK_ROOM_SOME)
        it->overdrawn = 0;
    else
        it->taken = room.count;
    wake(it);
}

rk_status rk__on_room(rk_pe from, uint64_t id, rk_term body) {
    if (id > 1 || !rk__is_tuple_of(body, 4))
        return RK_INVALID;
    const rk_term *fields = rk__fields(body);
    rk__credit_target target = {fields[0], id};
    if (!rk__is_small_within(fields[1], RK_ROOM_UNKNOWN, RK_ROOM_UNBOUNDED) ||
        !rk__is_small_within(fields[2], 0, MOST_CREDIT) ||
        !rk__is_small_within(fields[3], 0, MOST_CREDIT))
        return RK_INVALID;
    rk__room room = {(rk__room_state)rk__small_value(fields[1]), (size_t)rk__small_value(fields[2]),
                     (size_t)rk__small_value(fields[3])};
    bool is_pid = !target.is_node && rk_is_pid(target.name);
    rk_pe home = is_pid ? rk_pe_of(target.name) : rk__is_atom(target.name) ? from : -1;
    if (home < 0 || home == rk__own_pe || (home != from && room.state != RK_ROOM_UNKNOWN))
        return RK_INVALID;
    if (is_pid) {
        atomic_store_explicit(&bounded_pids[slot_of(target.name, BOUNDED_PIDS)], target.name.bits,
                              memory_order_relaxed);
        atomic_store_explicit(&rk__has_seen_a_bound, true, memory_order_relaxed);
    }
    rk__peer *peer = rk__peer_of(home);
    if (peer) {
        rk__mutex_lock(&peer->credit_mutex);
        apply_room(peer, target, room);
        rk__mutex_unlock(&peer->credit_mutex);
        rk__peer_release(peer);
    }
    return RK_OK;
}

/* Telling of room */

static rk_term clamped(size_t amount) {
    return rk__small((int64_t)rk__min(amount, (size_t)MOST_CREDIT));
}

#define ROOM_BODY(name, room)                                                                      \
    RK_LOCAL_TUPLE(4, name, rk__small((room).state), clamped((room).count), clamped((room).bytes))

void rk__tell_room(rk_pe pe, rk__credit_target target, rk__room room) {
    rk__pe_tell((rk__port_name){pe, target.is_node}, RK_PE_ROOM, ROOM_BODY(target.name, room));
}

void rk__tell_mailbox_room(int32_t pe, rk_term name, rk__room room) {
    rk__tell_room(pe, (rk__credit_target){.name = name}, room);
}

rk_status rk__on_ask(rk_pe from, uint64_t id, rk_term body) {
    if (id > 1 || !(rk__is_atom(body) || (id == 0 && rk__is_local_pid(body))))
        return RK_INVALID;
    if (id == 1)
        rk__relay_ask(from, body);
    else
        rk__bound_ask(rk__is_atom(body) ? rk__whereis(body) : body,
                      (rk__asker){from, body, rk__tell_mailbox_room}, true);
    return RK_OK;
}

static bool is_bounded(rk_term pid) {
    if (!rk__is_local_pid(pid))
        return atomic_load_explicit(&bounded_pids[slot_of(pid, BOUNDED_PIDS)],
                                    memory_order_relaxed) == pid.bits;
    uint64_t state = rk__observe(rk__record_of(pid));
    return state & RK_BOUNDED && rk__state_is_of(state, pid);
}

/* The pid is marked first, since the frame that introduces it holds it too. */
void rk__introduce(rk__peer *peer, rk_term pid) {
    _Atomic uint64_t *told = &peer->known[slot_of(pid, RK_KNOWN_ATOMS)];
    if (peer->is_void || atomic_load_explicit(told, memory_order_relaxed) == pid.bits ||
        !is_bounded(pid))
        return;
    atomic_store_explicit(told, pid.bits, memory_order_relaxed);
    rk__room room = {.state = RK_ROOM_UNKNOWN};
    size_t weight;
    rk__peer_send(peer, 0, RK_PE_ROOM, ROOM_BODY(pid, room), &weight);
}
