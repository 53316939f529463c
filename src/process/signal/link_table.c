/* link_table.c: see link_table.h. */
#include "process/signal/link_table.h"

#include "memory/pool.h"
#include "platform/lock.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "util/hash.h"

/* Finding links */

static uint64_t link_key(rk_term local, rk_term remote) {
    return rk__hash_word(local.bits, remote.bits) | 1;
}

/* A PE's reference is an immediate. An Erlang node's holds only immediates, so both are hashed and
 * compared as words. */
static uint64_t watcher_key(rk_term remote_ref) {
    if (rk__is_immediate(remote_ref))
        return rk__hash_word(0, remote_ref.bits) | 1;
    uint64_t key = 0;
    for (size_t i = RK_ID_NUMBER; i < RK_REF_PIECES_SENT; i++)
        key = rk__hash_word(key, rk__field(remote_ref, i).bits);
    return key | 1;
}

static bool same_ref(rk_term a, rk_term b) {
    if (rk__is_immediate(a) || rk__is_immediate(b))
        return rk__same(a, b);
    return memcmp(rk__fields(a), rk__fields(b), RK_REF_PIECES_SENT * sizeof(rk_term)) == 0;
}

static uint64_t monitor_key(rk__remote_link_kind kind, rk_term ref) {
    return ref.bits ^ kind;
}

static rk__remote_link *first_in(const rk__table *index, uint64_t key) {
    return (rk__remote_link *)rk__table_value(index, key);
}

static rk__remote_link *find_link(const rk__link_table *table, rk_term local, rk_term remote) {
    rk__remote_link *link = first_in(&table->by_key, link_key(local, remote));
    while (link && !(link->kind == RK_REMOTE_LINK && rk__same(link->local, local) &&
                     rk__same(link->remote, remote)))
        link = link->same_key;
    return link;
}

/* A link that we are undoing heeds nothing but the acknowledgement. */
static rk__remote_link *find_active_link(const rk__link_table *table, rk_term local,
                                         rk_term remote) {
    rk__remote_link *link = find_link(table, local, remote);
    return link && !link->unlink_id ? link : NULL;
}

static rk__remote_link *find_monitor(const rk__link_table *table, rk__remote_link_kind kind,
                                     rk_term ref) {
    bool is_ours = rk__immediate_is(ref, RK_IMM_REF) || rk__immediate_is(ref, RK_IMM_PE_REF);
    return is_ours ? first_in(&table->by_ref, monitor_key(kind, ref)) : NULL;
}

static rk__remote_link *find_watcher(const rk__link_table *table, rk_term remote_ref) {
    rk__remote_link *link = first_in(&table->by_key, watcher_key(remote_ref));
    while (link &&
           !(link->kind == RK_REMOTE_WATCHED && same_ref(rk__watchers_ref(link), remote_ref)))
        link = link->same_key;
    return link;
}

/* Adding and removing */

/* Adds a copy of `link`, whose `key` is zero only for WATCHING. Null if memory has run out. */
static rk__remote_link *add(rk__link_table *table, const rk__remote_link *link) {
    uint64_t ref_key = link->kind == RK_REMOTE_LINK ? 0 : monitor_key(link->kind, link->ref);
    rk__remote_link *made = rk__pool_alloc(sizeof *made);
    if (!made)
        return NULL;
    *made = *link;
    if ((ref_key && !rk__table_set(&table->by_ref, ref_key, (uintptr_t)made)) ||
        (link->key && !rk__table_chain(&table->by_key, link->key, made))) {
        rk__table_pop(&table->by_ref, ref_key);
        rk__pool_free(made, sizeof *made);
        return NULL;
    }
    rk__list_append(&table->links, &made->node);
    return made;
}

static rk__remote_link *add_link(rk__link_table *table, rk_term local, rk_term remote) {
    return add(table, &(rk__remote_link){.key = link_key(local, remote),
                                         .kind = RK_REMOTE_LINK,
                                         .local = local,
                                         .remote = remote});
}

void rk__link_table_remove(rk__link_table *table, rk__remote_link *link) {
    if (link->key)
        rk__table_unchain(&table->by_key, link->key, link);
    if (link->kind != RK_REMOTE_LINK)
        rk__table_remove(&table->by_ref,
                         rk__table_find(&table->by_ref, monitor_key(link->kind, link->ref)));
    rk__list_remove(&table->links, &link->node);
    rk__pool_free(link, sizeof *link);
}

