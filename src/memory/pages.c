/* pages.c: segments, and runs of pages in them.
 *
 * Invariant: a segment with a free page that is dirty is on `warm`, one with only clean free pages
 * is on `cold`, and a full one is on no list. `warm` and `oversized` are newest first.
 *
 * The first touch of a huge page zeroes 2 MiB, which can take milliseconds. So a thread that needs
 * a segment at once gets small pages, and huge ones come only from a stock that another thread
 * touches.
 */
#include "memory/pages.h"

#include "platform/lock.h"
#include "platform/sanitizer.h"

#define ALL_PAGES (~(uint64_t)1) /* page 0 is the header */

enum {
    SEARCH_DEPTH = 16,  /* segments of one list that are tried */
    SMALL_SEGMENTS = 4, /* a program with no more than these gets no stock, and no huge pages */
    STOCK_SEGMENTS = 4,
    HUGE_OBJECT_SEGMENTS = 8 /* filling an object this large takes far longer than a fault */
};

static struct {
    RK_SPIN_LOCK(RK_RANK_PAGES) lock;
    rk__list warm, cold;
    rk__list oversized; /* freed segments of a single object each */
    uint64_t epoch;
    size_t segments, in_use;
    size_t stock;  /* segments that are `stocked` */
    bool is_short; /* a segment has been needed since the stock was last full */
    void (*notify)(void);
} pages;

static rk__segment *segment_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__segment, node) : NULL;
}

static void move_to(rk__segment *segment, rk__list *list) {
    if (segment->list)
        rk__list_remove(segment->list, &segment->node);
    segment->list = list;
    if (list)
        rk__list_insert(list, NULL, &segment->node);
}

static rk__list *list_for(const rk__segment *segment) {
    if (segment->free & segment->dirty)
        return &pages.warm;
    return segment->free ? &pages.cold : NULL;
}

static uint64_t run_mask(size_t first, size_t count) {
    return (((uint64_t)1 << count) - 1) << first;
}

/* The bits at which `count` set bits in a row begin. */
static uint64_t run_starts(uint64_t bits, size_t count) {
    for (size_t have = 1, step; have < count; have += step) {
        step = rk__min(have, count - have);
        bits &= bits >> step;
    }
    return bits;
}

static void *take_run(rk__segment *segment, size_t count) {
    uint64_t starts = run_starts(segment->free & segment->dirty, count);
    if (!starts)
        starts = run_starts(segment->free, count);
    if (!starts)
        return NULL;
    size_t first = (size_t)__builtin_ctzll(starts);
    if (segment->stocked) {
        segment->stocked = false;
        pages.stock--;
        pages.is_short = true;
    }
    segment->free &= ~run_mask(first, count);
    segment->dirty |= run_mask(first, count);
    segment->shifts[first] = RK_PAGE_SHIFT;
    if (segment->list != list_for(segment))
        move_to(segment, list_for(segment));
    pages.in_use += count * RK_PAGE;
    return (char *)segment + first * RK_PAGE;
}

static void *search(const rk__list *list, size_t count) {
    rk__node *node = list->first;
    for (int tried = 0; node && tried < SEARCH_DEPTH; tried++, node = node->next) {
        void *start = take_run(segment_at(node), count);
        if (start)
            return start;
    }
    return NULL;
}

static void unmap_segment(rk__segment *segment) {
    size_t size = segment->size;
    RK_ALLOW(segment, size);
    rk__os_unmap(segment, size);
}

static rk__segment *map_segment(size_t size, bool huge) {
    rk__segment *segment = rk__os_map(size, RK_SEGMENT);
    if (!segment) { /* what we keep warm may be what is in the way */
        rk__pages_purge();
        segment = rk__os_map(size, RK_SEGMENT);
    }
    if (!segment)
        return NULL;
    rk__os_use_huge_pages(segment, size, huge);
    segment->size = size;
    return segment;
}

static void *alloc_oversized(size_t size) {
    size_t needed = rk__round_up(RK_PAGE + size, 2 * RK_PAGE);
    rk__segment *segment = NULL, *misfit = NULL;
    rk__lock_acquire(&pages.lock);
    rk__node *node = pages.oversized.first;
    for (int tried = 0; node && !segment && tried < SEARCH_DEPTH; tried++, node = node->next)
        if (segment_at(node)->size >= needed && segment_at(node)->size / 2 <= needed)
            segment = segment_at(node);
    if (!segment) /* drop one for each that is mapped, or a growing array would leave a trail */
        misfit = segment_at(pages.oversized.last);
    if (segment || misfit)
        move_to(segment ? segment : misfit, NULL);
    rk__lock_release(&pages.lock);

    if (misfit)
        unmap_segment(misfit);
    if (!segment && !(segment = map_segment(needed, needed >= HUGE_OBJECT_SEGMENTS * RK_SEGMENT)))
        return NULL;
    segment->shifts[1] = RK_PAGE_SHIFT;
    rk__lock_acquire(&pages.lock);
    pages.in_use += segment->size;
    rk__lock_release(&pages.lock);
    return (char *)segment + RK_PAGE;
}

