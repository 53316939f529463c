/* vm.c: a library's code cannot wait as a process does, since it must keep its thread. So each
 * question gets a process of its own, and the thread that asked sleeps until that process ends.
 *
 * An ErlNifPort must outlive every environment, so it holds the port's node and number in the form
 * of a pid, which is an immediate.
 */
#include "vm.h"

#include "env.h"
#include "process/mailbox/inbox.h"
#include "term/identity/external_id.h"

#include <semaphore.h>

typedef struct {
    rk_term node, args;
    const char *function;
    rk__message *answer;
    sem_t is_answered;
} question;

static rk_term dispatcher;
static _Atomic uint64_t latest_caller; /* relaxed: it is an immediate, and only a default */

static bool is_of_vm(rk_term pid) {
    return rk__immediate_is(pid, RK_IMM_REMOTE_PID);
}

void rk__nif_note_caller(rk_term pid) {
    if (is_of_vm(pid))
        atomic_store_explicit(&latest_caller, pid.bits, memory_order_relaxed);
}

/* The node of the call that the thread is running; RK_NONE if there is none, or it has no node. */
static rk_term node_of_caller(void) {
    const ErlNifEnv *env = rk__nif_entered();
    return env && is_of_vm(env->caller) ? rk_node_of(env->caller) : RK_NONE;
}

rk_term rk__nif_vm(void) {
    rk_term node = node_of_caller();
    rk_term latest = rk__term(atomic_load_explicit(&latest_caller, memory_order_relaxed));
    return rk__is_none(node) && !rk__is_none(latest) ? rk_node_of(latest) : node;
}

/* Questions */

static void wake_asker(rk_proc *self, void *asked) {
    sem_post(&((question *)asked)->is_answered);
}

static void put_question(rk_proc *self, rk_term address) {
    question *asked = (question *)rk_uint_value(address);
    RK_DEFER(self, wake_asker, asked);
    rk_term args = rk__message_open(self, rk__nif_surely(rk__message_pack(asked->args))), answer;
    if (rk_rpc(self, asked->node, "erlang", asked->function, args, RK_FOREVER, &answer) == RK_OK)
        asked->answer = rk__message_pack(answer);
}

static void dispatch(rk_proc *self, rk_term unused) {
    for (;;)
        rk_spawn(self, put_question, rk_receive(self, RK_FOREVER));
}

void rk__nif_vm_start(rk_proc *self) {
    dispatcher = rk__nif_start_service(self, dispatch, "nif questions");
}

rk_term rk__nif_ask(ErlNifEnv *env, rk_term node, const char *function, rk_term args) {
    if (rk__is_none(node))
        return RK_NONE;
    question *asked = rk__nif_surely(malloc(sizeof *asked));
    *asked = (question){.node = node, .args = args, .function = function};
    sem_init(&asked->is_answered, 0, 0);
    const ErlNifEnv *entered = rk__nif_entered();
    rk__post_surely(dispatcher, rk__small((int64_t)(uintptr_t)asked));
    if (entered)
        rk_blocking_begin(entered->process);
    while (sem_wait(&asked->is_answered) != 0) {
    }
    if (entered)
        rk_blocking_end(entered->process);
    rk__message *answer = asked->answer;
    sem_destroy(&asked->is_answered);
    free(asked);
    return answer ? rk__nif_env_receive(env, answer) : RK_NONE;
}

/* As rk__nif_ask, for a function of one immediate whose result is an immediate too. */
static rk_term ask_about(rk_term node, const char *function, rk_term subject) {
    ErlNifEnv scratch;
    rk__nif_env_open(&scratch, NULL);
    rk_term args = rk_cons(rk__nif_heap(&scratch), subject, RK_NIL);
    rk_term answer = rk__nif_ask(&scratch, node, function, args);
    rk__nif_env_close(&scratch);
    return rk__is_immediate(answer) ? answer : RK_NONE;
}

/* Whether the library takes `node` to be its own. Outside a call, it takes every node so. */
static bool is_local(rk_term node) {
    rk_term own = node_of_caller();
    return rk__is_none(own) || rk__same(node, own);
}

/* Processes */

int enif_get_local_pid(ErlNifEnv *env, ERL_NIF_TERM term, ErlNifPid *pid) {
    rk_term given = rk__term(term);
    if (!rk_is_pid(given) || (is_of_vm(given) && !is_local(rk_node_of(given))))
        return false;
    pid->pid = term;
    return true;
}

