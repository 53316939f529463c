/* events.h: the one table of events. Emitters, the schema in each log and the tools come from it.
 *
 * Logs outlive releases. So a code is never reused, and an event only gains fields at its end.
 * Format: docs/log-format.md
 */
#ifndef RK_TELEMETRY_EVENTS_H
#define RK_TELEMETRY_EVENTS_H

/* Each row: the name and its bit in the control mask. */
#define RK_KINDS(X)                                                                                \
    X(runtime, 0)                                                                                  \
    X(gc, 1)                                                                                       \
    X(process, 2)                                                                                  \
    X(schedule, 3)                                                                                 \
    X(signal, 4)                                                                                   \
    X(object, 5)                                                                                   \
    X(user, 6)                                                                                     \
    X(meters, 7)

/* Each row: the name, the code (1 to 255), the kind, and the fields as "name:type". Each field is
 * one word. The process that an event is about comes first. */
#define RK_EVENTS(X)                                                                               \
    X(runtime_start, 1, runtime, "schedulers:count")                                               \
    X(runtime_stop, 2, runtime, "status:int")                                                      \
    X(runtime_long_stretch, 3, runtime, "pid:pid", "ns:ns")                                        \
    X(runtime_stack_stall, 4, runtime, "pid:pid", "holder:pid")                                    \
    X(runtime_mailbox_growth, 5, runtime, "pid:pid", "length:count")                               \
    X(runtime_mask, 6, runtime, "mask:count")                                                      \
    X(runtime_lost, 7, runtime, "events:count", "ns:ns") /* readers make it from clock marks */    \
    X(runtime_pe_lost, 8, runtime, "peer:count", "cause:string")                                   \
    X(runtime_far_pe, 9, runtime, "peer:count") /* part of the next event; see format.h */         \
    X(runtime_pe_end, 16, runtime, "peer:count", "status:int", "signal:count", "asked:flag")       \
    X(runtime_deadlock, 17, runtime, "status:int")                                                 \
    X(snapshot_begin, 18, runtime, "number:count")                                                 \
    X(snapshot_process, 19, runtime, "pid:pid", "label:string", "state:state", "cause:cause",      \
      "awaited:pid", "age:ns", "queue:count", "heap:bytes", "reductions:count", "cpu:ns")          \
    X(snapshot_end, 20, runtime, "processes:count")                                                \
    X(snapshot_sample, 21, runtime, "pid:pid", "label:string", "scheduler:count", "ns:ns")         \
    X(runtime_cycle, 22, runtime, "pid:pid", "other:pid")                                          \
    X(runtime_table_full, 24, runtime, "pid:pid", "table:id", "limit:bytes")                       \
    X(runtime_fault, 28, runtime, "fault:string", "host:string", "peer:string", "ns:ns")           \
    X(gc_begin, 32, gc, "pid:pid", "major:flag")                                                   \
    X(gc_end, 33, gc, "pid:pid", "major:flag", "copied:bytes", "pinned:bytes", "freed:bytes",      \
      "allocated:bytes", "heap:bytes", "promoted:bytes")                                           \
    X(gc_slice_begin, 34, gc, "pid:pid", "major:flag")                                             \
    X(gc_slice_end, 35, gc, "pid:pid", "major:flag", "last:flag", "copied:bytes", "freed:bytes",   \
      "heap:bytes", "live:bytes")                                                                  \
    X(process_spawn, 48, process, "pid:pid", "parent:pid", "label:string")                         \
    X(process_exit, 49, process, "pid:pid", "reason:string")                                       \
    X(process_label, 50, process, "pid:pid", "label:string")                                       \
    X(process_link, 51, process, "pid:pid", "other:pid")                                           \
    X(process_unlink, 52, process, "pid:pid", "other:pid")                                         \
    X(process_restart, 53, process, "pid:pid", "old:pid", "supervisor:pid")                        \
    X(process_host, 58, process, "pid:pid", "host:string")                                         \
    X(process_table_new, 60, process, "pid:pid", "table:id", "name:string")                        \
    X(process_table_owner, 61, process, "pid:pid", "table:id")                                     \
    X(process_table_size, 62, process, "pid:pid", "table:id", "size:count", "memory:bytes")        \
    X(process_table_drop, 63, process, "pid:pid", "table:id", "size:count", "memory:bytes")        \
    X(schedule_run, 64, schedule, "pid:pid", "scheduler:count")                                    \
    X(schedule_ready, 65, schedule, "pid:pid")                                                     \
    X(schedule_block, 66, schedule, "pid:pid", "cause:cause")                                      \
    X(schedule_steal, 67, schedule, "thief:count", "victim:count", "count:count")                  \
    X(schedule_hand_off, 68, schedule, "scheduler:count", "pid:pid")                               \
    X(schedule_sleep, 69, schedule, "scheduler:count")                                             \
    X(schedule_wake, 70, schedule, "scheduler:count")                                              \
    X(signal_send, 80, signal, "sender:pid", "receiver:pid", "id:id", "bytes:bytes")               \
    X(signal_receive, 81, signal, "pid:pid", "id:id", "queue:count")                               \
    X(signal_lanes, 82, signal, "pid:pid", "lanes:flag")                                           \
    X(signal_pe_send, 83, signal, "pid:pid", "peer:count", "message:string", "bytes:bytes")        \
    X(signal_pe_receive, 84, signal, "peer:count", "message:string", "bytes:bytes")                \
    X(signal_put, 85, signal, "pid:pid", "peer:count", "port:count", "bytes:bytes", "stream:flag") \
    X(signal_take, 86, signal, "pid:pid", "port:count", "queue:count", "stream:flag")              \
    X(object_alloc, 96, object, "pid:pid", "bytes:bytes")                                          \
    X(user_instant, 112, user, "pid:pid", "name:string", "a:word", "b:word")                       \
    X(user_begin, 113, user, "pid:pid", "name:string")                                             \
    X(user_end, 114, user, "pid:pid", "name:string")                                               \
    X(user_counter, 115, user, "pid:pid", "name:string", "value:real")                             \
    X(meter_summary, 128, meters, "name:string", "count:count", "sum:real", "sum_squares:real",    \
      "min:real", "max:real", "variance:real", "p50:real", "p90:real", "p99:real", "p999:real")

