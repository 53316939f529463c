#include "tally.h"

#include <stdlib.h>
#include <string.h>

static entry **bucket_of(const tally *t, const uint8_t *word, size_t length) {
    uint64_t hash = t->seed;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ word[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return &t->buckets[hash & (t->capacity - 1)];
}

static void add_to_bucket(tally *t, entry *e) {
    entry **bucket = bucket_of(t, e->word, e->length);
    e->next = *bucket;
    *bucket = e;
}

static void *must_have(rk_proc *self, void *memory) {
    if (!memory)
        rk_exit(self, rk_make(self, "no_memory"));
    return memory;
}

static void grow(rk_proc *self, tally *t) {
    size_t capacity = t->capacity ? 2 * t->capacity : 1024;
    t->entries = must_have(self, reallocarray(t->entries, capacity, sizeof(entry *)));
    entry **buckets = must_have(self, calloc(capacity, sizeof(entry *)));
    free(t->buckets);
    t->buckets = buckets;
    t->capacity = capacity;
    t->seed = (uint64_t)rk_now(); /* so that no file can be written to collide */
    for (size_t i = 0; i < t->size; i++)
        add_to_bucket(t, t->entries[i]);
}

void tally_add(rk_proc *self, tally *t, const uint8_t *word, size_t length, uint64_t count) {
    if (t->size == t->capacity)
        grow(self, t);
    entry *e = *bucket_of(t, word, length);
    while (e && (e->length != length || memcmp(e->word, word, length) != 0))
        e = e->next;
    if (!e) {
        e = must_have(self, calloc(1, sizeof *e + length + 1));
        e->length = length;
        memcpy(e->word, word, length);
        add_to_bucket(t, e);
        t->entries[t->size++] = e;
        t->bytes += sizeof *e + length;
    }
    e->count += count;
}

static int commonest_first(const void *left, const void *right) {
    const entry *a = *(entry *const *)left, *b = *(entry *const *)right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp((const char *)a->word, (const char *)b->word);
}

void tally_sort(tally *t) {
    if (t->size > 0)
        qsort(t->entries, t->size, sizeof(entry *), commonest_first);
}

void tally_clear(rk_proc *self, void *t) {
    tally *cleared = t;
    for (size_t i = 0; i < cleared->size; i++)
        free(cleared->entries[i]);
    free(cleared->entries);
    free(cleared->buckets);
    *cleared = (tally){0};
}
