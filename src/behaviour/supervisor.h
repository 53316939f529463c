/* supervisor.h: what the parts of a supervisor, and its clients, share. */
#ifndef RK_BEHAVIOUR_SUPERVISOR_H
#define RK_BEHAVIOUR_SUPERVISOR_H

#include "behaviour/children.h"
#include "process/label.h"
#include "rookery/resource.h"
#include "rookery/supervisor.h"

/* The state of a supervisor. */
typedef struct {
    rk_term arg; /* for a child that is given none */
    rk__children children;
    const rk_supervisor *kind;
    rk__vector restarts; /* their times, oldest first */
    size_t expired;      /* how many restarts are older than the period */
} rk__supervision;

_Static_assert(offsetof(rk__supervision, children.ids) == sizeof(rk_term),
               "it begins with two roots");

/* The handle_call and the get_state of a supervisor. */
rk_result rk__supervisor_call(rk_proc *self, rk_term request, rk_term from, void *state);
rk_term rk__supervisor_state(rk_proc *self, void *state);

/* A child that is added later travels as `{start_child, {Resource, Id}}`, or with a third element,
 * its argument. Unlike an address in a message, a resource cannot be forged. */
typedef struct {
    rk_child spec;
    rk_spawn_options options;
    char label[RK_LABEL_SIZE + 1]; /* longer than any label, so that it is cut where others are */
} rk__added_child;

extern const rk_resource_type rk__added_child_type;

/* As rk_supervisor_start. The new process checks `kind`. */
rk_status rk__supervisor_start(rk_proc *self, const rk_supervisor *kind, rk_term arg,
                               const rk_spawn_options *options, rk_term *pid);

/* For terms that never leave the runtime's own code. */
static inline rk_term rk__address_as_term(const void *address) {
    return rk__small((intptr_t)address);
}

static inline void *rk__term_as_address(rk_term term) {
    return (void *)(intptr_t)rk__small_value(term);
}

#endif
