/* unwinder.h: the compiler's unwinder, with what it needs from the C library. */
#ifndef RK_PLATFORM_UNWINDER_H
#define RK_PLATFORM_UNWINDER_H

#include <stdint.h>
#include <unwind.h>

#ifndef __GLIBC__
struct dl_find_object;
int _dl_find_object(void *address, struct dl_find_object *result);

/* The linker has left our archive by the time that the unwinder asks for the function. */
__attribute__((used)) static const __auto_type rk__unwinder_needs = _dl_find_object;
#endif

#endif
