/* measure.h: how large a term will be when it is written out along every path, without writing it.
 *
 * A term with shared parts can have far more paths than objects. The time here follows the objects.
 */
#ifndef RK_TERM_CORE_MEASURE_H
#define RK_TERM_CORE_MEASURE_H

#include "heap/word.h"
#include "util/table.h"

/* Output that has reached this size may be the start of far too much, and is worth measuring. */
#define RK_MEASURE_FROM ((size_t)4 << 20)

typedef struct {
    size_t size;    /* without its parts */
    bool has_parts; /* whether its fields count too: for a list cell, its head and its tail */
    bool is_wrong;  /* the term cannot be written */
} rk__portion;

/* Says what one term takes in some form of output. */
typedef rk__portion rk__portion_fn(rk_term term);

/* Zeroed, it is ready for use. */
typedef struct {
    size_t size;
    rk_term wrong;   /* after RK_INVALID */
    rk__table known; /* from each costly part's word to its size; the caller frees it */
} rk__measurement;

/* Adds up the portions along every path. Fails with RK_INVALID, with RK_NO_MEMORY, or with RK_LIMIT
 * as soon as the sum is past `max_size`, which is at most PTRDIFF_MAX. */
rk_status rk__measure(rk_term term, rk__portion_fn *portion_of, size_t max_size,
                      rk__measurement *result);

/* Runs rk__measure, for a caller that wants only the status. */
rk_status rk__check_size(rk_term term, rk__portion_fn *portion_of, size_t max_size);

#endif
