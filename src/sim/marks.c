/* marks.c: the calls that a server keeps in production: random numbers, rare branches, and states
 * that must be reached. */
#include "sim/marks.h"

#include "sim/faults.h"
#include "term/core/check.h"
#include "util/hash.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_MARK = 100,
    SEEN = 1,
    REACHED = 2
};

static struct {
    rk__table states; /* from the hash of a name to SEEN or REACHED */
    uint64_t random;  /* of the processes that are on no host */
    int64_t random_from;
} marks;

static bool is_on_schedule(rk_proc *self) {
    return RK_UNLIKELY(rk__is_seeded) && !rk__task_of(self)->has_thread;
}

static rk__host *host_if_any(rk_proc *self) {
    return rk__life_of(self) ? rk__host_of_process(self) : NULL;
}

const char *rk_sim_host(rk_proc *self) {
    const rk__host *host = host_if_any(self);
    return host ? host->name : NULL;
}

/* Each host's sequence starts afresh every millisecond. So when shrinking takes a fault away, and
 * the host draws one number less, its later numbers are still the same. */
static uint64_t *seeded_sequence(rk_proc *self) {
    rk__host *host = host_if_any(self);
    uint64_t *sequence = host ? &host->random : &marks.random;
    int64_t *from = host ? &host->random_from : &marks.random_from;
    int64_t now = rk__seeded_now() / RK_MILLISECOND;
    if (*from != now)
        *sequence = rk__sequence_of(host ? host->name : "", (uint64_t)(*from = now));
    return sequence;
}

uint64_t rk_random(rk_proc *self, uint64_t bound) {
    static _Thread_local uint64_t of_thread;
    uint64_t *sequence = is_on_schedule(self) ? seeded_sequence(self) : &of_thread;
    if (RK_UNLIKELY(*sequence == 0))
        *sequence = rk__os_seed();
    if (bound == 0)
        return rk__next_bits(sequence);
    uint64_t bits; /* the lowest few are left out, or they would favour some remainders */
    while ((bits = rk__next_bits(sequence)) < -bound % bound) {
    }
    return bits % bound;
}

/* The chance is the same on every host, so that a seed has a character: always small batches, say.
 */
static double chance_of(const char *name, const rk__host *host) {
    static const double chances[] = {0, 0.01, 0.1, 0.5};
    if (rk__fault_is_forced(host, RK_SIM_FAULT_RARE))
        return rk__fault_rate(host, RK_SIM_FAULT_RARE);
    return chances[rk__sequence_of(name, 0) % RK_COUNT_OF(chances)];
}

bool rk_sim_rarely(rk_proc *self, const char *name) {
    if (!is_on_schedule(self))
        return false;
    rk__check_pointer(__func__, name, "a name");
    const rk__host *host = host_if_any(self);
    if (rk__fault_rate(host, RK_SIM_FAULT_RARE) < 0)
        return false;
    char subject[LONGEST_MARK + RK_LONGEST_HOST_NAME + 2];
    size_t length = 0;
    for (; name[length] && length < LONGEST_MARK; length++) /* a plan's subject is one word */
        subject[length] = isalnum((unsigned char)name[length]) ? name[length] : '_';
    stpcpy(stpcpy(subject + length, host || length == 0 ? "@" : ""), host ? host->name : "");
    rk__site *site = rk__site_of(RK_CHOICE_rare, subject);
    double chance = chance_of(name, host);
    bool is_taken = rk__fault_choose(site, chance, rk__next_fraction(&site->random) < chance) != 0;
    if (is_taken && host)
        rk__host_note(name, host, NULL, 0);
    return is_taken;
}

void rk_sim_sometimes(rk_proc *self, const char *name, bool reached) {
    if (!is_on_schedule(self))
        return;
    rk__check_pointer(__func__, name, "a name");
    rk__entry *state = rk__table_insert(&marks.states, rk__hash_bytes(0, name, strlen(name)) | 1);
    RK_REQUIRE(state);
    if (state->value < (reached ? REACHED : SEEN)) {
        state->value = reached ? REACHED : SEEN;
        rk__journal("%s %.*s", reached ? "reached" : "sought", LONGEST_MARK, name);
    }
}

void rk__marks_stop(void) {
    rk__table_clear(&marks.states);
    marks.random_from = 0;
}
