/* select.c: the libraries' descriptors are in an epoll set of their own, which one process waits
 * for. Any thread can change such a set at once, so a cancellation is certain when it returns, and
 * a descriptor may be closed straight away: the `stop` callback is always called directly.
 */
#include "select.h"

#include "env.h"
#include "messages.h"
#include "resources.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/epoll.h>

static const struct {
    unsigned mode;
    uint32_t poll_for;
    int cancelled;
    const char *name;
} kinds[] = {{ERL_NIF_SELECT_READ, EPOLLIN, ERL_NIF_SELECT_READ_CANCELLED, "ready_input"},
             {ERL_NIF_SELECT_WRITE, EPOLLOUT, ERL_NIF_SELECT_WRITE_CANCELLED, "ready_output"},
             {ERL_NIF_SELECT_ERROR, EPOLLERR, ERL_NIF_SELECT_ERROR_CANCELLED, "ready_error"}};

#define KINDS RK_COUNT_OF(kinds)

/* A descriptor, from its first enif_select until it is stopped. */
typedef struct {
    int fd;
    void *object; /* of its resource, of which the selection is an owner */
    struct {
        ErlNifEnv *env; /* of the message; null if nobody waits */
        rk_term to, message;
    } waits[KINDS];
} selection;

static int poll_set;

/* No library's code runs under the lock. Those of processes.c and monitors.c may be taken. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rk__table selections; /* by key_of */

static uint64_t key_of(int fd) {
    return (uint64_t)fd + 1;
}

/* The lock is held for these. */

/* Returns whether there was a wait of that kind. */
static bool cancel(selection *chosen, size_t kind) {
    ErlNifEnv *env = chosen->waits[kind].env;
    if (!env)
        return false;
    chosen->waits[kind].env = NULL;
    enif_free_env(env);
    return true;
}

static void report(selection *chosen, uint32_t events) {
    for (size_t kind = 0; kind < KINDS; kind++) {
        if (chosen->waits[kind].env && events & (kinds[kind].poll_for | EPOLLERR | EPOLLHUP)) {
            rk__nif_post(chosen->waits[kind].to, chosen->waits[kind].message);
            cancel(chosen, kind);
        }
    }
}

/* Makes the poll set agree with the waits, and returns zero or an errno. */
static int arm(selection *chosen) {
    struct epoll_event event = {.events = EPOLLONESHOT, .data.u64 = key_of(chosen->fd)};
    for (size_t kind = 0; kind < KINDS; kind++)
        event.events |= chosen->waits[kind].env ? kinds[kind].poll_for : 0;
    if (epoll_ctl(poll_set, EPOLL_CTL_MOD, chosen->fd, &event) == 0 ||
        (errno == ENOENT && epoll_ctl(poll_set, EPOLL_CTL_ADD, chosen->fd, &event) == 0))
        return 0;
    if (errno != EPERM)
        return errno;
    report(chosen, EPOLLIN | EPOLLOUT); /* a regular file, which is always ready */
    return 0;
}

static int cancel_modes(selection *chosen, unsigned modes) {
    int cancelled = 0;
    for (size_t kind = 0; kind < KINDS; kind++)
        if (modes & kinds[kind].mode && cancel(chosen, kind))
            cancelled |= kinds[kind].cancelled;
    return cancelled;
}

/* Waiting */

static void report_ready(void) {
    struct epoll_event ready[64];
    /* The lock comes first, so that no event is of a descriptor that has been stopped. */
    pthread_mutex_lock(&lock);
    int count = epoll_wait(poll_set, ready, RK_COUNT_OF(ready), 0);
    for (int i = 0; i < count; i++) {
        selection *chosen = (selection *)rk__table_value(&selections, ready[i].data.u64);
        if (!chosen) /* the library closed it too soon, while it had a duplicate */
            continue;
        report(chosen, ready[i].events);
        if (chosen->waits[0].env || chosen->waits[1].env || chosen->waits[2].env)
            arm(chosen);
    }
    pthread_mutex_unlock(&lock);
}

static void watch_descriptors(rk_proc *self, rk_term unused) {
    while (rk_fd_wait(self, poll_set, RK_READABLE, RK_FOREVER, NULL) == RK_OK)
        report_ready();
    rk_exit(self, rk_reason(self));
}

void rk__nif_select_start(rk_proc *self) {
    if ((poll_set = epoll_create1(EPOLL_CLOEXEC)) < 0)
        rk__nif_fatal("cannot make a poll set: %s", strerror(errno));
    rk__nif_start_service(self, watch_descriptors, "nif select");
}

/* The calls */

