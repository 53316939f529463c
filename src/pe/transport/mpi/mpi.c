/* mpi.c: the carrier for ranks.
 *
 * MPI moves only while it is called, by one thread at a time: whichever has the lock. Nobody waits
 * for the lock. A sender that finds it taken leaves its wire on a list, which the holder reads
 * after giving the lock up.
 *
 * While messages come and go the schedulers poll, between slices and in place of sleeping, so that
 * no thread need be woken for one. After a quiet spell they stop. A thread polls all along, ever
 * more seldom as the quiet lasts, and so also serves a PE whose schedulers are in long C code.
 * Design: docs/design/transports.md
 */
#include "pe/transport/mpi/mpi.h"

#include "memory/pool.h"
#include "pe/transport/forwarding.h"
#include "pe/transport/liveness.h"
#include "pe/transport/session.h"
#include "platform/lock.h"
#include "platform/output.h"
#include "process/lifecycle/spawn.h"
#include "process/log/log.h"
#include "sched/sched.h"
#include "sched/stack/stack.h"
#include "telemetry/control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define PIECE_BYTES ((size_t)16 << 20) /* of a blob; a count in MPI 3 is an int */
#define STACK_NEEDED ((size_t)64 << 10)

enum {
    WINDOW = 16, /* sends under way to one rank; later frames wait, and share chunks */
    BURST = 64,  /* chunks that one poll takes, unless a scheduler is idle */

    ACCUSATION_TICKS = 4,

    POLLS_PER_LOOK = 64, /* at the clock and the run queues */
    LINGER_NS = 500000,
    CROWDED_LINGER_NS = 50000,

    SHORTEST_NAP_NS = 20000,
    PENDING_NAP_NS = 100000,
    ATTENDED_NAP_NS = 1000000,
    LONGEST_NAP_NS = 4000000,
    QUIET_PER_NAP = 8 /* so that a message is late by an eighth of the quiet before it at most */
};

typedef struct {
    rk__mpi_request request;
    rk__wire_chunk *chunk; /* to free, if this is its last piece */
    size_t size;
} pending_send;

/* The receives for one blob. */
typedef struct {
    rk__node node;
    rk__assembly *assembly;
    size_t count, done;
    rk__mpi_request pieces[];
} fetch;

/* Only the thread that has the lock touches the fields after the first three. */
typedef struct rank {
    rk__wire wire;
    bool flagged; /* under the wire's mutex: it is in the list, being sent from, or stalled */
    struct rank *next_flagged;
    bool stalled; /* the window is full, and more is queued */
    bool active;  /* it has something under way, and is in the list of those */
    struct rank *next_active;
    pending_send sends[WINDOW]; /* a ring */
    unsigned oldest, under_way;
    rk__list fetches;
    uint64_t chunks_sent, chunks_received;
    unsigned accusation; /* ticks for which its last ACCUSE of rank 0 still counts */
    bool was_believed;   /* on rank 0: another rank has been given up on its word */
    bool may_abort;      /* it has answered ABORTING */
} rank;

static struct {
    const rk__mpi_module *module;
    rank *ranks;
    uint8_t *inbox;
    bool crowded;
    rk__os_thread thread;

    /* Sequentially consistent: a sender adds to `flagged` and then tries `locked`, and the holder
     * clears `locked` and then reads `flagged`. */
    _Atomic bool locked;
    _Atomic(rank *) flagged;

    /* Only the thread that has the lock touches these. */
    rank *active;
    bool listening;
    bool aborting; /* the job cannot be finalised */
    rk__mpi_request listener, count_request;
    uint64_t *tallies;

    /* Relaxed hints for when to poll. A stale one costs a nap at most. */
    _Atomic uint64_t moves; /* counts messages; written with the lock */
    _Atomic bool pending;   /* a rank is active */
    _Atomic bool lively;    /* the schedulers are to poll */
    _Atomic bool attended;  /* a scheduler has polled since the thread last looked */
    _Atomic bool lingering; /* a scheduler is doing nothing but poll */

    _Atomic uint32_t wake_event; /* a futex */
    _Atomic bool stopping;       /* sequentially consistent, with the event */
} mpi;

