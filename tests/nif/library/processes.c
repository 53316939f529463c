/* processes.c: the operations on resources, processes, threads and descriptors. */
#include "probe.h"

#include <signal.h>
#include <unistd.h>

/* It tells `observer` of each callback: `{destroyed, Id}`, `{down, Id, Pid, IsSameMonitor}` and
 * `{stopped, Id}`. */
typedef struct {
    ErlNifPid observer;
    long id;
    ErlNifMonitor monitor;
    int pipe[2];
    char bytes[100];
} thing;

static ErlNifResourceType *thing_type, *plain_type;

static ErlNifPid pid_of(ErlNifEnv *env, term pid) {
    ErlNifPid found;
    if (!enif_get_local_pid(env, pid, &found))
        enif_set_pid_undefined(&found);
    return found;
}

static thing *thing_of(ErlNifEnv *env, term resource) {
    void *object = NULL;
    enif_get_resource(env, resource, thing_type, &object);
    return object;
}

static void on_destroy(ErlNifEnv *env, void *object) {
    thing *it = object;
    enif_send(env, &it->observer, NULL, PAIR(ATOM("destroyed"), NUMBER(it->id)));
}

static void on_down(ErlNifEnv *env, void *object, ErlNifPid *pid, ErlNifMonitor *monitor) {
    thing *it = object;
    enif_send(env, &it->observer, NULL,
              enif_make_tuple4(env, ATOM("down"), NUMBER(it->id), enif_make_pid(env, pid),
                               NUMBER(enif_compare_monitors(monitor, &it->monitor) == 0)));
}

static void on_stop(ErlNifEnv *env, void *object, ErlNifEvent event, int is_direct) {
    thing *it = object;
    close(event);
    enif_send(env, &it->observer, NULL, PAIR(ATOM("stopped"), NUMBER(it->id)));
}

static void on_call(ErlNifEnv *env, void *object, void *id) {
    *(long *)id = ((thing *)object)->id;
}

int open_types(ErlNifEnv *env) {
    ErlNifResourceTypeInit callbacks = {on_destroy, on_stop, on_down, 4, on_call};
    ErlNifResourceFlags tried;
    thing_type = enif_init_resource_type(env, "thing", &callbacks,
                                         ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER, &tried);
    plain_type = enif_open_resource_type(env, NULL, "plain", NULL, ERL_NIF_RT_CREATE, NULL);
    return !thing_type || !plain_type || tried != ERL_NIF_RT_CREATE ||
           enif_open_resource_type(env, NULL, "absent", NULL, ERL_NIF_RT_TAKEOVER, NULL);
}

/* Resources */

/* {Observer, Id} */
OPERATION(new_thing) {
    thing *it = enif_alloc_resource(thing_type, sizeof *it);
    *it = (thing){pid_of(env, in[0]), number_of(env, in[1]), .bytes = "inside a resource"};
    term resource = enif_make_resource(env, it);
    enif_release_resource(it);
    return resource;
}

OPERATION(scratch_thing) {
    return PAIR(NUMBER(enif_is_ref(env, new_thing(env, argument, in)) != 0), argument);
}

OPERATION(raise_thing) {
    return enif_raise_exception(env, LIST(new_thing(env, argument, in)));
}

OPERATION(send_thing) {
    ErlNifPid to = pid_of(env, in[2]);
    return NUMBER(enif_send(env, &to, NULL, PAIR(ATOM("thing"), new_thing(env, argument, in))) !=
                  0);
}

OPERATION(new_plain) {
    void *object = enif_alloc_resource(plain_type, 1);
    ErlNifPid self;
    term result = PAIR(enif_make_resource(env, object),
                       NUMBER(enif_monitor_process(env, object, enif_self(env, &self), NULL) < 0));
    enif_release_resource(object);
    return result;
}

OPERATION(read_thing) {
    thing *it = thing_of(env, argument);
    long id = 0;
    if (!it || enif_sizeof_resource(it) != sizeof *it ||
        enif_dynamic_resource_call(env, ATOM("probe"), ATOM("plain"), argument, &id) == 0 ||
        enif_dynamic_resource_call(env, ATOM("probe"), ATOM("thing"), argument, &id) != 0)
        return enif_make_badarg(env);
    return enif_make_tuple3(env, NUMBER(id), enif_make_resource(env, it),
                            enif_make_resource_binary(env, it, it->bytes, sizeof it->bytes));
}

