/* spec.h: what a program declares of servers, supervisors and children: its defaults, and its
 * faults. Each check ends the running process with `badarg`. */
#ifndef RK_BEHAVIOUR_SPEC_H
#define RK_BEHAVIOUR_SPEC_H

#include "platform/compiler.h"
#include "rookery/supervisor.h"

static inline int64_t rk__duration_or(rk_time time, rk_time otherwise) {
    return time.kind == RK_TIME_UNSET ? otherwise.ns : time.ns;
}

static inline int64_t rk__period_of(const rk_supervisor *kind) {
    return rk__duration_or(kind->period, RK_SECONDS(5));
}

/* How long a child has between the exit signal `shutdown` and a kill. */
static inline rk_time rk__shutdown_of(const rk_child *spec) {
    if (spec->shutdown.kind != RK_TIME_UNSET)
        return spec->shutdown;
    return spec->supervisor ? RK_FOREVER : RK_SECONDS(5);
}

/* Whether `spec` is null, or the zeroed child that ends an array. */
static inline bool rk__ends_children(const rk_child *spec) {
    return !spec || (!spec->id && !spec->run && !spec->server && !spec->supervisor);
}

void rk__server_check(const char *function, const rk_server *server);

/* Checks, in the process that starts a supervisor, that no part of `kind` is among its locals. */
void rk__supervisor_check_place(const char *function, const rk_supervisor *kind);

/* Checks, in the supervisor, all of `kind` but its children. */
void rk__supervisor_check(const rk_supervisor *kind);

/* Checks a child called `id`, which is RK_NONE for a template. Returns its own argument, or
 * `otherwise` if it has none. */
rk_term rk__child_check(rk_proc *self, const rk_child *spec, rk_term id, rk_term otherwise);

RK_NORETURN RK_COLD void rk__refuse_child(rk_term id, const char *fault);

#endif