/* Why a process left its scheduler. New rows go at the end. */
#define RK_BLOCK_CAUSES(X)                                                                         \
    X(RK_BLOCK_PREEMPTED, "preempted")                                                             \
    X(RK_BLOCK_YIELD, "yield")                                                                     \
    X(RK_BLOCK_RECEIVE, "receive")                                                                 \
    X(RK_BLOCK_SLEEP, "sleep")                                                                     \
    X(RK_BLOCK_MAILBOX_FULL, "mailbox_full")                                                       \
    X(RK_BLOCK_CALL, "call")                                                                       \
    X(RK_BLOCK_IO, "io")                                                                           \
    X(RK_BLOCK_OFFLOAD, "offload")                                                                 \
    X(RK_BLOCK_PORT, "port")                                                                       \
    X(RK_BLOCK_EXIT, "exit")

/* What a snapshot finds a process doing. No name is also that of a cause. */
#define RK_SEEN_STATES(X)                                                                          \
    X(RK_SEEN_RUNNABLE, "runnable")                                                                \
    X(RK_SEEN_RUNNING, "running")                                                                  \
    X(RK_SEEN_BLOCKING, "blocking") /* running, with leave to keep its thread */                   \
    X(RK_SEEN_WAITING, "waiting")                                                                  \
    X(RK_SEEN_UNKNOWN, "unknown")

#define RK_MAX_FIELDS 12

/* How many arguments there are, from 1 to RK_MAX_FIELDS. */
#define RK__FIELD_COUNT(...) RK__THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define RK__THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, count, ...) count

enum rk__block_cause {
#define RK__ROW(constant, name) constant,
    RK_BLOCK_CAUSES(RK__ROW)
#undef RK__ROW
};

enum rk__seen_state {
#define RK__ROW(constant, name) constant,
    RK_SEEN_STATES(RK__ROW)
#undef RK__ROW
};

/* RK_KIND_gc is the mask of that kind. */
enum {
#define RK__ROW(name, bit) RK_KIND_##name = 1 << (bit),
    RK_KINDS(RK__ROW)
#undef RK__ROW
};

/* RK_EVENT_gc_end is that event's code. */
enum rk__event_code {
#define RK__ROW(name, code, ...) RK_EVENT_##name = (code),
    RK_EVENTS(RK__ROW)
#undef RK__ROW
};

enum {
#define RK__ROW(name, code, kind, ...)                                                             \
    RK_KIND_OF_##name = RK_KIND_##kind, RK_FIELDS_OF_##name = RK__FIELD_COUNT(__VA_ARGS__),
    RK_EVENTS(RK__ROW)
#undef RK__ROW
};

#endif
