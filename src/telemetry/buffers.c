/* buffers.c: buffers are listed in the order of their making, and so each thread's are in order. */
#include "telemetry/buffers.h"

#include "platform/lock.h"
#include "platform/output.h"
#include "telemetry/control.h"

#include <errno.h>

enum {
    /* Retired buffers, of 64 KiB each. */
    WAKE_AT = 16,   /* fewer can wait for the next round */
    PACE_AT = 64,   /* from here on, a thread that may wait keeps pace with the writer */
    DROP_AT = 1024, /* and from here on, events are dropped */
    MOST_SPARES = PACE_AT + WAKE_AT
};

static struct {
    RK_SPIN_LOCK(RK_RANK_EVENT_BUFFERS)
    lock; /* guards this group, and each buffer's `is_retired` */
    rk__list listed, spares;
    size_t spare_count;
    rk__event_buffer *common; /* for threads with no record, which append under the lock */
    uint32_t threads;

    /* Relaxed: these only pace and count. */
    _Atomic size_t retired;
    _Atomic uint64_t dropped;
    _Atomic uint64_t recycled;   /* buffers that the writer has finished with */
    _Atomic uint64_t stalled_at; /* `recycled` plus one, as a wait that gave up found it */

    _Atomic uint32_t has_work; /* sequentially consistent */
} buffers;

static rk__event_buffer *buffer_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__event_buffer, node) : NULL;
}

static size_t retired_count(void) {
    return atomic_load_explicit(&buffers.retired, memory_order_relaxed);
}

void rk__buffers_wake(void) {
    if (!atomic_exchange(&buffers.has_work, 1))
        rk__os_wake_one(&buffers.has_work);
}

void rk__buffers_await_work(void) {
    while (!atomic_exchange(&buffers.has_work, 0))
        rk__os_wait(&buffers.has_work, 0, RK_NEVER);
}

/* The next three functions need the lock held. */

static void retire(rk__event_buffer **buffer) {
    if (!*buffer)
        return;
    (*buffer)->is_retired = true;
    *buffer = NULL;
    atomic_fetch_add_explicit(&buffers.retired, 1, memory_order_relaxed);
}

/* Null if the writer is too far behind, or memory has run out. The lock is let go for a mapping. */
static rk__event_buffer *take_spare(void) {
    if (retired_count() >= DROP_AT)
        return NULL;
    if (buffers.spares.first) {
        buffers.spare_count--;
        return buffer_at(rk__list_pop(&buffers.spares));
    }
    rk__lock_release(&buffers.lock);
    rk__event_buffer *made = rk__os_map(sizeof *made, 0);
    rk__lock_acquire(&buffers.lock);
    return made;
}

/* Puts an empty buffer in the place of `*buffer`, which may be null. False if there is none. */
static bool replace(rk__event_buffer **buffer) {
    rk__event_buffer *fresh = take_spare();
    if (!fresh)
        return false;
    fresh->thread = *buffer ? (*buffer)->thread : buffer == &buffers.common ? 0 : ++buffers.threads;
    fresh->is_retired = false;
    fresh->written = fresh->words;
    /* Relaxed: the writer finds the buffer under the lock. */
    atomic_store_explicit(&fresh->top, fresh->words, memory_order_relaxed);
    retire(buffer);
    rk__list_append(&buffers.listed, &fresh->node);
    *buffer = fresh;
    return true;
}

static bool may_wait(void) {
    return !rk__on_service_thread() &&
           !(rk__telemetry_setup.must_not_wait && rk__telemetry_setup.must_not_wait());
}

/* Waits for a writer that is slow, but not for one that has finished no buffer for RK_STALL_MS. */
static void keep_pace(void) {
    uint64_t seen = 0;
    int64_t patience_ends = 0;
    for (unsigned rounds = 0; retired_count() >= PACE_AT; rk__back_off(&rounds)) {
        uint64_t mark = atomic_load_explicit(&buffers.recycled, memory_order_relaxed) + 1;
        if (atomic_load_explicit(&buffers.stalled_at, memory_order_relaxed) == mark)
            return;
        if (mark != seen)
            patience_ends = rk__os_now() + RK_STALL_MS * (int64_t)1000000;
        else if (rk__os_now() >= patience_ends)
            atomic_store_explicit(&buffers.stalled_at, mark, memory_order_relaxed);
        seen = mark;
    }
}

