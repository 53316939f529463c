/* unwind.h: the backtrace of frames that are not the caller's own.
 *
 * The compiler's unwinder walks only the running stack, follows whatever it finds there, and takes
 * about a microsecond for each frame. This one reads only the bytes that it is given, which may be
 * a copy and may be garbage, and keeps the rule of each address that it has met.
 */
#ifndef RK_PLATFORM_UNWIND_H
#define RK_PLATFORM_UNWIND_H

#include "platform/compiler.h"

#define RK_TRACE_DEPTH 56

typedef struct {
    uintptr_t pc, sp, fp;
    uintptr_t link;   /* on AArch64, the link register; zero if it is not known */
    bool fp_is_known; /* if not, and a frame needs it, the stack is searched for it */
} rk__registers;

/* The `size` bytes of a stack from the address `low`, wherever they lie now. */
typedef struct {
    uintptr_t low;
    size_t size;
    const void *bytes;
} rk__stack_image;

typedef struct {
    size_t depth;
    bool is_complete; /* the last frame is the base of its stack */
    /* The innermost first. Each but the first lies inside its call instruction. */
    uintptr_t frames[RK_TRACE_DEPTH];
    uintptr_t functions[RK_TRACE_DEPTH]; /* their starts, or zero */
} rk__trace;

/* A cache of rules, for one thread. It is not told when a library is unloaded, so keep it briefly.
 */
typedef struct rk__unwind_cache rk__unwind_cache;

/* Null if memory has run out. */
rk__unwind_cache *rk__unwind_cache_new(void);
void rk__unwind_cache_free(rk__unwind_cache *cache);

void rk__unwind(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack, rk__trace *trace);

/* As rk__unwind, for up to `most` frames, of a thread whose frame pointer is known. Returns how
 * many there are. */
size_t rk__unwind_deeply(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack,
                         uintptr_t *frames, size_t most, bool *is_complete);

/* As rk__unwind, for a caller that holds a lock: stops at the first address that the cache lacks,
 * and returns it for rk__unwind_learn. Returns zero if it met none. */
uintptr_t rk__unwind_quickly(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack,
                             rk__trace *trace);
void rk__unwind_learn(rk__unwind_cache *cache, uintptr_t pc);

#endif