static int stop(int fd, void *object) {
    int cancelled = 0;
    pthread_mutex_lock(&lock);
    selection *chosen = (selection *)rk__table_pop(&selections, key_of(fd));
    if (chosen) {
        cancelled = cancel_modes(chosen, UINT_MAX);
        epoll_ctl(poll_set, EPOLL_CTL_DEL, fd, NULL);
    }
    pthread_mutex_unlock(&lock);
    const ErlNifResourceType *type = rk__nif_resource_around(object)->type;
    if (type->callbacks.stop) {
        ErlNifEnv env;
        rk__nif_env_open(&env, type->library);
        type->callbacks.stop(&env, object, fd, true);
        rk__nif_env_close(&env);
    }
    if (chosen)
        enif_release_resource(chosen->object);
    free(chosen);
    return cancelled | ERL_NIF_SELECT_STOP_CALLED;
}

static int withdraw(int fd, unsigned modes) {
    pthread_mutex_lock(&lock);
    selection *chosen = (selection *)rk__table_value(&selections, key_of(fd));
    int cancelled = chosen ? cancel_modes(chosen, modes) : 0;
    if (cancelled)
        arm(chosen);
    pthread_mutex_unlock(&lock);
    return cancelled;
}

static rk_term notification(ErlNifEnv *env, size_t kind, unsigned modes, void *object,
                            rk_term given) {
    rk_term copy = rk__term(enif_make_copy(env, given.bits));
    if (modes & ERL_NIF_SELECT_CUSTOM_MSG)
        return copy;
    rk_term resource = rk__term(enif_make_resource(env, object));
    return rk_make(rk__nif_heap(env), "{select, %, %, %}", resource, copy,
                   RK_AS_ATOM(kinds[kind].name));
}

/* A descriptor that comes with another resource was closed without being stopped, and has been
 * reused. As in the VM, the new resource takes it over. */
static int await(int fd, unsigned modes, void *object, rk_term to, rk_term given) {
    pthread_mutex_lock(&lock);
    rk__entry *entry = rk__nif_surely(rk__table_insert(&selections, key_of(fd)));
    if (!entry->value)
        entry->value = (uintptr_t)rk__nif_surely(calloc(1, sizeof(selection)));
    selection *chosen = (selection *)entry->value;
    bool is_new = chosen->object != object;
    if (is_new) {
        cancel_modes(chosen, UINT_MAX);
        if (chosen->object)
            enif_release_resource(chosen->object);
        enif_keep_resource(object);
        *chosen = (selection){.fd = fd, .object = object};
    }
    cancel_modes(chosen, modes);
    for (size_t kind = 0; kind < KINDS; kind++) {
        if (modes & kinds[kind].mode) {
            chosen->waits[kind].to = to;
            chosen->waits[kind].env = enif_alloc_env();
            chosen->waits[kind].message =
                notification(chosen->waits[kind].env, kind, modes, object, given);
        }
    }
    int error = arm(chosen);
    if (error)
        cancel_modes(chosen, modes);
    if (error && is_new) {
        enif_release_resource(object);
        free((void *)rk__table_pop(&selections, key_of(fd)));
    }
    pthread_mutex_unlock(&lock);
    return !error
               ? 0
               : INT_MIN | (error == EBADF ? ERL_NIF_SELECT_INVALID_EVENT : ERL_NIF_SELECT_FAILED);
}

int enif_select_x(ErlNifEnv *env, ErlNifEvent e, enum ErlNifSelectFlags flags, void *obj,
                  const ErlNifPid *pid, ERL_NIF_TERM msg, ErlNifEnv *msg_env) {
    if (e < 0)
        return INT_MIN | ERL_NIF_SELECT_INVALID_EVENT;
    if (flags & ERL_NIF_SELECT_STOP)
        return stop(e, obj);
    if (flags & ERL_NIF_SELECT_CANCEL)
        return withdraw(e, flags);
    rk_term to = pid ? rk__term(pid->pid) : env ? env->caller : RK_NONE;
    if (!rk_is_pid(to) || msg == RK_NIF_NO_VALUE || !rk__nif_is_owned(rk__nif_resource_around(obj)))
        return INT_MIN | ERL_NIF_SELECT_FAILED;
    int result = await(e, flags, obj, to, rk__term(msg));
    if (result == 0)
        rk__nif_give_up(msg_env);
    return result;
}

int enif_select(ErlNifEnv *env, ErlNifEvent e, enum ErlNifSelectFlags flags, void *obj,
                const ErlNifPid *pid, ERL_NIF_TERM ref) {
    return enif_select_x(env, e, flags, obj, pid, ref, NULL);
}
