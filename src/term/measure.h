/* measure.h: how large a term will be in the external format, without writing it. */
#ifndef RK_TERM_MEASURE_H
#define RK_TERM_MEASURE_H

#include "platform/compiler.h"

/* Returns RK_LIMIT if `term` is sure to take more than `max_size` bytes, which is below 2^32;
 * otherwise RK_OK, or RK_NO_MEMORY. The time follows the objects in the term, not the paths. */
rk_status rk__check_external_size(rk_term term, size_t max_size);

#endif
