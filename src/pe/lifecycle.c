/* lifecycle.c: starting and stopping this PE, and acting on the loss of another. The transport
 * calls rk__pe_losing and rk__pe_lost from transport/forwarding.c. */
#include "pe/lifecycle.h"

#include "pe/port/export.h"
#include "pe/port/outport.h"
#include "pe/routing/credits.h"
#include "pe/routing/gateway.h"
#include "pe/routing/relay.h"
#include "pe/routing/signals.h"
#include "pe/service.h"
#include "process/label.h"
#include "telemetry/emit.h"
#include "term/core/data.h"

void rk__pe_start(void) {
    rk__add_router(&rk__pe_router);
}

void rk__pe_stop(void) {
    rk__pe_service_stop();
    rk__gateway_stop();
    rk__relays_stop();
    rk__peers_each(rk__credits_lose);
    rk__peers_each(rk__unexport_all);
    rk__inports_stop();
    rk__outports_stop();
    rk__peers_stop();
    rk__losses_clear();
}

bool rk__pe_losing(rk_pe pe, rk_term cause) {
    return rk__losses_add(pe, cause);
}

/* Ports go first, so that whoever gets a 'DOWN' finds its placeholders failed. */
void rk__pe_lost(rk_pe pe) {
    rk__peer *peer = rk__peer_retire(pe);
    rk__word room[RK_PE_DOWN_WORDS];
    RK_EMIT(runtime_pe_lost, pe, rk__reason_label(rk__field(rk__pe_down(pe, room), 2)));
    rk__inports_lose(pe);
    rk__outports_lose(pe);
    if (peer) {
        rk__unexport_all(peer);
        rk__credits_lose(peer);
        rk__links_lose(peer);
        rk__relay_lose(peer);
        rk__peer_release(peer);
    }
    rk__gateway_lose(pe);
}
