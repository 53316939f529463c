/* losses.c: lost PEs are kept as runs of consecutive workers of one parent, so there is a gap
 * between two runs only where a worker is alive. Causes are kept for every launched PE, and for the
 * workers that were lost last. */
#include "pe/routing/losses.h"

#include "pe/routing/peer.h"
#include "platform/lock.h"
#include "term/core/atom.h"
#include "term/core/data.h"
#include "util/vector.h"

#include <string.h>

enum {
    WORKERS_REMEMBERED = 4096
};

typedef struct {
    uint64_t first, last; /* places; see place_of */
} run;

typedef struct {
    rk_pe pe;
    rk_term cause, detail; /* an atom; and the number that goes with it, or RK_NONE */
} obituary;

static struct {
    RK_SPIN_LOCK(RK_RANK_PE_LOSSES) lock; /* guards all of it */
    rk__vector runs;                      /* in order, and none adjoins another */
    rk__vector launched, workers;         /* of obituary; `workers` is a ring once it is full */
    size_t workers_lost;
} losses;

/* A launched PE is followed by its workers, in the order in which it started them. */
static uint64_t place_of(rk_pe pe) {
    return (uint64_t)(pe % rk_pe_count()) << 32 | (uint64_t)(pe / rk_pe_count());
}

static size_t run_count(void) {
    return losses.runs.used / sizeof(run);
}

/* The index of the first run that does not end before `place`. */
static size_t run_from(uint64_t place) {
    const run *runs = losses.runs.items;
    size_t low = 0;
    for (size_t high = run_count(); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (runs[middle].last < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_recorded(rk_pe pe) {
    size_t at = run_from(place_of(pe));
    return at < run_count() && ((const run *)losses.runs.items)[at].first <= place_of(pe);
}

static bool is_lost(rk_pe pe) {
    return is_recorded(pe) || is_recorded(pe % rk_pe_count());
}

/* There is room for one more run. */
static void add_place(uint64_t place) {
    run *runs = losses.runs.items;
    size_t at = run_from(place), count = run_count();
    bool joins_before = at > 0 && runs[at - 1].last + 1 == place;
    bool joins_after = at < count && runs[at].first == place + 1;
    if (joins_before && joins_after) {
        runs[at - 1].last = runs[at].last;
        memmove(&runs[at], &runs[at + 1], (count - at - 1) * sizeof *runs);
        losses.runs.used -= sizeof *runs;
    } else if (joins_before) {
        runs[at - 1].last = place;
    } else if (joins_after) {
        runs[at].first = place;
    } else {
        memmove(&runs[at + 1], &runs[at], (count - at) * sizeof *runs);
        runs[at] = (run){place, place};
        losses.runs.used += sizeof *runs;
    }
}

/* Null if memory has run out. */
static obituary *room_for_obituary(rk_pe pe) {
    if (pe < rk_pe_count())
        return rk__vector_push(&losses.launched, sizeof(obituary));
    if (losses.workers_lost < WORKERS_REMEMBERED &&
        !rk__vector_push(&losses.workers, sizeof(obituary)))
        return NULL;
    return (obituary *)losses.workers.items + losses.workers_lost++ % WORKERS_REMEMBERED;
}

static rk_status add_locked(obituary news) {
    if (is_recorded(news.pe))
        return RK_EXISTS;
    if (!rk__vector_push(&losses.runs, sizeof(run)))
        return RK_NO_MEMORY;
    losses.runs.used -= sizeof(run);
    obituary *kept = room_for_obituary(news.pe);
    if (!kept)
        return RK_NO_MEMORY;
    *kept = news;
    add_place(place_of(news.pe));
    return RK_OK;
}

bool rk__losses_add(rk_pe pe, rk_term cause) {
    obituary news = rk__is_atom(cause) ? (obituary){pe, cause, RK_NONE}
                                       : (obituary){pe, rk__field(cause, 0), rk__field(cause, 1)};
    for (unsigned rounds = 0;; rk__back_off(&rounds)) {
        rk__lock_acquire(&losses.lock);
        rk_status status = add_locked(news);
        rk__lock_release(&losses.lock);
        if (status != RK_NO_MEMORY)
            return status == RK_OK;
    }
}

bool rk__pe_is_lost(rk_pe pe) {
    rk__lock_acquire(&losses.lock);
    bool lost = is_lost(pe);
    rk__lock_release(&losses.lock);
    return lost;
}

/* Its cause is RK_NONE if `pe` is not lost, and `noconnection` if no other is known. */
static obituary obituary_of(rk_pe pe) {
    rk__lock_acquire(&losses.lock);
    bool lost = is_lost(pe);
    obituary found = {pe, lost ? RK_ATOM(noconnection) : RK_NONE, RK_NONE};
    const rk__vector *kept = pe < rk_pe_count() ? &losses.launched : &losses.workers;
    for (size_t i = 0; lost && i < kept->used / sizeof found; i++)
        if (((const obituary *)kept->items)[i].pe == pe)
            found = ((const obituary *)kept->items)[i];
    rk__lock_release(&losses.lock);
    return found;
}

rk_term rk_pe_exit_reason(rk_proc *self, rk_pe pe) {
    rk__check_pe_number(__func__, pe);
    obituary found = obituary_of(pe);
    return rk__is_none(found.detail) ? found.cause : rk_tuple2(self, found.cause, found.detail);
}

rk_term rk__pe_down(rk_pe pe, rk__word room[static RK_PE_DOWN_WORDS]) {
    obituary found = obituary_of(pe);
    rk__word *pair = room + 4;
    pair[0] = rk__header(RK_BOX_TUPLE, 2, 0);
    pair[1] = rk__is_none(found.cause) ? RK_ATOM_BITS(noconnection) : found.cause.bits;
    pair[2] = found.detail.bits;
    room[0] = rk__header(RK_BOX_TUPLE, 3, 0);
    room[1] = RK_ATOM_BITS(pe_down);
    room[2] = rk__small(pe).bits;
    room[3] = rk__is_none(found.detail) ? pair[1] : rk__boxed_at(pair).bits;
    return rk__boxed_at(room);
}

void rk__losses_clear(void) {
    rk__lock_acquire(&losses.lock);
    rk__vector_free(&losses.runs);
    rk__vector_free(&losses.launched);
    rk__vector_free(&losses.workers);
    losses.workers_lost = 0;
    rk__lock_release(&losses.lock);
}
