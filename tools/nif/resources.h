/* resources.h: a library's resources.
 *
 * A resource's term is a Rookery resource, whose object is the record below. But a term does not
 * keep the library's object alive, since the node's own processes see terms go by, and collect them
 * only now and then. The library, its environments and the Erlang processes that hold it do, by
 * `owners`.
 */
#ifndef RK_NIF_RESOURCES_H
#define RK_NIF_RESOURCES_H

#include "heap/message.h"
#include "interface.h"
#include "platform/list.h"
#include "term/core/resource.h"

struct enif_resource_type_t {
    struct enif_resource_type_t *next;
    struct rk__nif_library *library;
    rk_term name;
    ErlNifResourceTypeInit callbacks;
};

typedef struct {
    _Atomic size_t owners; /* once zero, for good */
    const ErlNifResourceType *type;
    void *object;
    size_t size;
    rk__list monitors; /* monitors.c guards it */
} rk__nif_resource;

/* The resource of an object from enif_alloc_resource. */
rk__nif_resource *rk__nif_resource_around(void *object);

/* Adds an owner, and returns true; unless the last has gone. enif_release_resource undoes it. */
bool rk__nif_own(rk__nif_resource *resource);

static inline bool rk__nif_is_owned(rk__nif_resource *resource) {
    return atomic_load_explicit(&resource->owners, memory_order_relaxed) > 0; /* a hint, if true */
}

/* Starts the process that runs destructors. */
void rk__nif_resources_start(rk_proc *self);

/* Calls `visit` for each resource in `term`, which may lie anywhere, perhaps more than once. */
typedef void rk__nif_visitor(rk__nif_resource *resource, void *context);
void rk__nif_each_resource(rk_term term, rk__nif_visitor *visit, void *context);

/* The same for a message, which is quicker. */
void rk__nif_each_resource_in(const rk__message *message, rk__nif_visitor *visit, void *context);

/* Whether any term in the heap of `self`, live or dead, is a resource. */
bool rk__nif_heap_has_resource(rk_proc *self);

/* How many resources have not been destroyed. */
size_t rk__nif_resource_count(void);

/* Whether `term` is the reference of a resource that this node, or an earlier run of it, had. */
bool rk__nif_is_stale(rk_term term);

#endif
