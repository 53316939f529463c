/* pages.h: memory from the system, in pages of 32 KiB cut from aligned segments of 2 MiB.
 *
 * Freed pages are kept warm, since a first touch costs far more than anything else that the
 * allocator does, and go back to the system once they have lain unused for a while.
 */
#ifndef RK_MEMORY_PAGES_H
#define RK_MEMORY_PAGES_H

#include "platform/list.h"

#define RK_PAGE_SHIFT 15
#define RK_PAGE ((size_t)1 << RK_PAGE_SHIFT)
#define RK_SEGMENT_PAGES 64
#define RK_SEGMENT (RK_PAGE * RK_SEGMENT_PAGES)

/* What the pool knows of a page that it has cut into objects, or that starts a run. */
typedef struct {
    rk__node node;
    void *free;
    uint16_t used, carved;
    uint8_t shard; /* where its objects go back to */
} rk__page;

/* The header of a segment, at the start of its page 0. A segment larger than RK_SEGMENT holds a
 * single object, at page 1. */
typedef struct {
    uint8_t shifts[RK_SEGMENT_PAGES]; /* for each page, the log2 of its objects' alignment */
    rk__node node;
    rk__list *list;       /* the list that the segment is on, or null */
    uint64_t free, dirty; /* a bit for each page: not in use; backed by memory */
    uint64_t last_freed;  /* the epoch in which a page last came back */
    size_t size;
    bool stocked; /* rk__pages_stock made it, and no page has been taken yet */
    rk__page pages[RK_SEGMENT_PAGES];
} rk__segment;

static inline rk__segment *rk__segment_of(const void *pointer) {
    return (rk__segment *)((uintptr_t)pointer & ~(RK_SEGMENT - 1));
}

static inline size_t rk__page_index(const void *pointer) {
    return (uintptr_t)pointer >> RK_PAGE_SHIFT & (RK_SEGMENT_PAGES - 1);
}

static inline rk__page *rk__page_of(const void *pointer) {
    return &rk__segment_of(pointer)->pages[rk__page_index(pointer)];
}

static inline size_t rk__pages_for(size_t size) {
    return (size - 1) / RK_PAGE + 1;
}

/* The start of the allocation that `pointer` lies in. The allocation must have a size that is a
 * power of two, or be of whole pages with `pointer` in the first. */
static inline void *rk__allocation_of(const void *pointer) {
    unsigned shift = rk__segment_of(pointer)->shifts[rk__page_index(pointer)];
    return (void *)((uintptr_t)pointer >> shift << shift);
}

/* Whole pages for `size` bytes, or null. Any thread may allocate, and any may free. */
void *rk__pages_alloc(size_t size);
void rk__pages_free(void *start, size_t size);

/* Sets the function that is called, on any thread and perhaps under a lock, when rk__pages_stock
 * has work to do. No other thread may be allocating. */
void rk__pages_on_shortage(void (*notify)(void));

/* Maps and touches one segment ahead of need, which can take milliseconds. False if enough are
 * ready, or if memory has run out. One thread at a time may call. */
bool rk__pages_stock(void);

/* Starts an epoch. Pages that stay free for a whole epoch are due to be trimmed. */
void rk__pages_age(void);

bool rk__pages_any_warm(void);

/* Gives every warm page back to the system now. */
void rk__pages_purge(void);

/* Gives one segment's worth of due pages back to the system. False if none were due. */
bool rk__pages_trim(void);

/* The bytes of the pages in use. */
size_t rk__pages_in_use(void);

#endif
