/* idle.c: what a scheduler does with an empty queue: search for a moment, then sleep.
 *
 * Invariant: a queued task never waits while every other scheduler sleeps, unless a consolidation
 * keeps it. Whoever queues one locks the queue, and then reads `searching` and `sleeping`. A
 * scheduler changes both, then finds every queue unlocked and empty, and only then sleeps. All that
 * is sequentially consistent, so one of them sees the other.
 */
#include "sched/clock.h"
#include "sched/consolidation.h"
#include "sched/poller.h"
#include "sched/seeded.h"
#include "sched/worker.h"
#include "telemetry/emit.h"

enum {
    SEARCH_NS = 30000, /* about two futex round trips */
    LOOK_EVERY_NS = 2000,
    PATIENCE_NS = 8000 /* how long a run-next task is left to its own scheduler */
};

/* The values of a scheduler's `asleep`. */
enum {
    AWAKE,
    ON_FUTEX,
    IN_POLLER
};

/* Sequentially consistent throughout, as is each scheduler's `asleep`. */
static struct {
    _Alignas(RK_CACHE_LINE) _Atomic unsigned searching, sleeping;
    _Atomic uint64_t awakenings;
} idle;

unsigned rk__sleeping_schedulers(void) {
    return atomic_load(&idle.sleeping);
}

uint64_t rk__awakenings(void) {
    return atomic_load(&idle.awakenings);
}

/* Marks a scheduler as awake, and counts it as searching. Returns what it was before.
 *
 * The counts change first, and once: wakers rely on whoever is counted as searching, and the
 * watchdog rests while all are counted as sleeping. */
static uint32_t mark_awake(rk__scheduler *scheduler) {
    if (!atomic_load(&scheduler->asleep))
        return AWAKE;
    uint32_t before = AWAKE;
    rk__lock_acquire(&scheduler->waking);
    if (atomic_load(&scheduler->asleep)) {
        atomic_fetch_add(&idle.searching, 1);
        atomic_fetch_sub(&idle.sleeping, 1);
        atomic_fetch_add(&idle.awakenings, 1);
        before = atomic_exchange(&scheduler->asleep, AWAKE);
    }
    rk__lock_release(&scheduler->waking);
    return before;
}

bool rk__wake_scheduler(rk__scheduler *scheduler) {
    uint32_t before = mark_awake(scheduler);
    if (before == ON_FUTEX)
        rk__os_wake_all(&scheduler->asleep);
    else if (before == IN_POLLER)
        rk__poller_interrupt(scheduler->poller);
    return before != AWAKE;
}

static void announce_from(unsigned first) {
    if (atomic_load(&idle.sleeping) == 0 || atomic_load(&idle.searching) > 0)
        return;
    unsigned count = rk__sched.options.schedulers;
    for (unsigned i = 0; i < count; i++)
        if (rk__wake_scheduler(&rk__sched.schedulers[(first + i) % count]))
            return;
}

void rk__announce_work(void) {
    announce_from(0);
}

void rk__announce_work_near(const rk__scheduler *scheduler) {
    announce_from(scheduler->index - scheduler->index % RK_POLLER_GROUP);
}

/* Another scheduler's run-next task, which a searching worker will steal if it stays there. */
typedef struct {
    rk__scheduler *scheduler;
    uint32_t followed;
    int64_t since;
} candidate;

static rk__task *steal_run_next(rk__scheduler *victim, candidate *watched, int64_t now) {
    rk__worker *server = atomic_load_explicit(&victim->server, memory_order_acquire);
    if (!server || (watched->scheduler && watched->scheduler != victim))
        return NULL;
    uint32_t followed = atomic_load_explicit(&server->head.run_next.followed, memory_order_relaxed);
    if (!rk__run_next_waits(&server->head.run_next) ||
        (watched->scheduler && watched->followed != followed)) {
        watched->scheduler = NULL;
        return NULL;
    }
    if (!watched->scheduler)
        *watched = (candidate){victim, followed, now};
    if (now - watched->since < PATIENCE_NS)
        return NULL;
    watched->scheduler = NULL;
    return rk__run_next_take(&server->head.run_next);
}

/* Whether others may take only the new tasks of `victim`. */
static bool keeps_its_tasks(rk__scheduler *victim) {
    return rk__is_home(victim) && !atomic_load(&victim->asleep);
}

