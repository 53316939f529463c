/* monitors.c: a monitor is on two lists, its resource's and its target's, and does not keep the
 * resource alive. Whoever takes it off them decides whether it fired or was cancelled. An
 * ErlNifMonitor holds the monitor's reference.
 */
#include "monitors.h"

#include "env.h"
#include "processes.h"

#include <pthread.h>

typedef struct {
    rk__node in_resource, in_target;
    rk__nif_resource *resource;
    rk__list *of_target;
    rk_term target;
    ERL_NIF_TERM ref;
} monitor;

/* No library's code runs under the lock, and no other lock is taken. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rk__table by_ref;    /* to the monitor */
static rk__table by_target; /* to an rk__list, which is never empty */

static ERL_NIF_TERM ref_in(const ErlNifMonitor *mon) {
    ERL_NIF_TERM ref;
    memcpy(&ref, mon->data, sizeof ref);
    return ref;
}

static ErlNifMonitor identity_of(ERL_NIF_TERM ref) {
    ErlNifMonitor mon = {0};
    memcpy(mon.data, &ref, sizeof ref);
    return mon;
}

/* The lock is held for these two. */

static void add(monitor *fresh) {
    rk__entry *entry = rk__nif_surely(rk__table_insert(&by_target, fresh->target.bits));
    if (!entry->value)
        entry->value = (uintptr_t)rk__nif_surely(calloc(1, sizeof(rk__list)));
    fresh->of_target = (rk__list *)entry->value;
    rk__list_append(fresh->of_target, &fresh->in_target);
    rk__list_append(&fresh->resource->monitors, &fresh->in_resource);
    if (!rk__table_set(&by_ref, fresh->ref, (uintptr_t)fresh))
        rk__nif_fatal("out of memory");
}

static void drop(monitor *old) {
    rk__list_remove(old->of_target, &old->in_target);
    if (!old->of_target->first)
        free((void *)rk__table_pop(&by_target, old->target.bits));
    rk__list_remove(&old->resource->monitors, &old->in_resource);
    rk__table_pop(&by_ref, old->ref);
    free(old);
}

int enif_demonitor_process(ErlNifEnv *env, void *obj, const ErlNifMonitor *mon) {
    pthread_mutex_lock(&lock);
    monitor *found = (monitor *)rk__table_value(&by_ref, ref_in(mon));
    bool is_cancelled = found && found->resource == rk__nif_resource_around(obj);
    if (is_cancelled)
        drop(found);
    pthread_mutex_unlock(&lock);
    return !is_cancelled;
}

/* The monitor is added before its target is watched, so the target's end cannot pass it by. */
int enif_monitor_process(ErlNifEnv *env, void *obj, const ErlNifPid *target_pid,
                         ErlNifMonitor *mon) {
    rk__nif_resource *resource = rk__nif_resource_around(obj);
    if (!resource->type->callbacks.down)
        return -1;
    ErlNifPid target = *target_pid;
    if (!rk__nif_is_owned(resource) || !enif_is_process_alive(env, &target))
        return 1;
    monitor *fresh = rk__nif_surely(malloc(sizeof *fresh));
    *fresh =
        (monitor){.resource = resource, .target = rk__term(target.pid), .ref = enif_make_ref(env)};
    ErlNifMonitor identity = identity_of(fresh->ref);
    if (mon)
        *mon = identity;
    pthread_mutex_lock(&lock);
    add(fresh);
    pthread_mutex_unlock(&lock);
    rk__nif_watch_anew(rk__term(target.pid));
    return 0;
}

int enif_compare_monitors(const ErlNifMonitor *monitor1, const ErlNifMonitor *monitor2) {
    return RK_ORDER_OF(ref_in(monitor1), ref_in(monitor2));
}

ERL_NIF_TERM enif_make_monitor_term(ErlNifEnv *env, const ErlNifMonitor *mon) {
    return rk__immediate(RK_IMM_REF, rk__payload(rk__term(ref_in(mon)))).bits;
}

void rk__nif_monitors_forget(rk__nif_resource *resource) {
    if (!resource->type->callbacks.down)
        return;
    pthread_mutex_lock(&lock);
    for (rk__node *node = resource->monitors.first, *next; node; node = next) {
        next = node->next;
        drop(RK_CONTAINER_OF(node, monitor, in_resource));
    }
    pthread_mutex_unlock(&lock);
}

/* Takes the next monitor of `pid` whose resource lives, and returns that with a reference. */
static rk__nif_resource *take_next(rk_term pid, ErlNifMonitor *identity) {
    rk__nif_resource *resource = NULL;
    pthread_mutex_lock(&lock);
    for (rk__list *list; !resource && (list = (rk__list *)rk__table_value(&by_target, pid.bits));) {
        monitor *first = RK_CONTAINER_OF(list->first, monitor, in_target);
        if (rk__nif_own(first->resource))
            resource = first->resource;
        *identity = identity_of(first->ref);
        drop(first);
    }
    pthread_mutex_unlock(&lock);
    return resource;
}

void rk__nif_monitors_fire(rk_proc *self, rk_term pid) {
    ErlNifMonitor identity;
    for (rk__nif_resource *resource; (resource = take_next(pid, &identity));) {
        ErlNifEnv env;
        rk__nif_env_open(&env, resource->type->library);
        rk__nif_enter(self, &env, 0);
        resource->type->callbacks.down(&env, resource->object, &(ErlNifPid){pid.bits}, &identity);
        rk__nif_leave(&env);
        rk__nif_env_close(&env);
        enif_release_resource(resource->object);
    }
}
