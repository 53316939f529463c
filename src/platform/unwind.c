/* unwind.c: see unwind.h. */
#include "platform/unwind.h"

#include "platform/fiber.h"
#include "platform/frame_rule.h"
#include "platform/os.h"

#include <string.h>

enum {
    CACHE_BITS = 12,
    CACHE_SIZE = 1 << CACHE_BITS,
    FRAME_ALIGNMENT = 16
};

#if defined(__aarch64__)
#define ADDRESS_MASK (((uintptr_t)1 << 48) - 1) /* the bits above may hold a signature */
#else
#define ADDRESS_MASK UINTPTR_MAX
#endif

typedef struct {
    uintptr_t pc; /* zero in a vacant entry */
    rk__frame_rule rule;
} cached_rule;

struct rk__unwind_cache {
    size_t count;
    cached_rule rules[CACHE_SIZE];
};

rk__unwind_cache *rk__unwind_cache_new(void) {
    return rk__os_map(sizeof(rk__unwind_cache), 0);
}

void rk__unwind_cache_free(rk__unwind_cache *cache) {
    if (cache)
        rk__os_unmap(cache, sizeof *cache);
}

/* The entry of `pc`, or the vacant one that it would take. */
static cached_rule *entry_for(rk__unwind_cache *cache, uintptr_t pc) {
    size_t at = pc * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CACHE_BITS);
    while (cache->rules[at].pc != pc && cache->rules[at].pc != 0)
        at = (at + 1) % CACHE_SIZE;
    return &cache->rules[at];
}

void rk__unwind_learn(rk__unwind_cache *cache, uintptr_t pc) {
    if (cache->count++ == CACHE_SIZE / 2)
        memset(cache, 0, sizeof *cache);
    *entry_for(cache, pc) = (cached_rule){pc, rk__frame_rule_at(pc)};
}

/* One step */

static RK_UNWATCHED bool read_word(const rk__stack_image *stack, uintptr_t address,
                                   uintptr_t *word) {
    uintptr_t offset = address - stack->low;
    if (offset >= stack->size || stack->size - offset < sizeof *word || offset % sizeof *word != 0)
        return false;
    *word = ((const volatile uintptr_t *)stack->bytes)[offset / sizeof *word];
    return true;
}

/* Zero if the place has no address. */
static uintptr_t address_of(rk__frame_place place, const rk__registers *at, uintptr_t cfa) {
    uintptr_t base = place.base == RK_FROM_CFA                     ? cfa
                     : place.base == RK_FROM_SP                    ? at->sp
                     : place.base == RK_FROM_FP && at->fp_is_known ? at->fp
                                                                   : 0;
    return base ? base + (uintptr_t)(intptr_t)place.offset : 0;
}

/* Changes `*at` to the caller's registers, with `pc` inside its call. */
static bool step(const rk__frame_rule *rule, const rk__stack_image *stack, rk__registers *at) {
    uintptr_t cfa = address_of(rule->cfa, at, 0), return_address = at->link;
    if (rule->cfa_is_indirect && !read_word(stack, cfa, &cfa))
        return false;
    if (rule->return_address.base != RK_UNCHANGED &&
        !read_word(stack, address_of(rule->return_address, at, cfa), &return_address))
        return false;
    if (cfa < at->sp || (return_address & ADDRESS_MASK) <= 1)
        return false;
    if (rule->frame_pointer.base != RK_UNCHANGED)
        at->fp_is_known = read_word(stack, address_of(rule->frame_pointer, at, cfa), &at->fp);
    *at = (rk__registers){(return_address & ADDRESS_MASK) - 1, cfa, at->fp, 0, at->fp_is_known};
    return true;
}

/* Walking */

/* Adds frames until the trace ends, or the cache lacks `at->pc`, which this then returns. */
static uintptr_t walk(rk__unwind_cache *cache, rk__registers *at, const rk__stack_image *stack,
                      rk__trace *trace) {
    while (trace->depth < RK_TRACE_DEPTH && at->pc != 0) {
        const cached_rule *known = entry_for(cache, at->pc);
        if (known->pc == 0)
            return at->pc;
        trace->frames[trace->depth] = at->pc;
        trace->functions[trace->depth++] = known->rule.function;
        trace->is_complete = known->rule.return_address.base == RK_UNDEFINED;
        if (trace->is_complete || !step(&known->rule, stack, at))
            break;
    }
    return 0;
}

static void walk_and_learn(rk__unwind_cache *cache, rk__registers *at, const rk__stack_image *stack,
                           rk__trace *trace) {
    for (uintptr_t pc; (pc = walk(cache, at, stack, trace)) != 0;)
        rk__unwind_learn(cache, pc);
}

