/* external_id.h: pids and references as other nodes see them, and what they are when they come
 * back. Design: docs/design/encoding.md
 */
#ifndef RK_TERM_IDENTITY_EXTERNAL_ID_H
#define RK_TERM_IDENTITY_EXTERNAL_ID_H

#include "term/core/foreign.h"
#include "term/identity/origin.h"

typedef struct {
    rk__identity home;
    size_t count;                       /* of the pieces that are sent; the rest are zero */
    uint32_t pieces[RK_REF_MAX_PIECES]; /* the number, lowest first */
} rk__external_id;

/* The external id of any pid, reference or resource. False if memory has run out. */
bool rk__external_id_of(rk_term term, rk__external_id *external_id);

/* The local pid that has `external_id`, or RK_NONE if this run cannot have issued it. */
rk_term rk__returning_pid(const rk__external_id *external_id);

/* The local reference or live resource that has `external_id`; failing that, a remote reference. */
rk_term rk__arriving_ref(rk_proc *self, const rk__external_id *external_id);

#endif
