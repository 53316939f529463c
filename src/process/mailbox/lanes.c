/* lanes.c: each lane is a queue with its own lock, on its own cache line.
 *
 * Order holds across both switches, which happen under the process's lock:
 *  - once there are lanes nothing more joins the outer queue, and a fetch takes that first;
 *  - a sender that finds its lane closed falls back to the process's lock, and so waits until the
 *    lanes have been emptied into the outer queue.
 * No wake-up is lost: whoever makes a lane non-empty flags it under the process's lock.
 *
 * A sender reads `lanes` with no lock, so a set of lanes is never freed while the runtime runs, and
 * each lane's word says whose it is.
 */
#include "process/mailbox/lanes.h"

#include "platform/lock.h"
#include "process/mailbox/inbox.h"

#define LANE_LOCKED ((uint64_t)1)

typedef struct rk__lanes {
    rk__lane lanes[RK_LANE_COUNT]; /* first, where a debugger looks for them */
    uint64_t flagged;              /* under the process's lock */
    uint32_t fetches, fetched;     /* the owner's */
    struct rk__lanes *next_free;
} lane_set;

rk__lane_policy rk__lanes_policy;

static struct {
    RK_SPIN_LOCK(RK_RANK_LANE_SETS) lock;
    lane_set *free;
    _Atomic uint64_t switches; /* relaxed: a statistic */
} sets;

void rk__lanes_start(bool stress) {
    /* A send that collides costs as much as a dozen that do not, and most that share the cache line
     * with another core do not even collide. */
    static const rk__lane_policy usual = {16, -1, 800, 1024, 1536};
    static const rk__lane_policy restless = {1, 1, 8, 2, UINT32_MAX};
    rk__lanes_policy = stress ? restless : usual;
    atomic_store_explicit(&sets.switches, 0, memory_order_relaxed);
}

void rk__lanes_stop(void) {
    while (sets.free) {
        lane_set *set = sets.free;
        sets.free = set->next_free;
        rk__pool_free(set, sizeof *set);
    }
}

uint64_t rk__lane_switches(void) {
    return atomic_load_explicit(&sets.switches, memory_order_relaxed);
}

/* Acquire pairs with the release in rk__lanes_open. */
static lane_set *lanes_of(rk_proc *proc) {
    return atomic_load_explicit(&proc->lanes, memory_order_acquire);
}

/* Senders that were spawned together get different lanes. */
static unsigned lane_index(rk_term from) {
    uint64_t number = rk__payload(from);
    return (unsigned)((rk__is_local_pid(from) ? rk__slot_index(number) : number) % RK_LANE_COUNT);
}

static uint64_t open_word(rk_term owner) {
    return rk__payload(owner) << 1;
}

/* Acquire pairs with the release in unlock_lane. */
static bool try_lock_lane(rk__lane *in, uint64_t *word) {
    bool locked = atomic_compare_exchange_strong_explicit(
        &in->word, word, *word | LANE_LOCKED, memory_order_acquire, memory_order_relaxed);
    if (locked)
        rk__note_locked(in, RK_RANK_LANE);
    return locked;
}

/* False if the lane is closed, or now belongs to another process. */
static bool lock_lane(rk__lane *in, uint64_t open) {
    rk__note_locking(RK_RANK_LANE);
    for (unsigned rounds = 0;; rk__back_off(&rounds)) {
        uint64_t word = atomic_load_explicit(&in->word, memory_order_relaxed);
        if ((word & ~LANE_LOCKED) != open)
            return false;
        if (word == open && try_lock_lane(in, &word))
            return true;
    }
}

static void unlock_lane(rk__lane *in, uint64_t word) {
    rk__note_unlocked(in);
    atomic_store_explicit(&in->word, word, memory_order_release);
}

/* Appends to a locked lane, unlocks it, and returns its new length. */
static uint32_t append(rk__lane *in, uint64_t open, rk__message *message) {
    uint32_t length = atomic_load_explicit(&in->length, memory_order_relaxed) + 1;
    atomic_store_explicit(&in->length, length, memory_order_relaxed);
    rk__message_queue_append(&in->queue, message);
    unlock_lane(in, open);
    return length;
}

/* Moves a lane's messages to `to`, leaves `word` in it, and returns how many there were. */
static uint32_t empty_lane(rk__lane *in, uint64_t open, rk__message_queue *to, uint64_t word) {
    RK_REQUIRE(lock_lane(in, open));
    uint32_t length = atomic_load_explicit(&in->length, memory_order_relaxed);
    atomic_store_explicit(&in->length, 0, memory_order_relaxed);
    rk__message_queue_splice(to, &in->queue);
    unlock_lane(in, word);
    return length;
}

static RK_NOINLINE void flag_lane(rk_proc *proc, rk_term to, unsigned index) {
    uint64_t state = rk__lock_record(proc, to);
    if (!state)
        return;
    if (state & RK_HAS_LANES) { /* otherwise rk__lanes_close has moved the message */
        lanes_of(proc)->flagged |= (uint64_t)1 << index;
        rk__inbox_unlock(proc, state | RK_HAS_MAIL);
    } else {
        rk__unlock(proc, state);
    }
}

