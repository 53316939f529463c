/* event.h: an event as the verbs see it, whichever log and release it came from. */
#ifndef TOOL_LOG_EVENT_H
#define TOOL_LOG_EVENT_H

#include "platform/compiler.h"
#include "telemetry/events.h"

#include <string.h>

enum {
    MAX_FIELDS = 32,
    MAX_NAME = 48
};

/* node:18 slot:26 generation:20, and zero for none. The node stands for the PE: see nodes.h. Pids
 * of Erlang nodes have FOREIGN_NODE set. */
typedef uint64_t log_pid;

enum {
    FOREIGN_NODE = 1 << 17,
    GENERATION_BITS = 20,
    SLOT_BITS = 26
};

static inline uint32_t pid_node(log_pid pid) {
    return (uint32_t)(pid >> (SLOT_BITS + GENERATION_BITS));
}

/* A table key that the successive processes of one slot share. It is never zero. */
static inline uint64_t pid_seat(log_pid pid) {
    return (pid >> GENERATION_BITS) + 1;
}

/* An index for reader_string, the same for equal text in every log. Zero is the empty string. */
typedef uint32_t log_string;

typedef enum {
    FIELD_COUNT, /* also any type that this release does not know */
    FIELD_INT,
    FIELD_REAL,
    FIELD_FLAG,
    FIELD_PID,    /* a log_pid */
    FIELD_STRING, /* a log_string */
    FIELD_ENUM,   /* see reader_enum; the causes that this release knows keep their values */
    FIELD_WORD,   /* may be an address with a label; see reader_address */
    FIELD_ID
} field_type;

typedef struct {
    char name[MAX_NAME]; /* like all names in a schema, only of a-z, 0-9 and _ */
    field_type type;
} event_field;

/* Events and fields are matched by name. So those of events.h always have its codes and order,
 * a field that a log lacks is zero, and fields from a later release follow the known ones. */
typedef struct {
    char name[MAX_NAME];
    char kind[MAX_NAME];
    unsigned code;      /* RK_EVENT_gc_end and so on; zero for an event of a later release */
    uint32_t kind_mask; /* RK_KIND_gc and so on; zero for a kind of a later release */
    size_t index;       /* for reader_type */
    bool wanted;        /* by --kind */
    unsigned field_count;
    event_field fields[MAX_FIELDS];
} event_type;

typedef struct {
    uint64_t count;
    double sum, sum_squares, min, max, variance, p50, p90, p99, p999;
} meter_figures;

/* The fields of one event of events.h, by name. */
#define NAMED_FIELDS(event, ...)                                                                   \
    struct {                                                                                       \
        uint64_t __VA_ARGS__;                                                                      \
        _Static_assert(RK__FIELD_COUNT(__VA_ARGS__) == RK_FIELDS_OF_##event, "see events.h");      \
    } event

typedef struct {
    int64_t time; /* nanoseconds from the start of the earliest log; never goes back */
    const event_type *type;
    uint32_t log;    /* for reader_log */
    uint32_t node;   /* that log's */
    uint32_t thread; /* within that log */
    log_pid pid;     /* the first field, if that is a pid */
    uint64_t
        transfer; /* the same in a signal_put and its signal_take; zero if the put is unknown */
    union {
        uint64_t field[MAX_FIELDS];
        uint64_t scheduler; /* of schedule_steal, _hand_off, _sleep and _wake alike */
        NAMED_FIELDS(runtime_long_stretch, pid, ns);
        NAMED_FIELDS(runtime_mailbox_growth, pid, length);
        NAMED_FIELDS(runtime_mask, mask);
        NAMED_FIELDS(runtime_lost, events, ns);
        NAMED_FIELDS(runtime_pe_lost, peer, cause);
        NAMED_FIELDS(runtime_fault, fault, host, peer, ns);
        NAMED_FIELDS(runtime_cycle, pid, other);
        NAMED_FIELDS(snapshot_end, processes);
        NAMED_FIELDS(runtime_pe_end, peer, status, signal, asked);
        NAMED_FIELDS(snapshot_process, pid, label, state, cause, awaited, age, queue, heap,
                     reductions, cpu);
        NAMED_FIELDS(snapshot_sample, pid, label, scheduler, ns);
        NAMED_FIELDS(gc_end, pid, major, copied, pinned, freed, allocated, heap, promoted);
        NAMED_FIELDS(gc_slice_end, pid, major, last, copied, freed, heap, live);
        NAMED_FIELDS(process_spawn, pid, parent, label);
        NAMED_FIELDS(process_exit, pid, reason);
        NAMED_FIELDS(process_label, pid, label);
        NAMED_FIELDS(process_host, pid, host);
        NAMED_FIELDS(process_restart, pid, old, supervisor);
        NAMED_FIELDS(schedule_run, pid, scheduler);
        NAMED_FIELDS(schedule_block, pid, cause);
        NAMED_FIELDS(schedule_hand_off, scheduler, pid);
        NAMED_FIELDS(signal_send, sender, receiver, id, bytes);
        NAMED_FIELDS(signal_receive, pid, id, queue);
        NAMED_FIELDS(signal_pe_send, pid, peer, message, bytes);
        NAMED_FIELDS(signal_put, pid, peer, port, bytes, stream);
        NAMED_FIELDS(signal_take, pid, port, queue, stream);
        struct {
            uint64_t pid, name;
            double value; /* of a counter */
        } user;           /* of every event of that kind */
        struct {
            uint64_t name;
            meter_figures figures;
        } meter_summary;
    };
} log_event;

/* The rk__seen_state in a field, or some larger number. The states' values follow the causes'. */
static inline uint64_t field_state(uint64_t field) {
#define NAME(constant, name) name,
    return field - RK_COUNT_OF(((const char *[]){RK_BLOCK_CAUSES(NAME)}));
#undef NAME
}

static inline double field_real(uint64_t field) {
    double real;
    memcpy(&real, &field, sizeof real);
    return real;
}

#endif
