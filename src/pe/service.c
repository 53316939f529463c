/* service.c: errands wait in a queue of parcels, and are done from there. So the courier has no
 * heap, in which the placeholders of an old errand could linger. */
#include "pe/service.h"

#include "pe/port/outport.h"
#include "pe/spawn/fork.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"

static struct {
    rk__lock lock; /* guards all of it */
    bool claimed;  /* by whoever starts the process */
    rk_term pid;
    rk__parcels errands;
} courier;

rk_status rk__courier_post(rk_term errand) {
    rk__parcel *parcel = rk__parcel_pack(errand);
    if (!parcel)
        return RK_NO_MEMORY;
    rk__lock_acquire(&courier.lock);
    bool open = courier.claimed;
    rk_term sleeper = courier.errands.first ? RK_NONE : courier.pid;
    if (open)
        rk__parcels_append(&courier.errands, parcel);
    rk__lock_release(&courier.lock);
    if (!open)
        rk__parcel_free(parcel);
    else if (!rk__is_none(sleeper))
        rk__poke(sleeper);
    return open ? RK_OK : RK_NOPROC;
}

/* The next errand, or null. */
static rk__parcel *take_errand(rk_proc *self) {
    rk__lock_acquire(&courier.lock);
    courier.pid = rk__pid_of(self);
    rk__parcel *errand = courier.errands.first;
    if (errand && !(courier.errands.first = errand->next))
        courier.errands.last = NULL;
    rk__lock_release(&courier.lock);
    return errand;
}

static void pe_courier(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_unwind_on_kill(self, true);
    do {
        for (rk__parcel *errand; !rk_cancelled(self) && (errand = take_errand(self));) {
            if (rk__is_small(errand->term))
                rk__outport_flush_by_id((uint64_t)rk__small_value(errand->term));
            else
                rk__fork_here(self, errand->term);
            rk__parcel_free(errand);
        }
    } while (rk__wait(self, RK_NEVER, false, RK_BLOCK_PORT) != RK_CANCELLED);
    rk__lock_acquire(&courier.lock);
    courier.claimed = false;
    rk__lock_release(&courier.lock);
}

rk_status rk__pe_open(rk_proc *self) {
    rk__lock_acquire(&courier.lock);
    bool first = !courier.claimed;
    courier.claimed = true;
    rk__lock_release(&courier.lock);
    if (!first)
        return RK_OK;
    rk_term pid;
    self->no_yield++; /* nothing may end the caller between the claim and the spawn */
    rk_status status = rk__spawn(self, pe_courier, pe_courier, RK_NONE, NULL, &pid);
    self->no_yield--;
    if (status != RK_OK)
        rk__courier_stop();
    return status;
}

void rk__courier_stop(void) {
    rk__lock_acquire(&courier.lock);
    rk__parcel *errands = courier.errands.first;
    courier.claimed = false;
    courier.pid = RK_NONE;
    courier.errands = (rk__parcels){0};
    rk__lock_release(&courier.lock);
    rk__parcels_free(errands);
}
