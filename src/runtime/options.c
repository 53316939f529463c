/* options.c: one table says of each option its variable, what it accepts and its default. */
#include "runtime/options.h"

#include "memory/slots.h"
#include "sched/sched.h"
#include "term/core/options.h"
#include "util/setting.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define KIB ((uint64_t)1024)
#define MIB (KIB * KIB)
#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)
#define DEFAULT_BLOCKING_THREADS 10000

typedef enum {
    COUNT,
    LIMIT, /* a count, or "unlimited" */
    BYTES,
    DURATION, /* an rk_time */
    SWITCH,
    CHOICE /* an enum whose values, from 1, are named in `words` */
} value_kind;

typedef struct {
    const char *field, *variable;
    size_t offset, size;
    value_kind kind;
    uint64_t low, high, preset;
    const char *words;
} option;

#define OPTION(field, variable, ...)                                                               \
    {                                                                                              \
#field, "ROOKERY_" variable, offsetof(rk_options, field), sizeof((rk_options *)0)->field,  \
            __VA_ARGS__                                                                            \
    }

static const option options[] = {
    OPTION(schedulers, "SCHEDULERS", COUNT, 1, RK_MOST_SCHEDULERS, .preset = 0),
    OPTION(spare_threads, "SPARE_THREADS", COUNT, 1, 4096, .preset = 32),
    OPTION(blocking_threads, "BLOCKING_THREADS", COUNT, 1, MIB, .preset = 0),
    OPTION(offload_threads, "OFFLOAD_THREADS", COUNT, 1, 4096, .preset = 16),
    OPTION(max_processes, "MAX_PROCESSES", COUNT, 2, RK_SLOTS_MAX, .preset = RK_SLOTS_MAX / 2),
    OPTION(max_atoms, "MAX_ATOMS", COUNT, 128, 16 * MIB, .preset = MIB),
    OPTION(stacks, "STACKS", LIMIT, 1, SIZE_MAX, .preset = 65536),
    OPTION(stack_size, "STACK_SIZE", BYTES, 32 * KIB, 1024 * MIB, .preset = MIB),
    OPTION(no_guard_regions, "NO_GUARD_REGIONS", SWITCH, 0, 1, .preset = 0),
    OPTION(heap.min_size, "MIN_HEAP", BYTES, 1, SIZE_MAX / 4, .preset = 0),
    OPTION(heap.max_size, "MAX_HEAP", BYTES, KIB, SIZE_MAX, .preset = 0),
    OPTION(heap.minors_per_major, "MINORS_PER_MAJOR", COUNT, 1, UINT64_MAX, .preset = 0),
    OPTION(queue_mode, "QUEUE_MODE", CHOICE, 1, 2, RK_QUEUE_ON_HEAP, "on_heap, off_heap"),
    OPTION(lanes, "LANES", CHOICE, 1, 3, RK_LANES_ADAPTIVE, "adaptive, off, on"),
    OPTION(mailbox_warning, "MAILBOX_WARNING", COUNT, 1, SIZE_MAX, .preset = 1000000),
    OPTION(long_stretch, "LONG_STRETCH", DURATION, MILLISECOND, RK_NEVER, .preset = SECOND),
    OPTION(grace, "GRACE", DURATION, 0, RK_NEVER, .preset = 5 * SECOND),
    OPTION(log_level, "LOG_LEVEL", CHOICE, 1, 5, 0, "debug, info, warning, error, off"),
    OPTION(log_rate, "LOG_RATE", COUNT, 1, SECOND, .preset = 0),
    OPTION(log_times, "LOG_TIMES", SWITCH, 0, 1, .preset = 0),
    OPTION(pes, "PES", COUNT, 1, 256, .preset = 1),
    OPTION(pe_timeout, "PE_TIMEOUT", DURATION, MILLISECOND, RK_NEVER, .preset = 20 * SECOND),
    OPTION(ignore_launcher, "IGNORE_LAUNCHER", SWITCH, 0, 1, .preset = 0),
    OPTION(seed, "SEED", COUNT, 1, UINT64_MAX, .preset = 0),
    OPTION(seed_kills, "SEED_KILLS", COUNT, 1, UINT64_MAX, .preset = 0),
    OPTION(stress, "STRESS", SWITCH, 0, 1, .preset = 0),
    OPTION(no_inspector, "NO_INSPECTOR", SWITCH, 0, 1, .preset = 0),
    OPTION(no_fault_handler, "NO_FAULT_HANDLER", SWITCH, 0, 1, .preset = 0),
};

const char *rk__option_variable(size_t index) {
    return index < RK_COUNT_OF(options) ? options[index].variable : NULL;
}

