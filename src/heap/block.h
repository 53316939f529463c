/* block.h: the pieces that heaps are made of.
 *
 * A block is a power of two in size, up to a page, so that the allocator can find it from any
 * pointer into it. Its objects lie end to end, and can be walked from its start. An object of over
 * RK_LARGE_WORDS has a block to itself, and never moves.
 */
#ifndef RK_HEAP_BLOCK_H
#define RK_HEAP_BLOCK_H

#include "heap/alloc.h"
#include "memory/pages.h"
#include "memory/pool.h"
#include "platform/sanitizer.h"

#define RK_BLOCK_MIN ((size_t)64)
#define RK_BLOCK_FIRST ((size_t)256)
#define RK_BLOCK_MAX RK_PAGE

enum {
    RK_AGE_EDEN,     /* allocated since the last collection */
    RK_AGE_SURVIVOR, /* survived one; with eden, the young generation */
    RK_AGE_MIDDLE,   /* promoted in a large heap, and not yet seen by a cycle */
    RK_AGE_OLD
};

typedef struct rk__block {
    union {
        struct rk__block *next;
        struct rk__marks *marks; /* while `in_cycle`, when the marks hold the link */
    };
    uint32_t used; /* words; out of date while the block is being filled */
    uint8_t shift; /* the log2 of its size; zero for the block of a large object */
    uint8_t age;
    bool condemned;    /* the running copying collection frees what it does not reach here */
    bool pinned : 1;   /* the running copying collection leaves an object here */
    bool in_cycle : 1; /* the running cycle has given the block its marks */
    bool is_plain : 1; /* the running cycle has copied only objects without pointers to here */
    rk__word words[];
} rk__block;

static inline void rk__block_push(rk__block **chain, rk__block *block) {
    block->next = *chain;
    *chain = block;
}

/* Null if the chain is empty. */
static inline rk__block *rk__block_pop(rk__block **chain) {
    rk__block *block = *chain;
    if (block)
        *chain = block->next;
    return block;
}

static inline rk__block *rk__block_of(const rk__word *object) {
    return rk__allocation_of(object);
}

static inline bool rk__block_is_large(const rk__block *block) {
    return block->shift == 0;
}

/* The size of the smallest block that holds `words`. */
static inline size_t rk__block_size_for(size_t words) {
    size_t size = sizeof(rk__block) + words * sizeof(rk__word);
    return size > RK_BLOCK_MAX ? size : (size_t)1 << rk__log2_ceil(rk__max(size, RK_BLOCK_MIN));
}

/* A large object is followed by one word, with which the collector queues it. */
static inline size_t rk__block_size(const rk__block *block) {
    return rk__block_is_large(block) ? rk__block_size_for(block->used + (size_t)1)
                                     : (size_t)1 << block->shift;
}

static inline rk__word *rk__block_end(rk__block *block) {
    return block->words + block->used;
}

static inline rk__word *rk__block_limit(rk__block *block) {
    return (rk__word *)((char *)block + rk__block_size(block));
}

/* A block for an allocation of `words`, of the size `wanted` or as near to it as can be. The
 * block is empty, unless it is a large object's. Null if memory has run out. */
rk__block *rk__block_new(size_t words, size_t wanted, unsigned age);

static inline void rk__block_free(rk__block *block) {
    rk__pool_free(block, rk__block_size(block));
}

void rk__blocks_free(rk__block *chain);

/* Turns dead words into one object that is never pinned. */
static inline void rk__fill(rk__word *from, const rk__word *to) {
    rk__poison(from, (size_t)(to - from) * sizeof *from);
    *from = rk__header(RK_BOX_FILLER, (size_t)(to - from) - 1, 0);
}

/* A set of blocks that may claim too many, in `length` words: a power of two. It spares a
 * collection the cache misses of reading the header of every block that an object points into. */
static RK_ALWAYS_INLINE void rk__page_filter_add(uint64_t *filter, size_t length,
                                                 const rk__block *block) {
    size_t page = (uintptr_t)block >> RK_PAGE_SHIFT;
    filter[page / 64 % length] |= (uint64_t)1 << page % 64;
}

