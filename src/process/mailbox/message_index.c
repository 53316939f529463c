/* message_index.c: the entries of one key form a ring, in the order of the queue. */
#include "process/mailbox/message_index.h"

#include "memory/pool.h"

typedef struct indexed {
    struct indexed *older, *newer;
    rk__message *before; /* the queue is singly linked, so taking a message out needs this */
    uint64_t key;
} indexed;

/* Adds the message after `index->last`. False, with nothing changed, if memory has run out. */
static bool add(rk__message_index *index, const rk__message *message, uint64_t key) {
    indexed *entry = rk__pool_alloc(sizeof *entry);
    if (!entry)
        return false;
    rk__entry *own = rk__table_insert(&index->by_message, (uintptr_t)message);
    rk__entry *ring = own ? rk__table_insert(&index->by_key, key) : NULL;
    if (!ring) {
        if (own)
            rk__table_remove(&index->by_message, own);
        rk__pool_free(entry, sizeof *entry);
        return false;
    }
    *entry = (indexed){entry, entry, index->last, key};
    own->value = (uintptr_t)entry;
    indexed *oldest = ring->value ? (indexed *)ring->value : entry, *newest = oldest->older;
    entry->older = newest;
    entry->newer = oldest;
    newest->newer = oldest->older = entry;
    ring->value = (uintptr_t)oldest;
    return true;
}

rk__message *rk__message_index_find(rk_proc *self, rk__message_index *index,
                                    rk__message_key *key_of, uint64_t key) {
    size_t count = 0;
    for (rk__message *message; (message = index->last ? index->last->next : self->inner.first);
         index->last = message, count++) {
        message->is_marked = true;
        uint64_t its_key = key_of(message->term);
        if (its_key != 0 && !add(index, message, its_key))
            break;
    }
    rk__task_charge(rk__task_of(self), count);
    const rk__entry *ring = rk__table_find(&index->by_key, key);
    return ring ? ((const indexed *)ring->value)->before : index->last;
}

static void remove_entry(rk__message_index *index, rk__entry *own) {
    indexed *entry = (indexed *)own->value;
    rk__entry *ring = rk__table_find(&index->by_key, entry->key);
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
    if (entry->newer == entry)
        rk__table_remove(&index->by_key, ring);
    else if (ring->value == (uintptr_t)entry)
        ring->value = (uintptr_t)entry->newer;
    rk__table_remove(&index->by_message, own);
    rk__pool_free(entry, sizeof *entry);
}

void rk__message_index_forget(rk__message_index *index, const rk__message *message,
                              rk__message *before) {
    if (index->last == message)
        index->last = before; /* which is covered too, and so is marked */
    if (index->by_message.count == 0)
        return;
    rk__entry *next =
        message->next ? rk__table_find(&index->by_message, (uintptr_t)message->next) : NULL;
    if (next)
        ((indexed *)next->value)->before = before;
    rk__entry *own = rk__table_find(&index->by_message, (uintptr_t)message);
    if (own)
        remove_entry(index, own);
    if (index->by_message.count == 0)
        rk__message_index_clear(index);
}

void rk__message_index_clear(rk__message_index *index) {
    for (rk__entry *own = NULL; (own = rk__table_next(&index->by_message, own));)
        rk__pool_free((void *)own->value, sizeof(indexed));
    rk__table_clear(&index->by_message);
    rk__table_clear(&index->by_key);
}
