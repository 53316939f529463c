/* resources.c: resource types, and a resource's life from its allocation to its destructor. */
#include "resources.h"

#include "env.h"
#include "library.h"
#include "monitors.h"
#include "process/mailbox/inbox.h"
#include "term/identity/external_id.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define MOST_BYTES_COPIED ((size_t)64 << 10)

static ErlNifResourceType *types; /* the list only keeps them reachable, for leak checkers */
static rk_term destroyer;
static _Atomic size_t live_count; /* relaxed: it is only reported */

typedef struct {
    rk__nif_resource *resource; /* with one reference to its term, until the object is freed */
    _Alignas(16) char object[];
} allocation;

static const rk_resource_type term_type = {.name = "nif"};

/* Types */

static ErlNifResourceType *open_type(ErlNifEnv *env, const char *name,
                                     ErlNifResourceTypeInit callbacks, ErlNifResourceFlags flags,
                                     ErlNifResourceFlags *tried) {
    ERL_NIF_TERM atom;
    bool is_possible = env->library && env->library->is_loading && flags & ERL_NIF_RT_CREATE &&
                       enif_make_new_atom(env, name, &atom, ERL_NIF_LATIN1);
    if (tried)
        *tried = is_possible ? ERL_NIF_RT_CREATE : flags;
    if (!is_possible)
        return NULL; /* with no upgrades, there is never a type to take over */
    ErlNifResourceType *type = rk__nif_surely(malloc(sizeof *type));
    *type = (ErlNifResourceType){types, env->library, rk__term(atom), callbacks};
    return types = type;
}

ErlNifResourceType *enif_open_resource_type(ErlNifEnv *env, const char *module_str,
                                            const char *name_str, ErlNifResourceDtor *dtor,
                                            ErlNifResourceFlags flags, ErlNifResourceFlags *tried) {
    return open_type(env, name_str, (ErlNifResourceTypeInit){.dtor = dtor}, flags, tried);
}

/* An older library's struct ends after `down`. */
ErlNifResourceType *enif_open_resource_type_x(ErlNifEnv *env, const char *name_str,
                                              const ErlNifResourceTypeInit *init,
                                              ErlNifResourceFlags flags,
                                              ErlNifResourceFlags *tried) {
    return open_type(env, name_str, (ErlNifResourceTypeInit){init->dtor, init->stop, init->down},
                     flags, tried);
}

ErlNifResourceType *enif_init_resource_type(ErlNifEnv *env, const char *name_str,
                                            const ErlNifResourceTypeInit *init,
                                            ErlNifResourceFlags flags, ErlNifResourceFlags *tried) {
    ErlNifResourceTypeInit callbacks = {.dtor = init->members >= 1 ? init->dtor : NULL,
                                        .stop = init->members >= 2 ? init->stop : NULL,
                                        .down = init->members >= 3 ? init->down : NULL,
                                        .dyncall = init->members >= 4 ? init->dyncall : NULL};
    return open_type(env, name_str, callbacks, flags, tried);
}

/* Destruction */

static void destroy(rk_proc *self, rk__nif_resource *resource) {
    if (resource->type->callbacks.dtor) {
        ErlNifEnv env;
        rk__nif_env_open(&env, resource->type->library);
        rk__nif_enter(self, &env, 0);
        resource->type->callbacks.dtor(&env, resource->object);
        rk__nif_leave(&env);
        rk__nif_env_close(&env);
    }
    free(RK_CONTAINER_OF(resource->object, allocation, object));
    rk_resource_release(resource);
    atomic_fetch_sub_explicit(&live_count, 1, memory_order_relaxed);
}

/* glibc keeps what a burst of resources took, unless it is asked to give that back. */
static void trim_memory(rk_proc *self) {
    rk_blocking_begin(self);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    rk_blocking_end(self);
}

static void run_destructors(rk_proc *self, rk_term unused) {
    for (;;) {
        rk_term address = rk_receive(self, RK_FOREVER);
        for (; !rk_is_none(address); address = rk_receive(self, RK_SECONDS(1)))
            destroy(self, (rk__nif_resource *)rk_uint_value(address));
        trim_memory(self);
    }
}

void rk__nif_resources_start(rk_proc *self) {
    destroyer = rk__nif_start_service(self, run_destructors, "nif destructors");
}

/* Objects */

void *enif_alloc_resource(ErlNifResourceType *type, size_t size) {
    allocation *memory =
        rk__nif_surely(size <= RK_MAX_OBJECT_BYTES ? malloc(sizeof *memory + size) : NULL);
    memory->resource = rk__nif_surely(rk__resource_make(&term_type, sizeof(rk__nif_resource), 0));
    *memory->resource = (rk__nif_resource){1, type, memory->object, size};
    atomic_fetch_add_explicit(&live_count, 1, memory_order_relaxed);
    return memory->object;
}

rk__nif_resource *rk__nif_resource_around(void *object) {
    return RK_CONTAINER_OF(object, allocation, object)->resource;
}

/* Returns the count from before. Acquire and release order each owner's use before the destructor.
 */
