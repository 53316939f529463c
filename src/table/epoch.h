/* epoch.h: reading with no lock, and freeing what readers may still hold.
 *
 * A thread touches an index and its rows only inside a *section*, which is part of one call of the
 * API: it never yields or runs a user's code there. It publishes the epoch in which it entered.
 * Whatever is unlinked is *retired* into a bag, and a bag is stamped with an epoch that then ends.
 * A bag is *ripe*, and can be freed, once no section is as old as its stamp. A thread outside a
 * section delays nothing, whatever it is doing.
 *
 * After Fraser, "Practical lock-freedom" (2004). Model: epoch.pml. Design: docs/design/tables.md
 */
#ifndef RK_TABLE_EPOCH_H
#define RK_TABLE_EPOCH_H

#include "platform/lock.h"
#include "platform/thread.h"
#include "table/row.h"

/* A thread's record. Records are reused, and are freed when the runtime stops. */
typedef struct rk__reader {
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t since; /* its section's epoch, or zero outside one */
    _Atomic bool is_taken;
    unsigned number; /* from 0, in the order made */
    struct rk__reader *next;

    /* The thread's own. */
    bool must_tidy, opened_bag, must_note_size; /* what to see to once the section is over */
    unsigned writes;
    rk__row *draft; /* made for a write that has not taken effect yet */
    struct rk__bag *spare;

    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_TABLE_GARBAGE) lock; /* guards these bags */
    struct rk__bag *open, *oldest, *newest;
} rk__reader;

typedef struct {
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t current;
    _Atomic(rk__reader *) readers; /* only grows */
} rk__epoch_state;

extern __attribute__((visibility("hidden"))) rk__epoch_state rk__epochs;

/* Gives the calling thread a record. Ends the running process if memory has run out. */
rk__reader *rk__reader_take(void);

/* Sequentially consistent, as are the epoch and every link of an index: either a thread that looks
 * for old sections sees this one, or this one sees all that had been unlinked before that look. */
static RK_ALWAYS_INLINE rk__reader *rk__section_enter(void) {
    rk__reader *reader = rk__thread_self()->reader;
    if (RK_UNLIKELY(!reader))
        reader = rk__reader_take();
    atomic_exchange(&reader->since, atomic_load(&rk__epochs.current));
    return reader;
}

/* Release pairs with the load in rk__oldest_section, and orders each read before a free. */
static RK_ALWAYS_INLINE void rk__section_leave(rk__reader *reader) {
    atomic_store_explicit(&reader->since, 0, memory_order_release);
}

/* Whatever a draft holds, its source holds too, so this runs no destructor. */
static inline void rk__reader_discard_draft(rk__reader *reader) {
    if (reader->draft)
        rk__row_free(reader->draft);
    reader->draft = NULL;
}

/* Leaves the calling thread's section, if it is in one, because its process has failed there. */
void rk__section_abandon(void);

/* Ends the current epoch, and returns it as the stamp of all that has been unlinked so far. */
static inline uint64_t rk__epoch_end(void) {
    return atomic_fetch_add(&rk__epochs.current, 1);
}

/* Whatever has an earlier stamp than this is ripe. */
uint64_t rk__oldest_section(void);

typedef struct {
    void *object;
    void (*free)(void *object);
} rk__garbage;

bool rk__garbage_add_spare(rk__reader *reader);

/* Sees that the next rk__garbage_retire needs no memory. False if memory has run out. */
static inline bool rk__garbage_reserve(rk__reader *reader) {
    return reader->spare || rk__garbage_add_spare(reader);
}

/* Retires one or two things that have been unlinked, and that keep `weight` bytes in use. */
void rk__garbage_retire(rk__reader *reader, const rk__garbage *items, size_t count, size_t weight);

/* Stamps the open bag of any thread's record, and returns whether the record has any bag. */
bool rk__garbage_seal(rk__reader *reader);

/* Frees a few ripe bags of any thread's record, and returns how many things that was. It may run
 * destructors, so the caller holds no lock, and is in no section. */
size_t rk__garbage_free_ripe(rk__reader *reader);

/* Frees all records and their bags. The threads have ended. */
void rk__epochs_stop(void);

#endif