/* How well a call fits the function that it is thought to have called. */
typedef enum {
    NO_CALL,
    NAMES_ANOTHER, /* which may have jumped there */
    NAMES_NONE,
    NAMES_IT
} call_fit;

/* For the call that ends at `pc`, in a function that starts at `caller`. */
static RK_UNWATCHED call_fit fit_of(uintptr_t pc, uintptr_t caller, uintptr_t callee) {
#if defined(__x86_64__)
    const uint8_t call_opcode = 0xe8, *call = (const uint8_t *)pc - sizeof(int32_t);
    if ((uintptr_t)call < caller || *call != call_opcode)
        return NAMES_NONE;
    int32_t distance;
    __builtin_memcpy(&distance, call + 1, sizeof distance);
    return pc + 1 + (uintptr_t)(intptr_t)distance == callee ? NAMES_IT : NAMES_ANOTHER;
#else
    (void)pc, (void)caller, (void)callee;
    return NAMES_NONE;
#endif
}

/* The kernel tells only the stack pointer of a thread that is asleep. If the last frame of `trace`
 * needs the frame pointer, this tries each value from which the walk reaches the stack's base. An
 * earlier call may have left such a chain among the frame's locals, so a call that names this very
 * function is preferred. */
static void search_for_frame_pointer(rk__unwind_cache *cache, rk__registers at,
                                     const rk__stack_image *stack, rk__trace *trace) {
    const rk__frame_rule rule = rk__frame_rule_at(at.pc);
    const rk__trace before = *trace;
    call_fit best = NO_CALL;
    at.fp_is_known = true;
    for (at.fp = rk__round_up(at.sp, FRAME_ALIGNMENT);
         rule.cfa.base == RK_FROM_FP && best != NAMES_IT && at.fp - stack->low < stack->size;
         at.fp += FRAME_ALIGNMENT) {
        rk__registers caller = at;
        uintptr_t start = step(&rule, stack, &caller) ? rk__frame_rule_at(caller.pc).function : 0;
        call_fit fit = start ? fit_of(caller.pc, start, rule.function) : NO_CALL;
        if (fit <= best)
            continue;
        rk__trace tried = before;
        walk_and_learn(cache, &caller, stack, &tried);
        if (!tried.is_complete && tried.depth < RK_TRACE_DEPTH)
            continue;
        *trace = tried;
        best = fit;
    }
}

void rk__unwind(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack,
                rk__trace *trace) {
    trace->depth = 0;
    trace->is_complete = false;
    walk_and_learn(cache, &at, &stack, trace);
    if (!trace->is_complete && !at.fp_is_known && trace->depth < RK_TRACE_DEPTH)
        search_for_frame_pointer(cache, at, &stack, trace);
}

/* Linkers describe the stubs by which one module calls another with a rule that is not followed. A
 * thread in such a stub has nearly always just made the call. Stores the stub's frame. */
static bool leave_stub(rk__unwind_cache *cache, const rk__stack_image *stack, rk__registers *at,
                       uintptr_t *frame) {
#if defined(__x86_64__)
    const rk__frame_rule just_called = {.cfa = {sizeof(uintptr_t), RK_FROM_SP},
                                        .return_address = {0, RK_FROM_SP},
                                        .frame_pointer.base = RK_UNCHANGED};
#else
    const rk__frame_rule just_called = {.cfa = {0, RK_FROM_SP},
                                        .return_address.base = RK_UNCHANGED,
                                        .frame_pointer.base = RK_UNCHANGED};
#endif
    if (entry_for(cache, at->pc)->pc == 0)
        rk__unwind_learn(cache, at->pc);
    rk__registers caller = *at;
    if (entry_for(cache, at->pc)->rule.cfa.base != RK_UNFOLLOWED ||
        !step(&just_called, stack, &caller) || !rk__frame_rule_at(caller.pc).function)
        return false;
    *frame = at->pc;
    *at = caller;
    return true;
}

size_t rk__unwind_deeply(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack,
                         uintptr_t *frames, size_t most, bool *is_complete) {
    rk__trace part = {0};
    size_t depth = 0, kept;
    if (leave_stub(cache, &stack, &at, frames))
        depth++;
    do {
        part.depth = 0;
        walk_and_learn(cache, &at, &stack, &part);
        kept = rk__min(part.depth, most - depth);
        memcpy(frames + depth, part.frames, kept * sizeof *frames);
        depth += kept;
    } while (kept == RK_TRACE_DEPTH && !part.is_complete);
    *is_complete = part.is_complete && kept == part.depth;
    return depth;
}

uintptr_t rk__unwind_quickly(rk__unwind_cache *cache, rk__registers at, rk__stack_image stack,
                             rk__trace *trace) {
    trace->depth = 0;
    trace->is_complete = false;
    return walk(cache, &at, &stack, trace);
}
