/* iolist.h: walking the pieces of an iolist in order, as a gathered write does.
 *
 * The collector does not see a walk, so the process must neither allocate nor yield from its start
 * until the last use of a piece.
 */
#ifndef RK_TERM_CORE_IOLIST_H
#define RK_TERM_CORE_IOLIST_H

#include "term/core/data.h"
#include "term/core/measure.h"
#include "util/vector.h"

/* An iolist with this many pieces may share its parts and have countless more, so its size is then
 * found by rk__measure, and not by walking on. */
#define RK_MANY_PIECES ((size_t)1 << 18)

/* The state of a walk. The struct points into itself, so it cannot be copied. */
typedef struct {
    rk_term next;       /* the iolist to walk first; after RK_INVALID, the part that is wrong */
    rk_term binary;     /* the source of the last piece, if that was over a byte */
    rk__vector pending; /* the iolists to walk after `next`, last first */
    rk_term whole;
    ptrdiff_t credit; /* steps that are left before the walk turns to `cores` */
    rk__table cores;  /* from each cell of `whole` to its core; see iolist.c */
    rk_term first_pending[16];
} rk__iolist_walk;

void rk__iolist_begin(rk__iolist_walk *walk, rk_term iolist);

/* Stores the next piece, which is never empty; a lone byte is a piece that points to static
 * memory. Returns RK_CLOSED at the end, or RK_INVALID or RK_NO_MEMORY. */
rk_status rk__iolist_next(rk__iolist_walk *walk, rk__bytes *piece);

/* Frees the walk, however far it got. */
void rk__iolist_end(rk__iolist_walk *walk);

/* rk_iolist_size, in the name of `function`. */
size_t rk__iolist_size(const char *function, rk_term iolist);

#endif
