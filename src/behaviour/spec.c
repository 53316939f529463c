/* spec.c: see spec.h. */
#include "behaviour/spec.h"

#include "rookery/text.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/text/print.h"

#include <string.h>

void rk__server_check(const char *function, const rk_server *server) {
    rk__check_pointer(function, server, "a server");
    rk__check_lasting("rk_server", server);
    RK_CHECK_RESERVED(rk_server, server);
    rk__check_duration("rk_server.init_timeout", server->init_timeout);
    if (server->state_size > RK_MAX_OBJECT_BYTES ||
        server->state_terms > server->state_size / sizeof(rk_term))
        rk__fail("badarg", "%s: a state_size of %zu is too large, or cannot hold %zu state_terms",
                 function, server->state_size, server->state_terms);
}

void rk__supervisor_check_place(const char *function, const rk_supervisor *kind) {
    rk__check_pointer(function, kind, "a supervisor");
    rk__check_lasting("rk_supervisor", kind);
    rk__check_lasting("rk_supervisor.children", kind->children);
    for (const rk_child *spec = kind->children; !rk__ends_children(spec); spec++) {
        rk__check_lasting("rk_child.server", spec->server);
        rk__check_lasting("rk_child.supervisor", spec->supervisor);
        rk__check_lasting("rk_child.options", spec->options);
    }
}

void rk__supervisor_check(const rk_supervisor *kind) {
    RK_CHECK_RESERVED(rk_supervisor, kind);
    if ((unsigned)kind->strategy > RK_DYNAMIC || kind->intensity < RK_NO_RESTARTS)
        rk__fail("badarg", "rk_supervisor: `strategy` is unknown, or `intensity` is negative");
    if ((unsigned)kind->auto_shutdown > RK_ALL_SIGNIFICANT)
        rk__fail("badarg", "rk_supervisor: `auto_shutdown` is unknown");
    for (const rk_child *spec = kind->children; !rk__ends_children(spec); spec++)
        if (spec->significant && kind->auto_shutdown == RK_NO_AUTO_SHUTDOWN)
            rk__fail("badarg", "rk_supervisor: a `significant` child needs `auto_shutdown`");
    rk__check_duration("rk_supervisor.period", kind->period);
    rk__check_duration("rk_supervisor.backoff", kind->backoff);
    rk__check_duration("rk_supervisor.max_backoff", kind->max_backoff);
    if (rk__period_of(kind) <= 0)
        rk__fail("badarg", "rk_supervisor: expected a `period` above zero");
    if (kind->strategy == RK_DYNAMIC &&
        (rk__ends_children(kind->children) || !rk__ends_children(kind->children + 1)))
        rk__fail("badarg", "rk_supervisor: RK_DYNAMIC takes exactly one child, as its template");
}

void rk__refuse_child(rk_term id, const char *fault) {
    char brief[RK_BRIEF_SIZE];
    rk__fail("badarg", "rk_child %s: %s", rk__is_none(id) ? "template" : rk__brief(id, brief),
             fault);
}

rk_term rk__child_check(rk_proc *self, const rk_child *spec, rk_term id, rk_term otherwise) {
    RK_CHECK_RESERVED(rk_child, spec);
    if (!!spec->run + !!spec->server + !!spec->supervisor != 1)
        rk__refuse_child(id, "expected exactly one of `run`, `server` and `supervisor`");
    if ((unsigned)spec->restart > RK_TEMPORARY)
        rk__refuse_child(id, "`restart` is unknown");
    if (spec->significant && spec->restart == RK_PERMANENT)
        rk__refuse_child(id, "a `significant` child must be RK_TRANSIENT or RK_TEMPORARY");
    rk__check_duration("rk_child.shutdown", spec->shutdown);
    if (spec->named && (!rk__is_atom(id) || rk__same(id, RK_ATOM(undefined))))
        rk__refuse_child(id, "to be `named` it needs an id of its own that is an atom");
    if (spec->server)
        rk__server_check("rk_child", spec->server);
    if (spec->supervisor)
        rk__supervisor_check_place("rk_child", spec->supervisor);
    if (spec->arg && rk_parse(self, spec->arg, strlen(spec->arg), &otherwise) != RK_OK) {
        char brief[RK_BRIEF_SIZE], fault[2 * RK_BRIEF_SIZE];
        (void)snprintf(fault, sizeof fault, "`arg` is not a term: %s",
                       rk__brief(rk_reason(self), brief));
        rk__refuse_child(id, fault);
    }
    return otherwise;
}
