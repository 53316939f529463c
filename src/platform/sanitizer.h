/* sanitizer.h: telling AddressSanitizer about memory that the runtime recycles itself. */
#ifndef RK_PLATFORM_SANITIZER_H
#define RK_PLATFORM_SANITIZER_H

#include "platform/compiler.h"

#include <string.h>

#if RK_ASAN
#include <sanitizer/asan_interface.h>
#define RK_FORBID(start, size) __asan_poison_memory_region(start, size)
#define RK_ALLOW(start, size) __asan_unpoison_memory_region(start, size)
#else
#define RK_FORBID(start, size) ((void)(start), (void)(size))
#define RK_ALLOW(start, size) ((void)(start), (void)(size))
#endif

/* In the checked variety, fills dead memory with a word that is no term and no address. */
static inline void rk__poison(void *start, size_t size) {
    if (RK_CHECKED)
        memset(start, 0xB3, size);
}

#endif