bool rk__lanes_post(rk_proc *proc, rk_term from, rk_term to, rk__message *message) {
    lane_set *set = lanes_of(proc);
    if (RK_UNLIKELY(!set))
        return false;
    unsigned index = lane_index(from);
    rk__lane *in = &set->lanes[index];
    uint64_t open = open_word(to), word = open;
    if (RK_UNLIKELY(!try_lock_lane(in, &word))) {
        if (!lock_lane(in, open))
            return false;
        rk__count_contended_send(from);
    }
    if (RK_METERING(message_bytes))
        rk__note_send(from, to, message, 0);
    uint32_t length = append(in, open, message);
    if (RK_UNLIKELY(length == 1))
        flag_lane(proc, to, index);
    else if (RK_UNLIKELY(length % (16 * (RK_GROWTH_CHECK_MASK + 1)) == 0))
        rk__inbox_check_growth(to);
    return true;
}

void rk__lanes_append_locked(rk_proc *proc, rk_term from, rk__message *message) {
    lane_set *set = lanes_of(proc);
    unsigned index = lane_index(from);
    uint64_t open = open_word(rk__pid_of(proc));
    RK_REQUIRE(lock_lane(&set->lanes[index], open));
    append(&set->lanes[index], open, message);
    set->flagged |= (uint64_t)1 << index;
}

static void note_switch(const rk_proc *proc, bool on) {
    atomic_fetch_add_explicit(&sets.switches, 1, memory_order_relaxed);
    RK_EMIT(signal_lanes, rk__pid_of(proc).bits, on);
}

uint64_t rk__lanes_open(rk_proc *proc, uint64_t state) {
    if (state & (RK_HAS_LANES | RK_CLOSING))
        return state;
    rk__lock_acquire(&sets.lock);
    lane_set *set = sets.free;
    if (set)
        sets.free = set->next_free;
    rk__lock_release(&sets.lock);
    if (!set && !(set = rk__pool_zalloc(sizeof *set)))
        return state;
    set->flagged = set->fetches = set->fetched = 0;
    for (size_t i = 0; i < RK_LANE_COUNT; i++)
        atomic_store_explicit(&set->lanes[i].word, open_word(rk__pid_of(proc)),
                              memory_order_release);
    atomic_store_explicit(&proc->lanes, set, memory_order_release);
    note_switch(proc, true);
    return (state | RK_HAS_LANES) & ~(uint64_t)RK_CLAIMABLE;
}

uint64_t rk__lanes_close(rk_proc *proc, uint64_t state) {
    if (!(state & RK_HAS_LANES))
        return state;
    lane_set *set = lanes_of(proc);
    for (size_t i = 0; i < RK_LANE_COUNT; i++)
        proc->outer_length +=
            empty_lane(&set->lanes[i], open_word(rk__pid_of(proc)), &proc->outer, 0);
    atomic_store_explicit(&proc->lanes, NULL, memory_order_relaxed);
    rk__lock_acquire(&sets.lock);
    set->next_free = sets.free;
    sets.free = set;
    rk__lock_release(&sets.lock);
    note_switch(proc, false);
    return (state & ~(uint64_t)RK_HAS_LANES) | (proc->outer.first ? RK_HAS_MAIL : 0);
}

size_t rk__lanes_length(rk_proc *proc) {
    lane_set *set = lanes_of(proc);
    size_t length = 0;
    for (size_t i = 0; set && i < RK_LANE_COUNT; i++)
        length += atomic_load_explicit(&set->lanes[i].length, memory_order_relaxed);
    return length;
}

size_t rk__lanes_visit(rk_proc *proc, size_t most, void (*visit)(rk_term, void *), void *context) {
    lane_set *set = lanes_of(proc);
    uint64_t open = open_word(rk__pid_of(proc));
    size_t count = 0;
    for (size_t i = 0; set && i < RK_LANE_COUNT && count < most; i++) {
        if (lock_lane(&set->lanes[i], open)) {
            count += rk__message_queue_visit(&set->lanes[i].queue, most - count, visit, context);
            unlock_lane(&set->lanes[i], open);
        }
    }
    return count;
}

uint64_t rk__lanes_take_flags(rk_proc *self) {
    lane_set *set = lanes_of(self);
    uint64_t flagged = set->flagged;
    set->flagged = 0;
    return flagged;
}

void rk__lanes_drain(rk_proc *self, uint64_t flagged) {
    lane_set *set = lanes_of(self);
    uint64_t open = open_word(rk__pid_of(self));
    size_t fetched = 0;
    for (; flagged; flagged &= flagged - 1)
        fetched += empty_lane(&set->lanes[__builtin_ctzll(flagged)], open, &self->inner, open);
    rk__set_inner_length(self, rk__inner_length(self) + fetched);

    set->fetched = (uint32_t)rk__min(set->fetched + fetched, UINT32_MAX - 1);
    if (++set->fetches < rk__lanes_policy.window)
        return;
    bool calm = set->fetched < rk__lanes_policy.calm;
    set->fetches = set->fetched = 0;
    if (calm && rk__peek(self) & RK_ADAPTS)
        rk__lanes_shed(self);
}

void rk__lanes_shed(rk_proc *self) {
    rk__unlock(self, rk__lanes_close(self, rk__lock_self(self)));
}