/* Keeps one thing in C, and returns the one that it kept before. */
OPERATION(swap_thing) {
    static thing *kept;
    term before = kept ? enif_make_resource(env, kept) : ATOM("none");
    if (kept)
        enif_release_resource(kept);
    if ((kept = thing_of(env, argument)))
        enif_keep_resource(kept);
    return before;
}

/* {Thing, Pid} */
OPERATION(monitor) {
    thing *it = thing_of(env, in[0]);
    ErlNifPid target = pid_of(env, in[1]);
    int result = enif_monitor_process(env, it, &target, &it->monitor);
    return NUMBER(result == 0 ? !enif_is_ref(env, enif_make_monitor_term(env, &it->monitor))
                              : result > 0);
}

OPERATION(demonitor) {
    thing *it = thing_of(env, argument);
    return NUMBER(enif_demonitor_process(env, it, &it->monitor) != 0);
}

/* Processes and ports */

OPERATION(self) {
    ErlNifPid pid;
    return PAIR(enif_make_pid(env, enif_self(env, &pid)),
                NUMBER(enif_is_current_process_alive(env) != 0));
}

OPERATION(is_alive) {
    ErlNifPid pid = pid_of(env, argument);
    ErlNifPort port;
    return NUMBER(enif_get_local_port(env, argument, &port)
                      ? enif_is_port_alive(env, &port) != 0
                      : !enif_is_pid_undefined(&pid) && enif_is_process_alive(env, &pid));
}

OPERATION(whereis) {
    ErlNifPid pid;
    return enif_whereis_pid(env, argument, &pid) ? enif_make_pid(env, &pid) : ATOM("no");
}

/* {Name, Data} */
OPERATION(command_port) {
    ErlNifPort port;
    return NUMBER(enif_whereis_port(env, in[0], &port) &&
                  enif_port_command(env, &port, NULL, in[1]));
}

/* {Pid, Message} */
OPERATION(send_message) {
    ErlNifPid to = pid_of(env, in[0]);
    ErlNifEnv *other = enif_alloc_env();
    bool is_sent = enif_send(env, &to, other, enif_make_copy(other, in[1]));
    enif_free_env(other);
    return NUMBER(is_sent);
}

/* {Pid, Message, Count} */
OPERATION(flood) {
    ErlNifPid to = pid_of(env, in[0]);
    long sent = 0;
    while (sent < number_of(env, in[2]) && enif_send(env, &to, NULL, in[1]))
        sent++;
    return NUMBER(sent);
}

/* Threads */

typedef struct {
    ErlNifPid to;
    long count, turn;
    ErlNifMutex *mutex;
    ErlNifCond *turn_has_come;
    ErlNifRWLock *lock;
    ErlNifTSDKey key;
    ErlNifTid ids[2];
} game;

/* The two players take turns to count, until they are done or their receiver has ended. */
static void *play(void *shared) {
    game *g = shared;
    ErlNifEnv *env = enif_alloc_env();
    enif_mutex_lock(g->mutex);
    long own = enif_equal_tids(enif_thread_self(), g->ids[1]) != 0;
    enif_tsd_set(g->key, &g->ids[own]);
    while (g->turn < g->count) {
        if (g->turn % 2 != own) {
            enif_cond_wait(g->turn_has_come, g->mutex);
            continue;
        }
        enif_rwlock_rwlock(g->lock);
        term name = enif_make_string(env, enif_thread_name(*(ErlNifTid *)enif_tsd_get(g->key)),
                                     ERL_NIF_LATIN1);
        if (!enif_send(NULL, &g->to, env,
                       enif_make_tuple3(env, NUMBER(g->turn++), name, NUMBER(enif_thread_type()))))
            g->count = 0;
        enif_clear_env(env);
        enif_rwlock_rwunlock(g->lock);
        enif_cond_broadcast(g->turn_has_come);
    }
    enif_mutex_unlock(g->mutex);
    enif_free_env(env);
    enif_thread_exit(g);
    return NULL;
}

