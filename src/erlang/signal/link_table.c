/* link_table.c: links are listed in the order made, so they fire in that order. */
#include "erlang/signal/link_table.h"

#include "erlang/rpc/calls.h"
#include "memory/pool.h"
#include "platform/lock.h"
#include "process/signal/signal.h"
#include "term/core/atom.h"
#include "util/hash.h"

static uint64_t link_key(rk_term local, rk_term remote) {
    return rk__hash_word(local.bits, remote.bits) | 1;
}

/* The fields of a remote reference are immediates, so it is hashed and compared as words. */

static uint64_t watch_key(rk_term remote_ref) {
    uint64_t key = 0;
    for (size_t i = RK_ID_NUMBER; i < RK_REF_PIECES_SENT; i++)
        key = rk__hash_word(key, rk__field(remote_ref, i).bits);
    return key | 1;
}

static bool is_watch_for(const rk__remote_link *link, rk_term remote_ref) {
    return link->kind == RK_REMOTE_WATCHED && memcmp(link->remote_ref + 1, rk__fields(remote_ref),
                                                     RK_REF_PIECES_SENT * sizeof(rk_term)) == 0;
}

static rk__remote_link *first_in(const rk__table *table, uint64_t key) {
    const rk__entry *entry = rk__table_find(table, key);
    return entry ? (rk__remote_link *)entry->value : NULL;
}

rk__remote_link *rk__link_table_add(rk__link_table *link_table, const rk__remote_link *link,
                                    rk_term remote_ref) {
    rk__remote_link *made = rk__pool_alloc(sizeof *made);
    if (!made)
        return NULL;
    *made = *link;
    if (link->kind == RK_REMOTE_LINK) {
        made->key = link_key(link->local, link->remote);
    } else if (link->kind == RK_REMOTE_WATCHED) {
        made->key = watch_key(remote_ref);
        memcpy(made->remote_ref, rk__address(remote_ref), sizeof made->remote_ref);
    }
    bool has_ref = link->kind != RK_REMOTE_LINK;
    rk__entry *by_ref = has_ref ? rk__table_insert(&link_table->by_ref, link->ref.bits) : NULL;
    rk__entry *by_key =
        made->key && (by_ref || !has_ref) ? rk__table_insert(&link_table->by_key, made->key) : NULL;
    if ((has_ref && !by_ref) || (made->key && !by_key)) {
        if (by_ref)
            rk__table_remove(&link_table->by_ref, by_ref);
        rk__pool_free(made, sizeof *made);
        return NULL;
    }
    if (by_ref)
        by_ref->value = (uintptr_t)made;
    if (by_key) {
        made->same_key = (rk__remote_link *)by_key->value;
        by_key->value = (uintptr_t)made;
    }
    rk__list_append(&link_table->links, &made->node);
    return made;
}

static void unchain(rk__table *table, const rk__remote_link *link) {
    rk__entry *entry = rk__table_find(table, link->key);
    rk__remote_link *first = (rk__remote_link *)entry->value, **slot = &first;
    while (*slot != link)
        slot = &(*slot)->same_key;
    *slot = link->same_key;
    entry->value = (uintptr_t)first;
    if (!first)
        rk__table_remove(table, entry);
}

void rk__link_table_remove(rk__link_table *link_table, rk__remote_link *link) {
    if (link->key)
        unchain(&link_table->by_key, link);
    if (link->kind != RK_REMOTE_LINK)
        rk__table_remove(&link_table->by_ref, rk__table_find(&link_table->by_ref, link->ref.bits));
    rk__list_remove(&link_table->links, &link->node);
    rk__pool_free(link, sizeof *link);
}

rk__remote_link *rk__link_table_link(const rk__link_table *link_table, rk_term local,
                                     rk_term remote) {
    rk__remote_link *link = first_in(&link_table->by_key, link_key(local, remote));
    while (link && !(link->kind == RK_REMOTE_LINK && rk__same(link->local, local) &&
                     rk__same(link->remote, remote)))
        link = link->same_key;
    return link;
}

rk__remote_link *rk__link_table_monitor(const rk__link_table *link_table, rk__remote_link_kind kind,
                                        rk_term ref) {
    rk__remote_link *link = first_in(&link_table->by_ref, ref.bits);
    return link && link->kind == kind ? link : NULL;
}

rk__remote_link *rk__link_table_watched(const rk__link_table *link_table, rk_term remote_ref) {
    rk__remote_link *link = first_in(&link_table->by_key, watch_key(remote_ref));
    while (link && !is_watch_for(link, remote_ref))
        link = link->same_key;
    return link;
}

bool rk__link_table_sever(rk__link_table *link_table, rk__remote_link *link, rk_term reason) {
    static const rk__signal_kind news[] = {[RK_REMOTE_LINK] = RK_SIGNAL_LINK_EXIT,
                                           [RK_REMOTE_WATCHING] = RK_SIGNAL_DOWN,
                                           [RK_REMOTE_WATCHED] = RK_SIGNAL_DEMONITOR};
    rk_term from = rk__is_atom(link->remote) ? RK_NONE : link->remote;
    if (!link->unlink_id && rk__signal_deliver(&(rk__signal){news[link->kind], from, link->local,
                                                             link->ref, reason}) == RK_NO_MEMORY)
        return false;
    if (link->is_call)
        rk__call_abandon(link->local);
    rk__link_table_remove(link_table, link);
    return true;
}

/* Someone may be waiting for nothing but this news, so it waits for memory if it must. */
void rk__link_table_lose(rk__link_table *link_table) {
    for (rk__node *node = link_table->links.first, *next; node; node = next) {
        next = node->next;
        rk__remote_link *link = RK_CONTAINER_OF(node, rk__remote_link, node);
        for (unsigned rounds = 0; !rk__link_table_sever(link_table, link, RK_ATOM(noconnection));)
            rk__back_off(&rounds);
    }
    rk__table_clear(&link_table->by_key);
    rk__table_clear(&link_table->by_ref);
}

bool rk__link_table_awaits_exits(rk_proc *self, const rk__link_table *link_table) {
    for (rk__node *node = link_table->links.first; node; node = node->next) {
        const rk__remote_link *link = RK_CONTAINER_OF(node, rk__remote_link, node);
        if (link->kind != RK_REMOTE_WATCHING && !link->unlink_id && !rk_is_alive(self, link->local))
            return true;
    }
    return false;
}