/* Signals of local processes */

rk__remote_link *rk__link_table_find(const rk__link_table *table, const rk__signal *signal) {
    switch (signal->kind) {
    case RK_SIGNAL_DOWN:
        return find_monitor(table, RK_REMOTE_WATCHED, signal->ref);
    case RK_SIGNAL_MONITOR:
    case RK_SIGNAL_DEMONITOR:
        return find_monitor(table, RK_REMOTE_WATCHING, signal->ref);
    default:
        return find_active_link(table, signal->from, signal->to);
    }
}

/* A process changes its own end of a link before the table is locked, and a signal from the peer
 * may change that end back meanwhile. So the change is made again, under the lock. */
static rk_status reapply_locally(const rk__signal *signal) {
    return rk__signal_pass(
        &(rk__signal){signal->kind, signal->to, signal->from, .payload = signal->payload});
}

static rk_status send_link(rk__link_table *table, const rk__signal *signal) {
    rk__remote_link *link = find_link(table, signal->from, signal->to);
    if (reapply_locally(signal) == RK_NO_MEMORY ||
        (!link && !(link = add_link(table, signal->from, signal->to))))
        return RK_NO_MEMORY;
    link->unlink_id = 0;
    return RK_OK;
}

static rk_status send_monitor(rk__link_table *table, const rk__signal *signal) {
    rk__remote_link monitor = {.kind = RK_REMOTE_WATCHING,
                               .local = signal->from,
                               .remote = rk__is_immediate(signal->to) ? signal->to
                                                                      : rk__field(signal->to, 0),
                               .ref = signal->ref};
    if (!rk__is_immediate(signal->to))
        monitor.known_as = rk__field(signal->to, 1);
    return add(table, &monitor) ? RK_OK : RK_NO_MEMORY;
}

rk_status rk__link_table_send(rk__link_table *table, const rk__signal *signal) {
    if (signal->kind == RK_SIGNAL_LINK)
        return send_link(table, signal);
    rk__remote_link *link = rk__link_table_find(table, signal);
    if (signal->kind == RK_SIGNAL_MONITOR)
        return link ? RK_NOT_FOUND : send_monitor(table, signal);
    if (signal->kind == RK_SIGNAL_UNLINK)
        reapply_locally(signal);
    if (!link)
        return RK_NOT_FOUND;
    if (signal->kind == RK_SIGNAL_UNLINK)
        link->unlink_id = ++table->last_unlink_id;
    else
        rk__link_table_remove(table, link);
    return RK_OK;
}

/* Signals of the peer */

/* A process keys its watchers by their references, and the references of two peers may be alike. So
 * each remote reference gets a local number. The numbers count down from the top, as the serials of
 * real references count up. */
static rk_term new_stand_in(void) {
    static _Atomic uint64_t issued; /* relaxed: only uniqueness matters */
    return rk__immediate(RK_IMM_REF, ~atomic_fetch_add_explicit(&issued, 1, memory_order_relaxed));
}

static rk__remote_link *add_watcher(rk__link_table *table, const rk__signal *signal,
                                    rk_term known_as, void (*on_demonitor)(rk_term local)) {
    rk__remote_link watched = {.key = watcher_key(signal->ref),
                               .kind = RK_REMOTE_WATCHED,
                               .local = signal->to,
                               .remote = signal->from,
                               .ref = new_stand_in(),
                               .known_as = known_as,
                               .on_demonitor = on_demonitor};
    if (rk__is_immediate(signal->ref))
        watched.remote_ref[1] = signal->ref.bits;
    else
        memcpy(watched.remote_ref, rk__address(signal->ref), sizeof watched.remote_ref);
    return add(table, &watched);
}

rk_status rk__link_table_accept(rk__link_table *table, const rk__signal *signal, rk_term known_as,
                                void (*on_demonitor)(rk_term local)) {
    bool links = signal->kind == RK_SIGNAL_LINK;
    if (rk__is_none(signal->to) || !rk_is_pid(signal->to))
        return RK_NOPROC;
    if (links && find_link(table, signal->to, signal->from))
        return RK_OK;
    rk__remote_link *link = links ? add_link(table, signal->to, signal->from)
                                  : add_watcher(table, signal, known_as, on_demonitor);
    if (!link)
        return RK_NO_MEMORY;
    rk_status status =
        rk__signal_pass(&(rk__signal){signal->kind, signal->from, signal->to, .ref = link->ref});
    if (status != RK_OK)
        rk__link_table_remove(table, link);
    return status;
}

