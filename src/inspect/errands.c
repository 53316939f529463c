/* errands.c: see errands.h. */
#include "inspect/errands.h"

#include "memory/pool.h"
#include "platform/list.h"
#include "platform/lock.h"

#include <string.h>

#define THREAD_STACK ((size_t)512 << 10)

enum {
    MOST_WAITING = 1000
};

typedef struct {
    rk__node node;
    rk__errand_fn *fn;
    size_t size;
    uint64_t data[];
} errand;

static struct {
    RK_MUTEX(RK_RANK_ERRANDS) mutex;
    rk__list queue;
    size_t count;
    bool is_open, has_thread;
    rk__condition ended;
    rk__os_thread last_ended;
} errands;

static void *serve(void *unused) {
    rk__os_adopt_thread("rk-errands");
    rk__mutex_lock(&errands.mutex);
    while (errands.queue.first) {
        errand *next = RK_CONTAINER_OF(rk__list_pop(&errands.queue), errand, node);
        errands.count--;
        rk__mutex_unlock(&errands.mutex);
        next->fn(next->data, next->size);
        rk__pool_free(next, sizeof *next + next->size);
        rk__mutex_lock(&errands.mutex);
    }
    rk__os_thread earlier = rk__os_thread_retire(&errands.last_ended);
    errands.has_thread = false;
    rk__condition_wake_all(&errands.ended);
    rk__mutex_unlock(&errands.mutex);
    rk__os_thread_join(&earlier);
    return unused;
}

bool rk__errand_add(rk__errand_fn *fn, const void *data, size_t size) {
    rk__mutex_lock(&errands.mutex);
    bool has_room = errands.is_open && errands.count < MOST_WAITING;
    if (has_room && !errands.has_thread)
        errands.has_thread = rk__os_deaf_thread_start(NULL, THREAD_STACK, serve, NULL);
    errand *added = has_room && errands.has_thread ? rk__pool_alloc(sizeof *added + size) : NULL;
    if (added) {
        *added = (errand){.fn = fn, .size = size};
        if (size > 0)
            memcpy(added->data, data, size);
        rk__list_append(&errands.queue, &added->node);
        errands.count++;
    }
    rk__mutex_unlock(&errands.mutex);
    return added != NULL;
}

void rk__errands_start(void) {
    rk__mutex_lock(&errands.mutex);
    errands.is_open = true;
    rk__mutex_unlock(&errands.mutex);
}

void rk__errands_stop(void) {
    rk__mutex_lock(&errands.mutex);
    errands.is_open = false;
    while (errands.has_thread)
        rk__condition_wait(&errands.ended, &errands.mutex, RK_NEVER);
    rk__os_thread_join(&errands.last_ended);
    rk__mutex_unlock(&errands.mutex);
}
