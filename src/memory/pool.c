/* pool.c: objects by size class, in three tiers.
 *
 * A thread keeps up to two batches of each class, and touches no lock while they last. Each shard
 * has a depot of each class, and pages of its own. A spare batch goes to the depot of the shard
 * that its first object came from, which is what a stream of messages from one core to another
 * needs. Beyond that, objects return to their pages, and empty pages to pages.c. After Bonwick and
 * Adams, "Magazines and Vmem" (2001).
 */
#include "memory/pool.h"

#include "memory/pages.h"
#include "memory/runs.h"
#include "memory/shard.h"
#include "platform/lock.h"
#include "platform/sanitizer.h"

#include <stdlib.h>

enum {
    DEPOT_BATCHES = 32
};

typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_DEPOT) lock;
    uint32_t batch_count;
    rk__list partial; /* pages with an object to give */
    void *batches[DEPOT_BATCHES];
} depot;

static depot depots[RK_SHARDS][RK_SIZE_CLASSES];
static _Atomic long fault_countdown;

_Static_assert(RK_POOL_MAX == RK_PAGE, "the largest class is one page");

static size_t class_size(unsigned rank) {
    if (rank < 16)
        return ((size_t)rank + 1) * 16;
    return (size_t)(5 + (rank - 16) % 4) << (6 + (rank - 16) / 4);
}

static uint32_t batch_length(unsigned rank) {
    return (uint32_t)rk__max(4, rk__min(128, 16384 / class_size(rank)));
}

static depot *home_of(const void *object, unsigned rank) {
    return &depots[rk__page_of(object)->shard][rank];
}

static char *page_start(rk__page *page) {
    rk__segment *segment = rk__segment_of(page);
    return (char *)segment + (size_t)(page - segment->pages) * RK_PAGE;
}

static bool is_exhausted(const rk__page *page, size_t size) {
    return !page->free && (page->carved + 1U) * size > RK_PAGE;
}

/* Adds a page to a depot of the caller's shard, whose lock is held before and after. */
static bool add_page(depot *from, size_t size) {
    rk__lock_release(&from->lock);
    char *start = rk__pages_alloc(RK_PAGE);
    rk__lock_acquire(&from->lock);
    if (!start)
        return false;
    RK_ALLOW(start, RK_PAGE);
    rk__segment_of(start)->shifts[rk__page_index(start)] = (uint8_t)__builtin_ctzll(size);
    rk__page *page = rk__page_of(start);
    *page = (rk__page){.shard = (uint8_t)rk__shard()};
    rk__list_insert(&from->partial, NULL, &page->node);
    return true;
}

/* Links up to `wanted` objects from pages into `*list`, and returns how many. The lock is held. */
static uint32_t take_from_pages(depot *from, size_t size, uint32_t wanted, void **list) {
    uint32_t count = 0;
    for (; count < wanted && (from->partial.first || add_page(from, size)); count++) {
        rk__page *page = RK_CONTAINER_OF(from->partial.first, rk__page, node);
        void **object = page->free;
        if (object)
            page->free = *object;
        else
            object = (void **)(page_start(page) + page->carved++ * size);
        page->used++;
        if (is_exhausted(page, size))
            rk__list_remove(&from->partial, &page->node);
        *list = object;
        list = object;
    }
    *list = NULL;
    return count;
}

/* The lock of `to`, which has the page of `object`, is held. */
static void return_to_page(depot *to, void **object, size_t size) {
    rk__page *page = rk__page_of(object);
    if (is_exhausted(page, size))
        rk__list_insert(&to->partial, NULL, &page->node);
    *object = page->free;
    page->free = object;
    if (--page->used == 0) {
        rk__list_remove(&to->partial, &page->node);
        rk__pages_free(page_start(page), RK_PAGE);
    }
}

/* Each pass takes one lock, and leaves the objects of other shards for the next. */
static void return_to_pages(unsigned rank, void *list) {
    size_t size = class_size(rank);
    while (list) {
        depot *to = home_of(list, rank);
        void *others = NULL;
        rk__lock_acquire(&to->lock);
        for (void **object; (object = list);) {
            list = *object;
            if (home_of(object, rank) == to) {
                return_to_page(to, object, size);
            } else {
                *object = others;
                others = object;
            }
        }
        rk__lock_release(&to->lock);
        list = others;
    }
}

