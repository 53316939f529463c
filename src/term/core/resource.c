/* resource.c: C objects that are counted by reference, and held by terms. */
#include "term/core/resource.h"

#include "heap/loans.h"
#include "memory/pool.h"
#include "platform/lock.h"
#include "platform/os.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/text/print.h"
#include "util/table.h"

static _Atomic uint64_t last_serial;

/* From the serial of each exported resource to its address. The table holds no references. */
static rk__table exported;
static RK_MUTEX(RK_RANK_EXPORTED_RESOURCES) exported_lock;

static void withdraw(const rk__resource *resource) {
    rk__mutex_lock(&exported_lock);
    rk__table_pop(&exported, resource->serial);
    rk__mutex_unlock(&exported_lock);
}

static rk__resource *resource_around(void *object, const char *function) {
    rk__check_pointer(function, object, "the object of a resource");
    return RK_CONTAINER_OF(object, rk__resource, object);
}

static void destroy_resource(rk__shared *shared) {
    rk__resource *resource = RK_CONTAINER_OF(shared, rk__resource, shared);
    /* Relaxed: the exporter held a reference, and its release came before this. */
    if (atomic_load_explicit(&resource->ticket, memory_order_relaxed) != 0)
        withdraw(resource);
    if (resource->type && resource->type->destroy) {
        rk__assert_may_block("a destructor");
        resource->type->destroy(resource->object);
    }
    rk__pool_free(resource, sizeof *resource + shared->size);
}

rk__resource *rk__resource_in(rk__shared *shared) {
    return shared->destroy == destroy_resource ? RK_CONTAINER_OF(shared, rk__resource, shared)
                                               : NULL;
}

/* The term of `resource`. Takes over one reference to it. */
static rk_term new_handle(rk_proc *self, rk__resource *resource) {
    void *box = rk__try_alloc_handle(self, RK_BOX_RESOURCE,
                                     sizeof(rk__handle_box) / sizeof(rk__word), &resource->shared);
    if (RK_UNLIKELY(!box))
        rk__fail_allocation(self);
    return rk__boxed_at(box);
}

static void check_type(const rk_resource_type *type, const char *function) {
    rk__check_pointer(function, type, "a resource type");
    rk__check_pointer(function, type->name, "a name in the resource type");
}

void *rk__resource_make(const rk_resource_type *type, size_t size, size_t weight) {
    rk__resource *resource =
        size <= RK_MAX_OBJECT_BYTES ? rk__pool_zalloc(sizeof *resource + size) : NULL;
    if (RK_UNLIKELY(!resource))
        return NULL;
    resource->shared =
        (rk__shared){.references = 1,
                     .destroy = destroy_resource,
                     .data = resource->object,
                     .size = size,
                     .weight = sizeof *resource + size + rk__min(weight, RK_MAX_OBJECT_BYTES),
                     .is_inert = type && !type->destroy};
    resource->type = type;
    /* Relaxed: the number only has to be new. */
    resource->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
    return resource->object;
}

rk_term rk_resource_new(rk_proc *self, const rk_resource_type *type, size_t size, size_t weight) {
    check_type(type, __func__);
    RK_CHECK_RESERVED(rk_resource_type, type);
    rk__check_lasting("rk_resource_type", type);
    void *object = rk__resource_make(NULL, size, weight);
    if (RK_UNLIKELY(!object))
        rk__fail_bare("no_memory", "rk_resource_new: no memory for a %s of %zu bytes", type->name,
                      size);
    rk__resource *resource = resource_around(object, __func__);
    rk_term term = new_handle(self, resource);
    /* The type is set last, so that a destructor never sees an object that its user did not get. */
    resource->type = type;
    return term;
}

bool rk_resource_is(rk_term term, const rk_resource_type *type) {
    return rk__boxed_is(term, RK_BOX_RESOURCE) && rk__resource_of(term)->type == type;
}

static RK_NORETURN RK_COLD void refuse_resource(rk_term got, const rk_resource_type *type) {
    check_type(type, "rk_resource_get");
    char text[RK_BRIEF_SIZE];
    rk__fail("badarg", "rk_resource_get: expected a resource of type %s, got %s", type->name,
             rk__brief(got, text));
}

RK_NOINLINE void *rk_resource_get(rk_term resource, const rk_resource_type *type) {
    if (RK_UNLIKELY(!rk_resource_is(resource, type)))
        refuse_resource(resource, type);
    void *object = rk__resource_of(resource)->object;
    if (rk__is_movable(resource.bits))
        rk__lend(object, &RK_THIS_CALL());
    return object;
}

void rk_resource_retain(void *object) {
    rk__shared_retain(&resource_around(object, __func__)->shared);
}

void rk_resource_release(void *object) {
    rk__shared_release(&resource_around(object, __func__)->shared);
}

rk_term rk_resource_term(rk_proc *self, void *object) {
    rk__resource *resource = resource_around(object, __func__);
    rk__shared_retain(&resource->shared);
    return new_handle(self, resource);
}

uint64_t rk__resource_export(rk__resource *resource) {
    /* Relaxed: the ticket is only a number, and the lock orders every use of the table. */
    uint64_t ticket = atomic_load_explicit(&resource->ticket, memory_order_relaxed);
    if (ticket != 0)
        return ticket;
    uint64_t fresh = rk__os_seed() | 1;
    rk__mutex_lock(&exported_lock);
    rk__entry *entry = rk__table_insert(&exported, resource->serial);
    if (entry && entry->value == 0) {
        entry->value = (uintptr_t)resource;
        atomic_store_explicit(&resource->ticket, fresh, memory_order_relaxed);
    }
    rk__mutex_unlock(&exported_lock);
    return atomic_load_explicit(&resource->ticket, memory_order_relaxed);
}

/* Relaxed: the lock keeps a dying resource in memory, and published a live one. */
static bool retain_if_alive(rk__shared *shared) {
    size_t count = atomic_load_explicit(&shared->references, memory_order_relaxed);
    while (count > 0)
        if (atomic_compare_exchange_weak_explicit(&shared->references, &count, count + 1,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    return false;
}

rk_term rk__resource_import(rk_proc *self, uint64_t serial, uint64_t ticket) {
    rk__mutex_lock(&exported_lock);
    rk__resource *resource = (rk__resource *)rk__table_value(&exported, serial);
    bool found = resource &&
                 atomic_load_explicit(&resource->ticket, memory_order_relaxed) == ticket &&
                 retain_if_alive(&resource->shared);
    rk__mutex_unlock(&exported_lock);
    return found ? new_handle(self, resource) : RK_NONE;
}