static size_t change_owners(rk__nif_resource *resource, int by) {
    size_t before = atomic_load_explicit(&resource->owners, memory_order_relaxed);
    while (before > 0 &&
           !atomic_compare_exchange_weak_explicit(&resource->owners, &before, before + (size_t)by,
                                                  memory_order_acq_rel, memory_order_relaxed)) {
    }
    return before;
}

bool rk__nif_own(rk__nif_resource *resource) {
    return change_owners(resource, 1) > 0;
}

void enif_keep_resource(void *obj) {
    rk__nif_own(rk__nif_resource_around(obj));
}

/* The caller may hold a lock that the destructor takes, so that runs elsewhere, as in the VM. */
void enif_release_resource(void *obj) {
    rk__nif_resource *resource = rk__nif_resource_around(obj);
    if (change_owners(resource, -1) != 1)
        return;
    rk__nif_monitors_forget(resource);
    rk__post_surely(destroyer, rk__small((int64_t)(uintptr_t)resource));
}

size_t enif_sizeof_resource(void *obj) {
    return rk__nif_resource_around(obj)->size;
}

size_t rk__nif_resource_count(void) {
    return atomic_load_explicit(&live_count, memory_order_relaxed);
}

/* Terms */

ERL_NIF_TERM enif_make_resource(ErlNifEnv *env, void *obj) {
    rk__nif_resource *resource = rk__nif_resource_around(obj);
    rk__nif_env_own(resource, env);
    return rk_resource_term(rk__nif_heap(env), resource).bits;
}

/* Bytes that are not copied keep the object until the node's processes have collected them. */
ERL_NIF_TERM enif_make_resource_binary(ErlNifEnv *env, void *obj, const void *data, size_t size) {
    rk__nif_env_own(rk__nif_resource_around(obj), env);
    if (size <= MOST_BYTES_COPIED || !rk__nif_own(rk__nif_resource_around(obj)))
        return rk_binary(rk__nif_heap(env), data, size).bits;
    return rk_binary_adopt(rk__nif_heap(env), data, size, enif_release_resource, obj).bits;
}

static rk__nif_resource *resource_in(rk__shared *shared) {
    rk__resource *found = rk__resource_in(shared);
    return found && found->type == &term_type ? (void *)found->object : NULL;
}

typedef struct {
    rk__nif_visitor *visit;
    void *context;
} visitor;

static void visit_if_resource(rk__shared *shared, void *given) {
    rk__nif_resource *resource = resource_in(shared);
    if (resource)
        ((visitor *)given)->visit(resource, ((visitor *)given)->context);
}

void rk__nif_each_resource_in(const rk__message *message, rk__nif_visitor *visit, void *context) {
    rk__message_each_handle(message, visit_if_resource, &(visitor){visit, context});
}

/* A copy finds them in linear time, however the term shares its parts. */
void rk__nif_each_resource(rk_term term, rk__nif_visitor *visit, void *context) {
    if (rk__nif_resource_count() == 0)
        return;
    rk__message *copy = rk__nif_surely(rk__message_pack(term));
    rk__nif_each_resource_in(copy, visit, context);
    rk__message_free(copy);
}

static void note_one(rk__nif_resource *resource, void *has_one) {
    *(bool *)has_one = true;
}

bool rk__nif_heap_has_resource(rk_proc *self) {
    bool has_one = false;
    if (rk__heap_of(self)->state)
        rk__heap_each_held(self, visit_if_resource, &(visitor){note_one, &has_one});
    return has_one;
}

/* Null unless `term` is a resource that has not been destroyed. */
static rk__nif_resource *resource_of(ERL_NIF_TERM term) {
    if (!rk__boxed_is(rk__term(term), RK_BOX_RESOURCE))
        return NULL;
    rk__nif_resource *resource = resource_in(&rk__resource_of(rk__term(term))->shared);
    return resource && rk__nif_is_owned(resource) ? resource : NULL;
}

int enif_get_resource(ErlNifEnv *env, ERL_NIF_TERM term, ErlNifResourceType *type, void **objp) {
    rk__nif_resource *resource = resource_of(term);
    if (!resource || resource->type != type)
        return false;
    *objp = resource->object;
    return true;
}

int enif_dynamic_resource_call(ErlNifEnv *env, ERL_NIF_TERM mod, ERL_NIF_TERM name,
                               ERL_NIF_TERM rsrc, void *call_data) {
    rk__nif_resource *resource = resource_of(rsrc);
    const ErlNifResourceType *type = resource ? resource->type : NULL;
    if (!type || !type->callbacks.dyncall || type->name.bits != name ||
        type->library->module.bits != mod)
        return 1;
    rk__nif_library *calling = env->library;
    env->library = type->library;
    type->callbacks.dyncall(env, resource->object, call_data);
    env->library = calling;
    return 0;
}

bool rk__nif_is_stale(rk_term term) {
    if (rk_is_resource(term))
        return !resource_of(term.bits);
    return rk__boxed_is(term, RK_BOX_REMOTE_REF) &&
           rk__same(rk__field(term, RK_ID_NODE), rk_node_name()) &&
           (uint8_t)rk__ref_piece(term, 0) == RK_BOX_RESOURCE;
}
