/* poller.c: one set of descriptors, shared by the schedulers, and opened with its first watch.
 *
 * The kernel is given a token, never a pointer: a descriptor's number and a serial number. So an
 * event that was already on its way when its descriptor was closed, and perhaps reused, finds no
 * watch and is dropped.
 *
 * Invariant: while there is a watch, a scheduler is awake or one sleeps in the poller. Whoever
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

_Atomic size_t rk__watch_count;

static struct {
    RK_MUTEX(RK_RANK_POLLER)
    mutex;             /* guards this group, and keeps the kernel's set equal to `watches` */
    rk__table watches; /* by descriptor, plus one */
    uint32_t serial;
    bool open;
    rk__poll_set set; /* fixed once a watch has been counted */

    _Alignas(RK_CACHE_LINE) _Atomic bool attended;
    _Atomic int64_t checked_at; /* relaxed: a hint */

    /* Only the scheduler that has set `attended` uses the rest. */
    int64_t entered_at;
    uint64_t last_token;
    unsigned brief_waits;
} poller;

static int fd_of(uint64_t token) {
    return (int)(uint32_t)token - 1;
}

/* The mutex is held. */
static rk__entry *entry_of(uint64_t token) {
    rk__entry *entry = rk__table_find(&poller.watches, (uint32_t)token);
    return entry && ((rk__watch *)entry->value)->token == token ? entry : NULL;
}

/* The mutex is held. */
static int add(rk__watch *watch, int fd, unsigned events) {
    int error = poller.open ? 0 : rk__poll_open(&poller.set);
    if (error)
        return error;
    poller.open = true;
    watch->token = (uint64_t)++poller.serial << 32 | ((uint32_t)fd + 1);
    if ((error = rk__poll_add(&poller.set, fd, events, watch->token)))
        return error;
    /* The new entry displaces any watch whose descriptor was closed behind its back. */
    rk__entry *entry = rk__table_insert(&poller.watches, (uint32_t)watch->token);
    if (!entry) {
        rk__poll_remove(&poller.set, fd);
        return ENOMEM;
    }
    entry->value = (uintptr_t)watch;
    return 0;
}

int rk__watch_add(rk__watch *watch, const rk__watch_type *type, int fd, unsigned events) {
    watch->type = type;
    atomic_init(&watch->users, 1);
    rk__mutex_lock(&poller.mutex);
    int error = add(watch, fd, events);
    rk__mutex_unlock(&poller.mutex);
    if (error == 0 && atomic_fetch_add(&rk__watch_count, 1) == 0)
        rk__announce_work();
    return error;
}

int rk__watch_renew(rk__watch *watch, unsigned events) {
    rk__mutex_lock(&poller.mutex);
    int error = entry_of(watch->token)
                    ? rk__poll_change(&poller.set, fd_of(watch->token), events, watch->token)
                    : EBADF;
    rk__mutex_unlock(&poller.mutex);
    return error;
}

static void let_go(rk__watch *watch) {
    /* Release and acquire order every call of `ready` before `gone`. */
    if (atomic_fetch_sub_explicit(&watch->users, 1, memory_order_acq_rel) == 1 && watch->type->gone)
        watch->type->gone(watch);
}

void rk__watch_remove(rk__watch *watch) {
    rk__mutex_lock(&poller.mutex);
    rk__entry *entry = entry_of(watch->token);
    if (entry) {
        rk__table_remove(&poller.watches, entry);
        rk__poll_remove(&poller.set, fd_of(watch->token));
    }
    rk__mutex_unlock(&poller.mutex);
    atomic_fetch_sub(&rk__watch_count, 1);
    let_go(watch);
}

static void serve(const rk__poll_batch *batch) {
    if (batch->count == 0)
        return;
    rk__watch *found[RK_POLL_BATCH];
    size_t count = batch->count;
    rk__mutex_lock(&poller.mutex);
    for (size_t i = 0; i < count; i++) {
        const rk__entry *entry = entry_of(batch->ready[i].token);
        found[i] = entry ? (rk__watch *)entry->value : NULL;
        if (entry) /* relaxed: the table's own use cannot end while the mutex is held */
            atomic_fetch_add_explicit(&found[i]->users, 1, memory_order_relaxed);
    }
    rk__mutex_unlock(&poller.mutex);
    for (size_t i = 0; i < count; i++) {
        if (found[i]) {
            found[i]->type->ready(found[i], batch->ready[i].events);
            let_go(found[i]);
        }
    }
}

void rk__poller_check(bool idle) {
    if (!idle && atomic_load(&poller.attended))
        return;
    int64_t now = rk__os_now();
    if (now - atomic_load_explicit(&poller.checked_at, memory_order_relaxed) <
        (idle ? IDLE_CHECK_NS : BUSY_CHECK_NS))
        return;
    rk__poll_batch batch;
    rk__poll_look(&poller.set, &batch);
    if (batch.count < RK_POLL_BATCH - 1) /* or there may be more */
        atomic_store_explicit(&poller.checked_at, now, memory_order_relaxed);
    serve(&batch);
}

bool rk__poller_is_unattended(void) {
    return rk__poller_in_use() && !atomic_load(&poller.attended);
}

bool rk__poller_enter(void) {
    if (!rk__poller_in_use() || atomic_exchange(&poller.attended, true))
        return false;
    poller.entered_at = rk__os_now();
    return true;
}

void rk__poller_wait(rk__poll_batch *batch, int64_t deadline) {
    bool polls =
        poller.brief_waits >= BRIEF_RUN && rk__os_now() - poller.entered_at < BRIEF_WAIT_NS;
    rk__poll_wait(&poller.set, batch, polls ? 0 : deadline);
}

static void note_wait(const rk__poll_batch *batch, int64_t length) {
    uint64_t token = batch->count > 0 ? batch->ready[0].token : poller.last_token;
    if (length >= BRIEF_WAIT_NS || token != poller.last_token)
        poller.brief_waits = 0;
    else if (batch->count > 0 && poller.brief_waits < BRIEF_RUN)
        poller.brief_waits++;
    poller.last_token = token;
}

void rk__poller_leave(const rk__poll_batch *batch) {
    int64_t now = rk__os_now();
    note_wait(batch, now - poller.entered_at);
    atomic_store_explicit(&poller.checked_at, now, memory_order_relaxed);
    atomic_store(&poller.attended, false);
    serve(batch);
}

void rk__poller_interrupt(void) {
    rk__poll_ring(&poller.set);
}

void rk__poller_stop(void) {
    RK_ASSERT(!rk__poller_in_use());
    if (poller.open)
        rk__poll_close(&poller.set);
    poller.open = false;
    rk__table_clear(&poller.watches);
}
