/* options.c: one table says of each option its variable, what it accepts and its default. */
#include "runtime/options.h"

#include "platform/slots.h"
#include "sched/sched.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KIB ((uint64_t)1024)
#define MIB (KIB * KIB)
#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)

typedef enum {
    COUNT,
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
    OPTION(offload_threads, "OFFLOAD_THREADS", COUNT, 1, 4096, .preset = 16),
    OPTION(max_processes, "MAX_PROCESSES", COUNT, 2, RK_SLOTS_MAX, .preset = RK_SLOTS_MAX / 2),
    OPTION(max_atoms, "MAX_ATOMS", COUNT, 128, 16 * MIB, .preset = MIB),
    OPTION(stacks, "STACKS", COUNT, 1, MIB, .preset = 2048),
    OPTION(stack_size, "STACK_SIZE", BYTES, 32 * KIB, 1024 * MIB, .preset = MIB),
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
    OPTION(pes, "PES", COUNT, 1, 256, .preset = 1),
    OPTION(ignore_launcher, "IGNORE_LAUNCHER", SWITCH, 0, 1, .preset = 0),
    OPTION(seed, "SEED", COUNT, 1, UINT64_MAX, .preset = 0),
    OPTION(seed_kills, "SEED_KILLS", COUNT, 1, UINT64_MAX, .preset = 0),
    OPTION(stress, "STRESS", SWITCH, 0, 1, .preset = 0),
    OPTION(no_fault_handler, "NO_FAULT_HANDLER", SWITCH, 0, 1, .preset = 0),
};

/* Returns whether the field is set. */
static bool get(const rk_options *from, const option *which, uint64_t *value) {
    const void *field = (const char *)from + which->offset;
    if (which->kind == DURATION) {
        const rk_time *time = field;
        *value = (uint64_t)rk_remaining(*time);
        return time->kind != RK_TIME_UNSET;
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

/* The place of `text` in a list of words, from 1; or zero. */
static uint64_t place_in(const char *words, const char *text) {
    for (uint64_t place = 1; *words; place++) {
        size_t length = strcspn(words, ",");
        if (strlen(text) == length && strncasecmp(words, text, length) == 0)
            return place;
        words += length + strspn(words + length, ", ");
    }
    return 0;
}

/* What the suffix of a number multiplies it by; zero if it is not one of this kind's. */
static uint64_t unit_of(value_kind kind, const char *suffix) {
    static const uint64_t times[] = {0, 1000, MILLISECOND, SECOND, 60 * SECOND};
    if (kind == DURATION)
        return times[place_in("us, ms, s, min", suffix)];
    if (!*suffix)
        return 1;
    uint64_t place = place_in("k, m, g, kb, mb, gb, kib, mib, gib", suffix);
    return kind == BYTES && place ? KIB << 10 * ((place - 1) % 3) : 0;
}

static bool parse(const option *which, const char *text, uint64_t *value) {
    if (which->kind == CHOICE)
        return (*value = place_in(which->words, text)) != 0;
    if (which->kind == SWITCH) {
        uint64_t place = place_in("1, 0, true, false, on, off, yes, no", text);
        *value = place % 2;
        return place != 0;
    }
    if (which->kind == DURATION && strcasecmp(text, "infinity") == 0)
        return (*value = RK_NEVER) != 0;
    char *suffix;
    errno = 0;
    uint64_t number = strtoull(text, &suffix, 10), unit = unit_of(which->kind, suffix);
    return isdigit((unsigned char)*text) && errno == 0 && unit != 0 &&
           !__builtin_mul_overflow(number, unit, value);
}

static void describe(const option *which, char *text, size_t size) {
    char range[64];
    if (which->high >= SIZE_MAX / 4)
        (void)snprintf(range, sizeof range, "of at least %" PRIu64, which->low);
    else
        (void)snprintf(range, sizeof range, "from %" PRIu64 " to %" PRIu64, which->low,
                       which->high);
    if (which->kind == COUNT)
        (void)snprintf(text, size, "a whole number %s", range);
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
    const char *text = settled->ignore_environment ? NULL : secure_getenv(which->variable);
    bool from_text = text && *text;
    uint64_t value;
    if (!from_text && !get(settled, which, &value)) {
        put(settled, which, which->preset);
        return true;
    }
    if ((!from_text || parse(which, text, &value)) && value >= which->low && value <= which->high) {
        put(settled, which, value);
        return true;
    }
    char accepted[160];
    describe(which, accepted, sizeof accepted);
    if (from_text)
        (void)snprintf(error, size, "%s is \"%.64s\", but must be %s", which->variable, text,
                       accepted);
    else
        (void)snprintf(error, size, "rk_options.%s is %" PRIu64 ", but must be %s", which->field,
                       value, accepted);
    return false;
}

bool rk__options_settle(const rk_options *given, rk_options *settled, char *error, size_t size) {
    *settled = given ? *given : (rk_options){0};
    bool stacks_given = settled->stacks != 0;
    for (size_t i = 0; i < RK_COUNT_OF(options); i++)
        if (!settle(settled, &options[i], error, size))
            return false;
    if (settled->seed && settled->pes > 1) {
        (void)snprintf(error, size,
                       "ROOKERY_SEED works with one PE, but ROOKERY_PES asks for more");
        return false;
    }
    if (settled->seed)
        settled->schedulers = 1;
    if (settled->stress && !stacks_given)
        settled->stacks = rk__min(settled->stacks, 2);
    return true;
}
