/* call.c: the parent's calls of exported functions.
 *
 * Such a call runs as one from `erpc` does, and its result is its exit reason. But the parent is
 * told no pid and holds no monitor, so one frame goes each way.
 */
#include "erlang/parent/parent.h"
#include "erlang/rpc/calls.h"
#include "erlang/settings.h"
#include "erlang/signal/outbound.h"
#include "memory/pool.h"
#include "process/lifecycle/cleanup.h"
#include "rookery.h"
#include "term/core/atom.h"

typedef struct {
    rk__attachment attachment;
    rk_term id;
} call;

static rk__table pid_of_call; /* by its id; guarded by the mutex of the parent's peer */

/* Null if the parent has gone. */
static rk__connection *lock_parent(void) {
    rk__connection *peer = rk__connection_get(rk__settings.parent, RK_CONNECTION_FIND);
    if (!peer || rk__connection_lock(peer))
        return peer;
    rk__connection_release(peer);
    return NULL;
}

static void unlock_parent(rk__connection *peer) {
    rk__connection_unlock(peer);
    rk__connection_release(peer);
}

static void answer(rk_term sender, rk_term id, rk_term reason) {
    rk__signal down = {RK_SIGNAL_DOWN, rk__small(0), rk__small(0), id, reason};
    rk__encoded packet;
    rk_status status = rk__encode_ending(&packet, rk__settings.parent_flags, sender, &down);
    if (status != RK_OK) { /* so small a reason takes no memory to encode */
        rk__encoded_free(&packet);
        down.payload = RK_ATOM(no_memory);
        status = rk__encode_ending(&packet, rk__settings.parent_flags, sender, &down);
    }
    rk__connection *peer = lock_parent();
    if (peer) {
        rk__entry *entry = rk__table_find(&pid_of_call, id.bits);
        if (entry)
            rk__table_remove(&pid_of_call, entry);
        if (status == RK_OK)
            rk__connection_push(peer, &packet);
        unlock_parent(peer);
    }
    rk__encoded_free(&packet);
}

static void end_call(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    call *ended = RK_CONTAINER_OF(attachment, call, attachment);
    answer(rk_self(self), ended->id, reason);
    rk__pool_free(ended, sizeof *ended);
}

/* Has the end of `pid` answer the call. Fails with RK_NOPROC or RK_NO_MEMORY. */
static rk_status watch(rk_term id, rk_term pid) {
    rk__connection *peer = lock_parent();
    if (!peer)
        return RK_NOPROC;
    bool listed = rk__table_set(&pid_of_call, id.bits, pid.bits);
    unlock_parent(peer);
    call *made = listed ? rk__pool_alloc(sizeof *made) : NULL;
    if (!made)
        return RK_NO_MEMORY;
    *made = (call){.attachment.end = end_call, .id = id};
    rk_status status = rk__attach_to(pid, &made->attachment);
    if (status != RK_OK)
        rk__pool_free(made, sizeof *made);
    return status;
}

void rk__parent_call(rk_proc *self, rk_term id, rk_term caller, rk_term module, rk_term function,
                     rk_term args) {
    rk_term request = rk_make(self, "[%, %, %, %]", id, module, function, args), result;
    bool is_call;
    if (!rk__call_spawn(self, caller, rk_make(self, "erpc"), rk_make(self, "execute_call"), request,
                        &result, &is_call)) {
        answer(rk_self(self), id, result);
        return;
    }
    rk_status status = watch(id, result);
    if (status != RK_OK) {
        rk__call_abandon(result);
        answer(rk_self(self), id, status == RK_NOPROC ? RK_ATOM(killed) : RK_ATOM(no_memory));
    }
    rk__call_release(result);
}

void rk__parent_abandon(rk_term id) {
    rk__connection *peer = lock_parent();
    if (!peer)
        return;
    rk_term pid = rk__term(rk__table_value(&pid_of_call, id.bits));
    unlock_parent(peer);
    if (!rk__is_none(pid))
        rk__call_abandon(pid);
}

/* No lock is needed, since lock_parent now fails. */
void rk__parent_forget_calls(void) {
    rk__table_clear(&pid_of_call);
}
