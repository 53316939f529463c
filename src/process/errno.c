/* errno.c: the errno of whichever thread a process is now on. */
#include "platform/compiler.h"
#include "rookery/process.h"

#include <errno.h>

/* The assembly stops link-time optimisation from finding that these are as constant as errno's
 * address is declared to be. */
RK_NOINLINE int rk_errno(void) {
    __asm__ volatile("" ::: "memory");
    return errno;
}

RK_NOINLINE void rk_set_errno(int value) {
    __asm__ volatile("" ::: "memory");
    errno = value;
}
