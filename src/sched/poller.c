/* poller.c: sets of descriptors, each shared by a group of schedulers, and opened with its first
 * watch.
 *
 * The kernel is given a token, never a pointer: a descriptor's number and a serial number. So an
 * event that was already on its way when its descriptor was closed, and perhaps reused, finds no
 * watch and is dropped.
 *
 * Invariant: while a poller has a watch, a scheduler of its group is awake or sleeps in it. Whoever
 * leaves the poller is awake, and tries to enter it before sleeping again.
 */
#include "sched/poller.h"

#include "platform/lock.h"
#include "sched/worker.h"
#include "util/table.h"

#include <errno.h>

enum {
    BUSY_CHECK_NS = 100000,
    IDLE_CHECK_NS = 2000,
    /* To be woken by the kernel takes longer than a quick peer takes to answer. So after a run of
     * brief waits that one descriptor ended, the next wait polls. With many busy descriptors it is
     * better to sleep, and to find a batch. */
    BRIEF_WAIT_NS = 100000,
    BRIEF_RUN = 16
};

typedef struct {
    _Alignas(RK_CACHE_LINE) rk__poller head;

    _Alignas(RK_CACHE_LINE) RK_MUTEX(RK_RANK_POLLER)
        mutex;         /* guards this group, and keeps the kernel's set equal to `watches` */
    rk__table watches; /* by descriptor, plus one */
    size_t count;      /* with any that have been displaced from `watches` */
    uint32_t serial;
    bool open;
    rk__poll_set set; /* fixed once a watch has been counted */

    _Alignas(RK_CACHE_LINE) _Atomic bool attended;
    _Atomic int64_t checked_at; /* relaxed: a hint */

    /* Only the scheduler that has set `attended` uses the rest. */
    int64_t entered_at;
    uint64_t last_token;
    unsigned brief_waits;
} poller_state;

static poller_state pollers[RK_MOST_SCHEDULERS / RK_POLLER_GROUP];

static poller_state *state_of(rk__poller *poller) {
    return RK_CONTAINER_OF(poller, poller_state, head);
}

rk__poller *rk__poller_of(unsigned scheduler) {
    return &pollers[scheduler / RK_POLLER_GROUP].head;
}

/* The schedulers of a last group that is not whole are spared a full share of descriptors. */
static poller_state *poller_for(int fd) {
    return state_of(rk__poller_of((unsigned)fd % rk__sched.options.schedulers));
}

static int fd_of(uint64_t token) {
    return (int)(uint32_t)token - 1;
}

/* The mutex is held. */
static rk__entry *entry_of(poller_state *poller, uint64_t token) {
    rk__entry *entry = rk__table_find(&poller->watches, (uint32_t)token);
    return entry && ((rk__watch *)entry->value)->token == token ? entry : NULL;
}

/* The mutex is held. */
static int add(poller_state *poller, rk__watch *watch, int fd, unsigned events) {
    int error = poller->open ? 0 : rk__poll_open(&poller->set);
    if (error)
        return error;
    poller->open = true;
    watch->token = (uint64_t)++poller->serial << 32 | ((uint32_t)fd + 1);
    if ((error = rk__poll_add(&poller->set, fd, events, watch->token)))
        return error;
    /* The new entry displaces any watch whose descriptor was closed behind its back. */
    rk__entry *entry = rk__table_insert(&poller->watches, (uint32_t)watch->token);
    if (!entry) {
        rk__poll_remove(&poller->set, fd);
        return ENOMEM;
    }
    entry->value = (uintptr_t)watch;
    return 0;
}

int rk__watch_add(rk__watch *watch, const rk__watch_type *type, int fd, unsigned events) {
    watch->type = type;
    atomic_init(&watch->users, 1);
    poller_state *poller = poller_for(fd);
    rk__mutex_lock(&poller->mutex);
    int error = add(poller, watch, fd, events);
    bool is_first = error == 0 && poller->count++ == 0;
    if (is_first)
        atomic_store(&poller->head.in_use, true);
    rk__mutex_unlock(&poller->mutex);
    if (is_first)
        rk__wake_scheduler(&rk__sched.schedulers[(poller - pollers) * RK_POLLER_GROUP]);
    return error;
}

int rk__watch_renew(rk__watch *watch, unsigned events) {
    poller_state *poller = poller_for(fd_of(watch->token));
    rk__mutex_lock(&poller->mutex);
    int error = entry_of(poller, watch->token)
                    ? rk__poll_change(&poller->set, fd_of(watch->token), events, watch->token)
                    : EBADF;
    rk__mutex_unlock(&poller->mutex);
    return error;
}

