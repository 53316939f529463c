/* delivery.c: the protocol has no way to hold back one sender. So a full mailbox takes a backlog,
 * and then holds back the whole connection. Its owner may be waiting for a reply that is behind all
 * that, so the wait has a limit. */
#include "erlang/signal/delivery.h"

#include "erlang/settings.h"
#include "pe/routing/signals.h"
#include "process/wait.h"
#include "rookery.h"

#include <inttypes.h>

static RK_COLD rk_status report(rk_proc *self, rk_status status, rk_term to, uint64_t *refused) {
    rk__heed_kill(self);
    if (status == RK_TIMEOUT)
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{receiver => %}", to),
               "dropping the connection: a mailbox is past max_overflow, and has not been read for "
               "tick_time");
    if (status == RK_FULL && __builtin_popcountll(++*refused) == 1)
        rk_log(self, RK_LOG_WARNING, rk_make(self, "#{receiver => %}", to),
               "a full mailbox refused a message from another node; %" PRIu64
               " dropped on this connection so far",
               *refused);
    if (status == RK_UNSUPPORTED)
        rk_log(self, RK_LOG_WARNING, rk_make(self, "#{receiver => %}", to),
               "a message from another node is dropped, since a resource cannot leave its PE");
    return status == RK_TIMEOUT || status == RK_NO_MEMORY ? status : RK_OK;
}

rk_status rk__deliver_incoming(rk_proc *self, rk_term from, rk_term to, rk_term message,
                               uint64_t *refused) {
    const rk__signal signal = {RK_SIGNAL_MESSAGE, from, to, .payload = message};
    bool is_here = RK_LIKELY(rk__is_local_pid(to)) || rk__is_none(rk__remote_node(to));
    rk_status status = (is_here ? rk__signal_admit : rk__pe_admit)(
        self, &signal, rk__settings.options.max_overflow, rk__settings.options.tick_time.ns);
    return RK_LIKELY(status == RK_OK) ? RK_OK : report(self, status, to, refused);
}
