/* service.c: requests wait in a queue of messages, and are done from there. So the PE service has
 * no heap, in which the placeholders of an old request could linger. */
#include "pe/service.h"

#include "pe/port/outport.h"
#include "pe/routing/relay.h"
#include "pe/spawn/fork.h"
#include "platform/lock.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "term/core/atom.h"

static struct {
    RK_SPIN_LOCK(RK_RANK_PE_SERVICE) lock; /* guards all of it */
    bool claimed;                          /* by whoever starts the process */
    rk_term pid;
    rk__message_queue requests;
} pe_service;

rk_status rk__pe_service_post(rk_term request) {
    rk__message *message = rk__message_pack(request);
    if (!message)
        return RK_NO_MEMORY;
    rk__lock_acquire(&pe_service.lock);
    bool open = pe_service.claimed;
    rk_term sleeper = pe_service.requests.first ? RK_NONE : pe_service.pid;
    if (open)
        rk__message_queue_append(&pe_service.requests, message);
    rk__lock_release(&pe_service.lock);
    if (!open)
        rk__message_free(message);
    else if (!rk__is_none(sleeper))
        rk__notify(sleeper);
    return open ? RK_OK : RK_NOPROC;
}

/* The next request, or null. */
static rk__message *take_request(rk_proc *self) {
    rk__lock_acquire(&pe_service.lock);
    pe_service.pid = rk__pid_of(self);
    rk__message *request = pe_service.requests.first;
    if (request && !(pe_service.requests.first = request->next))
        pe_service.requests.last = NULL;
    rk__lock_release(&pe_service.lock);
    return request;
}

static void run_service(rk_proc *self, rk_term unused) {
    rk__become_essential(self);
    (void)unused;
    rk_unwind_on_kill(self, true);
    do {
        for (rk__message *request; !rk_cancelled(self) && (request = take_request(self));) {
            if (rk__is_small(request->term))
                rk__outport_flush_by_id((uint64_t)rk__small_value(request->term));
            else if (rk__is_atom(request->term))
                rk__relay_start(self, request->term);
            else
                rk__fork_here(self, request->term);
            rk__message_free(request);
        }
    } while (rk__wait(self, RK_NEVER, false, RK_BLOCK_PORT) != RK_CANCELLED);
    rk__lock_acquire(&pe_service.lock);
    pe_service.claimed = false;
    rk__lock_release(&pe_service.lock);
}

rk_status rk__pe_open(rk_proc *self) {
    rk__lock_acquire(&pe_service.lock);
    bool first = !pe_service.claimed;
    pe_service.claimed = true;
    rk__lock_release(&pe_service.lock);
    if (!first)
        return RK_OK;
    rk_term pid;
    self->no_yield++; /* nothing may end the caller between the claim and the spawn */
    rk_status status = rk__try_spawn_private(self, run_service, RK_NONE, NULL, &pid);
    self->no_yield--;
    if (status != RK_OK)
        rk__pe_service_stop();
    return status;
}

void rk__pe_service_stop(void) {
    rk__lock_acquire(&pe_service.lock);
    rk__message *requests = pe_service.requests.first;
    pe_service.claimed = false;
    pe_service.pid = RK_NONE;
    pe_service.requests = (rk__message_queue){0};
    rk__lock_release(&pe_service.lock);
    rk__messages_free(requests);
}
