/* runs.c: see runs.h. A run goes back to the shard that allocated it, which is the one that will
 * want another. */
#include "memory/runs.h"

#include "memory/pages.h"
#include "memory/shard.h"
#include "platform/lock.h"
#include "platform/sanitizer.h"

enum {
    KEPT_PAGES = 64 /* in each shard */
};

typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_DEPOT) lock;
    size_t pages;
    void *by_length[RK_SEGMENT_PAGES]; /* lists, linked through each run's first word */
} run_cache;

static run_cache caches[RK_SHARDS];

static void *take(run_cache *from, size_t length) {
    rk__lock_acquire(&from->lock);
    void **start = from->by_length[length];
    if (start) {
        from->by_length[length] = *start;
        from->pages -= length;
    }
    rk__lock_release(&from->lock);
    return start;
}

void *rk__run_alloc(size_t size) {
    size_t length = rk__pages_for(size);
    if (length >= RK_SEGMENT_PAGES)
        return rk__pages_alloc(size);
    unsigned shard = rk__shard();
    void *start = take(&caches[shard], length);
    if (!start && (start = rk__pages_alloc(size)))
        rk__page_of(start)->shard = (uint8_t)shard;
    return start;
}

static bool keep(run_cache *to, void **start, size_t length) {
    rk__lock_acquire(&to->lock);
    bool fits = to->pages + length <= KEPT_PAGES;
    if (fits) {
        RK_ALLOW(start, sizeof *start);
        *start = to->by_length[length];
        to->by_length[length] = start;
        to->pages += length;
    }
    rk__lock_release(&to->lock);
    return fits;
}

void rk__run_free(void *start, size_t size) {
    size_t length = rk__pages_for(size);
    if (length >= RK_SEGMENT_PAGES || !keep(&caches[rk__page_of(start)->shard], start, length))
        rk__pages_free(start, size);
}

void rk__runs_drain(void) {
    for (run_cache *cache = caches; cache < caches + rk__shards_used(); cache++)
        for (size_t length = 1; length < RK_SEGMENT_PAGES; length++)
            for (void *start; (start = take(cache, length));)
                rk__pages_free(start, length * RK_PAGE);
}
