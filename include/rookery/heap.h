/* heap.h: roots, collection and constants. Most programs need none of it. */
#ifndef ROOKERY_HEAP_H
#define ROOKERY_HEAP_H

#include "base.h"

RK_BEGIN_DECLS

/** How a process's heap is collected. A zero takes the runtime's default. */
typedef struct rk_heap_options {
    size_t min_size;           /**< bytes to allocate between collections, at least */
    size_t max_size;           /**< live bytes, binaries and resources included, past which the
                                    process ends with `max_heap_size`; SIZE_MAX for no limit */
    uint64_t minors_per_major; /**< minor collections after which a major one is due */
    uint64_t reserved[3];
} rk_heap_options;

/** Makes `count` terms outside the stack into roots of `self`: the collector keeps what they hold
 * alive, and updates them when it moves. Each must hold a term of `self` or RK_NONE at all times.
 * They stay roots until they are removed or the process ends. Constant time; never yields. */
RK_API void rk_root_add(rk_proc *self, rk_term *terms, size_t count);

/** Undoes the rk_root_add of `terms`. Call it before freeing or reallocating them. */
RK_API void rk_root_remove(rk_proc *self, rk_term *terms);

/** Keeps `term`, and so any raw pointer into it, valid up to this point in the function. */
#define RK_KEEP_ALIVE(term) __asm__ volatile("" : : "g"((term).bits) : "memory")

/** Collects the whole heap of `self` now, releases the binaries and resources that it has dropped,
 * and shrinks it. Never yields. */
RK_API void rk_collect(rk_proc *self);

/** Returns a copy of `term` that belongs to no heap. It can be stored anywhere, read by every
 * process and sent without copying. It lives, with its binaries and resources, until the runtime
 * stops, so freeze only a bounded amount. Never yields. */
RK_API rk_term rk_freeze(rk_proc *self, rk_term term);

RK_END_DECLS

#endif