#define HINT(field) atomic_load_explicit(&mpi.field, memory_order_relaxed)
#define SET_HINT(field, value) atomic_store_explicit(&mpi.field, value, memory_order_relaxed)

static void note_move(void) {
    SET_HINT(moves, HINT(moves) + 1);
    SET_HINT(lively, true);
}

static void activate(rank *peer) {
    if (!peer->active) {
        peer->active = true;
        peer->next_active = mpi.active;
        mpi.active = peer;
    }
}

/* Sending */

/* Sends the next piece of the queue, and returns whether there are more. */
static bool send_piece_and_unlock(rank *peer) {
    rk__wire *wire = &peer->wire;
    rk__wire_chunk *chunk = rk__chunk_at(wire->queue.first);
    const uint8_t *bytes = chunk->bytes + chunk->taken;
    size_t size = rk__min(chunk->size - chunk->taken, PIECE_BYTES);
    bool last = (chunk->taken += size) == chunk->size;
    if (last)
        rk__list_remove(&wire->queue, &chunk->node);
    if (!chunk->blob) /* the window bounds these, so they need not count until they have left */
        rk__wire_progress(wire, size);
    bool more = peer->flagged = wire->queue.first != NULL;
    rk__mutex_unlock(&wire->mutex);

    pending_send *slot = &peer->sends[(peer->oldest + peer->under_way++) % WINDOW];
    *slot = (pending_send){.chunk = last ? chunk : NULL, .size = chunk->blob ? size : 0};
    peer->chunks_sent += !chunk->blob;
    mpi.module->send(wire->pe, chunk->blob ? RK_TAG_BLOB : RK_TAG_TEXT, bytes, (int)size,
                     &slot->request);
    note_move();
    return more;
}

static void complete_sends(rank *peer) {
    while (peer->under_way > 0) {
        pending_send *slot = &peer->sends[peer->oldest];
        if (!mpi.module->test(&slot->request, NULL))
            return;
        peer->oldest = (peer->oldest + 1) % WINDOW;
        peer->under_way--;
        note_move();
        if (slot->size > 0) {
            rk__mutex_lock(&peer->wire.mutex);
            rk__wire_progress(&peer->wire, slot->size);
            rk__mutex_unlock(&peer->wire.mutex);
        }
        if (slot->chunk)
            rk__chunk_free(slot->chunk);
    }
}

/* The caller has the lock, and a queue that is not empty. */
static void send_and_unlock(rank *peer) {
    bool more = true;
    while (more && peer->under_way < WINDOW) {
        more = send_piece_and_unlock(peer);
        complete_sends(peer);
        if (more)
            rk__mutex_lock(&peer->wire.mutex);
    }
    if ((peer->stalled = more))
        rk__mutex_unlock(&peer->wire.mutex);
    if (peer->under_way > 0)
        activate(peer);
}

static void send_queued(rank *peer) {
    rk__mutex_lock(&peer->wire.mutex);
    send_and_unlock(peer);
}

static void send_flagged(void) {
    if (!atomic_load(&mpi.flagged))
        return;
    for (rank *peer = atomic_exchange(&mpi.flagged, NULL), *next; peer; peer = next) {
        next = peer->next_flagged;
        send_queued(peer);
    }
}

static bool try_lock_mpi(void) {
    return !atomic_load(&mpi.locked) && !atomic_exchange(&mpi.locked, true);
}

static void unlock_mpi(void) {
    do {
        send_flagged();
        SET_HINT(pending, mpi.active != NULL);
        atomic_store(&mpi.locked, false);
    } while (atomic_load(&mpi.flagged) && try_lock_mpi());
}

