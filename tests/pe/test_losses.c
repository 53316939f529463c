/* What is kept of the workers that are gone. None of them exists: the tests act as the transport.
 */
#include "memory/pages.h"
#include "pe/routing/peer.h"
#include "pe/transport.h"
#include "process/signal/signal.h"
#include "support/harness.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

static void lose(rk_pe pe) {
    check(rk__pe_losing(pe, RK_LOCAL_TUPLE(2, RK_ATOM(status), rk__small(pe % 100))));
    rk__pe_lost(pe);
}

PROCESS_TEST(losses_in_any_order_are_each_known_once) {
    enum {
        COUNT = 500
    };
    bool lost[COUNT + 1] = {0};
    for (int left = COUNT; left > 0;) {
        rk_pe pe = 1 + (rk_pe)random_below(COUNT);
        if (lost[pe]) {
            check(!rk__pe_losing(pe, RK_ATOM(killed)));
            continue;
        }
        lose(pe);
        lost[pe] = true;
        left--;
        for (pe = 0; pe <= COUNT; pe++)
            check_int(rk__pe_is_lost(pe), lost[pe]);
    }
    check_term(self, rk_pe_exit_reason(self, 142), "{status, 42}");
    check(rk_is_none(rk_pe_exit_reason(self, COUNT + 1)));
}

PROCESS_TEST(a_cause_is_kept_until_4096_more_workers_have_ended) {
    for (rk_pe pe = 1; pe <= 4097; pe++)
        lose(pe);
    check_term(self, rk_pe_exit_reason(self, 1), "noconnection");
    check_term(self, rk_pe_exit_reason(self, 2), "{status, 2}");
}

/* The pid that worker `pe` gives to the process whose own is `pid`. */
static rk_term meet_and_lose(rk_pe pe, rk_term pid) {
    rk__peer *peer = rk__peer_of(pe);
    rk_term ref;
    check_ok(rk__peer_identifier(peer, pid, &pid));
    check_ok(rk__peer_identifier(peer, rk__immediate(RK_IMM_REF, 1), &ref));
    rk__peer_release(peer);
    lose(pe);
    return pid;
}

static uint32_t next_origin(uint32_t creation) {
    rk_term pid;
    check_ok(rk__remote_pid((rk__origin){RK_ATOM(ok), creation, 0}, 0, &pid));
    return (uint32_t)(rk__payload(pid) >> 32);
}

PROCESS_TEST_WITH(lost_workers_leave_nothing_and_their_pids_stay_dead, .schedulers = 1) {
    rk_term stale = meet_and_lose(1, rk_self(self));
    rk_pe pe = 2;
    while (pe < 5000)
        meet_and_lose(pe++, rk_self(self));
    size_t pages = rk__pages_in_use();
    uint32_t origin = next_origin(1);
    while (pe < 25000) {
        check(!rk_equal(meet_and_lose(pe++, rk_self(self)), stale));
        check_status(rk_try_send(self, stale, RK_NIL, RK_NO_WAIT), RK_NOCONNECTION);
    }
    check_range(rk__pages_in_use(), 0, pages);
    check_int(next_origin(2), origin + 1);
    check_int(rk_pe_of(stale), 1);
    check(rk_expect(self, RK_NO_WAIT, "{'DOWN', %, _, _, noconnection}", rk_monitor(self, stale)));
}
