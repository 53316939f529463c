/* hashed.c: changing a hashed index, and resizing it.
 *
 * An insertion takes effect with the store of the row's pointer, which comes last, and a removal
 * with the store of null, which comes first. To resize, a writer freezes a segment or two, copies
 * their pointers to new ones, publishes those, and only then thaws them.
 */
#include "table/index/hashed.h"

#include "memory/pool.h"

#include <string.h>

#define ONE_OVERFLOW ((uint64_t)1 << RK_OVERFLOW_SHIFT)
#define SEGMENT_SLOTS (RK_MOST_BUCKETS * RK_BUCKET_ROWS)

typedef rk__hash_segment segment;
typedef rk__hash_directory directory;

/* Segments */

/* A power of two, to which the pool aligns the segment. */
static size_t segment_size(size_t bucket_count) {
    return sizeof(segment) + bucket_count * sizeof(rk__bucket);
}

/* Past five and a half rows in a bucket, searches grow long. */
static size_t capacity_of(size_t bucket_count) {
    return bucket_count * 11 / 2;
}

static size_t count_of(segment *s) {
    return atomic_load_explicit(&s->count, memory_order_relaxed);
}

static uint64_t span_of(const segment *s) {
    return RK_HASH_END >> s->depth;
}

static segment *segment_of(rk__hashed *hashed, uint64_t hash) {
    return rk__segment_in(rk__segment_word(hashed, hash));
}

/* A frozen segment with no rows. Null if memory has run out. */
static segment *new_segment(size_t bucket_count, unsigned depth) {
    segment *made = rk__pool_zalloc(segment_size(bucket_count));
    if (made) {
        made->is_frozen = true;
        made->depth = (uint8_t)depth;
        made->bucket_count = (uint8_t)bucket_count;
    }
    return made;
}

static void free_segment(void *s) {
    if (s)
        rk__pool_free(s, segment_size(((segment *)s)->bucket_count));
}

static void set_frozen(segment *s, bool is_frozen) {
    rk__lock_acquire(&s->lock);
    s->is_frozen = is_frozen;
    rk__lock_release(&s->lock);
}

/* Only the holder of a segment's lock writes its tags. Release is enough for them, since the
 * sequentially consistent store of a row's pointer is what makes a change count. */
static uint64_t own_tags(rk__bucket *bucket) {
    return atomic_load_explicit(&bucket->tags, memory_order_relaxed);
}

static void set_tags(rk__bucket *bucket, uint64_t tags) {
    atomic_store_explicit(&bucket->tags, tags, memory_order_release);
}

/* A count of overflows that has reached its limit stays there. */
static void count_overflow(rk__bucket *bucket, uint64_t change) {
    if (own_tags(bucket) >> RK_OVERFLOW_SHIFT != UINT8_MAX)
        set_tags(bucket, own_tags(bucket) + change);
}

static rk__bucket *next_bucket(segment *s, rk__bucket *bucket) {
    return bucket + 1 == s->buckets + s->bucket_count ? s->buckets : bucket + 1;
}

static rk__bucket *home_of(segment *s, uint64_t hash) {
    return &s->buckets[rk__home_bucket(hash, s->bucket_count)];
}

/* Makes a place for one more row, in a segment that has room, and returns where its pointer goes.
 */
static _Atomic(rk__row *) *claim_slot(segment *s, uint64_t hash) {
    atomic_store_explicit(&s->count, (uint32_t)count_of(s) + 1, memory_order_relaxed);
    for (rk__bucket *bucket = home_of(s, hash);; bucket = next_bucket(s, bucket)) {
        uint64_t vacant = ~own_tags(bucket) & 0x0080808080808080;
        if (vacant) {
            unsigned slot = (unsigned)__builtin_ctzll(vacant) / 8;
            set_tags(bucket, own_tags(bucket) | rk__hash_tag(hash) << 8 * slot);
            return &bucket->rows[slot];
        }
        count_overflow(bucket, ONE_OVERFLOW);
    }
}

/* The bucket that holds `row`, in a locked segment, or null. */
static rk__bucket *locate(segment *s, const rk__row *row, unsigned *slot) {
    rk__bucket *bucket = home_of(s, row->hash);
    for (size_t left = s->bucket_count; left > 0; left--, bucket = next_bucket(s, bucket)) {
        uint64_t tags = own_tags(bucket);
        for (uint64_t hits = rk__tags_matching(tags, rk__hash_tag(row->hash)); hits;
             hits &= hits - 1)
            if (atomic_load(&bucket->rows[ *slot = (unsigned)__builtin_ctzll(hits) / 8]) == row)
                return bucket;
        if (tags < ONE_OVERFLOW)
            break;
    }
    return NULL;
}