/* MPI's frames can be large, so a process with little stack left leaves them to the next poll. */
static void flush_and_unlock(rk__wire *wire) {
    rank *peer = RK_CONTAINER_OF(wire, rank, wire);
    if (peer->flagged) {
        rk__mutex_unlock(&wire->mutex);
        return;
    }
    peer->flagged = true;
    bool may_call = rk__stack_room() >= STACK_NEEDED;
    if (may_call && try_lock_mpi()) {
        send_and_unlock(peer);
        unlock_mpi();
        return;
    }
    rk__mutex_unlock(&wire->mutex);
    SET_HINT(lively, true);
    peer->next_flagged = atomic_load(&mpi.flagged);
    while (!atomic_compare_exchange_weak(&mpi.flagged, &peer->next_flagged, peer)) {
    }
    if (may_call && try_lock_mpi())
        unlock_mpi();
}

/* Receiving */

static size_t fetch_size(size_t count) {
    return sizeof(fetch) + count * sizeof(rk__mpi_request);
}

/* Receives from one rank with one tag are matched in the order in which they are posted. */
static bool start_fetch(rk__deframer *deframer, rk__assembly *assembly, uint8_t *place,
                        size_t size) {
    rank *peer = RK_CONTAINER_OF(deframer, rank, wire.deframer);
    size_t count = (size - 1) / PIECE_BYTES + 1;
    fetch *blob = rk__pool_alloc(fetch_size(count));
    if (!blob)
        return false;
    *blob = (fetch){.assembly = assembly, .count = count};
    for (size_t i = 0, at = 0; i < count; i++, at += PIECE_BYTES)
        mpi.module->receive(peer->wire.pe, RK_TAG_BLOB, place + at,
                            (int)rk__min(size - at, PIECE_BYTES), &blob->pieces[i]);
    rk__list_append(&peer->fetches, &blob->node);
    activate(peer);
    return true;
}

static void complete_fetches(rank *peer) {
    while (peer->fetches.first) {
        fetch *blob = RK_CONTAINER_OF(peer->fetches.first, fetch, node);
        for (; blob->done < blob->count; blob->done++, note_move()) {
            if (!mpi.module->test(&blob->pieces[blob->done], NULL))
                return;
            rk__liveness_note(&peer->wire);
        }
        rk__list_remove(&peer->fetches, &blob->node);
        rk__deframer_fetched(&peer->wire.deframer, blob->assembly);
        rk__pool_free(blob, fetch_size(blob->count));
    }
}

/* The receive is posted again only by the next call, which is after the answer has been sent. */
static bool receive_chunk(void) {
    if (!mpi.listening)
        mpi.module->receive(RK_MPI_ANY_RANK, RK_TAG_TEXT, mpi.inbox, (int)RK_CHUNK_BYTES,
                            &mpi.listener);
    rk__mpi_receipt receipt;
    if ((mpi.listening = !mpi.module->test(&mpi.listener, &receipt)))
        return false;
    rank *peer = &mpi.ranks[receipt.rank];
    peer->chunks_received++;
    rk__liveness_note(&peer->wire);
    note_move();
    rk_status status = rk__deframer_feed(&peer->wire.deframer, mpi.inbox, (size_t)receipt.size);
    if (status != RK_OK)
        rk__routes_refuse(&peer->wire, status);
    return true;
}

/* Polling */

static void advance(unsigned most_chunks) {
    while (most_chunks-- > 0 && receive_chunk()) {
    }
    rank *peer = mpi.active;
    mpi.active = NULL;
    for (rank *next; peer; peer = next) {
        next = peer->next_active;
        complete_fetches(peer);
        complete_sends(peer);
        if (peer->stalled)
            send_queued(peer);
        peer->active = false;
        if ((peer->under_way > 0 || peer->fetches.first) && !peer->wire.ignored)
            activate(peer);
    }
}

/* Stops as soon as anything has moved, and returns whether it has. */
static bool poll_for(unsigned most_chunks, unsigned attempts) {
    if (!try_lock_mpi())
        return false;
    uint64_t before = HINT(moves);
    do
        advance(most_chunks);
    while (--attempts > 0 && HINT(moves) == before && !atomic_load(&mpi.flagged));
    bool moved = HINT(moves) != before;
    unlock_mpi();
    return moved;
}

/* No watchdog relieves a scheduler between slices, so it must run no destructor. */
static bool poll_as_scheduler(unsigned most_chunks, unsigned attempts) {
    rk__pass_destructors_to(rk__spawn_to_destroy);
    bool moved = poll_for(most_chunks, attempts);
    rk__pass_destructors_to(NULL);
    return moved;
}

