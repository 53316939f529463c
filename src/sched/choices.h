/* choices.h: everything that a seed decides, as a list that can be written down and shortened.
 *
 * At each choice there is a plain outcome, zero: the oldest task runs, the packet arrives. A run is
 * so described by the choices that were not plain. Given a *plan*, a list of such choices, a run
 * makes those and no others. Given a journal too, it writes down the ones that it makes.
 *
 * For the scheduler's thread, or before it starts, unless a comment says otherwise.
 * Design: docs/design/simulation.md
 */
#ifndef RK_SCHED_CHOICES_H
#define RK_SCHED_CHOICES_H

#include "platform/compiler.h"

/* Each row: the name in a plan; whether an entry has a subject; and the form of its value. The
 * first four kinds come at times of their own, and the others at an opportunity. */
#define RK_CHOICES(X)                                                                              \
    X(crash, true, DURATION)                                                                       \
    X(pause, true, DURATION)                                                                       \
    X(skew, true, COUNT)                                                                           \
    X(partition, true, DURATION)                                                                   \
    X(crash_unsynced, true, DURATION)                                                              \
    X(delay, true, DURATION)                                                                       \
    X(loss, true, NONE)                                                                            \
    X(duplicate, true, DURATION)                                                                   \
    X(reset, true, NONE)                                                                           \
    X(short_read, true, COUNT)                                                                     \
    X(short_write, true, COUNT)                                                                    \
    X(small_buffers, true, NONE)                                                                   \
    X(lookup_error, true, NONE)                                                                    \
    X(disk_delay, true, DURATION)                                                                  \
    X(disk_error, true, NONE)                                                                      \
    X(disk_full, true, DURATION)                                                                   \
    X(keep_names, true, COUNT)                                                                     \
    X(tear, true, COUNT)                                                                           \
    X(scatter, true, COUNT)                                                                        \
    X(rare, true, NONE)                                                                            \
    X(kill, false, COUNT)                                                                          \
    X(hold_signal, false, COUNT)                                                                   \
    X(run_ahead, false, COUNT)

typedef enum {
#define RK__ROW(name, ...) RK_CHOICE_##name,
    RK_CHOICES(RK__ROW)
#undef RK__ROW
    RK_CHOICE_KINDS,
    RK_TIMED_CHOICES = RK_CHOICE_partition + 1
} rk__choice_kind;

/* The virtual clock at the start of a run. Times in a plan count from here. */
#define RK_SEEDED_START ((int64_t)1000000000)

/* An entry of the plan. */
typedef struct rk__planned {
    struct rk__planned *next;
    int64_t time;
    uint64_t value;
    const char *subject; /* lasts until the stop */
    char text[80];       /* as it was written, for messages */
} rk__planned;

/* Where choices of one kind are made about one subject, such as a host or a link. */
typedef struct rk__site {
    uint64_t random; /* a sequence of its own, so that other sites do not disturb its draws */
    rk__choice_kind kind;
    int64_t last; /* the time of its latest opportunity */
    rk__planned *planned, *last_planned;
    char subject[];
} rk__site;

/* Reads ROOKERY_SEED_PLAN and opens ROOKERY_SEED_JOURNAL. False, with a message, for a bad plan. */
bool rk__choices_start(uint64_t seed, char *error, size_t size);
void rk__choices_stop(void);

const char *rk__choice_name(rk__choice_kind kind);

/* A site lasts until the stop. A timed kind has one, whose subject is "". */
rk__site *rk__site_of(rk__choice_kind kind, const char *subject);

/* An opportunity at `site`, for which the seed has `drawn` an outcome. Returns the outcome. */
uint64_t rk__choose(rk__site *site, uint64_t drawn);

/* Whether the seed's draws of this kind count: there is no plan, or it leaves the kind to the seed.
 */
bool rk__choice_is_drawn(rk__choice_kind kind);

/* For a timed kind: when the plan's next entry is due, or RK_NEVER; and that entry, which is then
 * used up. */
int64_t rk__planned_time(const rk__site *site);
rk__planned rk__planned_take(rk__site *site);

/* How many entries have not been used up; and the earliest of those, which then is. */
size_t rk__planned_count(void);
rk__planned rk__planned_take_earliest(void);

/* Writes down a choice of a timed kind. */
void rk__choice_note(rk__choice_kind kind, int64_t time, const char *subject, uint64_t value);

/* Whether choices are being written down, so that a remark on the last is worth making. */
bool rk__choices_are_noted(void);

/* Adds a line to the journal, if there is one. Any thread may call. */
RK_PRINTF(1, 2) void rk__journal(const char *format, ...);

/* The start of a sequence that depends on the seed, `name` and `number` alone. */
uint64_t rk__sequence_of(const char *name, uint64_t number);

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t rk__scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static inline uint64_t rk__next_bits(uint64_t *sequence) {
    return rk__scramble(*sequence += 0x9E3779B97F4A7C15U);
}

static inline uint64_t rk__next_below(uint64_t *sequence, uint64_t bound) {
    __extension__ unsigned __int128 product = (unsigned __int128)rk__next_bits(sequence) * bound;
    return (uint64_t)(product >> 64);
}

/* From zero up to, but not including, one. */
static inline double rk__next_fraction(uint64_t *sequence) {
    return (double)(rk__next_bits(sequence) >> 11) * 0x1p-53;
}

#endif
