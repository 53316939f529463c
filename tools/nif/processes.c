/* processes.c: one record for each process of interest, and the *keeper*, which monitors them.
 *
 * Invariant: every record is monitored, is about to be, or has a timer that will remove it.
 */
#include "processes.h"

#include "env.h"
#include "monitors.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"

#include <pthread.h>

#define FIRST_WARNING ((size_t)4096)
#define MEMORY_OF_END RK_SECONDS(1).ns

typedef struct {
    rk__node node;
    rk__nif_resource *resource; /* of which the hold is an owner */
} hold;

typedef struct {
    rk_term pid;
    rk_term ending;  /* the reference of the monitor that reported its end, or RK_NONE */
    rk__table holds; /* from each resource to its hold */
    rk__list by_use; /* the holds, least recently used first */
    size_t next_warning;
    bool has_lost_some; /* to `max_held` */
} record;

static rk__nif_lifetimes lifetimes;
static rk_term keeper;

/* No library's code runs under the lock. The lock of monitors.c may be taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rk__table records; /* by pid */

/* Records. The lock is held for the first two. */

static record *find(rk_term pid) {
    return (record *)rk__table_value(&records, pid.bits);
}

static record *watched(rk_term pid) {
    rk__entry *entry = rk__nif_surely(rk__table_insert(&records, pid.bits));
    record *process = (record *)entry->value;
    if (process && rk__is_none(process->ending))
        return process;
    if (!process) {
        process = rk__nif_surely(malloc(sizeof *process));
        *process = (record){.pid = pid, .next_warning = FIRST_WARNING};
        entry->value = (uintptr_t)process;
    }
    process->ending = RK_NONE;
    rk__post_surely(keeper, pid);
    return process;
}

rk__nif_standing rk__nif_watch(rk_term pid) {
    pthread_mutex_lock(&lock);
    const record *process = find(pid);
    rk__nif_standing standing = !process                       ? RK_NIF_UNWATCHED
                                : rk__is_none(process->ending) ? RK_NIF_WATCHED
                                                               : RK_NIF_ENDED;
    if (!process)
        watched(pid);
    pthread_mutex_unlock(&lock);
    return standing;
}

void rk__nif_watch_anew(rk_term pid) {
    pthread_mutex_lock(&lock);
    watched(pid);
    pthread_mutex_unlock(&lock);
}

size_t rk__nif_held_by(rk_term pid) {
    pthread_mutex_lock(&lock);
    const record *process = find(pid);
    size_t count = process ? process->holds.count : 0;
    pthread_mutex_unlock(&lock);
    return count;
}

size_t rk__nif_watched_count(void) {
    pthread_mutex_lock(&lock);
    size_t count = records.count;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Holding */

static void free_hold(hold *old) {
    enif_release_resource(old->resource->object);
    free(old);
}

static void drop_hold(record *process, hold *old) {
    rk__list_remove(&process->by_use, &old->node);
    rk__table_pop(&process->holds, (uintptr_t)old->resource);
    free_hold(old);
}

static void limit_holds(record *process) {
    size_t count = process->holds.count;
    bool is_news = false;
    if (lifetimes.max_held && count > lifetimes.max_held) {
        drop_hold(process, RK_CONTAINER_OF(process->by_use.first, hold, node));
        is_news = !process->has_lost_some;
        process->has_lost_some = true;
    } else if (!lifetimes.max_held && count >= process->next_warning) {
        is_news = true;
        process->next_warning *= 2;
    }
    if (is_news)
        rk__post_surely(keeper,
                        RK_LOCAL_TUPLE(3, RK_ATOM(full), process->pid, rk__small((int64_t)count)));
}

void rk__nif_hold(rk__nif_resource *resource, void *pid) {
    if (!rk__nif_own(resource))
        return;
    pthread_mutex_lock(&lock);
    record *process = watched(*(rk_term *)pid);
    rk__entry *entry = rk__nif_surely(rk__table_insert(&process->holds, (uintptr_t)resource));
    hold *used = (hold *)entry->value;
    if (used) {
        rk__list_remove(&process->by_use, &used->node);
        enif_release_resource(resource->object);
    } else {
        used = rk__nif_surely(malloc(sizeof *used));
        used->resource = resource;
        entry->value = (uintptr_t)used;
    }
    rk__list_append(&process->by_use, &used->node);
    limit_holds(process);
    pthread_mutex_unlock(&lock);
}

void rk__nif_let_go(rk__nif_resource *resource, void *pid) {
    pthread_mutex_lock(&lock);
    record *process = find(*(rk_term *)pid);
    hold *old = process ? (hold *)rk__table_value(&process->holds, (uintptr_t)resource) : NULL;
    if (old)
        drop_hold(process, old);
    pthread_mutex_unlock(&lock);
}

/* The keeper */

static void on_down(rk_proc *self, rk_term pid, rk_term ref) {
    pthread_mutex_lock(&lock);
    find(pid)->ending = ref;
    pthread_mutex_unlock(&lock);
    rk__nif_monitors_fire(self, pid);
    rk_send_after(self, RK_NANOS(lifetimes.linger), rk_self(self),
                  rk_make(self, "{release, %, %}", pid, ref));
}

/* Drops the holds of a process, unless it has been heard from since the monitor `ref` fired. */
static void release(rk_term pid, rk_term ref, bool and_forget) {
    record taken = {0};
    pthread_mutex_lock(&lock);
    record *process = find(pid);
    if (process && rk__same(process->ending, ref)) {
        taken = *process;
        *process = (record){.pid = pid, .ending = ref, .next_warning = FIRST_WARNING};
        if (and_forget)
            free((void *)rk__table_pop(&records, pid.bits));
    }
    pthread_mutex_unlock(&lock);
    rk__table_clear(&taken.holds);
    while (taken.by_use.first)
        free_hold(RK_CONTAINER_OF(rk__list_pop(&taken.by_use), hold, node));
}

static void warn_of_holds(rk_proc *self, rk_term pid, size_t count) {
    rk_term fields = rk_make(self, "#{process => %}", pid);
    if (lifetimes.max_held)
        rk_log(self, RK_LOG_WARNING, fields,
               "a process has passed --max-held %zu, and from now on loses the resources that it "
               "has used least recently",
               lifetimes.max_held);
    else
        rk_log(self, RK_LOG_WARNING, fields,
               "a process holds %zu resources, which last until it ends; free them sooner with "
               "rookery_nif:release/1 or --max-held",
               count);
}

static void keep(rk_proc *self, rk_term unused) {
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), pid, ref;
        size_t count;
        if (rk_is_pid(message)) {
            rk_monitor(self, message);
        } else if (rk_match(self, message, "{'DOWN', %, process, %, _}", &ref, &pid)) {
            on_down(self, pid, ref);
        } else if (rk_match(self, message, "{release, %, %}", &pid, &ref)) {
            release(pid, ref, false);
            rk_send_after(self, RK_NANOS(MEMORY_OF_END), rk_self(self),
                          rk_make(self, "{forget, %, %}", pid, ref));
        } else if (rk_match(self, message, "{forget, %, %}", &pid, &ref)) {
            release(pid, ref, true);
        } else if (rk_match(self, message, "{full, %, %}", &pid, &count)) {
            warn_of_holds(self, pid, count);
        }
    }
}

void rk__nif_processes_start(rk_proc *self, rk__nif_lifetimes chosen) {
    lifetimes = chosen;
    keeper = rk__nif_start_service(self, keep, "nif keeper");
}
