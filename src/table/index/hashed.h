/* hashed.h: the index of a hashed table: a directory of segments, each of which is a small hash
 * table of its own.
 *
 * The top bits of a hash choose the segment, as in Fagin et al., "Extendible hashing" (1979). So
 * the index grows and shrinks a segment at a time, and the order of hashes, which a walk follows,
 * never changes. The low bits choose a bucket of one cache line, and a tag within that.
 *
 * Invariants: a row never moves within a segment. Each bucket counts the rows that lie beyond it
 * but belong in it or before it. A segment that has been replaced never changes again.
 */
#ifndef RK_TABLE_INDEX_HASHED_H
#define RK_TABLE_INDEX_HASHED_H

#include "table/index/index.h"

#define RK_HASH_END ((uint64_t)1 << RK_ROW_HASH_BITS)

enum {
    RK_BUCKET_ROWS = 7,
    RK_MOST_BUCKETS = 63,
    RK_OVERFLOW_SHIFT = 56,
    RK_TAG_BITS = 7,
    RK_HOME_BITS = 9,
    RK_DEEPEST = RK_ROW_HASH_BITS - RK_TAG_BITS - RK_HOME_BITS
};

typedef struct {
    /* A byte for each row, which is zero or has its top bit set; then the count of overflows. */
    _Atomic uint64_t tags;
    _Atomic(rk__row *) rows[RK_BUCKET_ROWS];
} rk__bucket;

/* A lookup reads only the buckets, so writers keep the first line to themselves. */
typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_TABLE_ROWS) lock; /* held for every change */
    _Atomic uint32_t count;   /* relaxed: without the lock it is a hint */
    _Atomic uint64_t version; /* goes up before and after each insertion */
    bool is_frozen;           /* it is being replaced, has been, or is not yet wholly published */
    uint8_t depth;            /* how many top bits its rows' hashes share */
    uint8_t bucket_count;
    _Alignas(RK_CACHE_LINE) rk__bucket buckets[];
} rk__hash_segment;

typedef struct {
    unsigned depth;
    _Atomic uintptr_t segments[]; /* each is an address plus that segment's `bucket_count` */
} rk__hash_directory;

typedef struct {
    rk__index index;
    _Atomic(rk__hash_directory *) directory;
    char apart[RK_CACHE_LINE];

    RK_MUTEX(RK_RANK_TABLE_RESIZING) resizing; /* guards the directory's entries, and the rest */
    uint32_t at_depth[RK_DEEPEST + 1];         /* how many segments there are of each depth */
    size_t dismantled;                         /* entries of the directory */
} rk__hashed;

static RK_ALWAYS_INLINE uintptr_t rk__segment_word(rk__hashed *hashed, uint64_t hash) {
    rk__hash_directory *directory = atomic_load(&hashed->directory);
    return atomic_load(&directory->segments[hash >> (RK_ROW_HASH_BITS - directory->depth)]);
}

static inline rk__hash_segment *rk__segment_in(uintptr_t word) {
    return (rk__hash_segment *)(word & ~(uintptr_t)RK_MOST_BUCKETS);
}

static inline size_t rk__home_bucket(uint64_t hash, size_t bucket_count) {
    return (hash >> RK_TAG_BITS & ((1 << RK_HOME_BITS) - 1)) * bucket_count >> RK_HOME_BITS;
}

static inline uint64_t rk__hash_tag(uint64_t hash) {
    return (uint8_t)hash | 0x80U;
}

/* The top bit of each of a bucket's bytes that is `tag`, and now and then of one above those. */
static inline uint64_t rk__tags_matching(uint64_t tags, uint64_t tag) {
    const uint64_t ones = 0x0001010101010101;
    uint64_t differences = tags ^ tag * ones;
    return (differences - ones) & ~differences & ones << 7;
}

static RK_ALWAYS_INLINE rk__row *rk__segment_find(uintptr_t word, rk_term key, uint64_t hash) {
    size_t count = word & RK_MOST_BUCKETS, at = rk__home_bucket(hash, count);
    for (size_t left = count; left > 0; left--, at = at + 1 == count ? 0 : at + 1) {
        rk__bucket *bucket = &rk__segment_in(word)->buckets[at];
        uint64_t tags = atomic_load(&bucket->tags);
        for (uint64_t hits = rk__tags_matching(tags, rk__hash_tag(hash)); hits; hits &= hits - 1) {
            rk__row *row = atomic_load(&bucket->rows[(unsigned)__builtin_ctzll(hits) / 8]);
            if (RK_LIKELY(row && rk__row_has_key(row, key, hash)))
                return row;
        }
        if (tags >> RK_OVERFLOW_SHIFT == 0)
            break;
    }
    return NULL;
}

/* Null if memory has run out. */
rk__index *rk__hashed_new(void);

static RK_ALWAYS_INLINE rk__row *rk__hashed_find(rk__index *index, rk_term key, uint64_t hash) {
    return rk__segment_find(rk__segment_word((rk__hashed *)index, hash), key, hash);
}

rk__commit rk__hashed_insert(rk__index *index, rk__reader *reader, rk__row *row);

/* `fresh` may be null. Retires `old`, which keeps `weight` bytes in use. */
rk__commit rk__hashed_replace(rk__index *index, rk__reader *reader, rk__row *old, size_t weight,
                              rk__row *fresh);

/* Stores the rows whose hashes are from `*position` up to some later one, to which it moves
 * `*position`; the last is RK_HASH_END. Returns how many, which may be none. */
size_t rk__hashed_scan(rk__index *index, uint64_t *position, rk__row *rows[RK_SCAN_ROWS]);

/* Frees a few hundred rows of an index that nobody can reach. False once it has freed the index. */
bool rk__hashed_dismantle(rk__index *index);

#endif