static void refill(rk__bin *bin, unsigned rank) {
    bin->room = 0;
    if (bin->spare) {
        bin->list = bin->spare;
        bin->spare = NULL;
        return;
    }
    depot *from = &depots[rk__shard()][rank];
    uint32_t length = batch_length(rank);
    rk__lock_acquire(&from->lock);
    if (from->batch_count > 0)
        bin->list = from->batches[--from->batch_count];
    else
        bin->room = length - take_from_pages(from, class_size(rank), length, &bin->list);
    rk__lock_release(&from->lock);
}

static void give_batch(unsigned rank, void *batch) {
    depot *to = home_of(batch, rank);
    rk__lock_acquire(&to->lock);
    bool kept = to->batch_count < DEPOT_BATCHES;
    if (kept)
        to->batches[to->batch_count++] = batch;
    rk__lock_release(&to->lock);
    if (!kept)
        return_to_pages(rank, batch);
}

static void *alloc_small(unsigned rank) {
    rk__thread *thread = rk__thread_self();
    void *object = NULL;
    if (!thread) {
        depot *from = &depots[rk__shard()][rank];
        rk__lock_acquire(&from->lock);
        take_from_pages(from, class_size(rank), 1, &object);
        rk__lock_release(&from->lock);
        return object;
    }
    rk__bin *bin = &thread->bins[rank];
    if (!bin->list)
        refill(bin, rank);
    if ((object = bin->list)) {
        bin->list = *(void **)object;
        bin->room++;
    }
    return object;
}

static void *alloc_any(size_t size) {
    return size > RK_POOL_MAX ? rk__run_alloc(size) : alloc_small(rk__size_class(size));
}

void *rk__pool_alloc_slow(size_t size) {
    RK_ASSERT(size > 0);
    if (rk__pool_injected_fault())
        return NULL;
    void *object = alloc_any(size);
    if (!object) { /* what the shards keep may be what is in the way */
        rk__pool_drain();
        object = alloc_any(size);
    }
    if (object)
        RK_ALLOW(object, size);
    return object;
}

void rk__pool_free_slow(void *object, size_t size) {
    RK_ALLOW(object, rk__max(size, sizeof(void *)));
    rk__poison(object, rk__min(size, RK_PAGE));
    if (size > RK_POOL_MAX) {
        RK_FORBID(object, size);
        rk__run_free(object, size);
        return;
    }
    unsigned rank = rk__size_class(size);
    RK_FORBID((void **)object + 1, class_size(rank) - sizeof(void *));
    rk__thread *thread = rk__thread_self();
    if (!thread) {
        *(void **)object = NULL;
        return_to_pages(rank, object);
        return;
    }
    rk__bin *bin = &thread->bins[rank];
    if (bin->room == 0) {
        if (bin->list) {
            if (bin->spare)
                give_batch(rank, bin->spare);
            bin->spare = bin->list;
            bin->list = NULL;
        }
        bin->room = batch_length(rank);
    }
    *(void **)object = bin->list;
    bin->list = object;
    bin->room--;
}

void *rk__pool_zalloc(size_t size) {
    void *object = rk__pool_alloc(size);
    return object ? memset(object, 0, size) : NULL;
}

void *rk__lasting_zalloc(size_t size) {
    return rk__pool_injected_fault() ? NULL : calloc(1, size);
}

void rk__pool_flush(rk__thread *thread) {
    for (unsigned rank = 0; rank < RK_SIZE_CLASSES; rank++) {
        return_to_pages(rank, thread->bins[rank].list);
        return_to_pages(rank, thread->bins[rank].spare);
        thread->bins[rank] = (rk__bin){0};
    }
}

static void drain(depot *from, unsigned rank) {
    void *batches[DEPOT_BATCHES];
    rk__lock_acquire(&from->lock);
    uint32_t count = from->batch_count;
    memcpy(batches, from->batches, count * sizeof(void *));
    from->batch_count = 0;
    rk__lock_release(&from->lock);
    while (count > 0)
        return_to_pages(rank, batches[--count]);
}

void rk__pool_drain(void) {
    for (unsigned shard = 0; shard < rk__shards_used(); shard++)
        for (unsigned rank = 0; rank < RK_SIZE_CLASSES; rank++)
            drain(&depots[shard][rank], rank);
    rk__runs_drain();
}

/* The countdown is relaxed throughout: it orders nothing. */
long rk__pool_fail_nth(long n) {
    long left = atomic_exchange_explicit(&fault_countdown, n, memory_order_relaxed);
    return left > 0 ? left : 0;
}

bool rk__pool_injected_fault(void) {
    return RK_CHECKED && atomic_load_explicit(&fault_countdown, memory_order_relaxed) > 0 &&
           atomic_fetch_sub_explicit(&fault_countdown, 1, memory_order_relaxed) == 1;
}