void rk__link_table_unlink(rk__link_table *table, const rk__signal *signal) {
    rk__remote_link *link = find_active_link(table, signal->to, signal->from);
    if (link) {
        rk__link_table_remove(table, link);
        rk__signal_pass(&(rk__signal){RK_SIGNAL_UNLINK, .from = signal->from, .to = signal->to});
    }
}

void rk__link_table_acknowledge(rk__link_table *table, rk_term from, rk_term to, rk_term id) {
    rk__remote_link *link = find_link(table, to, from);
    if (link && link->unlink_id && rk__same(id, rk__small((int64_t)link->unlink_id)))
        rk__link_table_remove(table, link);
}

bool rk__link_table_take(rk__link_table *table, const rk__signal *signal, rk__remote_link *taken) {
    rk__remote_link *link =
        signal->kind == RK_SIGNAL_DOWN        ? find_monitor(table, RK_REMOTE_WATCHING, signal->ref)
        : signal->kind == RK_SIGNAL_DEMONITOR ? find_watcher(table, signal->ref)
                                              : find_active_link(table, signal->to, signal->from);
    if (link) {
        *taken = *link;
        rk__link_table_remove(table, link);
    }
    return link != NULL;
}

/* The process may be waiting for nothing but this signal, so the signal is never dropped. A reason
 * that there is no memory for gives way to `no_memory`. */
void rk__remote_link_fire(const rk__remote_link *link, rk_term reason) {
    static const rk__signal_kind kinds[] = {[RK_REMOTE_LINK] = RK_SIGNAL_LINK_EXIT,
                                            [RK_REMOTE_WATCHING] = RK_SIGNAL_DOWN,
                                            [RK_REMOTE_WATCHED] = RK_SIGNAL_DEMONITOR};
    rk__signal signal = {kinds[link->kind], rk__is_atom(link->remote) ? RK_NONE : link->remote,
                         link->local, link->ref, reason};
    for (unsigned rounds = 0; rk__signal_pass(&signal) == RK_NO_MEMORY; rk__back_off(&rounds))
        if (rounds > 0 && !rk__is_immediate(reason))
            signal.payload = RK_ATOM(no_memory);
    if (link->on_demonitor)
        link->on_demonitor(link->local);
}

rk__signal rk__remote_link_ending(const rk__remote_link *link) {
    static const rk__signal_kind kinds[] = {[RK_REMOTE_LINK] = RK_SIGNAL_LINK_EXIT,
                                            [RK_REMOTE_WATCHING] = RK_SIGNAL_DEMONITOR,
                                            [RK_REMOTE_WATCHED] = RK_SIGNAL_DOWN};
    return (rk__signal){kinds[link->kind], link->local, link->remote, link->ref,
                        RK_ATOM(noconnection)};
}

/* The whole table */

/* Links fire before monitors, as they do when a process ends. */
void rk__link_table_clear(rk__link_table *table, bool fire) {
    for (int links = 1; fire && links >= 0; links--) {
        for (rk__node *node = table->links.first; node; node = node->next) {
            const rk__remote_link *link = RK_CONTAINER_OF(node, rk__remote_link, node);
            if ((link->kind == RK_REMOTE_LINK) == links && !link->unlink_id)
                rk__remote_link_fire(link, RK_ATOM(noconnection));
        }
    }
    while (table->links.first)
        rk__pool_free(RK_CONTAINER_OF(rk__list_pop(&table->links), rk__remote_link, node),
                      sizeof(rk__remote_link));
    rk__table_clear(&table->by_key);
    rk__table_clear(&table->by_ref);
}

bool rk__link_table_awaits_exits(rk_proc *self, const rk__link_table *table) {
    for (rk__node *node = table->links.first; node; node = node->next) {
        const rk__remote_link *link = RK_CONTAINER_OF(node, rk__remote_link, node);
        if (link->kind != RK_REMOTE_WATCHING && !link->unlink_id && rk__is_local_pid(link->local) &&
            !rk_is_alive(self, link->local))
            return true;
    }
    return false;
}
