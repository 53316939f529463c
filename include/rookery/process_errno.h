/* process_errno.h: plain `errno`, in code that may move to another thread.
 *
 * The C library tells the compiler that the address of `errno` never changes, so a function that
 * yields would go on using the variable of the thread that it ran on before. This header redefines
 * `errno` to look the address up at each use. The runtime carries the value along with the process.
 *
 * Define RK_NO_ERRNO_MACRO before including `rookery.h` to keep the C library's definition.
 */
#ifndef ROOKERY_PROCESS_ERRNO_H
#define ROOKERY_PROCESS_ERRNO_H

#include "base.h"

#ifndef RK_NO_ERRNO_MACRO

/* A later inclusion of this header then changes nothing. */
#include <errno.h>

#define RK__INLINE_ONLY extern __inline__ __attribute__((gnu_inline, always_inline, artificial))
#if defined(__cplusplus) && defined(__GLIBC__)
#define RK__LIKE_LIBC noexcept
#else
#define RK__LIKE_LIBC
#endif

RK_BEGIN_DECLS

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's name */

/* The empty assembly hides which function is called, and so that its result could be reused. */
RK__INLINE_ONLY int *rk__errno_location(void) {
    __typeof__(&__errno_location) locate = __errno_location;
    __asm__ __volatile__("" : "+r"(locate));
    return locate();
}

/* Inline functions of earlier headers, such as std::stoi, have already expanded the old macro. */
RK__INLINE_ONLY int *__errno_location(void) RK__LIKE_LIBC {
    return rk__errno_location();
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

RK_END_DECLS

#undef errno
/** The `errno` of the calling process, or of the calling thread if that is no process. */
#define errno (*rk__errno_location())

#endif

#endif