void *rk__pages_alloc(size_t size) {
    size_t count = rk__pages_for(size);
    if (count >= RK_SEGMENT_PAGES)
        return size <= SIZE_MAX / 4 ? alloc_oversized(size) : NULL;

    rk__lock_acquire(&pages.lock);
    bool was_short = pages.is_short;
    void *start = search(&pages.warm, count);
    if (!start)
        start = search(&pages.cold, count);
    pages.is_short |= !start && pages.segments >= SMALL_SEGMENTS;
    bool became_short = pages.is_short && !was_short;
    rk__lock_release(&pages.lock);
    if (became_short && pages.notify)
        pages.notify();
    if (start)
        return start;

    rk__segment *segment = map_segment(RK_SEGMENT, false);
    if (!segment)
        return NULL;
    segment->free = ALL_PAGES;
    rk__lock_acquire(&pages.lock);
    pages.segments++;
    start = take_run(segment, count);
    rk__lock_release(&pages.lock);
    return start;
}

void rk__pages_free(void *start, size_t size) {
    rk__segment *segment = rk__segment_of(start);
    size_t count = rk__pages_for(size);
    rk__lock_acquire(&pages.lock);
    segment->last_freed = pages.epoch;
    if (count >= RK_SEGMENT_PAGES) {
        pages.in_use -= segment->size;
        move_to(segment, &pages.oversized);
    } else {
        RK_REQUIRE(!(segment->free & run_mask(rk__page_index(start), count)));
        pages.in_use -= count * RK_PAGE;
        segment->free |= run_mask(rk__page_index(start), count);
        move_to(segment, &pages.warm);
    }
    rk__lock_release(&pages.lock);
}

void rk__pages_on_shortage(void (*notify)(void)) {
    pages.notify = notify;
    pages.is_short = false;
}

bool rk__pages_stock(void) {
    rk__lock_acquire(&pages.lock);
    bool wanted = pages.is_short && pages.stock < STOCK_SEGMENTS;
    pages.is_short = wanted;
    rk__lock_release(&pages.lock);
    rk__segment *segment = wanted ? rk__os_map(RK_SEGMENT, RK_SEGMENT) : NULL;
    if (!segment)
        return false;
    rk__os_use_huge_pages(segment, RK_SEGMENT, true);
    for (size_t at = 0; at < RK_SEGMENT; at += rk__os_page_size())
        ((volatile char *)segment)[at] = 0;
    *segment = (rk__segment){.list = &pages.warm,
                             .free = ALL_PAGES,
                             .dirty = ALL_PAGES,
                             .size = RK_SEGMENT,
                             .stocked = true};
    rk__lock_acquire(&pages.lock);
    segment->last_freed = pages.epoch;
    rk__list_append(&pages.warm, &segment->node); /* last, so that freed pages are used first */
    pages.segments++;
    pages.stock++;
    rk__lock_release(&pages.lock);
    return true;
}

void rk__pages_age(void) {
    rk__lock_acquire(&pages.lock);
    pages.epoch++;
    rk__lock_release(&pages.lock);
}

void rk__pages_purge(void) {
    rk__pages_age();
    rk__pages_age();
    while (rk__pages_trim()) {
    }
}

bool rk__pages_any_warm(void) {
    rk__lock_acquire(&pages.lock);
    bool any = pages.warm.first || pages.oversized.first;
    rk__lock_release(&pages.lock);
    return any;
}

static rk__segment *oldest_if_due(const rk__list *list) {
    rk__segment *segment = segment_at(list->last);
    return segment && segment->last_freed + 2 <= pages.epoch ? segment : NULL;
}

static void discard_pages(rk__segment *segment, uint64_t mask) {
    rk__os_use_huge_pages(segment, RK_SEGMENT, false);
    while (mask) {
        size_t first = (size_t)__builtin_ctzll(mask);
        size_t count = (size_t)__builtin_ctzll(~(mask >> first));
        rk__os_discard((char *)segment + first * RK_PAGE, count * RK_PAGE);
        mask &= ~run_mask(first, count);
    }
}

bool rk__pages_trim(void) {
    rk__lock_acquire(&pages.lock);
    rk__segment *segment = oldest_if_due(&pages.oversized);
    bool whole = segment != NULL;
    if (!segment)
        segment = oldest_if_due(&pages.warm);
    if (!segment) {
        rk__lock_release(&pages.lock);
        return false;
    }
    if (segment->free == ALL_PAGES) {
        whole = true;
        pages.segments--;
        pages.stock -= segment->stocked;
    }
    /* The pages count as taken while the lock is not held. */
    uint64_t taken = segment->free;
    segment->free = 0;
    move_to(segment, NULL);
    rk__lock_release(&pages.lock);
    if (whole) {
        unmap_segment(segment);
        return true;
    }

    discard_pages(segment, taken);
    rk__lock_acquire(&pages.lock);
    segment->free |= taken;
    segment->dirty &= ~taken;
    move_to(segment, list_for(segment));
    rk__lock_release(&pages.lock);
    return true;
}

size_t rk__pages_in_use(void) {
    rk__lock_acquire(&pages.lock);
    size_t bytes = pages.in_use;
    rk__lock_release(&pages.lock);
    return bytes;
}
