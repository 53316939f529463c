/* congestion.c: see congestion.h. */
#include "pe/transport/congestion.h"

#include "pe/routing/losses.h"
#include "pe/transport/forwarding.h"
#include "process/wait.h"
#include "util/table.h"

/* Well above where the relaying PE's own senders wait, so that they cannot keep the others out. */
#define RELAY_LIMIT (2 * RK_BACKLOG_LIMIT)

enum {
    BYTES_PER_NOTICE = 1 << 16, /* past the limit */
    PROBE_MS = 5,
    RELAY_BITS = 24
};

static struct {
    RK_SPIN_LOCK(RK_RANK_PE_ROUTES) lock;
    /* By PE plus one: the millisecond from which to probe again, above the PE that relays. */
    rk__table ways;
    _Atomic bool any; /* relaxed: a sender that misses it is told again */
} congested_ways;

static bool is_congested(const rk__wire *wire) {
    return wire && rk__wire_backlog(wire) > RELAY_LIMIT;
}

void rk__congestion_check(const rk__wire *wire, size_t before, rk_pe from, rk_pe to) {
    if (is_congested(wire) &&
        rk__wire_backlog(wire) / BYTES_PER_NOTICE != before / BYTES_PER_NOTICE)
        rk__routes_tell(from, RK_FRAME_CONGESTED, to, true);
}

void rk__congestion_answer(const rk__wire *wire, rk_pe from, rk_pe to) {
    if (!is_congested(wire))
        rk__routes_tell(from, RK_FRAME_CONGESTED, to, false);
}

/* Without memory for the note, the senders go on until they are told again. */
void rk__congestion_hear(rk_pe relay, rk_pe to, bool congested) {
    rk__lock_acquire(&congested_ways.lock);
    if (congested && !rk__pe_is_lost(to))
        rk__table_set(&congested_ways.ways, (uint64_t)to + 1, (uint64_t)relay);
    else
        rk__table_pop(&congested_ways.ways, (uint64_t)to + 1);
    atomic_store_explicit(&congested_ways.any, congested_ways.ways.count > 0, memory_order_relaxed);
    rk__lock_release(&congested_ways.lock);
}

/* Whether the way to `to` is congested. Probes it, unless another sender has just done so. */
static bool probe(rk_pe to) {
    uint64_t now = (uint64_t)(rk__os_now() / RK_MILLIS(1).ns);
    rk__lock_acquire(&congested_ways.lock);
    rk__entry *way = rk__table_find(&congested_ways.ways, (uint64_t)to + 1);
    bool is_due = way && way->value >> RELAY_BITS <= now;
    rk_pe relay = way ? (rk_pe)(way->value % (1 << RELAY_BITS)) : -1;
    if (is_due)
        way->value = (now + PROBE_MS) << RELAY_BITS | (uint64_t)relay;
    rk__lock_release(&congested_ways.lock);
    if (is_due)
        rk__routes_tell(relay, RK_FRAME_PROBE, to, 0);
    return relay >= 0;
}

rk_status rk__congestion_await(rk_proc *self, rk_pe to, int64_t deadline) {
    while (atomic_load_explicit(&congested_ways.any, memory_order_relaxed) && probe(to)) {
        int64_t next = rk_now() + RK_MILLIS(PROBE_MS).ns;
        if (!rk__can_wait(self, next))
            break;
        if (rk__has_passed(deadline))
            return RK_TIMEOUT;
        if (rk__wait(self, next < deadline ? next : deadline, false, RK_BLOCK_PORT) == RK_CANCELLED)
            return RK_CANCELLED;
    }
    return RK_OK;
}

void rk__congestion_clear(void) {
    rk__table_clear(&congested_ways.ways);
    atomic_store_explicit(&congested_ways.any, false, memory_order_relaxed);
}
