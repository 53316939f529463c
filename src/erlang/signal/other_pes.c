/* other_pes.c: the processes of other PEs, which Erlang takes for processes of this node. */
#include "erlang/signal/other_pes.h"

#include "erlang/signal/outbound.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

/* Lists the signals that end the links whose local end was on `pe`. False if memory has run out. */
static bool list_endings(rk__connection *peer, int32_t pe, rk__vector *endings) {
    if (!rk__connection_lock(peer))
        return true;
    bool whole = true;
    for (rk__node *node = peer->link_table.links.first; node && whole; node = node->next) {
        const rk__remote_link *link = RK_CONTAINER_OF(node, rk__remote_link, node);
        if (rk__home_of(link->local).pe != pe || link->unlink_id)
            continue;
        rk__signal *ending = rk__vector_push(endings, sizeof *ending);
        if ((whole = ending != NULL))
            *ending = rk__remote_link_ending(link);
    }
    rk__connection_unlock(peer);
    return whole;
}

/* Without memory to tell the node of each link, the connection goes, which tells it of all. */
void rk__erlang_lose_pe(rk_proc *self, rk_term node, int32_t pe) {
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_FIND);
    if (!peer)
        return;
    rk__vector endings = {0};
    bool told = list_endings(peer, pe, &endings);
    rk__signal *signals = endings.items;
    for (size_t i = 0; told && i < endings.used / sizeof *signals; i++) {
        rk__signal signal = signals[i];
        rk_term by_name = RK_LOCAL_TUPLE(2, signal.to, node);
        signal.to = rk__is_atom(signal.to) ? by_name : signal.to;
        told = rk__erlang_router.send(self, node, &signal, RK_NEVER) != RK_NO_MEMORY;
    }
    if (!told)
        rk__connection_lose(peer, rk__connection_state_of(peer), RK_ATOM(no_memory));
    rk__vector_free(&endings);
    rk__connection_release(peer);
}
