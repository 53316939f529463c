/* debug_layout.h: where the runtime keeps things, for a debugger that has no types to go by. */
#ifndef RK_RUNTIME_DEBUG_LAYOUT_H
#define RK_RUNTIME_DEBUG_LAYOUT_H

#include "platform/compiler.h"

/* A field's offset and size; or, with no size, a constant or an address. */
typedef struct {
    char name[36];
    uint32_t size;
    uintptr_t value;
} rk__layout_row;

/* It ends with a row that has no name. */
extern RK_API const rk__layout_row rk__debug_layout[];

/* Keeps the table in a program that is linked statically, though no code reads it. */
static inline void rk__keep_debug_layout(void) {
    __asm__ volatile("" : : "r"(rk__debug_layout));
}

#endif
