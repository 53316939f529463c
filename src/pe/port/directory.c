/* directory.c: shards by id, so that cores which make and drop ports seldom meet. */
#include "pe/port/directory.h"

#include "util/vector.h"

uint64_t rk__new_port_id(void) {
    static _Atomic uint64_t last;
    /* Relaxed: the number only has to be new. */
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

static struct rk__shard *lock_shard(rk__directory *directory, uint64_t id) {
    struct rk__shard *shard = &directory->shards[id % RK_COUNT_OF(directory->shards)];
    rk__lock_acquire(&shard->lock);
    return shard;
}

static rk__listing *pin(const rk__entry *entry) {
    rk__listing *port = (rk__listing *)entry->value;
    /* Relaxed: the owner's pin outlasts the entry. */
    atomic_fetch_add_explicit(&port->pins, 1, memory_order_relaxed);
    return port;
}

bool rk__directory_add(rk__directory *directory, rk__listing *port) {
    struct rk__shard *shard = lock_shard(directory, port->id);
    bool added = rk__table_set(&shard->ports, port->id, (uintptr_t)port);
    rk__lock_release(&shard->lock);
    return added;
}

void rk__directory_remove(rk__directory *directory, rk__listing *port) {
    struct rk__shard *shard = lock_shard(directory, port->id);
    rk__entry *entry = rk__table_find(&shard->ports, port->id);
    if (entry)
        rk__table_remove(&shard->ports, entry);
    rk__lock_release(&shard->lock);
}

rk__listing *rk__directory_find(rk__directory *directory, uint64_t id) {
    struct rk__shard *shard = lock_shard(directory, id);
    const rk__entry *entry = rk__table_find(&shard->ports, id);
    rk__listing *port = entry ? pin(entry) : NULL;
    rk__lock_release(&shard->lock);
    return port;
}

size_t rk__directory_count(rk__directory *directory) {
    size_t count = 0;
    for (size_t i = 0; i < RK_COUNT_OF(directory->shards); i++) {
        struct rk__shard *shard = lock_shard(directory, i);
        count += shard->ports.count;
        rk__lock_release(&shard->lock);
    }
    return count;
}

/* Pins every port of a shard, and lists it in `ports`. Waits for memory if it must. */
static void pin_all(rk__directory *directory, size_t index, rk__vector *ports) {
    for (unsigned rounds = 0;; rk__back_off(&rounds)) {
        struct rk__shard *shard = lock_shard(directory, index);
        size_t size = shard->ports.count * sizeof(rk__listing *);
        rk__listing **place = (rk__listing **)rk__vector_push(ports, size);
        for (rk__entry *entry = NULL; place && (entry = rk__table_next(&shard->ports, entry));)
            *place++ = pin(entry);
        rk__lock_release(&shard->lock);
        if (place)
            return;
    }
}

void rk__directory_visit(rk__directory *directory, void (*visit)(rk__listing *port, int32_t pe),
                         int32_t pe) {
    rk__listing *first[32];
    rk__vector ports = RK_VECTOR_IN(first);
    for (size_t i = 0; i < RK_COUNT_OF(directory->shards); i++) {
        pin_all(directory, i, &ports);
        for (rk__listing **port;
             (port = (rk__listing **)rk__vector_pop(&ports, sizeof(rk__listing *)));)
            visit(*port, pe);
    }
    rk__vector_free(&ports);
}

void rk__directory_clear(rk__directory *directory) {
    for (size_t i = 0; i < RK_COUNT_OF(directory->shards); i++)
        rk__table_clear(&directory->shards[i].ports);
}
