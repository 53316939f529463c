/* resource.h: C objects as terms. The conventions of term.h hold here too.
 *
 * A resource lies outside the heaps and never moves. Sending it shares the object, so processes
 * that change it need a lock or atomics of their own. It is destroyed once no heap, message or
 * retainer holds it.
 */
#ifndef ROOKERY_RESOURCE_H
#define ROOKERY_RESOURCE_H

#include "base.h"

RK_BEGIN_DECLS

/** A kind of resource. Its address is its identity, so define it once, as a static constant. One
 * among the locals of a process without `own_stack` is a `badarg`. */
typedef struct rk_resource_type {
    const char *name; /**< shown when a resource is printed */
    /** Frees what the object owns, but not the object; may be null. It runs on any thread, so it
     * must not wait or make calls that take an rk_proc. */
    void (*destroy)(void *object);
    uint64_t reserved[6];
} rk_resource_type;

/** A resource whose object is `size` zeroed bytes, aligned to 16. `weight` is the memory in bytes
 * that the object will own besides; it hastens collection and counts towards heap limits. Make the
 * resource first and then acquire what it owns, so that a failure here leaks nothing. */
RK_API rk_term rk_resource_new(rk_proc *self, const rk_resource_type *type, size_t size,
                               size_t weight);

/** Whether `term` is a resource of `type`. */
RK_API bool rk_resource_is(rk_term term, const rk_resource_type *type);

/** The object of a resource, which must be of `type`. It is valid at least until the calling
 * function returns or runs this same call again, and after that for as long as the resource is
 * held. */
RK_API void *rk_resource_get(rk_term resource, const rk_resource_type *type);

/** Holds and lets go of a live object, for C code outside the heaps. Any thread may call. */
RK_API void rk_resource_retain(void *object);
RK_API void rk_resource_release(void *object);

/** The term of a live object. It equals every other term of that object. */
RK_API rk_term rk_resource_term(rk_proc *self, void *object);

RK_END_DECLS

#endif
