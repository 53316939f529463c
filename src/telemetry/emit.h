/* emit.h: how the rest of the runtime records events and feeds its meters.
 *
 * Any thread may emit. Nothing here yields, collects, fails or changes errno. An event that fills
 * its thread's buffer writes the buffer out, and so may wait for the file.
 */
#ifndef RK_TELEMETRY_EMIT_H
#define RK_TELEMETRY_EMIT_H

#include "platform/compiler.h"
#include "telemetry/events.h"

#include <stdatomic.h>

#ifndef RK_BARE
#define RK_BARE 0
#endif

/* Read relaxed: an event that races with a change of mask may or may not be recorded. */
extern __attribute__((visibility("hidden"))) _Atomic uint8_t rk__telemetry_mask;

#if defined(__x86_64__) && !RK_TSAN
/* Compilers do not fold an atomic load into the test, so this saves an instruction and a register
 * at every event. */
#define RK__ANY_KIND_ON(mask)                                                                      \
    __extension__({                                                                                \
        bool rk__on;                                                                               \
        __asm__ volatile("testb %2, %1"                                                            \
                         : "=@ccnz"(rk__on)                                                        \
                         : "m"(rk__telemetry_mask), "iq"((uint8_t)(mask)));                        \
        rk__on;                                                                                    \
    })
#else
#define RK__ANY_KIND_ON(mask)                                                                      \
    (atomic_load_explicit(&rk__telemetry_mask, memory_order_relaxed) & (uint32_t)(mask))
#endif

/* Whether any kind in `mask` is on. */
#define RK_KINDS_ON(mask) (!RK_BARE && RK_UNLIKELY(RK__ANY_KIND_ON(mask)))

/* While any of these is on, a process that has no process_spawn needs a process_label. */
#define RK_KINDS_WITH_NAMES (UINT8_MAX & ~(RK_KIND_runtime | RK_KIND_meters))

/* RK_TELEMETRY_ON(gc) */
#define RK_TELEMETRY_ON(kind) RK_KINDS_ON(RK_KIND_##kind)

/* RK_EMIT(gc_begin, pid, major) records an event if its kind is on. Only then are the fields
 * evaluated, each converted to uint64_t. */
#define RK_EMIT(name, ...) (RK_KINDS_ON(RK_KIND_OF_##name) ? RK_RECORD(name, __VA_ARGS__) : (void)0)

/* As RK_EMIT, for a caller that has already decided. */
#define RK_RECORD(name, ...)                                                                       \
    ((void)sizeof(struct {                                                                         \
         _Static_assert(RK__FIELD_COUNT(__VA_ARGS__) == RK_FIELDS_OF_##name,                       \
                        "wrong number of fields for " #name);                                      \
         char unused;                                                                              \
     }),                                                                                           \
     rk__emit(RK_EVENT_##name, RK__AS_WORDS(RK__FIELD_COUNT(__VA_ARGS__), __VA_ARGS__)))

#define RK__AS_WORDS(count, ...) RK__AS_WORDS_N(count, __VA_ARGS__)
#define RK__AS_WORDS_N(count, ...) RK__AS_WORDS_##count(__VA_ARGS__)
#define RK__AS_WORDS_1(a) (uint64_t)(a)
#define RK__AS_WORDS_2(a, ...) (uint64_t)(a), RK__AS_WORDS_1(__VA_ARGS__)
#define RK__AS_WORDS_3(a, ...) (uint64_t)(a), RK__AS_WORDS_2(__VA_ARGS__)
#define RK__AS_WORDS_4(a, ...) (uint64_t)(a), RK__AS_WORDS_3(__VA_ARGS__)
#define RK__AS_WORDS_5(a, ...) (uint64_t)(a), RK__AS_WORDS_4(__VA_ARGS__)
#define RK__AS_WORDS_6(a, ...) (uint64_t)(a), RK__AS_WORDS_5(__VA_ARGS__)
#define RK__AS_WORDS_7(a, ...) (uint64_t)(a), RK__AS_WORDS_6(__VA_ARGS__)
#define RK__AS_WORDS_8(a, ...) (uint64_t)(a), RK__AS_WORDS_7(__VA_ARGS__)

/* Takes one uint64_t for each of the event's fields. */
RK_COLD void rk__emit(unsigned code, ...);

/* The id of `text` for a string field; zero for null. Repeats take no lock. Text is cut at 255
 * bytes, and past a bound on their number new strings share one id that says so. */
uint64_t rk__intern(const char *text);

/* The runtime's meters. Each row: the name, the kind that turns it on besides `meters`, and its
 * meaning. */
#define RK_METERS(X)                                                                               \
    X(gc_pause_ns, gc, "Duration of each collection.")                                             \
    X(queue_length, signal, "Fetched messages left after each receive.")                           \
    X(schedule_delay_ns, schedule, "Time from being runnable to running.")                         \
    X(message_bytes, signal, "Size of each message sent.")                                         \
    X(core_wait_ns, schedule, "Time that threads waited for a core, in each tenth of a second.")

enum rk__meter_id {
#define RK__ROW(name, kind, help) RK_METER_ID_##name,
    RK_METERS(RK__ROW)
#undef RK__ROW
    RK_RUNTIME_METERS
};

enum {
#define RK__ROW(name, kind, help) RK_METER_MASK_##name = RK_KIND_##kind | RK_KIND_meters,
    RK_METERS(RK__ROW)
#undef RK__ROW
};

/* Whether a meter is on. It is whenever its kind is, so this one test can guard both. */
#define RK_METERING(name) RK_KINDS_ON(RK_METER_MASK_##name)

/* RK_METER(gc_pause_ns, elapsed). The value is evaluated only if the meter is on. */
#define RK_METER(name, value)                                                                      \
    (RK_METERING(name) ? rk__meter_sample(RK_METER_ID_##name, (uint64_t)(value)) : (void)0)

RK_COLD void rk__meter_sample(enum rk__meter_id id, uint64_t value);

#endif
