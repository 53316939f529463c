/* backtrace.c: walks a stack with the compiler's unwinder, so it needs no frame pointers.
 *
 * The unwinder finds modules without a lock from glibc 2.35 and GCC 12 on. Before those it takes
 * the loader's lock, which is recursive, so a fault inside the loader does not deadlock on it.
 */
#include "platform/backtrace.h"

#include "platform/compiler.h"
#include "platform/symbols.h"
#include "platform/unwinder.h"

#include <string.h>

typedef struct {
    void **frames;
    size_t count, max;
    bool past_own_frame;
    bool seeks_signal; /* the frames so far are a handler's, if an interrupted one follows */
} stack_walk;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
    stack_walk *walk = data;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (interrupted && walk->seeks_signal) {
        walk->seeks_signal = false;
        walk->count = 0;
    }
    if (walk->count == walk->max || (address == 0 && !interrupted))
        return _URC_END_OF_STACK;
    /* After a call that never returns, the return address may belong to the next function. */
    if (walk->past_own_frame)
        walk->frames[walk->count++] = (void *)(interrupted ? address : address - 1);
    walk->past_own_frame = true;
    return _URC_NO_REASON;
}

RK_NOINLINE size_t rk__backtrace(void **frames, size_t max) {
    stack_walk walk = {.frames = frames, .max = max};
    _Unwind_Backtrace(add_frame, &walk);
    return walk.count;
}

RK_NOINLINE size_t rk__backtrace_of_signal(void **frames, size_t max) {
    stack_walk walk = {.frames = frames, .max = max, .seeks_signal = true};
    _Unwind_Backtrace(add_frame, &walk);
    return walk.count;
}

size_t rk__backtrace_hide_runtime(void **frames, size_t count) {
    size_t kept = 0, run_start = 0;
    for (size_t i = 0; i < count; i++) {
        rk__code_owner owner = rk__code_owner_of(frames[i]);
        if (owner == RK_CODE_FOREIGN) {
            frames[kept++] = frames[i];
            run_start = kept;
        } else if (owner == RK_CODE_PUBLIC) {
            frames[run_start] = frames[i];
            kept = run_start + 1;
        }
    }
    return kept;
}

size_t rk__backtrace_text(void *const *frames, size_t count, char *buffer, size_t size) {
    if (size == 0)
        return 0;
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        char line[256] = "    at ";
        size_t used = strlen(line);
        used += rk__symbol_place(frames[i], line + used, sizeof line - used);
        line[used++] = '\n';
        if (used >= size - length)
            break;
        memcpy(buffer + length, line, used);
        length += used;
    }
    buffer[length] = '\0';
    return length;
}