ErlNifPid *enif_self(ErlNifEnv *caller_env, ErlNifPid *pid) {
    if (!caller_env || rk__is_none(caller_env->caller))
        return NULL;
    pid->pid = caller_env->caller.bits;
    return pid;
}

void enif_set_pid_undefined(ErlNifPid *pid) {
    pid->pid = RK_ATOM_BITS(undefined);
}

int enif_is_pid_undefined(const ErlNifPid *pid) {
    return pid->pid == RK_ATOM_BITS(undefined);
}

int enif_is_current_process_alive(ErlNifEnv *env) {
    return !rk__is_none(env->caller) && !rk_caller_gone(env->process);
}

int enif_is_process_alive(ErlNifEnv *env, ErlNifPid *pid) {
    rk_term subject = rk__term(pid->pid);
    ErlNifEnv *entered = rk__nif_entered();
    if (entered && rk__same(subject, entered->caller) && enif_is_current_process_alive(entered))
        return true;
    if (rk__is_local_pid(subject))
        return rk__state_is_of(rk__observe(rk__record_of(subject)), subject);
    return is_of_vm(subject) &&
           rk__same(ask_about(rk_node_of(subject), "is_process_alive", subject), RK_ATOM(true));
}

int enif_whereis_pid(ErlNifEnv *env, ERL_NIF_TERM name, ErlNifPid *pid) {
    rk_term found =
        rk__is_atom(rk__term(name)) ? ask_about(rk__nif_vm(), "whereis", rk__term(name)) : RK_NONE;
    return enif_get_local_pid(env, found.bits, pid);
}

/* Ports */

int enif_get_local_port(ErlNifEnv *env, ERL_NIF_TERM term, ErlNifPort *port_id) {
    rk_term port = rk__term(term), as_pid;
    if (!rk_is_erlang_port(port) || !is_local(rk__field(port, RK_ID_NODE)))
        return false;
    uint64_t number = rk__port_number(port);
    rk__origin origin = {rk__field(port, RK_ID_NODE), rk__field_number(port, RK_ID_CREATION),
                         (uint32_t)(number >> 32)};
    if (rk__remote_pid(origin, (uint32_t)number, &as_pid) != RK_OK)
        return false;
    port_id->port_id = as_pid.bits;
    return true;
}

/* Whether `erlang:function(Port, argument)` returns anything but `undefined`. */
static bool ask_about_port(const ErlNifPort *port_id, const char *function, rk_term argument) {
    rk_term as_pid = rk__term(port_id->port_id);
    if (!is_of_vm(as_pid))
        return false;
    rk__origin origin = rk__pid_origin(as_pid);
    rk_term fields[RK_PORT_FIELDS] = {origin.node, rk__small(origin.creation),
                                      rk__small(origin.high), rk__small(rk__pid_id(as_pid))};
    ErlNifEnv scratch;
    rk__nif_env_open(&scratch, NULL);
    rk_proc *heap = rk__nif_heap(&scratch);
    rk_term port = rk__object(heap, RK_BOX_PORT, 0, RK_PORT_FIELDS, fields);
    rk_term answer =
        rk__nif_ask(&scratch, origin.node, function, rk_make(heap, "[%, %]", port, argument));
    rk__nif_env_close(&scratch);
    return !rk__is_none(answer) && !rk__same(answer, RK_ATOM(undefined));
}

int enif_is_port_alive(ErlNifEnv *env, ErlNifPort *port_id) {
    return ask_about_port(port_id, "port_info", rk_atom("id"));
}

int enif_port_command(ErlNifEnv *env, const ErlNifPort *to_port, ErlNifEnv *msg_env,
                      ERL_NIF_TERM msg) {
    bool is_sent = msg != RK_NIF_NO_VALUE && ask_about_port(to_port, "port_command", rk__term(msg));
    if (is_sent)
        rk__nif_give_up(msg_env);
    return is_sent;
}

int enif_whereis_port(ErlNifEnv *env, ERL_NIF_TERM name, ErlNifPort *port) {
    if (!rk__is_atom(rk__term(name)))
        return false;
    ErlNifEnv scratch;
    rk__nif_env_open(&scratch, NULL);
    rk_term args = rk_cons(rk__nif_heap(&scratch), rk__term(name), RK_NIL);
    bool is_found =
        enif_get_local_port(env, rk__nif_ask(&scratch, rk__nif_vm(), "whereis", args).bits, port);
    rk__nif_env_close(&scratch);
    return is_found;
}
