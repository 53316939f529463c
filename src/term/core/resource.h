/* resource.h: what an RK_BOX_RESOURCE points to. */
#ifndef RK_TERM_CORE_RESOURCE_H
#define RK_TERM_CORE_RESOURCE_H

#include "heap/shared.h"
#include "heap/word.h"
#include "rookery/resource.h"

typedef struct {
    rk__shared shared;
    const rk_resource_type *type;
    uint64_t serial;         /* from 1, in order of creation; never reused */
    _Atomic uint64_t ticket; /* zero until it is first exported */
    _Alignas(16) char object[];
} rk__resource;

static inline rk__resource *rk__resource_of(rk_term resource) {
    const rk__handle_box *box = (const rk__handle_box *)rk__address(resource);
    return RK_CONTAINER_OF(box->shared, rk__resource, shared);
}

/* The zeroed object of a resource that no heap holds yet, with one reference for the caller. Any
 * thread may call. Null if memory has run out. */
void *rk__resource_make(const rk_resource_type *type, size_t size, size_t weight);

/* The resource that `shared` is, or null if it is another kind of object. */
rk__resource *rk__resource_in(rk__shared *shared);

/* Lets a resource be found again for as long as it lives, and returns the random number that the
 * finder must show. Returns zero if memory has run out. Any thread may call. */
uint64_t rk__resource_export(rk__resource *resource);

/* The term of an exported resource; RK_NONE if it has been destroyed, or the ticket is wrong. */
rk_term rk__resource_import(rk_proc *self, uint64_t serial, uint64_t ticket);

#endif
