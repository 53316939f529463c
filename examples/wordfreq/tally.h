/* tally.h: a count for each word. It is an ordinary hash table, since a process is ordinary C and
 * may keep whatever it likes to itself. */
#ifndef WORDFREQ_TALLY_H
#define WORDFREQ_TALLY_H

#include <rookery.h>

typedef struct entry {
    struct entry *next; /* in the same bucket */
    uint64_t count;
    size_t length;
    uint8_t word[]; /* ends in a NUL */
} entry;

/* Zeroed, it is empty. */
typedef struct {
    entry **entries, **buckets; /* each has room for `capacity` */
    size_t size, capacity;
    size_t bytes; /* what the entries take */
    uint64_t seed;
} tally;

/* Ends `self` with `no_memory` if there is no room for a new word. */
void tally_add(rk_proc *self, tally *t, const uint8_t *word, size_t length, uint64_t count);

/* Orders the entries by falling count, and then bytewise. */
void tally_sort(tally *t);

/* Frees what a tally holds, and leaves it empty. It has the type that RK_DEFER takes. */
void tally_clear(rk_proc *self, void *t);

#endif
