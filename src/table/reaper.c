/* reaper.c: who frees what tables have retired.
 *
 * Writers do a little of the freeing as they go, so garbage cannot outgrow them however many they
 * are. The reaper, a chore, does the rest, so none is left when they stop.
 */
#include "table/reaper.h"

#include "process/wait.h"
#include "rookery/resource.h"
#include "table/chore.h"
#include "table/index/hashed.h"
#include "table/index/ordered.h"

enum {
    PAUSE_NS = 10000000,
    COST_OF_A_FREE = 2,
    COST_OF_A_SLICE = 1000
};

/* Retired indexes, oldest first. Whoever is freeing part of one has taken it off the queue. */
static struct {
    RK_SPIN_LOCK(RK_RANK_TABLE_GARBAGE) lock;
    _Atomic(rk__index *) first; /* written under the lock; relaxed, and without the lock a hint */
    rk__index *last;
} retired;

static int64_t reap(rk_proc *self, rk__chore *chore);

static rk__chore reaper = {.due = RK_NEVER, .label = "table_reaper", .work = reap};

static void call_reaper(rk_proc *self) {
    if (atomic_load(&reaper.due) == RK_NEVER)
        rk__chore_request(self, &reaper, rk_now() + PAUSE_NS);
}

/* Frees a slice of an index. False once it has freed all. */
static bool dismantle(rk__index *index) {
    void *resource = index->resource;
    if (index->tallies)
        rk__pool_free(index->tallies, index->tally_count * sizeof(rk__tally));
    index->tallies = NULL;
    if (index->is_ordered ? rk__ordered_dismantle(index) : rk__hashed_dismantle(index))
        return true;
    if (resource)
        rk_resource_release(resource);
    return false;
}

void rk__index_free(rk__index *index) {
    while (dismantle(index)) {
    }
}

rk__index *rk__index_new(bool is_ordered, unsigned tally_count) {
    rk__index *index = is_ordered ? rk__ordered_new() : rk__hashed_new();
    if (!index)
        return NULL;
    index->tally_count = tally_count;
    if ((index->tallies = rk__pool_zalloc(tally_count * sizeof(rk__tally))))
        return index;
    rk__index_free(index);
    return NULL;
}

static rk__index *first_retired(void) {
    return atomic_load_explicit(&retired.first, memory_order_relaxed);
}

static void set_first_retired(rk__index *index) {
    atomic_store_explicit(&retired.first, index, memory_order_relaxed);
}

static void enqueue(rk__index *index, bool at_front) {
    rk__lock_acquire(&retired.lock);
    rk__index *first = first_retired();
    index->next = at_front ? first : NULL;
    if (first && !at_front)
        retired.last->next = index;
    else
        set_first_retired(index);
    if (!index->next)
        retired.last = index;
    rk__lock_release(&retired.lock);
}

/* The first retired index, if its stamp is before `epoch`; or null. */
static rk__index *dequeue_before(uint64_t epoch) {
    rk__lock_acquire(&retired.lock);
    rk__index *index = first_retired();
    if (index && index->stamp < epoch)
        set_first_retired(index->next);
    else
        index = NULL;
    rk__lock_release(&retired.lock);
    return index;
}

/* Frees a slice of a retired index, and returns whether there was one to free. */
static bool free_slice(rk_proc *self) {
    rk__index *index = first_retired() ? dequeue_before(rk__oldest_section()) : NULL;
    if (!index)
        return false;
    rk__assert_may_block("freeing a table's entries");
    if (dismantle(index)) {
        enqueue(index, true);
        call_reaper(self);
    }
    rk__task_charge(rk__task_of(self), COST_OF_A_SLICE);
    return true;
}

void rk__index_retire(rk_proc *self, rk__index *index, void *resource) {
    index->resource = resource;
    index->stamp = rk__epoch_end();
    enqueue(index, false);
    call_reaper(self);
}

void rk__shared_table_reaper_assist(rk_proc *self, rk__reader *reader) {
    if (reader->opened_bag)
        call_reaper(self);
    reader->must_tidy = reader->opened_bag = false;
    rk__task_charge(rk__task_of(self), rk__garbage_free_ripe(reader) * COST_OF_A_FREE);
    free_slice(self);
}

void rk__shared_table_reaper_keep_up(rk_proc *self) {
    free_slice(self);
}

static bool any_retired(void) {
    rk__lock_acquire(&retired.lock);
    bool any = first_retired() != NULL;
    rk__lock_release(&retired.lock);
    return any;
}

static int64_t reap(rk_proc *self, rk__chore *chore) {
    (void)chore;
    bool any_left = false;
    for (rk__reader *reader = atomic_load(&rk__epochs.readers); reader; reader = reader->next) {
        rk__garbage_seal(reader);
        for (size_t freed; (freed = rk__garbage_free_ripe(reader)) > 0;)
            rk__yield_point(self, freed * COST_OF_A_FREE);
        any_left |= rk__garbage_seal(reader);
    }
    while (free_slice(self))
        rk__yield_point(self, 0);
    if (any_left || any_retired())
        call_reaper(self);
    return 0;
}

void rk__shared_table_reaper_stop(void) {
    for (rk__index *index; (index = dequeue_before(UINT64_MAX));)
        rk__index_free(index);
    rk__epochs_stop();
}
