/* cycles.c: the janitor's search for processes that wait for each other in a cycle.
 *
 * From each process near a mark (see process/wait_marks.h) it follows the waits. A cycle is known
 * by a signature of its members' waits, and is logged if it has the same one a second later; so it
 * is no artefact of looking at one process after another, and it is logged once.
 */
#include "inspect/findings.h"
#include "inspect/reports.h"
#include "inspect/writer.h"
#include "platform/thread_probe.h"
#include "process/label.h"
#include "process/log/log.h"
#include "process/wait_marks.h"
#include "telemetry/emit.h"
#include "term/identity/home.h"
#include "util/hash.h"

enum {
    LASTS_NS = RK_NS_PER_SECOND,
    SHORT_CHAIN = 16,   /* steps that are taken without noting them, which would allocate */
    REST_FACTOR = 100,  /* a search is followed by this many times its length without one */
    MOST_KNOWN = 100000 /* signatures; with more, a cycle may be logged again */
};

typedef struct {
    rk_term member;
    uint64_t signature;
    int64_t found_at;
    size_t most; /* members */
} suspect;

static struct {
    rk__vector suspects;
    rk__table known;  /* the signatures of suspects, and of cycles that have been logged */
    rk__table visits; /* of one search: from each pid to the pid that its walk began at */
    int64_t next_search;
} cycles;

/* The local process that `pid` waits for, or RK_NONE. */
static rk_term next_after(rk_term pid, rk__observation *seen) {
    return rk__observe_process(pid, seen) && rk__is_local_pid(seen->awaited) ? seen->awaited
                                                                             : RK_NONE;
}

/* Zero unless the waits lead from `member` back to it, in at most `most` steps. */
static uint64_t signature_of(rk_term member, size_t most) {
    rk__observation seen;
    uint64_t signature = 0;
    for (rk_term at = member; most-- > 0 && !rk__is_none(at = next_after(at, &seen));) {
        signature += rk__hash_word(seen.row.pid, seen.row.wait_id);
        if (rk__same(at, member))
            return signature | 1;
    }
    return 0;
}

static void suspect_cycle(rk_term member, size_t most) {
    uint64_t signature = signature_of(member, most);
    if (!signature || rk__table_find(&cycles.known, signature))
        return;
    if (cycles.known.count >= MOST_KNOWN)
        rk__table_clear(&cycles.known);
    suspect *added = rk__table_insert(&cycles.known, signature)
                         ? rk__vector_push(&cycles.suspects, sizeof *added)
                         : NULL;
    if (added)
        *added = (suspect){member, signature, rk__os_now(), most};
}

static void follow(rk_term start, void *unused) {
    (void)unused;
    rk__observation seen;
    rk_term at = start;
    for (size_t steps = 1; !rk__is_none(at = next_after(at, &seen)); steps++) {
        rk__entry *visit = steps > SHORT_CHAIN ? rk__table_insert(&cycles.visits, at.bits)
                                               : rk__table_find(&cycles.visits, at.bits);
        if (visit && visit->value == start.bits)
            suspect_cycle(at, steps);
        if (visit ? visit->value != 0 : steps > SHORT_CHAIN)
            return;
        if (visit)
            visit->value = start.bits;
    }
}

static void log_cycle(const suspect *cycle, int64_t now) {
    rk__snapshot members;
    rk__snapshot_init(&members);
    members.totals.pe = rk__own_pe;
    rk__snapshot_writer out = {.sink = &members.sink};
    rk__observation seen;
    rk_term at = cycle->member;
    while (out.status == RK_OK && !rk__snapshot_row_of(&members, at.bits) &&
           !rk__is_none(at = next_after(at, &seen))) {
        rk__note_label(rk__term(seen.row.pid), RK_KIND_runtime);
        RK_EMIT(runtime_cycle, seen.row.pid, at.bits);
        seen.row.flags |= RK_ROW_LASTS;
        if (seen.row.age < now - cycle->found_at)
            seen.row.age = now - cycle->found_at;
        rk__snapshot_put_row(&out, &seen);
    }
    rk__snapshot_finish(&out);
    rk__findings found;
    rk__findings_make(&members, 1, &found);
    const rk__finding *first = found.findings.items;
    if (first && first->kind == RK_FOUND_CYCLE && rk__log_admits(RK_LOG_ERROR)) {
        rk__words words = {0};
        rk__say_cycle(&words, &found, first, true);
        rk__log_write(RK_LOG_ERROR, cycle->member, words.text, RK_NONE, NULL);
    }
    rk__findings_free(&found);
    rk__snapshot_free(&members);
}

static void judge_suspects(int64_t now) {
    suspect *suspects = cycles.suspects.items;
    size_t kept = 0;
    for (size_t i = 0; i < cycles.suspects.used / sizeof *suspects; i++) {
        if (now - suspects[i].found_at < LASTS_NS)
            suspects[kept++] = suspects[i];
        else if (signature_of(suspects[i].member, suspects[i].most) == suspects[i].signature)
            log_cycle(&suspects[i], now);
        else
            rk__table_pop(&cycles.known, suspects[i].signature);
    }
    cycles.suspects.used = kept * sizeof *suspects;
    if (kept == 0)
        rk__vector_free(&cycles.suspects);
}

bool rk__cycles_patrol(void) {
    int64_t now = rk__os_now();
    judge_suspects(now);
    if (now < cycles.next_search)
        return true;
    int thread = rk__os_thread_id();
    int64_t before = rk__os_thread_cpu_time(thread);
    bool has_marks = rk__wait_marks_visit(follow, NULL);
    rk__table_clear(&cycles.visits);
    cycles.next_search = now + (rk__os_thread_cpu_time(thread) - before) * REST_FACTOR;
    return has_marks || cycles.suspects.used > 0;
}

void rk__cycles_stop(void) {
    rk__vector_free(&cycles.suspects);
    rk__table_clear(&cycles.known);
    cycles.next_search = 0;
}