static RK_ALWAYS_INLINE bool rk__page_filter_has(const uint64_t *filter, size_t length,
                                                 rk__word pointer) {
    size_t page = pointer >> RK_PAGE_SHIFT;
    return filter[page / 64 % length] >> page % 64 & 1;
}

/* A chain of blocks that objects are copied into, and a cursor that follows them (Cheney, 1970).
 * Zeroed, with an age, it is empty. */
typedef struct {
    rk__word *top, *limit;
    rk__word *scan;
    rk__block *scan_block, *first, *last;
    size_t size;      /* of the blocks added */
    size_t next_size; /* of the next block, which doubles each time */
    size_t filled;    /* words, in blocks that have been left */
    unsigned age;
} rk__space;

rk__word *rk__space_grow(rk__space *space, size_t words);

static RK_ALWAYS_INLINE rk__word *rk__space_alloc(rk__space *space, size_t words) {
    rk__word *object = space->top;
    if (RK_UNLIKELY(words * sizeof(rk__word) > (uintptr_t)space->limit - (uintptr_t)object))
        return rk__space_grow(space, words);
    space->top = object + words;
    return object;
}

/* Makes an empty space go on from the end of `block`. */
void rk__space_resume(rk__space *space, rk__block *block);

/* Brings `used` and `filled` up to date. */
void rk__space_seal(rk__space *space);

/* Takes the next run of objects that has not been scanned. False if there is none. */
static inline bool rk__space_unscanned(rk__space *space, rk__word **from, rk__word **to) {
    for (rk__block *block = space->scan_block; block; block = space->scan_block) {
        *from = space->scan;
        *to = block == space->last ? space->top : rk__block_end(block);
        if (*from < *to) {
            space->scan = *to;
            return true;
        }
        if (block == space->last)
            break;
        space->scan_block = block->next;
        space->scan = block->next->words;
    }
    return false;
}

/* While objects are being copied, each one's first word says where its copy is. */
static inline rk__word rk__forward_to(const rk__word *copy) {
    return (rk__word)copy << 8 | RK_BOX_FORWARD;
}

static inline bool rk__is_forward(rk__word first) {
    return (uint8_t)first == RK_BOX_FORWARD;
}

static inline rk__word *rk__forwarded(rk__word first) {
    return (rk__word *)(first >> 8);
}

/* Whether an object of `count` fields is a row: long enough to repay a look at all its fields
 * together, and short enough for that to be one step of a slice. */
static RK_ALWAYS_INLINE bool rk__is_row(size_t count) {
    return count >= 8 && count <= 64;
}

/* Whether the `count` fields at `fields` are all immediates. `count` is at least four. */
static RK_ALWAYS_INLINE bool rk__all_immediate(const rk__word *fields, size_t count) {
    const rk__word *last = fields + count - 4;
    for (; fields < last; fields += 4)
        if (!(fields[0] & fields[1] & fields[2] & fields[3] & 1))
            return false;
    return last[0] & last[1] & last[2] & last[3] & 1;
}

/* Whether a boxed object of terms is a row that holds only immediates, as the
 * leaves of a map often do. A scan steps over it, as over a raw object. */
static RK_ALWAYS_INLINE bool rk__is_plain_row(const rk__word *object) {
    size_t count = rk__header_size(*object);
    return rk__is_row(count) && rk__all_immediate(object + 1, count);
}

/* Most objects are a few words, for which a call of memcpy costs more than the copy. */
static RK_ALWAYS_INLINE void rk__copy_words(rk__word *to, const rk__word *from, size_t count) {
    if (RK_LIKELY(count - 2 <= 2)) {
        __builtin_memcpy(to, from, 2 * sizeof *to);
        __builtin_memcpy(to + count - 2, from + count - 2, 2 * sizeof *to);
    } else {
        __asm__("" : "+r"(count)); /* given a bound, GCC would use the far slower `rep movsq` */
        __builtin_memcpy(to, from, count * sizeof *to);
    }
}

#endif