static void let_go(rk__watch *watch) {
    /* Release and acquire order every call of `ready` before `gone`. */
    if (atomic_fetch_sub_explicit(&watch->users, 1, memory_order_acq_rel) == 1 && watch->type->gone)
        watch->type->gone(watch);
}

void rk__watch_remove(rk__watch *watch) {
    poller_state *poller = poller_for(fd_of(watch->token));
    rk__mutex_lock(&poller->mutex);
    rk__entry *entry = entry_of(poller, watch->token);
    if (entry) {
        rk__table_remove(&poller->watches, entry);
        rk__poll_remove(&poller->set, fd_of(watch->token));
    }
    if (--poller->count == 0)
        atomic_store(&poller->head.in_use, false);
    rk__mutex_unlock(&poller->mutex);
    let_go(watch);
}

static void serve(poller_state *poller, const rk__poll_batch *batch) {
    if (batch->count == 0)
        return;
    rk__watch *found[RK_POLL_BATCH];
    size_t count = batch->count;
    rk__mutex_lock(&poller->mutex);
    for (size_t i = 0; i < count; i++) {
        const rk__entry *entry = entry_of(poller, batch->ready[i].token);
        found[i] = entry ? (rk__watch *)entry->value : NULL;
        if (entry) /* relaxed: the table's own use cannot end while the mutex is held */
            atomic_fetch_add_explicit(&found[i]->users, 1, memory_order_relaxed);
    }
    rk__mutex_unlock(&poller->mutex);
    for (size_t i = 0; i < count; i++) {
        if (found[i]) {
            found[i]->type->ready(found[i], batch->ready[i].events);
            let_go(found[i]);
        }
    }
}

void rk__poller_check(rk__poller *head, bool idle) {
    poller_state *poller = state_of(head);
    if (!idle && atomic_load(&poller->attended))
        return;
    int64_t now = rk__os_now();
    if (now - atomic_load_explicit(&poller->checked_at, memory_order_relaxed) <
        (idle ? IDLE_CHECK_NS : BUSY_CHECK_NS))
        return;
    rk__poll_batch batch;
    rk__poll_look(&poller->set, &batch);
    if (batch.count < RK_POLL_BATCH - 1) /* or there may be more */
        atomic_store_explicit(&poller->checked_at, now, memory_order_relaxed);
    serve(poller, &batch);
}

bool rk__poller_is_unattended(rk__poller *head) {
    return rk__poller_in_use(head) && !atomic_load(&state_of(head)->attended);
}

bool rk__poller_enter(rk__poller *head) {
    poller_state *poller = state_of(head);
    if (!rk__poller_in_use(head) || atomic_exchange(&poller->attended, true))
        return false;
    poller->entered_at = rk__os_now();
    return true;
}

void rk__poller_wait(rk__poller *head, rk__poll_batch *batch, int64_t deadline) {
    poller_state *poller = state_of(head);
    bool polls =
        poller->brief_waits >= BRIEF_RUN && rk__os_now() - poller->entered_at < BRIEF_WAIT_NS;
    rk__poll_wait(&poller->set, batch, polls ? 0 : deadline);
}

static void note_wait(poller_state *poller, const rk__poll_batch *batch, int64_t length) {
    uint64_t token = batch->count > 0 ? batch->ready[0].token : poller->last_token;
    if (length >= BRIEF_WAIT_NS || token != poller->last_token)
        poller->brief_waits = 0;
    else if (batch->count > 0 && poller->brief_waits < BRIEF_RUN)
        poller->brief_waits++;
    poller->last_token = token;
}

void rk__poller_leave(rk__poller *head, const rk__poll_batch *batch) {
    poller_state *poller = state_of(head);
    int64_t now = rk__os_now();
    note_wait(poller, batch, now - poller->entered_at);
    atomic_store_explicit(&poller->checked_at, now, memory_order_relaxed);
    atomic_store(&poller->attended, false);
    serve(poller, batch);
}

void rk__poller_interrupt(rk__poller *head) {
    rk__poll_ring(&state_of(head)->set);
}

void rk__pollers_stop(void) {
    for (unsigned first = 0; first < rk__sched.options.schedulers; first += RK_POLLER_GROUP) {
        poller_state *poller = state_of(rk__poller_of(first));
        RK_ASSERT(poller->count == 0);
        if (poller->open)
            rk__poll_close(&poller->set);
        poller->open = false;
        rk__table_clear(&poller->watches);
    }
}
