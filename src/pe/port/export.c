/* export.c: counting holders across PEs.
 *
 * To pack a placeholder makes an export, which holds its inport. The receiver makes a proxy, which
 * keeps that export until it is abandoned, and then sends it TERMINATE. A proxy can be exported in
 * turn, so holds form a tree with the origin at its root, and no count ever races with a message.
 * A PE has one proxy for each origin, and none for its own: a second hold is let go at once.
 */
#include "pe/port/export.h"

static _Atomic size_t export_count; /* relaxed: a statistic */

size_t rk__export_count(void) {
    return atomic_load_explicit(&export_count, memory_order_relaxed);
}

rk_status rk__export(rk__peer *peer, rk__inport *inport, uint64_t *id) {
    *id = 0;
    if (!rk__inport_retain(inport))
        return RK_OK;
    uint64_t fresh = rk__new_port_id();
    rk__lock_acquire(&peer->lock);
    bool lost = peer->retired;
    bool added = !lost && rk__table_set(&peer->exports, fresh, (uintptr_t)inport);
    if (added)
        atomic_fetch_add_explicit(&export_count, 1, memory_order_relaxed);
    rk__lock_release(&peer->lock);
    if (!added) {
        rk__shared_release(&inport->shared);
        return lost ? RK_NOCONNECTION : RK_NO_MEMORY;
    }
    *id = fresh;
    return RK_OK;
}

static void let_go(uint64_t inport) {
    atomic_fetch_sub_explicit(&export_count, 1, memory_order_relaxed);
    rk__shared_release(&((rk__inport *)inport)->shared);
}

bool rk__unexport(rk__peer *peer, uint64_t id) {
    rk__lock_acquire(&peer->lock);
    uint64_t inport = rk__table_pop(&peer->exports, id);
    rk__lock_release(&peer->lock);
    if (inport)
        let_go(inport);
    return inport != 0;
}

void rk__unexport_all(rk__peer *peer) {
    rk__lock_acquire(&peer->lock);
    rk__table exports = peer->exports;
    peer->exports = (rk__table){0};
    rk__lock_release(&peer->lock);
    for (rk__entry *entry = NULL; (entry = rk__table_next(&exports, entry));)
        let_go(entry->value);
    rk__table_clear(&exports);
}

/* The inport of this PE with `id`, with one more holder; or null. */
static rk__inport *retain_by_id(uint64_t id) {
    rk__inport *inport = rk__inport_find(id);
    if (!inport)
        return NULL;
    bool retained = rk__inport_retain(inport);
    rk__inport_unpin(inport);
    return retained ? inport : NULL;
}

static rk__inport *proxy_for(rk__port_name hold, rk__port_name origin, uint32_t window) {
    rk__peer *owner = rk__peer_of(origin.pe);
    if (!owner)
        return NULL;
    rk__lock_acquire(&owner->lock);
    rk__entry *entry = rk__table_insert(&owner->imports, origin.id);
    rk__inport *proxy = entry ? retain_by_id(entry->value) : NULL;
    if (entry && !proxy && (proxy = rk__inport_new(window))) {
        proxy->origin = origin;
        proxy->hold = hold;
        entry->value = proxy->listing.id;
    }
    rk__lock_release(&owner->lock);
    rk__peer_release(owner);
    return proxy;
}

rk__inport *rk__import(rk__port_name hold, rk__port_name origin, uint32_t window) {
    if (!hold.id || !origin.id)
        return rk__inport_ended(RK_CLOSED);
    bool ours = origin.pe == rk__own_pe;
    rk__inport *inport = ours ? retain_by_id(origin.id) : proxy_for(hold, origin, window);
    if (!inport || !rk__same_port(inport->hold, hold))
        rk__pe_tell(hold, RK_PE_TERMINATE, RK_NIL);
    /* An origin goes before its proxies only if a PE between them has died. */
    return !inport && ours ? rk__inport_ended(RK_NOCONNECTION) : inport;
}

void rk__forget_import(rk__inport *proxy) {
    rk__peer *owner = rk__peer_of(proxy->origin.pe);
    if (!owner) /* a lost worker, whose imports have gone with it */
        return;
    rk__lock_acquire(&owner->lock);
    if (rk__table_value(&owner->imports, proxy->origin.id) == proxy->listing.id)
        rk__table_pop(&owner->imports, proxy->origin.id);
    rk__lock_release(&owner->lock);
    rk__peer_release(owner);
}
