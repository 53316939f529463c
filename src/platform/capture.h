/* capture.h: the registers and the stack of another thread, taken without disturbing it. */
#ifndef RK_PLATFORM_CAPTURE_H
#define RK_PLATFORM_CAPTURE_H

#include "platform/unwind.h"

#include <stdatomic.h>

#define RK_CAPTURE_BYTES ((size_t)256 << 10)
#define RK_MOST_CAPTURES 32

typedef struct {
    int thread; /* as rk__os_thread_id gives it */
    /* Unless `tag` is null, the capture counts only while `*tag` is `wanted_tag`. */
    const _Atomic uint64_t *tag;
    uint64_t wanted_tag;
    void *buffer; /* of RK_CAPTURE_BYTES, which are touched only as far as they are needed */

    /* The results. */
    bool is_taken, was_asleep;
    rk__registers registers;
    rk__stack_image stack; /* in `buffer` */
} rk__capture;

/* Takes up to RK_MOST_CAPTURES at once, and gives up on a thread that neither sleeps nor gets a
 * core by `deadline`, or that computes with the signal blocked. No system call is interrupted, and
 * no handler of the host's is replaced. The caller's own thread may be among them. */
void rk__capture_threads(rk__capture *captures, size_t count, int64_t deadline);

/* The steps of a capture, which the sampler shares. */

#define RK_NO_TIMER (-1)

/* Sends `thread` the signal `number`, with `value`, after `first` nanoseconds of its CPU time and
 * then after each `period`. Returns the timer, or RK_NO_TIMER. */
int rk__thread_timer_start(int thread, int number, void *value, int64_t first, int64_t period);
void rk__thread_timer_stop(int timer);

bool rk__thread_blocks(int thread, int number);

/* Reads one of the files that /proc has for a thread, as far as it fits, and ends it with a NUL. */
bool rk__read_thread_file(int thread, const char *name, char *text, size_t size);

/* A signal handler may call these two. `context` is its third argument. The copy is of what can be
 * read from `pointer` towards `top`, and has at most RK_CAPTURE_BYTES. */
rk__registers rk__registers_in(const void *context);
rk__stack_image rk__copy_stack(uintptr_t pointer, uintptr_t top, void *buffer);

#endif