static bool poll_between_slices(void) {
    if (!HINT(lively))
        return false;
    SET_HINT(attended, true);
    return poll_as_scheduler(BURST, 1);
}

static void wake_thread(void) {
    atomic_store(&mpi.wake_event, 1);
    rk__os_wake_all(&mpi.wake_event);
}

/* Polls until something moves, or the scheduler has other work, or it has been quiet too long. */
static bool linger(void) {
    if (!HINT(lively) || atomic_exchange_explicit(&mpi.lingering, true, memory_order_relaxed))
        return false;
    SET_HINT(attended, true);
    uint64_t moves = HINT(moves);
    int64_t start = 0, quiet = 0, limit = mpi.crowded ? CROWDED_LINGER_NS : LINGER_NS;
    while (!poll_as_scheduler(1, mpi.crowded ? 1 : POLLS_PER_LOOK) && HINT(moves) == moves) {
        int64_t now = rk__os_now();
        start = start ? start : now;
        if ((quiet = now - start) >= limit || rk__sched_is_needed())
            break;
        if (mpi.crowded) /* the rank that is to answer may be waiting for this core */
            rk__os_yield();
    }
    SET_HINT(lingering, false);
    if (quiet < limit)
        return true;
    SET_HINT(lively, false);
    SET_HINT(attended, false);
    wake_thread();
    return false;
}

static int64_t nap_after(int64_t quiet) {
    if (HINT(lingering) || atomic_exchange_explicit(&mpi.attended, false, memory_order_relaxed))
        return ATTENDED_NAP_NS;
    size_t longest = HINT(pending) ? PENDING_NAP_NS : LONGEST_NAP_NS;
    return (int64_t)rk__max(SHORTEST_NAP_NS, rk__min((size_t)quiet / QUIET_PER_NAP, longest));
}

static void lock_mpi(void) {
    for (unsigned rounds = 0; !try_lock_mpi();)
        rk__back_off(&rounds);
}

/* A rank that hears nothing from rank 0 may itself be the one that is cut off, and its exit would
 * end a job that has gone on without it. So it takes half of all the ranks to end the job. */
static void accuse_first_rank(void) {
    rk_pe accusers = 1;
    for (rk_pe pe = 1; pe < rk__session.count; pe++) {
        if (pe != rk__session.self)
            rk__routes_tell(pe, RK_FRAME_ACCUSE, 0, 0);
        accusers += mpi.ranks[pe].accusation > 0;
    }
    if (2 * accusers >= rk__session.count)
        rk__session_abandon(0);
}

/* On rank 0, which hears both ends of a cut: one of them must go, or their monitors would never
 * fire. A rank that accuses a second one is more likely to be at fault itself. */
static void judge_cut(rank *accuser, rank *accused) {
    if (accused->wire.ignored || atomic_load(&rk__session.finishing))
        return;
    rank *loser = accuser->was_believed ? accuser : accused;
    accuser->was_believed = true;
    rk__logf(RK_LOG_ERROR, RK_NONE, "PE %d cannot hear PE %d, so PE %d is given up",
             accuser->wire.pe, accused->wire.pe, loser->wire.pe);
    rk__routes_dismiss(&loser->wire, RK_END_SILENT);
}

/* What is under way with a rank that has been given up may never complete, so it is looked at only
 * here, and keeps nobody polling. */
static void tick(void) {
    lock_mpi();
    advance(BURST);
    for (rk_pe pe = 0; pe < rk__session.count; pe++) {
        rank *peer = &mpi.ranks[pe];
        if (peer->wire.ignored)
            activate(peer);
        peer->accusation -= peer->accusation > 0;
        bool is_sibling = pe != 0 && rk__session.self != 0;
        if (is_sibling && peer->chunks_sent + peer->chunks_received > 0)
            rk__liveness_watch_sibling(&peer->wire);
        if (pe == rk__session.self || !rk__liveness_tick(&peer->wire))
            continue;
        if (pe == 0)
            accuse_first_rank();
        else if (is_sibling)
            rk__routes_tell(0, RK_FRAME_ACCUSE, pe, 0);
        else
            rk__routes_dismiss(&peer->wire, RK_END_SILENT);
    }
    unlock_mpi();
}