static void steal(rk__scheduler *thief, candidate *watched, int64_t now) {
    unsigned count = rk__sched.options.schedulers;
    for (unsigned i = 1; i < count; i++) {
        rk__scheduler *victim = &rk__sched.schedulers[(thief->index + i) % count];
        size_t stolen = 0;
        rk__task *task;
        bool only_new = keeps_its_tasks(victim);
        if (rk__run_queue_offers(&victim->queue, only_new)) {
            stolen = rk__run_queue_steal(&thief->queue, &victim->queue, only_new);
        } else if ((task = steal_run_next(victim, watched, now))) {
            rk__run_queue_add(&thief->queue, task, RK_RUN_READY);
            stolen = 1;
        }
        if (stolen > 0) {
            RK_EMIT(schedule_steal, thief->index, victim->index, stolen);
            atomic_fetch_add_explicit(&thief->steals, stolen, memory_order_relaxed);
            return;
        }
    }
}

/* Searching on is worth it only while the busy schedulers are at least as many as the searchers. */
static bool worth_searching(void) {
    unsigned searching = atomic_load(&idle.searching);
    return 2 * searching + atomic_load(&idle.sleeping) <= rk__sched.options.schedulers;
}

static rk__task *search(rk__worker *worker) {
    candidate watched = {0};
    int64_t start = rk__os_now(), now = start;
    for (;;) {
        rk__task *task = rk__next_slice(worker);
        if (rk__is_seeded)
            return task;
        if (!task) {
            steal(worker->scheduler, &watched, now);
            task = rk__open_slice(worker);
        }
        if (task || now - start >= SEARCH_NS || !worth_searching())
            return task;
        /* Looking more often would only take cache lines from those who have work. */
        for (int64_t until = now + LOOK_EVERY_NS; now < until && !rk__poll_feed();
             now = rk__os_now())
            rk__cpu_relax();
    }
}

/* Whether a queue has a task that the calling scheduler may take. */
static bool any_work(void) {
    const rk__scheduler *own = rk__worker_self()->scheduler;
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++) {
        rk__scheduler *other = &rk__sched.schedulers[i];
        if (rk__run_queue_has_work(&other->queue, other != own && keeps_its_tasks(other)))
            return true;
    }
    return rk__admission_has_work();
}

bool rk__sched_is_needed(void) {
    return any_work() || rk__has_passed(rk__wheel_due(&rk__worker_self()->scheduler->wheel)) ||
           rk__stopping();
}

static bool linger_on_feed(void) {
    const rk__feed *feed = rk__feed_if_any();
    return feed && feed->linger();
}

/* Sleeps in the poller if no other scheduler does, and says whether it did. */
static bool sleep_in_poller(rk__scheduler *scheduler, int64_t due, rk__poll_batch *batch) {
    if (!rk__poller_enter(scheduler->poller))
        return false;
    uint32_t before = ON_FUTEX;
    batch->count = 0;
    if (atomic_compare_exchange_strong(&scheduler->asleep, &before, IN_POLLER))
        while (batch->count == 0 && atomic_load(&scheduler->asleep) && !rk__has_passed(due))
            rk__poller_wait(scheduler->poller, batch, due);
    return true;
}

/* The scheduler counts as searching before and after. */
static void sleep_until_needed(rk__scheduler *scheduler) {
    atomic_fetch_add(&idle.sleeping, 1);
    atomic_store(&scheduler->asleep, ON_FUTEX);
    atomic_fetch_sub(&idle.searching, 1);

    /* The wheel's lock orders this against rk__timer_set, as the queues' do against wakers. */
    rk__lock_acquire(&scheduler->wheel.lock);
    int64_t due = rk__wheel_due(&scheduler->wheel);
    rk__lock_release(&scheduler->wheel.lock);
    if (rk__is_seeded) /* its clock does not move by itself */
        due = due > RK_NEVER / 2 ? RK_NEVER : 0;
    rk__poll_batch batch;
    bool polled = false;
    if (!any_work() && !rk__stopping() && !(rk__is_seeded && rk__seeded_is_wanted())) {
        if (!rk__is_seeded)
            RK_EMIT(schedule_sleep, scheduler->index);
        polled = sleep_in_poller(scheduler, due, &batch);
        while (!polled && atomic_load(&scheduler->asleep) && !rk__has_passed(due))
            rk__os_wait(&scheduler->asleep, ON_FUTEX, due);
        if (!rk__is_seeded)
            RK_EMIT(schedule_wake, scheduler->index);
    }
    mark_awake(scheduler);
    rk__watchdog_wake();
    if (polled)
        rk__poller_leave(scheduler->poller, &batch);
}

rk__task *rk__find_work(rk__worker *worker) {
    rk__task *task;
    atomic_fetch_add(&idle.searching, 1);
    while (!(task = search(worker)) && !rk__stopping()) {
        if (!linger_on_feed())
            sleep_until_needed(worker->scheduler);
        else if ((task = rk__next_slice(worker)))
            break;
    }
    /* Whoever queued a task meanwhile relied on the searchers, so the last one wakes another. */
    if (atomic_fetch_sub(&idle.searching, 1) == 1 && atomic_load(&idle.sleeping) > 0 && any_work())
        rk__announce_work();
    return task;
}