/* Returns whether the field is set. */
static bool get(const rk_options *from, const option *which, uint64_t *value) {
    const void *field = (const char *)from + which->offset;
    if (which->kind == DURATION) {
        const rk_time *time = field;
        *value = rk__is_bare_number(*time) ? UINT64_MAX : (uint64_t)rk_remaining(*time);
        return time->kind != RK_TIME_UNSET || time->ns != 0;
    }
    *value = 0;
    memcpy(value, field, which->size); /* both CPUs are little-endian */
    return *value != 0;
}

static void put(rk_options *to, const option *which, uint64_t value) {
    void *field = (char *)to + which->offset;
    if (which->kind == DURATION)
        *(rk_time *)field = (rk_time){(int64_t)value, RK_TIME_DURATION};
    else
        memcpy(field, &value, which->size);
}

static bool parse(const option *which, const char *text, uint64_t *value) {
    switch (which->kind) {
    case COUNT:
        return rk__setting_count(text, value);
    case LIMIT:
        *value = which->high;
        return rk__place_in("unlimited, infinity", text) || rk__setting_count(text, value);
    case BYTES:
        return rk__setting_bytes(text, value);
    case DURATION:
        return rk__setting_duration(text, value);
    case SWITCH:
        return rk__setting_switch(text, value);
    case CHOICE:
        break;
    }
    return (*value = rk__place_in(which->words, text)) != 0;
}

static void describe(const option *which, char *text, size_t size) {
    char range[64];
    if (which->high >= SIZE_MAX / 4)
        (void)snprintf(range, sizeof range, "of at least %" PRIu64, which->low);
    else
        (void)snprintf(range, sizeof range, "from %" PRIu64 " to %" PRIu64, which->low,
                       which->high);
    if (which->kind == COUNT || which->kind == LIMIT)
        (void)snprintf(text, size, "a whole number %s%s", range,
                       which->kind == LIMIT ? ", or unlimited" : "");
    else if (which->kind == BYTES)
        (void)snprintf(text, size, "a number of bytes %s, which may end in K, M or G", range);
    else if (which->kind == DURATION)
        (void)snprintf(text, size,
                       "a duration%s, such as 250ms or 5s (us, ms, s, min), or infinity",
                       which->low ? " of at least 1ms" : "");
    else
        (void)snprintf(text, size, "one of %s", which->kind == SWITCH ? "1, 0" : which->words);
}

static bool settle(rk_options *settled, const option *which, char *error, size_t size) {
    const char *text = rk__variable(which->variable);
    uint64_t value;
    if (!text && !get(settled, which, &value)) {
        put(settled, which, which->preset);
        return true;
    }
    if ((!text || parse(which, text, &value)) && value >= which->low && value <= which->high) {
        put(settled, which, value);
        return true;
    }
    char accepted[160];
    describe(which, accepted, sizeof accepted);
    if (text)
        (void)snprintf(error, size, "%s is \"%.64s\", but must be %s", which->variable, text,
                       accepted);
    else if (which->kind == DURATION && value > which->high)
        (void)snprintf(error, size, "rk_options.%s is a bare number; write RK_SECONDS(5), say",
                       which->field);
    else
        (void)snprintf(error, size, "rk_options.%s is %" PRIu64 ", but must be %s", which->field,
                       value, accepted);
    return false;
}

static bool uses_reserved(const rk_options *given) {
    const rk_plinth *plinth = given->telemetry.plinth;
    return RK_USES_RESERVED(given) || RK_USES_RESERVED(&given->heap) ||
           RK_USES_RESERVED(&given->telemetry) || (plinth && RK_USES_RESERVED(plinth));
}

bool rk__options_settle(const rk_options *given, rk_options *settled, char *error, size_t size) {
    *settled = given ? *given : (rk_options){0};
    if (uses_reserved(settled)) {
        (void)snprintf(error, size, "rk_options: " RK_RESERVED_FAULT);
        return false;
    }
    rk__ignore_variables(settled->ignore_environment);
    bool stacks_given = settled->stacks != 0 || rk__variable("ROOKERY_STACKS");
    bool spares_given = settled->spare_threads != 0 || rk__variable("ROOKERY_SPARE_THREADS");
    for (size_t i = 0; i < RK_COUNT_OF(options); i++)
        if (!settle(settled, &options[i], error, size))
            return false;
    if (settled->seed && settled->pes > 1) {
        (void)snprintf(error, size,
                       "ROOKERY_SEED works with one PE, but ROOKERY_PES asks for more");
        return false;
    }
    if (settled->blocking_threads == 0 && !spares_given) /* a given spare_threads bounds all */
        settled->blocking_threads = DEFAULT_BLOCKING_THREADS;
    if (settled->seed)
        settled->schedulers = 1;
    if (settled->stress && !stacks_given)
        settled->stacks = 0; /* so that every process that may share a stack does */
    return true;
}
