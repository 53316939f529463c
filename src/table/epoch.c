/* epoch.c: the threads' records, and their bags of garbage. */
#include "table/epoch.h"

#include "memory/pool.h"
#include "sched/failure.h"

enum {
    BAG_ITEMS = 126,        /* so that a bag takes 2 KiB */
    BAG_WEIGHT = 256 << 10, /* a bag that keeps this much in use is sealed early */
    BAGS_AT_ONCE = 2
};

typedef struct rk__bag {
    struct rk__bag *next;
    uint64_t stamp;
    size_t count, weight;
    rk__garbage items[BAG_ITEMS];
} bag;

_Static_assert(sizeof(rk__reader) == 2 * RK_CACHE_LINE, "the pool aligns a power of two");

rk__epoch_state rk__epochs = {.current = 1};

static void give_back(rk__reader *reader) {
    atomic_store(&reader->is_taken, false);
}

static rk__reader *add_reader(void) {
    rk__reader *reader = rk__pool_zalloc(sizeof *reader);
    if (!reader)
        rk__fail_bare("no_memory", "no memory for this thread to use tables");
    atomic_init(&reader->is_taken, true);
    reader->next = atomic_load(&rk__epochs.readers);
    do
        reader->number = reader->next ? reader->next->number + 1 : 0;
    while (!atomic_compare_exchange_weak(&rk__epochs.readers, &reader->next, reader));
    return reader;
}

rk__reader *rk__reader_take(void) {
    rk__reader *reader = atomic_load(&rk__epochs.readers);
    while (reader && (atomic_load(&reader->is_taken) || atomic_exchange(&reader->is_taken, true)))
        reader = reader->next;
    rk__thread *thread = rk__thread_self();
    thread->reader = reader ? reader : add_reader();
    thread->give_back_reader = give_back;
    return thread->reader;
}

void rk__section_abandon(void) {
    rk__reader *reader = rk__thread_self()->reader;
    if (!reader)
        return;
    rk__reader_discard_draft(reader);
    rk__section_leave(reader);
}

uint64_t rk__oldest_section(void) {
    uint64_t oldest = atomic_load(&rk__epochs.current);
    for (rk__reader *reader = atomic_load(&rk__epochs.readers); reader; reader = reader->next) {
        uint64_t since = atomic_load(&reader->since);
        if (since != 0 && since < oldest)
            oldest = since;
    }
    return oldest;
}

bool rk__garbage_add_spare(rk__reader *reader) {
    return (reader->spare = rk__pool_alloc(sizeof(bag))) != NULL;
}

/* The record is locked. */
static void seal_open_bag(rk__reader *reader) {
    bag *sealed = reader->open;
    reader->open = NULL;
    sealed->stamp = rk__epoch_end();
    *(reader->oldest ? &reader->newest->next : &reader->oldest) = sealed;
    reader->newest = sealed;
}

void rk__garbage_retire(rk__reader *reader, const rk__garbage *items, size_t count, size_t weight) {
    rk__lock_acquire(&reader->lock);
    bag *open = reader->open;
    if (!open) {
        open = reader->open = reader->spare;
        reader->spare = NULL;
        open->next = NULL;
        open->count = open->weight = 0;
        reader->must_tidy = reader->opened_bag = true;
    }
    for (size_t i = 0; i < count; i++)
        open->items[open->count++] = items[i];
    open->weight += weight;
    if (open->count + 2 > BAG_ITEMS || open->weight >= BAG_WEIGHT) {
        seal_open_bag(reader);
        reader->must_tidy = true;
    }
    rk__lock_release(&reader->lock);
}

bool rk__garbage_seal(rk__reader *reader) {
    rk__lock_acquire(&reader->lock);
    if (reader->open)
        seal_open_bag(reader);
    bool any = reader->oldest != NULL;
    rk__lock_release(&reader->lock);
    return any;
}

/* The record's oldest bag, if its stamp is before `epoch`; or null. */
static bag *take_bag_before(rk__reader *reader, uint64_t epoch) {
    rk__lock_acquire(&reader->lock);
    bag *taken = reader->oldest && reader->oldest->stamp < epoch ? reader->oldest : NULL;
    if (taken)
        reader->oldest = taken->next;
    rk__lock_release(&reader->lock);
    return taken;
}

static size_t free_bag(bag *ripe) {
    size_t count = ripe->count;
    for (size_t i = 0; i < count; i++)
        ripe->items[i].free(ripe->items[i].object);
    rk__pool_free(ripe, sizeof *ripe);
    return count;
}

static bool has_sealed_bag(rk__reader *reader) {
    rk__lock_acquire(&reader->lock);
    bool any = reader->oldest != NULL;
    rk__lock_release(&reader->lock);
    return any;
}

size_t rk__garbage_free_ripe(rk__reader *reader) {
    if (!has_sealed_bag(reader))
        return 0;
    rk__assert_may_block("freeing a table's entries");
    uint64_t oldest = rk__oldest_section();
    size_t freed = 0;
    bag *ripe;
    for (int i = 0; i < BAGS_AT_ONCE && (ripe = take_bag_before(reader, oldest)); i++)
        freed += free_bag(ripe);
    return freed;
}

void rk__epochs_stop(void) {
    for (rk__reader *reader = atomic_exchange(&rk__epochs.readers, NULL), *next; reader;
         reader = next) {
        next = reader->next;
        rk__garbage_seal(reader);
        for (bag *last; (last = take_bag_before(reader, UINT64_MAX));)
            free_bag(last);
        if (reader->spare)
            rk__pool_free(reader->spare, sizeof(bag));
        rk__pool_free(reader, sizeof *reader);
    }
}