/* {Pid, Count}. Returns whether the game was played to its end. */
OPERATION(threads) {
    game g = {pid_of(env, in[0]),
              number_of(env, in[1]),
              0,
              enif_mutex_create((char *)"mutex"),
              enif_cond_create((char *)"condition"),
              enif_rwlock_create((char *)"lock")};
    enif_tsd_key_create((char *)"key", &g.key);
    ErlNifThreadOpts *options = enif_thread_opts_create((char *)"options");
    options->suggested_stack_size = 256;
    enif_mutex_lock(g.mutex);
    enif_rwlock_rlock(g.lock);
    bool is_sound = enif_rwlock_tryrwlock(g.lock) != 0;
    enif_rwlock_runlock(g.lock);
    enif_thread_create((char *)"even", &g.ids[0], play, &g, options);
    enif_thread_create((char *)"odd", &g.ids[1], play, &g, NULL);
    enif_mutex_unlock(g.mutex);
    for (int i = 0; i < 2; i++) {
        void *result;
        is_sound &= enif_thread_join(g.ids[i], &result) == 0 && result == &g;
    }
    term result = LIST(NUMBER(is_sound && g.count > 0), ATOM(enif_mutex_name(g.mutex)),
                       ATOM(enif_cond_name(g.turn_has_come)), ATOM(enif_rwlock_name(g.lock)));
    enif_thread_opts_destroy(options);
    enif_tsd_key_destroy(g.key);
    enif_rwlock_destroy(g.lock);
    enif_cond_destroy(g.turn_has_come);
    enif_mutex_destroy(g.mutex);
    return result;
}

/* Descriptors */

/* {Thing, Action, Term}, on a pipe of the thing's. Returns the bits of enif_select. */
OPERATION(use_pipe) {
    thing *it = thing_of(env, in[0]);
    int result = -1;
    if (in[1] == ATOM("open"))
        result = pipe(it->pipe);
    else if (in[1] == ATOM("write"))
        result = (int)write(it->pipe[1], "x", 1);
    else if (in[1] == ATOM("await_input"))
        result = enif_select(env, it->pipe[0], ERL_NIF_SELECT_READ, it, NULL, in[2]);
    else if (in[1] == ATOM("await_output"))
        result = enif_select_write(env, it->pipe[1], it, NULL, in[2], NULL);
    else if (in[1] == ATOM("cancel"))
        result = enif_select(env, it->pipe[0], ERL_NIF_SELECT_CANCEL | ERL_NIF_SELECT_READ, it,
                             NULL, in[2]);
    else if (in[1] == ATOM("await_bad"))
        result = enif_select(env, -1, ERL_NIF_SELECT_READ, it, NULL, in[2]);
    else if (in[1] == ATOM("stop"))
        result = enif_select(env, it->pipe[number_of(env, in[2])], ERL_NIF_SELECT_STOP, it, NULL,
                             ATOM("undefined"));
    return NUMBER(result);
}

/* Faults */

static void *fault(void *unused) {
    return (void *)(long)raise(SIGSEGV);
}

OPERATION(crash) {
    ErlNifTid thread;
    if (argument == ATOM("in_a_thread") &&
        enif_thread_create((char *)"faulty", &thread, fault, NULL, NULL) == 0)
        enif_thread_join(thread, NULL);
    return NUMBER(fault(NULL));
}

/* Tells Pid that it has begun, and returns only once its caller has gone; or, for `for_ever`,
 * never. */
OPERATION(hang) {
    ErlNifPid to = pid_of(env, in[0]);
    enif_send(env, &to, NULL, ATOM("hanging"));
    while (in[1] == ATOM("for_ever") || enif_is_current_process_alive(env))
        usleep(1000);
    return NUMBER(enif_send(env, &to, NULL, ATOM("abandoned")));
}

const operation process_operations[] = {
    ENTRY(new_thing),    ENTRY(scratch_thing), ENTRY(raise_thing), ENTRY(send_thing),
    ENTRY(new_plain),    ENTRY(read_thing),    ENTRY(swap_thing),  ENTRY(monitor),
    ENTRY(demonitor),    ENTRY(self),          ENTRY(is_alive),    ENTRY(whereis),
    ENTRY(command_port), ENTRY(send_message),  ENTRY(flood),       ENTRY(threads),
    ENTRY(use_pipe),     ENTRY(crash),         ENTRY(hang),        {0}};
