/* alone.c: the transport of a PE that has no others. */
#include "pe/transport.h"

rk_status rk__transport_send(rk_pe to, const rk__frame *frame) {
    (void)to;
    (void)frame;
    return RK_NOCONNECTION;
}

rk_status rk__transport_await_room(rk_proc *self, rk_pe to, int64_t deadline) {
    (void)self;
    (void)to;
    (void)deadline;
    return RK_OK;
}