void rk__record_slow(unsigned code, const uint64_t *fields) {
    int saved = errno;
    if (retired_count() >= PACE_AT && may_wait())
        keep_pace();
    rk__thread *thread = rk__thread_self();
    rk__event_buffer **buffer = thread ? &thread->events : &buffers.common;
    size_t count = rk__field_counts[code];
    rk__lock_acquire(&buffers.lock);
    bool has_room = (*buffer && rk__has_room(*buffer, count)) || replace(buffer);
    if (has_room && !thread)
        rk__append(*buffer, code, fields, count);
    rk__lock_release(&buffers.lock);
    if (!has_room)
        atomic_fetch_add_explicit(&buffers.dropped, 1, memory_order_relaxed);
    else if (thread)
        rk__append(*buffer, code, fields, count);
    if (retired_count() >= WAKE_AT)
        rk__buffers_wake();
    errno = saved;
}

void rk__buffers_retire_own(void) {
    rk__thread *thread = rk__thread_self();
    if (!thread || !thread->events)
        return;
    rk__lock_acquire(&buffers.lock);
    retire(&thread->events);
    rk__lock_release(&buffers.lock);
    rk__buffers_wake();
}

/* `buffer` is retired, and has been written. */
static void recycle(rk__event_buffer *buffer) {
    rk__lock_acquire(&buffers.lock);
    rk__list_remove(&buffers.listed, &buffer->node);
    bool is_kept = buffers.spare_count < MOST_SPARES;
    if (is_kept) {
        rk__list_insert(&buffers.spares, NULL, &buffer->node);
        buffers.spare_count++;
    }
    rk__lock_release(&buffers.lock);
    atomic_fetch_sub_explicit(&buffers.retired, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&buffers.recycled, 1, memory_order_relaxed);
    if (!is_kept)
        rk__os_unmap(buffer, sizeof *buffer);
}

/* The walk ends at the buffer that was last when it began. A later buffer may follow one that was
 * still being filled as the walk passed it. */
uint64_t rk__buffers_drain(void (*write)(rk__event_buffer *buffer), bool all) {
    rk__lock_acquire(&buffers.lock);
    rk__event_buffer *next = buffer_at(buffers.listed.first),
                     *last = buffer_at(buffers.listed.last);
    rk__lock_release(&buffers.lock);
    for (rk__event_buffer *buffer; (buffer = next);) {
        rk__lock_acquire(&buffers.lock);
        bool is_retired = buffer->is_retired;
        next = buffer == last ? NULL : buffer_at(buffer->node.next);
        rk__lock_release(&buffers.lock);
        if (is_retired || all)
            write(buffer);
        if (is_retired)
            recycle(buffer);
    }
    return atomic_exchange_explicit(&buffers.dropped, 0, memory_order_relaxed);
}

uint64_t rk__buffers_dropped(void) {
    return atomic_load_explicit(&buffers.dropped, memory_order_relaxed);
}

void rk__buffers_reset(void) {
    rk__lock_acquire(&buffers.lock);
    buffers.threads = 0;
    rk__lock_release(&buffers.lock);
}

static void discard(rk__event_buffer *buffer) {
    (void)buffer;
}

void rk__buffers_free(void) {
    rk__lock_acquire(&buffers.lock);
    retire(&buffers.common);
    rk__lock_release(&buffers.lock);
    (void)rk__buffers_drain(discard, false);

    rk__lock_acquire(&buffers.lock);
    rk__list spares = buffers.spares;
    buffers.spares = (rk__list){0};
    buffers.spare_count = 0;
    rk__lock_release(&buffers.lock);
    while (spares.first)
        rk__os_unmap(buffer_at(rk__list_pop(&spares)), sizeof(rk__event_buffer));
}