static void run(void) {
    uint64_t moves = 0;
    int64_t last_tick = rk__os_now();
    for (int64_t last_move = last_tick; !atomic_load(&mpi.stopping);) {
        bool moved = !HINT(lingering) && !HINT(attended) && poll_for(BURST, 1);
        int64_t now = rk__os_now();
        if (now >= rk__next_tick(last_tick)) {
            last_tick = now;
            tick();
        }
        if (moves != HINT(moves)) {
            moves = HINT(moves);
            last_move = now;
        } else if (now - last_move > ATTENDED_NAP_NS && !HINT(pending)) {
            SET_HINT(lively, false); /* schedulers that are never idle do not find that out */
        }
        if (!moved)
            rk__os_wait(&mpi.wake_event, 0, now + nap_after(now - last_move));
        atomic_store(&mpi.wake_event, 0);
    }
}

/* Beginning and end */

static size_t ranks_size(void) {
    return (size_t)rk__session.count * sizeof(rank);
}

/* For each rank, the chunks sent to it; and then for each, the chunks that it has sent here. */
static size_t tallies_size(void) {
    return 2 * (size_t)rk__session.count * sizeof(uint64_t);
}

bool rk__mpi_open(const rk__mpi_module *module, bool crowded) {
    static const rk__carrier carrier = {.flush_and_unlock = flush_and_unlock};
    mpi.module = module;
    mpi.crowded = crowded;
    if (!(mpi.inbox = rk__pool_alloc(RK_CHUNK_BYTES)) ||
        !(mpi.tallies = rk__pool_alloc(tallies_size())) ||
        !(mpi.ranks = rk__pool_zalloc(ranks_size())))
        return false;
    for (rk_pe pe = 0; pe < rk__session.count; pe++) {
        rk__wire *wire = &mpi.ranks[pe].wire;
        rk__wire_init(wire, &carrier);
        wire->deframer.fetch = start_fetch;
        if (pe != rk__session.self)
            rk__routes_add(wire, pe);
        wire->verified = true;
    }
    return true;
}

int rk__mpi_serve(void) {
    static const rk__service service = {"rk-mpi", run};
    static const rk__feed feed = {poll_between_slices, linger};
    if (!rk__service_start(&mpi.thread, &service))
        return EAGAIN;
    rk__sched_set_feed(&feed);
    return 0;
}

static bool all_sent(void) {
    send_flagged();
    for (rank *peer = mpi.active; peer; peer = peer->next_active)
        if (peer->stalled)
            return false;
    return true;
}

static bool all_counted(void) {
    return mpi.module->test(&mpi.count_request, NULL);
}

static bool all_received(void) {
    for (rk_pe pe = 0; pe < rk__session.count; pe++)
        if (mpi.ranks[pe].chunks_received < mpi.tallies[rk__session.count + pe])
            return false;
    return !mpi.active;
}

static bool all_may_abort(void) {
    for (rk_pe pe = 1; pe < rk__session.count; pe++)
        if (!mpi.ranks[pe].may_abort && !mpi.ranks[pe].wire.ignored)
            return false;
    return true;
}

static bool never(void) {
    return false;
}

/* Returns false if nothing moves after `deadline`, or if `mpi.aborting` comes to be set. */
static bool advance_until(bool (*done)(void), int64_t deadline) {
    bool was_aborting = mpi.aborting;
    for (int64_t since = 0; !done();) {
        uint64_t before = HINT(moves);
        advance(BURST);
        if (HINT(moves) != before)
            since = 0;
        else
            rk__mpi_back_off(&since);
        if (mpi.aborting != was_aborting ||
            (since && rk__os_now() > deadline && rk__os_now() > since + RK_SECONDS(1).ns))
            return false;
    }
    return true;
}

