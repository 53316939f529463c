/* directory.h: a table of ports by id, for any thread. Finding a port pins its memory.
 *
 * Invariant: an id is never used twice in an OS process, so a late message finds nothing.
 */
#ifndef RK_PE_PORT_DIRECTORY_H
#define RK_PE_PORT_DIRECTORY_H

#include "platform/lock.h"
#include "util/table.h"

/* A port anywhere. The id zero names none. */
typedef struct {
    int32_t pe;
    uint64_t id;
} rk__port_name;

static inline bool rk__same_port(rk__port_name a, rk__port_name b) {
    return a.pe == b.pe && a.id == b.id;
}

#define RK_MAX_PORT_ID (((uint64_t)1 << 56) - 1)

uint64_t rk__new_port_id(void);

/* A port's entry in a directory. The port's owner keeps one pin for as long as it is listed. */
typedef struct rk__listing {
    _Atomic size_t pins;
    uint64_t id;
} rk__listing;

/* Zeroed, it is empty. */
typedef struct {
    struct rk__shard {
        _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_PORT_DIRECTORY_SHARD) lock;
        rk__table ports;
    } shards[16];
} rk__directory;

/* False if memory has run out. */
bool rk__directory_add(rk__directory *directory, rk__listing *port);

/* Does nothing if the port is not listed. */
void rk__directory_remove(rk__directory *directory, rk__listing *port);

/* The port with one more pin, or null. */
rk__listing *rk__directory_find(rk__directory *directory, uint64_t id);

size_t rk__directory_count(rk__directory *directory);

/* Calls `visit` for every port, with no lock held and a pin that it must drop. */
void rk__directory_visit(rk__directory *directory, void (*visit)(rk__listing *port, int32_t pe),
                         int32_t pe);

/* Frees the tables, which are empty. */
void rk__directory_clear(rk__directory *directory);

/* Drops a pin, and returns whether it was the last, so that the caller must free the port. */
static inline bool rk__unpin(rk__listing *port) {
    /* Release and acquire order every use of the port before its freeing. */
    return atomic_fetch_sub_explicit(&port->pins, 1, memory_order_acq_rel) == 1;
}

#endif
