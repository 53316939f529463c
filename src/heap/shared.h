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
     * nor wait. Unless the object `is_inert`, no lock is held. */
    void (*destroy)(struct rk__shared *shared);
    /* A pointer into these bytes, or just past them, in a process's frames keeps the object alive.
     */
    void *data;
    size_t size;
    /* The bytes that the object counts as, for collection pressure and heap limits. Never changes.
     */
    size_t weight;
    /* Destroying it only frees memory, so a reference may be released under a lock. */
    bool is_inert;
} rk__shared;

/* An object with `size` unset bytes, aligned to 16, and one reference. Null if memory has run out.
 */
rk__shared *rk__shared_bytes(size_t size);

static inline void rk__shared_retain(rk__shared *shared) {
    /* Relaxed: the caller already has a reference. */
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
}

/* These bracket a lock under which references are released. Objects that lose their last one in
 * between are destroyed by the second call, which comes after the unlock. They may nest. */
RK_API void rk__defer_destructors(void);
RK_API void rk__resume_destructors(void);

/* For a thread that others rely on to be prompt. While `heir` is set, an object that loses its last
 * reference on the calling thread is offered to `heir`, unless the object `is_inert`. If `heir`
 * returns true, it has arranged for `destroy` to be called elsewhere. Null ends that. */
typedef bool rk__shared_heir(rk__shared *shared);
void rk__pass_destructors_to(rk__shared_heir *heir);

/* For rk__shared_release. */
RK_API void rk__shared_check_release(const rk__shared *shared);
RK_API void rk__shared_destroy(rk__shared *shared);

/* Unless the object `is_inert`, the caller holds no lock, or has deferred destructors. */
static inline void rk__shared_release(rk__shared *shared) {
    if (RK_CHECKED)
        rk__shared_check_release(shared);
    /* Release and acquire order every holder's use before the destructor. */
    if (atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1)
        rk__shared_destroy(shared);
}

#endif
