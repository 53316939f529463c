/* call_frame.c: finding a caller's frame from its registers, by a rule cached for each call site.
 */
#include "platform/call_frame.h"

#include "platform/fiber.h"
#include "platform/unwinder.h"

#include <stdatomic.h>

/* On x86-64 a call pushes its return address, which is thus the top word of the frame. On AArch64
 * the function saves it wherever it likes, beside the frame pointer. */
#if defined(__x86_64__)
#define CALL_PUSHES_RETURN_ADDRESS true
#else
#define CALL_PUSHES_RETURN_ADDRESS false
#endif

/* A rule is the distance in words to the top of the frame, from the stack pointer or, with the
 * flag, from the frame pointer. Zero says that the top cannot be found. */
enum {
    RULE_BITS = 16,
    FROM_FRAME_POINTER = 1 << (RULE_BITS - 1),
    CACHE_BITS = 12,
    CACHE_PROBES = 8
};

/* Each entry is a call site above its rule. Relaxed: an entry is one word, and points to nothing.
 */
static _Atomic uint64_t rules[1 << CACHE_BITS];

typedef struct {
    uintptr_t site;
    bool past_site;
    const uintptr_t *top;
} frame_search;

/* The unwinder gives the top of a frame with the next frame out, as that one's stack pointer. */
static _Unwind_Reason_Code find_top(struct _Unwind_Context *context, void *data) {
    frame_search *search = data;
    if (search->past_site) {
        search->top = (const uintptr_t *)_Unwind_GetCFA(context);
        return _URC_END_OF_STACK;
    }
    search->past_site = _Unwind_GetIP(context) == search->site;
    return _URC_NO_REASON;
}

/* A frame that can change in size always has a frame pointer. In any other, x86-64 may keep
 * anything in that register; a true frame pointer has the return address just above it. */
static RK_UNWATCHED unsigned learn_rule(const rk__caller *call) {
    frame_search search = {.site = call->site};
    _Unwind_Backtrace(find_top, &search);
    const uintptr_t *top = search.top, *record = call->frame_pointer;
    if (!top)
        return 0;
    bool in_frame = record >= call->stack_pointer && record <= top - 2;
    if (!CALL_PUSHES_RETURN_ADDRESS)
        return in_frame && top - record < FROM_FRAME_POINTER
                   ? FROM_FRAME_POINTER | (unsigned)(top - record)
                   : 0;
    if (in_frame && record[1] == top[-1])
        return FROM_FRAME_POINTER | 2;
    ptrdiff_t words = top - call->stack_pointer;
    return words < FROM_FRAME_POINTER ? (unsigned)words : 0;
}

static unsigned rule_for(const rk__caller *call) {
    size_t home = call->site * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CACHE_BITS);
    _Atomic uint64_t *place = NULL;
    for (size_t probe = 0; probe < CACHE_PROBES; probe++) {
        place = &rules[home ^ probe];
        uint64_t entry = atomic_load_explicit(place, memory_order_relaxed);
        if (RK_LIKELY(entry >> RULE_BITS == call->site))
            return (uint16_t)entry;
        if (entry == 0)
            break;
    }
    unsigned rule = learn_rule(call);
    atomic_store_explicit(place, call->site << RULE_BITS | rule, memory_order_relaxed);
    return rule;
}

RK_UNWATCHED rk__call_frame rk__call_frame_of(const rk__caller *call) {
    unsigned rule = rule_for(call);
    if (rule & FROM_FRAME_POINTER)
        return (rk__call_frame){call->frame_pointer + (rule - FROM_FRAME_POINTER),
                                call->frame_pointer[1]};
    if (rule == 0)
        return (rk__call_frame){call->stack_pointer + 1, 0};
    return (rk__call_frame){call->stack_pointer + rule, call->stack_pointer[rule - 1]};
}

static bool lacks_word(const uintptr_t *words, size_t count, void *wanted) {
    for (size_t i = 0; i < count; i++)
        if (words[i] == *(const uintptr_t *)wanted)
            return false;
    return true;
}

bool rk__call_frame_is_live(rk__call_frame frame, const uintptr_t *low, const uintptr_t *high) {
    if (frame.top <= low || frame.top > high)
        return false;
    return frame.return_address == 0 ||
           !rk__frames_read(CALL_PUSHES_RETURN_ADDRESS ? frame.top - 1 : low, frame.top, lacks_word,
                            &frame.return_address);
}
