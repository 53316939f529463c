/* link_table.c: ties are listed in the order made, so they fire in that order. */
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

static bool is_watch_for(const rk__tie *tie, rk_term remote_ref) {
    return tie->kind == RK_TIE_WATCHED && memcmp(tie->remote_ref + 1, rk__fields(remote_ref),
                                                 RK_REF_PIECES_SENT * sizeof(rk_term)) == 0;
}

static rk__tie *first_in(const rk__table *table, uint64_t key) {
    const rk__entry *entry = rk__table_find(table, key);
    return entry ? (rk__tie *)entry->value : NULL;
}

rk__tie *rk__ledger_add(rk__ledger *ledger, const rk__tie *tie, rk_term remote_ref) {
    rk__tie *made = rk__pool_alloc(sizeof *made);
    if (!made)
        return NULL;
    *made = *tie;
    if (tie->kind == RK_TIE_LINK) {
        made->key = link_key(tie->local, tie->remote);
    } else if (tie->kind == RK_TIE_WATCHED) {
        made->key = watch_key(remote_ref);
        memcpy(made->remote_ref, rk__address(remote_ref), sizeof made->remote_ref);
    }
    bool has_ref = tie->kind != RK_TIE_LINK;
    rk__entry *by_ref = has_ref ? rk__table_insert(&ledger->by_ref, tie->ref.bits) : NULL;
    rk__entry *by_key =
        made->key && (by_ref || !has_ref) ? rk__table_insert(&ledger->by_key, made->key) : NULL;
    if ((has_ref && !by_ref) || (made->key && !by_key)) {
        if (by_ref)
            rk__table_remove(&ledger->by_ref, by_ref);
        rk__pool_free(made, sizeof *made);
        return NULL;
    }
    if (by_ref)
        by_ref->value = (uintptr_t)made;
    if (by_key) {
        made->same_key = (rk__tie *)by_key->value;
        by_key->value = (uintptr_t)made;
    }
    rk__list_append(&ledger->ties, &made->node);
    return made;
}

static void unchain(rk__table *table, const rk__tie *tie) {
    rk__entry *entry = rk__table_find(table, tie->key);
    rk__tie *first = (rk__tie *)entry->value, **link = &first;
    while (*link != tie)
        link = &(*link)->same_key;
    *link = tie->same_key;
    entry->value = (uintptr_t)first;
    if (!first)
        rk__table_remove(table, entry);
}

void rk__ledger_remove(rk__ledger *ledger, rk__tie *tie) {
    if (tie->key)
        unchain(&ledger->by_key, tie);
    if (tie->kind != RK_TIE_LINK)
        rk__table_remove(&ledger->by_ref, rk__table_find(&ledger->by_ref, tie->ref.bits));
    rk__list_remove(&ledger->ties, &tie->node);
    rk__pool_free(tie, sizeof *tie);
}

rk__tie *rk__ledger_link(const rk__ledger *ledger, rk_term local, rk_term remote) {
    rk__tie *tie = first_in(&ledger->by_key, link_key(local, remote));
    while (tie && !(tie->kind == RK_TIE_LINK && rk__same(tie->local, local) &&
                    rk__same(tie->remote, remote)))
        tie = tie->same_key;
    return tie;
}

rk__tie *rk__ledger_monitor(const rk__ledger *ledger, rk__tie_kind kind, rk_term ref) {
    rk__tie *tie = first_in(&ledger->by_ref, ref.bits);
    return tie && tie->kind == kind ? tie : NULL;
}

rk__tie *rk__ledger_watched(const rk__ledger *ledger, rk_term remote_ref) {
    rk__tie *tie = first_in(&ledger->by_key, watch_key(remote_ref));
    while (tie && !is_watch_for(tie, remote_ref))
        tie = tie->same_key;
    return tie;
}

bool rk__ledger_sever(rk__ledger *ledger, rk__tie *tie, rk_term reason) {
    static const rk__signal_kind news[] = {[RK_TIE_LINK] = RK_SIGNAL_LINK_EXIT,
                                           [RK_TIE_WATCHING] = RK_SIGNAL_DOWN,
                                           [RK_TIE_WATCHED] = RK_SIGNAL_DEMONITOR};
    rk_term from = rk__is_atom(tie->remote) ? RK_NONE : tie->remote;
    if (!tie->unlink_id && rk__signal_deliver(&(rk__signal){news[tie->kind], from, tie->local,
                                                            tie->ref, reason}) == RK_NO_MEMORY)
        return false;
    if (tie->is_call)
        rk__call_abandon(tie->local);
    rk__ledger_remove(ledger, tie);
    return true;
}

/* Someone may be waiting for nothing but this news, so it waits for memory if it must. */
void rk__ledger_lose(rk__ledger *ledger) {
    for (rk__node *node = ledger->ties.first, *next; node; node = next) {
        next = node->next;
        rk__tie *tie = RK_CONTAINER_OF(node, rk__tie, node);
        for (unsigned rounds = 0; !rk__ledger_sever(ledger, tie, RK_ATOM(noconnection));)
            rk__back_off(&rounds);
    }
    rk__table_clear(&ledger->by_key);
    rk__table_clear(&ledger->by_ref);
}

bool rk__ledger_awaits_exits(rk_proc *self, const rk__ledger *ledger) {
    for (rk__node *node = ledger->ties.first; node; node = node->next) {
        const rk__tie *tie = RK_CONTAINER_OF(node, rk__tie, node);
        if (tie->kind != RK_TIE_WATCHING && !tie->unlink_id && !rk_is_alive(self, tie->local))
            return true;
    }
    return false;
}
