/* The link protocol, with the test as the peer. */
#include "support/harness.h"

#include "process/signal/link_table.h"
#include "term/identity/home.h"

static rk_term remote_pid(rk_proc *self) {
    rk_term pid;
    check_ok(rk__abroad(1, rk_self(self), &pid));
    return pid;
}

static rk_status send_own(rk_proc *self, rk__link_table *table, rk__signal_kind kind) {
    return rk__link_table_send(table,
                               &(rk__signal){kind, .from = rk_self(self), .to = remote_pid(self)});
}

static rk__signal from_peer(rk_proc *self, rk__signal_kind kind, rk_term ref) {
    return (rk__signal){kind, remote_pid(self), rk_self(self), .ref = ref};
}

/* Loses the peer, and says whether that fired a link. */
static bool was_linked(rk_proc *self, rk__link_table *table) {
    rk_trap_exits(self, true);
    rk__link_table_clear(table, true);
    return rk_expect(self, RK_NO_WAIT, "{'EXIT', %, noconnection}", remote_pid(self));
}

PROCESS_TEST(a_link_that_crosses_an_unlink_counts_only_after_the_acknowledgement) {
    for (int64_t id = 0; id <= 2; id++) {
        rk__link_table table = {0};
        rk__signal link = from_peer(self, RK_SIGNAL_LINK, RK_NONE);
        check_ok(send_own(self, &table, RK_SIGNAL_LINK));
        check_ok(send_own(self, &table, RK_SIGNAL_UNLINK));
        check_status(send_own(self, &table, RK_SIGNAL_UNLINK), RK_NOT_FOUND);
        rk__link_table_acknowledge(&table, link.from, link.to, rk__small(id));
        check_ok(rk__link_table_accept(&table, &link, link.to, NULL));
        check_int(was_linked(self, &table), id == 1);
    }
}

PROCESS_TEST(a_late_acknowledgement_spares_a_new_link) {
    rk__link_table table = {0};
    rk__signal stale_exit = from_peer(self, RK_SIGNAL_LINK_EXIT, RK_NONE);
    check_ok(send_own(self, &table, RK_SIGNAL_LINK));
    check_ok(send_own(self, &table, RK_SIGNAL_UNLINK));
    check(!rk__link_table_take(&table, &stale_exit, &(rk__remote_link){0}));
    check_ok(send_own(self, &table, RK_SIGNAL_LINK));
    rk__link_table_acknowledge(&table, stale_exit.from, stale_exit.to, rk__small(1));
    check(was_linked(self, &table));
}

PROCESS_TEST(every_bit_of_a_watchers_reference_counts) {
    rk__link_table table = {0};
    const rk_term refs[] = {rk__immediate(RK_IMM_PE_REF, 5),
                            rk__immediate(RK_IMM_PE_REF, 5 | (uint64_t)1 << 55)};
    for (size_t i = 0; i < RK_COUNT_OF(refs); i++) {
        rk__signal monitor = from_peer(self, RK_SIGNAL_MONITOR, refs[i]);
        check_ok(rk__link_table_accept(&table, &monitor, monitor.to, NULL));
    }
    for (size_t i = 0; i < RK_COUNT_OF(refs); i++) {
        rk__signal demonitor = from_peer(self, RK_SIGNAL_DEMONITOR, refs[i]);
        rk__remote_link link;
        check(rk__link_table_take(&table, &demonitor, &link));
        check(rk__same(rk__watchers_ref(&link), refs[i]));
        check(!rk__link_table_take(&table, &demonitor, &link));
        rk__remote_link_fire(&link, RK_NONE);
    }
    check(!was_linked(self, &table));
}
