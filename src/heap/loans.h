/* loans.h: the raw pointers that a process's running functions have been given.
 *
 * A compiler may turn `bytes[at - start]` into `(bytes - start)[at]`, after which no word of any
 * frame points into the object. So an accessor records the pointer that it returns, as a loan to
 * the function that called it. The collector treats a loan as one more word of that function's
 * frame. Design: docs/design/terms.md
 */
#ifndef RK_HEAP_LOANS_H
#define RK_HEAP_LOANS_H

#include "platform/call_frame.h"
#include "util/vector.h"

typedef struct {
    uintptr_t pointer;
    uintptr_t site; /* a frame has one loan for each call in its code */
    rk__call_frame borrower;
} rk__loan;

/* Keeps what `pointer` points into alive and in place, until the function that made `call` returns
 * or makes that call again. Never collects. If memory has run out the process ends, where possible
 * not until its next collection: the caller may hold a lock, or a half-made resource. */
void rk__lend(const void *pointer, const rk__caller *call);

/* Drops the loans of functions that are no longer among the owner's frames, from `low` to `high`.
 */
void rk__loans_expire(rk__vector *loans, const uintptr_t *low, const uintptr_t *high);

#endif
