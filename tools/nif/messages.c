/* messages.c: enif_send. A call sends from its own process, so its messages arrive before its
 * result, whatever their size. Everything else goes through the courier.
 *
 * A call or a thread that sends faster than the connection can carry is made to sleep. */
#include "messages.h"

#include "env.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"
#include "processes.h"

#include <unistd.h>

enum {
    MOST_UNSENT = 1024, /* messages, at which a thread waits for the courier */
    NAP_MICROSECONDS = 200
};

static rk_term courier;

/* The courier's backlog. Its release pairs with the acquire in rk__nif_await_courier. */
static _Atomic size_t unsent;

static void carry(rk_proc *self, rk_term unused) {
    for (;;) {
        rk_term letter = rk_receive(self, RK_FOREVER);
        rk_send(self, rk_element(letter, 0), rk_element(letter, 1));
        atomic_fetch_sub_explicit(&unsent, 1, memory_order_release);
    }
}

void rk__nif_messages_start(rk_proc *self) {
    courier = rk__nif_start_service(self, carry, "nif courier");
}

static void give_to_courier(rk_term to, rk_term message) {
    atomic_fetch_add_explicit(&unsent, 1, memory_order_relaxed); /* the post below publishes it */
    rk__post_surely(courier, RK_LOCAL_TUPLE(2, to, message));
}

void rk__nif_post(rk_term to, rk_term message) {
    rk__nif_each_resource(message, rk__nif_hold, &to);
    give_to_courier(to, message);
}

void rk__nif_await_courier(rk_proc *self) {
    if (atomic_load_explicit(&unsent, memory_order_acquire) == 0)
        return;
    rk_term ref = rk_make_ref(self);
    give_to_courier(rk_self(self), ref);
    (void)rk_expect(self, RK_FOREVER, "%", ref);
}

/* A call asks the VM about a process that is new to this node. A thread does not, so that a reply
 * costs it no round trip: it learns of an end once the keeper has. */
static bool may_be_alive(ErlNifEnv *call, ErlNifPid pid) {
    if (call && pid.pid == call->caller.bits && enif_is_current_process_alive(call))
        return true;
    rk__nif_standing standing = rk__nif_watch(rk__term(pid.pid));
    if (call && standing != RK_NIF_WATCHED)
        return enif_is_process_alive(call, &pid);
    return standing != RK_NIF_ENDED;
}

/* The process cannot wait as others do, since the library's code is on its thread. */
static void send_from_call(rk_proc *self, rk_term to, rk_term message) {
    rk__nif_each_resource(message, rk__nif_hold, &to);
    while (rk_try_send(self, to, message, RK_NANOS(0)) == RK_TIMEOUT) {
        rk_blocking_begin(self);
        usleep(NAP_MICROSECONDS);
        rk_blocking_end(self);
    }
}

int enif_send(ErlNifEnv *env, const ErlNifPid *to_pid, ErlNifEnv *msg_env, ERL_NIF_TERM msg) {
    ErlNifEnv *entered = rk__nif_entered();
    ErlNifEnv *call = entered && !rk__is_none(entered->caller) ? entered : NULL;
    rk_term to = rk__term(to_pid->pid), message = rk__term(msg);
    if (!rk_is_pid(to) || rk__is_none(message) || !may_be_alive(call, *to_pid))
        return false;
    while (!entered && atomic_load_explicit(&unsent, memory_order_relaxed) >= MOST_UNSENT)
        usleep(NAP_MICROSECONDS);
    if (call)
        send_from_call(call->process, to, message);
    else
        rk__nif_post(to, message);
    rk__nif_give_up(msg_env);
    return true;
}