static void vacate(segment *s, rk__bucket *holder, unsigned slot, uint64_t hash) {
    atomic_store_explicit(&s->count, (uint32_t)count_of(s) - 1, memory_order_relaxed);
    set_tags(holder, own_tags(holder) & ~((uint64_t)UINT8_MAX << 8 * slot));
    for (rk__bucket *bucket = home_of(s, hash); bucket != holder; bucket = next_bucket(s, bucket))
        count_overflow(bucket, -ONE_OVERFLOW);
}

/* Stores all the rows of a segment, and starts to fetch them. Returns how many. */
static size_t gather(segment *s, rk__row *rows[SEGMENT_SLOTS]) {
    size_t count = 0;
    for (size_t i = 0; i < s->bucket_count; i++) {
        for (size_t slot = 0; slot < RK_BUCKET_ROWS; slot++) {
            rk__row *row = rows[count] = atomic_load(&s->buckets[i].rows[slot]);
            count += row != NULL;
        }
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(rows[i]);
    return count;
}

/* The directory */

static size_t directory_size(unsigned depth) {
    return sizeof(directory) + (sizeof(uintptr_t) << depth);
}

static void free_directory(void *d) {
    rk__pool_free(d, directory_size(((directory *)d)->depth));
}

/* Doubles or halves the directory. False if memory has run out. */
static bool set_depth(rk__hashed *hashed, rk__reader *reader, unsigned depth) {
    directory *old = atomic_load(&hashed->directory);
    directory *fresh = rk__garbage_reserve(reader) ? rk__pool_alloc(directory_size(depth)) : NULL;
    if (!fresh)
        return false;
    fresh->depth = depth;
    for (size_t i = 0; i < (size_t)1 << depth; i++)
        atomic_init(&fresh->segments[i],
                    atomic_load(&old->segments[depth > old->depth ? i / 2 : i * 2]));
    atomic_store(&hashed->directory, fresh);
    rk__garbage_retire(reader, &(rk__garbage){old, free_directory}, 1, directory_size(old->depth));
    return true;
}

/* Points the directory at `s`, which is the segment for `hash`. */
static void publish(rk__hashed *hashed, segment *s, uint64_t hash) {
    directory *d = atomic_load(&hashed->directory);
    size_t count = (size_t)1 << (d->depth - s->depth);
    size_t first = hash >> (RK_ROW_HASH_BITS - d->depth) & ~(count - 1);
    for (size_t i = first; i < first + count; i++)
        atomic_store(&d->segments[i], (uintptr_t)s + s->bucket_count);
    hashed->at_depth[s->depth]++;
}

/* Resizing. The caller of each function here holds `resizing`. */

/* The rows of a frozen segment go to `to[1]` if their hashes have `bit`, and else to `to[0]`. */
static RK_NOINLINE void move_rows(segment *from, segment *const to[2], uint64_t bit) {
    rk__row *rows[SEGMENT_SLOTS];
    for (size_t i = 0, count = gather(from, rows); i < count; i++) {
        uint64_t hash = rows[i]->hash;
        /* Relaxed: publishing the segment publishes its slots. */
        atomic_store_explicit(claim_slot(to[(hash & bit) != 0], hash), rows[i],
                              memory_order_relaxed);
    }
}

/* Replaces `olds`, the segment for `hash` and perhaps its sibling, with segments of `depth`: two if
 * that is deeper, and else one. False if memory has run out, or the rows are too many. */
static bool rebuild(rk__hashed *hashed, rk__reader *reader, uint64_t hash, segment *const *olds,
                    size_t old_count, unsigned depth, size_t bucket_count) {
    uint64_t bit = depth > olds[0]->depth ? RK_HASH_END >> depth : 0;
    segment *news[2] = {new_segment(bucket_count, depth),
                        bit ? new_segment(bucket_count, depth) : NULL};
    bool possible = news[0] && (news[1] || !bit) && rk__garbage_reserve(reader);
    size_t rows = 0;
    for (size_t i = 0; i < old_count; i++) {
        set_frozen(olds[i], possible);
        rows += count_of(olds[i]);
    }
    if (!possible || rows > capacity_of(bucket_count)) {
        for (size_t i = 0; i < old_count; i++)
            set_frozen(olds[i], false);
        free_segment(news[0]);
        free_segment(news[1]);
        return false;
    }
    rk__garbage garbage[2];
    for (size_t i = 0; i < old_count; i++) {
        move_rows(olds[i], news, bit);
        hashed->at_depth[olds[i]->depth]--;
        garbage[i] = (rk__garbage){olds[i], free_segment};
    }
    publish(hashed, news[0], hash & ~bit);
    if (news[1]) {
        publish(hashed, news[1], hash | bit);
        set_frozen(news[1], false);
    }
    set_frozen(news[0], false);
    rk__garbage_retire(reader, garbage, old_count, old_count * segment_size(olds[0]->bucket_count));
    return true;
}

static bool grow(rk__hashed *hashed, rk__reader *reader, uint64_t hash, segment *full) {
    if (full->bucket_count < RK_MOST_BUCKETS)
        return rebuild(hashed, reader, hash, &full, 1, 0, 2U * full->bucket_count + 1);
    unsigned depth = full->depth + 1U;
    return depth <= RK_DEEPEST &&
           (depth <= atomic_load(&hashed->directory)->depth || set_depth(hashed, reader, depth)) &&
           rebuild(hashed, reader, hash, &full, 1, depth, RK_MOST_BUCKETS);
}

/* Whether the segment for `hash` should merge with its sibling, or if it has none, be halved. It
 * needs no lock, and stores the one or two segments. */
static bool is_sparse(rk__hashed *hashed, uint64_t hash, segment *pair[2]) {
    segment *s = pair[0] = segment_of(hashed, hash);
    size_t capacity = capacity_of(s->bucket_count);
    if (count_of(s) > capacity / 4)
        return false;
    if (s->depth == 0)
        return s->bucket_count > 1;
    pair[1] = segment_of(hashed, hash ^ span_of(s));
    return pair[1]->depth == s->depth && count_of(s) + count_of(pair[1]) <= capacity / 2;
}

/* Without memory for this the index stays as it is. */
static void shrink(rk__hashed *hashed, rk__reader *reader, uint64_t hash) {
    segment *pair[2];
    for (bool shrank = true; shrank && is_sparse(hashed, hash, pair);) {
        unsigned depth = pair[0]->depth;
        shrank = depth == 0 ? rebuild(hashed, reader, hash, pair, 1, 0, pair[0]->bucket_count / 2U)
                            : rebuild(hashed, reader, hash, pair, 2, depth - 1, RK_MOST_BUCKETS);
        depth = atomic_load(&hashed->directory)->depth;
        if (hashed->at_depth[depth] == 0)
            set_depth(hashed, reader, depth - 1);
    }
}

/* The operations */

rk__index *rk__hashed_new(void) {
    rk__hashed *hashed = rk__pool_zalloc(sizeof *hashed);
    segment *first = hashed ? new_segment(1, 0) : NULL;
    directory *d = first ? rk__pool_zalloc(directory_size(0)) : NULL;
    if (!d) {
        free_segment(first);
        if (hashed)
            rk__pool_free(hashed, sizeof *hashed);
        return NULL;
    }
    first->is_frozen = false;
    atomic_init(&hashed->directory, d);
    publish(hashed, first, 0);
    return &hashed->index;
}

/* Waits until a locked segment that is frozen has been replaced or thawed, and unlocks it. */
static rk__commit await_resizing(rk__hashed *hashed, segment *s) {
    rk__lock_release(&s->lock);
    rk__mutex_lock(&hashed->resizing);
    rk__mutex_unlock(&hashed->resizing);
    return RK_OVERTAKEN;
}

static RK_NOINLINE rk__commit make_room(rk__hashed *hashed, rk__reader *reader, uint64_t hash,
                                        segment *full) {
    rk__mutex_lock(&hashed->resizing);
    bool made = segment_of(hashed, hash) != full || grow(hashed, reader, hash, full);
    rk__mutex_unlock(&hashed->resizing);
    return made ? RK_OVERTAKEN : RK_OUT_OF_MEMORY;
}

rk__commit rk__hashed_insert(rk__index *index, rk__reader *reader, rk__row *row) {
    rk__hashed *hashed = (rk__hashed *)index;
    uint64_t hash = row->hash;
    uintptr_t word = rk__segment_word(hashed, hash);
    segment *s = rk__segment_in(word);
    uint64_t version = atomic_load(&s->version);
    if (rk__segment_find(word, rk__row_key(row), hash))
        return RK_OVERTAKEN;
    rk__lock_acquire(&s->lock);
    if (s->is_frozen)
        return await_resizing(hashed, s);
    bool unchanged = atomic_load(&s->version) == version;
    bool has_room = count_of(s) < capacity_of(s->bucket_count);
    if (unchanged && has_room) {
        /* The store of the row orders the first of these, and release the second. */
        atomic_store_explicit(&s->version, version + 1, memory_order_relaxed);
        atomic_store(claim_slot(s, hash), row);
        atomic_store_explicit(&s->version, version + 2, memory_order_release);
    }
    rk__lock_release(&s->lock);
    if (!has_room)
        return make_room(hashed, reader, hash, s);
    return unchanged ? RK_COMMITTED : RK_OVERTAKEN;
}

rk__commit rk__hashed_replace(rk__index *index, rk__reader *reader, rk__row *old, size_t weight,
                              rk__row *fresh) {
    rk__hashed *hashed = (rk__hashed *)index;
    uint64_t hash = old->hash;
    segment *s = segment_of(hashed, hash), *pair[2];
    if (!rk__garbage_reserve(reader))
        return RK_OUT_OF_MEMORY;
    rk__lock_acquire(&s->lock);
    if (s->is_frozen)
        return await_resizing(hashed, s);
    unsigned slot;
    rk__bucket *holder = locate(s, old, &slot);
    if (holder)
        atomic_store(&holder->rows[slot], fresh);
    if (holder && !fresh)
        vacate(s, holder, slot, hash);
    rk__lock_release(&s->lock);
    if (!holder)
        return RK_OVERTAKEN;
    rk__garbage_retire(reader, &(rk__garbage){old, rk__row_free}, 1, weight);
    if (!fresh && is_sparse(hashed, hash, pair)) {
        rk__mutex_lock(&hashed->resizing);
        shrink(hashed, reader, hash);
        rk__mutex_unlock(&hashed->resizing);
    }
    return RK_COMMITTED;
}

/* A key that is removed and inserted during `gather` could be met twice. Only then is the lock
 * needed. */
static size_t gather_distinct(segment *s, rk__row *rows[SEGMENT_SLOTS]) {
    uint64_t version = atomic_load(&s->version);
    size_t count = gather(s, rows);
    if (version % 2 == 0 && atomic_load(&s->version) == version)
        return count;
    rk__lock_acquire(&s->lock);
    count = gather(s, rows);
    rk__lock_release(&s->lock);
    return count;
}

size_t rk__hashed_scan(rk__index *index, uint64_t *position, rk__row *rows[RK_SCAN_ROWS]) {
    segment *s = segment_of((rk__hashed *)index, *position);
    rk__row *found[SEGMENT_SLOTS];
    size_t count = gather_distinct(s, found);
    uint64_t start = *position, width = span_of(s) - start % span_of(s);
    for (;; width /= 2) {
        size_t kept = 0, bytes = 0;
        for (size_t i = 0; i < count; i++) {
            if ((uint64_t)found[i]->hash - start < width) {
                bytes += rk__row_size(found[i]);
                found[kept++] = found[i];
            }
        }
        count = kept;
        if (count <= 1 || width == 1 || (count <= RK_SCAN_ROWS && bytes <= RK_SCAN_BYTES))
            break;
    }
    RK_REQUIRE(count <= RK_SCAN_ROWS); /* or that many keys share all the bits of a secret hash */
    memcpy(rows, found, count * sizeof(rk__row *));
    *position = start + width;
    return count;
}

bool rk__hashed_dismantle(rk__index *index) {
    rk__hashed *hashed = (rk__hashed *)index;
    directory *d = atomic_load(&hashed->directory);
    segment *s = rk__segment_in(atomic_load(&d->segments[hashed->dismantled]));
    rk__row *rows[SEGMENT_SLOTS];
    for (size_t i = 0, count = gather(s, rows); i < count; i++)
        rk__row_free(rows[i]);
    hashed->dismantled += (size_t)1 << (d->depth - s->depth);
    free_segment(s);
    if (hashed->dismantled < (size_t)1 << d->depth)
        return true;
    free_directory(d);
    rk__pool_free(hashed, sizeof *hashed);
    return false;
}
