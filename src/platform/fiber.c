/* fiber.c: see fiber.h. The functions are those of sanitizer/{asan,tsan,common}_interface*.h. */
#include "platform/fiber.h"

#include "platform/thread.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(low, high) 0U
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#define VALGRIND_MAKE_MEM_DEFINED(start, size) 0
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) 0
#endif

#if RK_TSAN
#include <sanitizer/tsan_interface.h>
#endif

#define IF_PRESENT __attribute__((weak, visibility("default")))
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's names */
IF_PRESENT void __sanitizer_start_switch_fiber(void **fake_stack, const void *low, size_t size);
IF_PRESENT void __sanitizer_finish_switch_fiber(void *fake_stack, const void **low, size_t *size);
IF_PRESENT void __asan_unpoison_memory_region(const volatile void *start, size_t size);
IF_PRESENT int __asan_address_is_poisoned(const volatile void *address);
IF_PRESENT void *__asan_get_current_fake_stack(void);
IF_PRESENT void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address, void **low,
                                              void **high);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum {
    RED_ZONE = 128, /* what x86-64 code may use below the stack pointer */
    WORDS_AT_ONCE = 64
};

static bool has_asan(void) {
    return __asan_unpoison_memory_region != NULL;
}

bool rk__fibers_are_watched(void) {
    return RK_TSAN || has_asan();
}

bool rk__memory_is_watched(void) {
    return rk__fibers_are_watched() || RUNNING_ON_VALGRIND;
}

RK_UNWATCHED void rk__fiber_leave(rk__fiber *from, const void *own_top, const void *low,
                                  const void *high) {
#if RK_TSAN
    *(from ? &from->thread_state : &rk__thread_self()->dropped_fiber) = __tsan_get_current_fiber();
#endif
    if (!has_asan())
        return;
    const char *here = __builtin_frame_address(0);
    if (!from)
        __asan_unpoison_memory_region(here, (size_t)((const char *)own_top - here));
    __sanitizer_start_switch_fiber(from ? &from->fake_stack : NULL, low,
                                   (size_t)((const char *)high - (const char *)low));
}

RK_UNWATCHED void rk__fiber_arrive(const rk__fiber *at) {
#if RK_TSAN
    __tsan_switch_to_fiber(at ? at->thread_state : __tsan_create_fiber(0), 0);
    rk__thread *thread = rk__thread_self();
    if (thread->dropped_fiber)
        __tsan_destroy_fiber(thread->dropped_fiber);
    thread->dropped_fiber = NULL;
#endif
    if (has_asan())
        __sanitizer_finish_switch_fiber(at ? at->fake_stack : NULL, NULL, NULL);
}

void rk__frames_expose(void *start, size_t size, bool overwrite) {
    if (has_asan())
        __asan_unpoison_memory_region(start, size);
    if (overwrite)
        (void)VALGRIND_MAKE_MEM_UNDEFINED((char *)start - RED_ZONE, size + RED_ZONE);
}

unsigned rk__fiber_stack_announce(void *low, void *high) {
    (void)low, (void)high;
    return VALGRIND_STACK_REGISTER(low, high);
}

void rk__fiber_stack_forget(unsigned id, void *low, void *high) {
    VALGRIND_STACK_DEREGISTER(id);
    rk__frames_expose(low, (size_t)((char *)high - (char *)low), false);
}

typedef bool visitor(const uintptr_t *words, size_t count, void *context);

/* Nothing is ever written to a red zone, so it keeps for good what dead frames left there. Nor is a
 * variable that has gone out of scope a root. */
static RK_UNWATCHED bool is_dead(const volatile uintptr_t *word) {
    return has_asan() && __asan_address_is_poisoned(word);
}

/* Visits copies of the live words, since frames have red zones, and padding that was never written,
 * which the tools would report. */
static RK_UNWATCHED bool read_copies(const volatile uintptr_t *at, const uintptr_t *high,
                                     visitor *visit, void *context) {
    uintptr_t words[WORDS_AT_ONCE];
    while (at < high) {
        size_t count = 0;
        for (; count < WORDS_AT_ONCE && at < high; at++)
            if (!is_dead(at))
                words[count++] = *at;
        (void)VALGRIND_MAKE_MEM_DEFINED(words, sizeof words);
        if (!visit(words, count, context))
            return false;
    }
    return true;
}

RK_UNWATCHED bool rk__frames_read(const uintptr_t *low, const uintptr_t *high, visitor *visit,
                                  void *context) {
    if (!rk__memory_is_watched())
        return visit(low, (size_t)(high - low), context);
    /* To catch a use after return, AddressSanitizer keeps a function's locals in a fake frame, to
     * which the real one points. */
    void *fake_stack = has_asan() ? __asan_get_current_fake_stack() : NULL, *start, *end;
    for (const volatile uintptr_t *at = low; fake_stack && at < high; at++)
        if (__asan_addr_is_in_fake_stack(fake_stack, (void *)*at, &start, &end) &&
            !read_copies(start, end, visit, context))
            return false;
    return read_copies(low, high, visit, context);
}
