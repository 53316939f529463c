/* wheel.c: a hierarchical timing wheel, after Varghese and Lauck (1987).
 *
 * Invariant: a timer is at the level of the highest digit, in base 64, in which its tick differs
 * from `now`, and in the slot that its own digit names. So a slot of a lower level is always due
 * before one of a higher, and timers of one tick stay in the order in which they were set.
 *
 * When `now` reaches a slot of a higher level, its timers move down, a bounded number at a time.
 * Until that slot is empty `now` stands still, nothing fires, and new timers in the slot's range
 * join its end, which keeps their order.
 */
#include "sched/wheel.h"

#include "platform/fiber.h"

enum {
    TICK_SHIFT = 16, /* 65.5 microseconds */
    DIGIT_BITS = 6,
    WORK_AT_ONCE = 16384, /* in timers moved down a level */
    FIRING_WORK = 16,
    MOVES_BETWEEN_PAUSES = 64,
    COURTESY_SPINS = 64
};

void rk__wheel_init(rk__wheel *wheel) {
    atomic_init(&wheel->due, RK_NEVER);
}

RK_UNWATCHED int64_t rk__timer_due(const rk__timer *timer) {
    uint64_t tick = __atomic_load_n(&timer->tick, __ATOMIC_RELAXED);
    return tick < RK_NEVER >> TICK_SHIFT ? (int64_t)(tick << TICK_SHIFT) : RK_NEVER;
}

static unsigned level_of(const rk__wheel *wheel, uint64_t tick) {
    return (63 - (unsigned)__builtin_clzll((tick ^ wheel->now) | 1)) / DIGIT_BITS;
}

static unsigned digit(uint64_t tick, unsigned level) {
    return (unsigned)(tick >> (level * DIGIT_BITS)) % RK_WHEEL_SLOTS;
}

static void place(rk__wheel *wheel, unsigned level, rk__timer *timer) {
    unsigned slot = digit(timer->tick, level);
    rk__list_append(&wheel->slots[level][slot], &timer->node);
    wheel->occupied[level] |= (uint64_t)1 << slot;
}

/* The level to take `timer` out of. A timer that has yet to move down is known only at either end
 * of its slot; but a timer in the middle of a list is unlinked without the list's head. */
static unsigned level_holding(const rk__wheel *wheel, const rk__timer *timer) {
    const rk__list *moving = &wheel->slots[wheel->moving][digit(wheel->now, wheel->moving)];
    bool is_at_an_end = moving->first == &timer->node || moving->last == &timer->node;
    return is_at_an_end ? wheel->moving : level_of(wheel, timer->tick);
}

/* Returns whether the timer's slot is now empty. */
static bool take_out(rk__wheel *wheel, unsigned level, rk__timer *timer) {
    unsigned slot = digit(timer->tick, level);
    rk__list_remove(&wheel->slots[level][slot], &timer->node);
    bool emptied = !wheel->slots[level][slot].first;
    if (emptied) {
        wheel->occupied[level] &= ~((uint64_t)1 << slot);
        if (level == wheel->moving && slot == digit(wheel->now, level))
            wheel->moving = 0;
    }
    return emptied;
}

static void schedule(rk__wheel *wheel, rk__timer *timer, int64_t deadline) {
    uint64_t ns = deadline > 0 ? (uint64_t)deadline : 0;
    timer->tick = rk__max(wheel->now, (ns + (1U << TICK_SHIFT) - 1) >> TICK_SHIFT);
    place(wheel, (unsigned)rk__max(level_of(wheel, timer->tick), wheel->moving), timer);
}

/* Finds the level of the earliest slot in use, and the tick at which that slot starts. */
static bool earliest(const rk__wheel *wheel, unsigned *level, uint64_t *tick) {
    for (*level = wheel->moving; *level < RK_WHEEL_LEVELS; ++*level) {
        if (wheel->occupied[*level]) {
            unsigned shift = *level * DIGIT_BITS;
            uint64_t slot = (uint64_t)__builtin_ctzll(wheel->occupied[*level]);
            *tick = ((wheel->now >> shift & ~(uint64_t)(RK_WHEEL_SLOTS - 1)) | slot) << shift;
            return true;
        }
    }
    return false;
}

static int64_t time_of(uint64_t tick) {
    return (int64_t)rk__min(tick << TICK_SHIFT, RK_NEVER - 1);
}

static void publish_due(rk__wheel *wheel) {
    unsigned level;
    uint64_t tick;
    int64_t due = earliest(wheel, &level, &tick) ? time_of(tick) : RK_NEVER;
    atomic_store_explicit(&wheel->due, due, memory_order_relaxed);
}

