/* cycles.c: the janitor's search for processes that wait for each other in a cycle.
 *
 * From each process near a mark (see process/wait_marks.h) it follows the waits. A cycle is known
 * by a signature of its members' waits, and is logged if it has the same one a second later; so it
 * is no artefact of looking at one process after another, and it is logged once. Where the waits
 * lead to another PE, and still do a second later, probes.c takes over.
 */
#include "inspect/reports.h"
#include "platform/thread_probe.h"
#include "process/wait_marks.h"
#include "term/identity/home.h"
#include "util/hash.h"

enum {
    SHORT_CHAIN = 16,   /* steps that are taken without noting them, which would allocate */
    REST_FACTOR = 100,  /* a search is followed by this many times its length without one */
    MOST_KNOWN = 100000 /* signatures; with more, a cycle may be logged again */
};

typedef struct {
    rk_term member;
    uint64_t signature;
    int64_t found_at;
    size_t most; /* members of its cycle; zero if it waits for a process of another PE */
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

static uint64_t signature_of_wait(const rk__observation *seen) {
    return rk__hash_word(seen->row.pid, seen->row.wait_id) | 1;
}

/* Zero unless the waits lead from `member` back to it, in at most `most` steps. */
static uint64_t signature_of(rk_term member, size_t most) {
    rk__observation seen;
    uint64_t signature = 0;
    for (rk_term at = member; most-- > 0 && !rk__is_none(at = next_after(at, &seen));) {
        signature += signature_of_wait(&seen);
        if (rk__same(at, member))
            return signature | 1;
    }
    return 0;
}

static void add_suspect(rk_term member, uint64_t signature, size_t most) {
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
    seen.row.wait_id = 0;
    rk_term at = start;
    for (size_t steps = 1; !rk__is_none(at = next_after(at, &seen)); steps++) {
        rk__entry *visit = steps > SHORT_CHAIN ? rk__table_insert(&cycles.visits, at.bits)
                                               : rk__table_find(&cycles.visits, at.bits);
        if (visit && visit->value == start.bits)
            add_suspect(at, signature_of(at, steps), steps);
        if (visit ? visit->value != 0 : steps > SHORT_CHAIN)
            return;
        if (visit)
            visit->value = start.bits;
    }
    if (seen.row.wait_id && seen.row.awaited.pe >= 0 && seen.row.awaited.pe != rk__own_pe)
        add_suspect(rk__term(seen.row.pid), signature_of_wait(&seen), 0);
}

static void log_cycle(const suspect *cycle, int64_t now) {
    rk__vector members = {0};
    rk__observation seen;
    rk_term at = cycle->member;
    for (rk__cycle_member *member; members.used / sizeof *member < cycle->most &&
                                   !rk__is_none(at = next_after(at, &seen)) &&
                                   (member = rk__vector_push(&members, sizeof *member));) {
        rk__observation_label(&seen);
        if (seen.row.age < now - cycle->found_at)
            seen.row.age = now - cycle->found_at;
        *member = (rk__cycle_member){rk__own_pe, seen.row};
        if (rk__same(at, cycle->member)) {
            rk__log_cycle(members.items, members.used / sizeof *member);
            break;
        }
    }
    rk__vector_free(&members);
}

/* Returns whether its signature is to stay known. */
static bool judge(const suspect *found, int64_t now) {
    rk__observation seen;
    if (found->most > 0 && signature_of(found->member, found->most) == found->signature) {
        log_cycle(found, now);
        return true;
    }
    if (found->most == 0 && rk__observe_process(found->member, &seen) &&
        signature_of_wait(&seen) == found->signature)
        rk__probe_start(found->member);
    return false;
}

static void judge_suspects(int64_t now) {
    suspect *suspects = cycles.suspects.items;
    size_t kept = 0;
    for (size_t i = 0; i < cycles.suspects.used / sizeof *suspects; i++) {
        if (now - suspects[i].found_at < RK_CYCLE_LASTS_NS)
            suspects[kept++] = suspects[i];
        else if (!judge(&suspects[i], now))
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