/* Silence does not prove that nothing is on its way, so the ranks compare counts. */
static bool drain(int64_t deadline) {
    if (!advance_until(all_sent, deadline))
        return false;
    for (rk_pe pe = 0; pe < rk__session.count; pe++)
        mpi.tallies[pe] = mpi.ranks[pe].chunks_sent;
    mpi.module->exchange(mpi.tallies, mpi.tallies + rk__session.count, sizeof(uint64_t),
                         &mpi.count_request);
    return advance_until(all_counted, deadline) && advance_until(all_received, deadline);
}

bool rk__mpi_hear(rk__wire *wire, rk__frame_kind kind, rk__word accused) {
    if (wire->carrier->flush_and_unlock != flush_and_unlock ||
        accused >= (rk__word)rk__session.count)
        return false;
    rank *peer = RK_CONTAINER_OF(wire, rank, wire);
    if (kind == RK_FRAME_ACCUSE) {
        if (accused == 0)
            peer->accusation = ACCUSATION_TICKS;
        else if (rk__session.self == 0)
            judge_cut(peer, &mpi.ranks[accused]);
        return true;
    }
    if (rk__session.self == 0) {
        peer->may_abort = true;
        return true;
    }
    if (kind == RK_FRAME_DISMISS && !mpi.aborting) {
        rk__logf(RK_LOG_WARNING, RK_NONE, "PE %d ends its processes, as it has been given up",
                 rk__session.self);
        rk__session.stop(0);
    }
    mpi.aborting = true;
    return true;
}

static bool has_lost_a_rank(void) {
    for (rk_pe pe = 1; pe < rk__session.count; pe++)
        if (mpi.ranks[pe].wire.ignored)
            return true;
    return false;
}

/* On PE 0: gives the other ranks until `deadline` to end their processes and save their output. */
static void prepare_abort(int64_t deadline, int status) {
    rk__logf(RK_LOG_WARNING, RK_NONE,
             "a rank %s, so the job will end by MPI_Abort, with the program's own status",
             has_lost_a_rank() ? "has been given up" : "did not end in time");
    for (rk_pe pe = 1; pe < rk__session.count; pe++)
        rk__routes_tell(pe, RK_FRAME_ABORTING, 0, 0);
    send_flagged();
    advance_until(all_may_abort, deadline);
    rk__mpi_abort_at_exit(mpi.module, status);
}

/* A rank that exited would have the launcher end the job before PE 0 is done, and as a failure. */
static RK_NORETURN void await_abort(void) {
    if (!mpi.aborting)
        rk__session_abandon(0);
    rk__last_words("");
    rk__telemetry_stop();
    (void)fflush(NULL);
    rk__routes_tell(0, RK_FRAME_ABORTING, 0, 0);
    send_flagged();
    for (;;)
        advance_until(never, RK_NEVER);
}

/* The lock is never passed on again, so whatever other threads queue from now on stays queued. */
void rk__mpi_leave(int64_t deadline, int status) {
    atomic_store(&mpi.stopping, true);
    wake_thread();
    rk__os_thread_join(&mpi.thread);
    rk__sched_set_feed(NULL);
    lock_mpi();

    bool is_first = rk__session.self == 0;
    bool drained = !(is_first ? has_lost_a_rank() : mpi.aborting) && drain(deadline);
    if (!drained && !is_first)
        await_abort();
    if (!drained)
        prepare_abort(deadline, status);
    if (mpi.listening)
        mpi.module->cancel(&mpi.listener);
    if (drained)
        mpi.module->close();
}

void rk__mpi_free(void) {
    for (rk_pe pe = 0; mpi.ranks && pe < rk__session.count; pe++)
        rk__wire_shut(&mpi.ranks[pe].wire, RK_WIRE_GONE);
    if (mpi.ranks)
        rk__pool_free(mpi.ranks, ranks_size());
    if (mpi.tallies)
        rk__pool_free(mpi.tallies, tallies_size());
    if (mpi.inbox)
        rk__pool_free(mpi.inbox, RK_CHUNK_BYTES);
    mpi.ranks = NULL;
    mpi.tallies = NULL;
    mpi.inbox = NULL;
}