static bool is_contended(rk__wheel *wheel) {
    return atomic_load_explicit(&wheel->contenders, memory_order_relaxed) > 0;
}

/* For setting and cancelling. A spin lock is not fair, and an overloaded wheel is locked nearly all
 * the time; so a thread that has to wait says so, and rk__wheel_advance lets it in. */
static void lock_wheel(rk__wheel *wheel) {
    if (RK_LIKELY(rk__lock_try(&wheel->lock)))
        return;
    atomic_fetch_add_explicit(&wheel->contenders, 1, memory_order_relaxed);
    rk__lock_acquire(&wheel->lock);
    atomic_fetch_sub_explicit(&wheel->contenders, 1, memory_order_relaxed);
}

bool rk__wheel_add(rk__wheel *wheel, rk__timer *timer, int64_t deadline) {
    lock_wheel(wheel);
    schedule(wheel, timer, deadline);
    /* Relaxed: whoever reads it takes the lock before trusting it. */
    atomic_store_explicit(&timer->wheel, wheel, memory_order_relaxed);
    unsigned shift = level_of(wheel, timer->tick) * DIGIT_BITS;
    int64_t slot_start = time_of(timer->tick >> shift << shift);
    bool sooner = slot_start < rk__wheel_due(wheel);
    if (sooner)
        atomic_store_explicit(&wheel->due, slot_start, memory_order_relaxed);
    rk__lock_release(&wheel->lock);
    return sooner;
}

void rk__timer_repeat(rk__timer *timer, int64_t deadline) {
    schedule(atomic_load_explicit(&timer->wheel, memory_order_relaxed), timer, deadline);
}

void rk__timer_afterwards(rk__timer *timer, void (*fn)(uint64_t), uint64_t argument) {
    rk__wheel *wheel = atomic_load_explicit(&timer->wheel, memory_order_relaxed);
    wheel->afterwards = fn;
    wheel->argument = argument;
}

bool rk__timer_cancel(rk__timer *timer, uint64_t id) {
    rk__wheel *wheel = atomic_load_explicit(&timer->wheel, memory_order_acquire);
    if (!wheel)
        return false;
    lock_wheel(wheel);
    bool set =
        atomic_load_explicit(&timer->wheel, memory_order_relaxed) == wheel && timer->id == id;
    if (set) {
        if (take_out(wheel, level_holding(wheel, timer), timer))
            publish_due(wheel);
        rk__timer_done(timer);
    }
    rk__lock_release(&wheel->lock);
    return set;
}

/* Lets go of the wheel for a moment: for what a firing has left to do, and for contenders. */
static void pause_firing(rk__wheel *wheel) {
    void (*afterwards)(uint64_t) = wheel->afterwards;
    uint64_t argument = wheel->argument;
    wheel->afterwards = NULL;
    publish_due(wheel);
    rk__lock_release(&wheel->lock);
    if (afterwards)
        afterwards(argument);
    for (unsigned spins = 0; spins < COURTESY_SPINS && is_contended(wheel); spins++)
        rk__cpu_relax();
    rk__lock_acquire(&wheel->lock);
}

/* Moves some timers of the slot that `now` has reached down from `level`, and returns how many. */
static unsigned move_down(rk__wheel *wheel, unsigned level, const rk__list *slot) {
    unsigned moved = 0;
    for (wheel->moving = level; slot->first && moved < MOVES_BETWEEN_PAUSES; moved++) {
        rk__timer *timer = RK_CONTAINER_OF(slot->first, rk__timer, node);
        take_out(wheel, level, timer);
        place(wheel, level_of(wheel, timer->tick), timer);
    }
    return moved;
}

void rk__wheel_advance(rk__wheel *wheel, int64_t now) {
    uint64_t target = (uint64_t)now >> TICK_SHIFT, tick;
    unsigned level, work = 0;
    rk__lock_acquire(&wheel->lock);
    while (work < WORK_AT_ONCE) {
        if (!earliest(wheel, &level, &tick) || tick > target) {
            wheel->now = rk__max(wheel->now, target);
            break;
        }
        wheel->now = tick;
        const rk__list *slot = &wheel->slots[level][digit(tick, level)];
        if (level > 0) {
            work += move_down(wheel, level, slot);
        } else {
            rk__timer *timer = RK_CONTAINER_OF(slot->first, rk__timer, node);
            take_out(wheel, level, timer);
            timer->fire(timer);
            work += FIRING_WORK;
        }
        if (wheel->afterwards || is_contended(wheel))
            pause_firing(wheel);
    }
    publish_due(wheel);
    rk__lock_release(&wheel->lock);
}
