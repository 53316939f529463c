/* shared.h: objects that live outside the heaps and are counted by reference: the bytes of large
 * binaries, resources and inports. A heap owns one reference to each that it holds, however many
 * handles point to it; a message owns one for each handle.
 */
#ifndef RK_HEAP_SHARED_H
#define RK_HEAP_SHARED_H

#include "platform/compiler.h"

#include <stdatomic.h>

typedef struct rk__shared {
    _Atomic size_t references;
    /* Frees the object. It runs on any thread, in a collection too, so it may neither touch a heap
     * nor wait. No lock of a process is held. */
    void (*destroy)(struct rk__shared *shared);
    /* A pointer into these bytes, or just past them, in a process's frames keeps the object alive.
     */
    void *data;
    size_t size;
    /* The bytes that it counts as, for collection pressure and heap limits. Never changes. */
    size_t weight;
} rk__shared;

/* An object with `size` unset bytes, aligned to 16, and one reference. Null if memory has run out.
 */
rk__shared *rk__shared_bytes(size_t size);

static inline void rk__shared_retain(rk__shared *shared) {
    /* Relaxed: the caller already has a reference. */
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
}

static inline void rk__shared_release(rk__shared *shared) {
    /* Release and acquire order every holder's use before the destructor. */
    if (atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1)
        shared->destroy(shared);
}

#endif
