/* hub.c: how the servers of a scope on a program's PEs come to know the one on PE 0, and wait for
 * it.
 */
#include "pg/scope.h"

#include "pe/routing/gateway.h"
#include "pe/transport/session.h"
#include "pg/members.h"
#include "process/lifecycle/spawn.h"
#include "rookery.h"

/* The PE that is the node speaks for all, so every scope must run there. */

/* Starts a scope on the gateway; or, with `[]` on PE 0, has every scope see to that. */
static void pg_visitor(rk_proc *self, rk_term scope) {
    if (rk_is_nil(scope))
        rk_group_publish(self, RK_SCOPES(self), rk_make(self, "gateway"));
    else
        rk_pg_groups(self, scope);
}
RK_REGISTER(pg_visitor);

static void pg_sender_of_visitor(rk_proc *self, rk_term scope) {
    rk_pe pe = rk_is_nil(scope) ? 0 : rk__gateway();
    rk_status status = rk_try_spawn_on(self, pe, pg_visitor, scope, NULL, NULL);
    if (status != RK_OK && status != RK_NOCONNECTION && status != RK_CANCELLED)
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{reason => %}", rk_reason(self)),
               "a scope cannot be started on the PE that is the node");
}

rk_status rk__hub_announce_gateway(rk_proc *self) {
    return rk_pe_self() == 0
               ? RK_OK
               : rk__try_spawn_private(self, pg_sender_of_visitor, RK_NIL, NULL, NULL);
}

void rk__hub_extend_to_gateway(rk_proc *self, const rk__scope *scope) {
    if (rk_pe_self() == 0 && rk__gateway() != 0)
        rk__spawn_private(self, pg_sender_of_visitor, scope->name, NULL);
}

/* Joining the hub */

/* Runs on PE 0, where it starts the scope if need be. */
static void pg_introducer(rk_proc *self, rk_term arg) {
    rk_term reply;
    rk__scope_call(self, rk_element(arg, 0), rk_make(self, "{admit, %}", rk_element(arg, 1)),
                   &reply);
}
RK_REGISTER(pg_introducer);

/* The server must not wait for PE 0, whose answer an initialiser would never let in. So this
 * process does, and takes the server with it if the scope cannot start there. */
static void pg_applicant(rk_proc *self, rk_term arg) {
    rk_term monitor, reason;
    if (rk_try_spawn_on(self, 0, pg_introducer, arg, &(rk_spawn_options){.monitor = &monitor},
                        NULL) != RK_OK)
        rk_exit(self, rk_reason(self));
    if (rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", monitor, &reason))
        rk_exit(self, reason);
}

void rk__hub_seek(rk_proc *self, rk__scope *scope) {
    scope->hub = RK_NONE;
    if (rk_pe_self() == 0) {
        rk__members_open(self, scope->table);
        rk__hub_extend_to_gateway(self, scope);
    } else {
        rk__spawn_private(self, pg_applicant, rk_tuple2(self, scope->name, rk_self(self)),
                          &(rk_spawn_options){.link = true});
    }
}

/* Waiting for it */

static void flush(rk_proc *self, const rk__scope *scope) {
    if (!rk__is_none(scope->hub))
        rk__scope_tell(self, scope->hub,
                       rk_make(self, "{flush, %, %}", rk_self(self), scope->last_held));
}

void rk__hub_found(rk_proc *self, rk__scope *scope, rk_term hub) {
    scope->hub = hub;
    rk__members_open(self, scope->table);
    flush(self, scope);
}

/* A PE hears nothing from the others until its initialiser has ended. */
rk_result rk__hub_reply_after(rk_proc *self, rk__scope *scope, rk_term from, rk_term reply) {
    if (rk_pe_self() == 0 || !atomic_load(&rk__session.serving))
        return RK_REPLY(reply);
    scope->held =
        rk_map_put(self, scope->held, rk__small(++scope->last_held), rk_tuple2(self, from, reply));
    flush(self, scope);
    return RK_NOREPLY;
}

void rk__hub_flushed(rk_proc *self, rk__scope *scope, int64_t last) {
    RK_FOR_EACH_PAIR(number, call, scope->held) {
        if (rk__small_value(number) > last)
            return;
        scope->held = rk_map_remove(self, scope->held, number);
        rk_reply(self, rk__field(call, 0), rk__field(call, 1));
    }
}
