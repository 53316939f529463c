/* shared.c: when a shared object is destroyed; and the plainest one, a run of bytes. */
#include "heap/shared.h"

#include "memory/pool.h"
#include "platform/lock_order.h"
#include "util/vector.h"

#define HEADER_SIZE rk__round_up(sizeof(rk__shared), 16)

/* No process waits or yields with destructors deferred, since it holds a lock. So a thread-local
 * variable is safe, as long as these functions are not inlined into ones that do. */
static _Thread_local struct {
    unsigned depth;
    rk__vector objects;
    rk__shared_heir *heir; /* set only while no process runs on the thread */
} deferred;

RK_NOINLINE void rk__pass_destructors_to(rk__shared_heir *heir) {
    deferred.heir = heir;
}

static void destroy_or_pass_on(rk__shared *shared) {
    if (shared->is_inert || !deferred.heir || !deferred.heir(shared))
        shared->destroy(shared);
}

RK_NOINLINE void rk__defer_destructors(void) {
    deferred.depth++;
}

RK_NOINLINE void rk__resume_destructors(void) {
    if (--deferred.depth > 0 || RK_LIKELY(deferred.objects.used == 0))
        return;
    rk__vector objects = deferred.objects; /* a destructor may take a lock, and defer more */
    deferred.objects = (rk__vector){0};
    for (rk__shared *const *next; (next = rk__vector_pop(&objects, sizeof(rk__shared *)));)
        destroy_or_pass_on(*next);
    rk__vector_free(&objects);
}

/* Whether a reference is the last is down to timing, so every release is checked. */
RK_NOINLINE void rk__shared_check_release(const rk__shared *shared) {
    if (!shared->is_inert && deferred.depth == 0)
        rk__assert_may_block("a release that may run a destructor");
}

/* Without memory to note the object, destroying it under the lock is better than never. */
RK_NOINLINE void rk__shared_destroy(rk__shared *shared) {
    rk__shared **later = !shared->is_inert && deferred.depth > 0
                             ? rk__vector_push(&deferred.objects, sizeof(rk__shared *))
                             : NULL;
    if (later)
        *later = shared;
    else
        destroy_or_pass_on(shared);
}

static void free_bytes(rk__shared *shared) {
    rk__pool_free(shared, shared->weight);
}

rk__shared *rk__shared_bytes(size_t size) {
    size_t weight = HEADER_SIZE + size;
    rk__shared *shared = weight > size ? rk__pool_alloc(weight) : NULL;
    if (shared)
        *shared = (rk__shared){1,    free_bytes, (char *)shared + HEADER_SIZE,
                               size, weight,     .is_inert = true};
    return shared;
}
