/* probes.c: following waits from PE to PE, after Chandy, Misra and Haas (1983).
 *
 * A probe carries the last processes that it has passed. When it comes to one of those again, and
 * finds it in the same wait, the processes since are a cycle. Several PEs may send a probe round
 * one cycle, so only the PE of its least member logs it: a probe goes on until it closes there.
 */
#include "inspect/errands.h"
#include "inspect/relay.h"
#include "inspect/reports.h"
#include "process/wait_marks.h"
#include "term/identity/home.h"
#include "util/hash.h"

enum {
    MOST_MEMBERS = 64,
    MOST_STEPS = 4 * MOST_MEMBERS,
    MOST_LOGGED = 1024 /* signatures that are remembered */
};

typedef struct {
    uint64_t pid; /* the next process; or zero, if it is known by `name` */
    char name[1024];
    uint32_t steps, count;
    rk__cycle_member members[MOST_MEMBERS];
} probe;

_Static_assert(sizeof(probe) <= RK_LARGEST_RELAYED, "a probe fits a frame");

static struct {
    uint64_t signatures[MOST_LOGGED];
    size_t count;
} logged; /* only errands touch this */

static bool is_new(const rk__cycle_member *members, size_t count) {
    uint64_t signature = 0;
    for (size_t i = 0; i < count; i++)
        signature +=
            rk__hash_word(members[i].row.pid + (uint64_t)members[i].pe, members[i].row.wait_id);
    for (size_t i = 0; i < rk__min(logged.count, MOST_LOGGED); i++)
        if (logged.signatures[i] == signature)
            return false;
    logged.signatures[logged.count++ % MOST_LOGGED] = signature;
    return true;
}

static bool starts_with_least(const rk__cycle_member *members, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (members[i].pe != members->pe ? members[i].pe < members->pe
                                         : members[i].row.pid < members->row.pid)
            return false;
    return true;
}

static bool has_lasted(const rk__cycle_member *members, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (members[i].row.age < RK_CYCLE_LASTS_NS)
            return false;
    return true;
}

/* A cycle that is still young is marked, so that the janitor sends another probe later. */
static void judge(rk__cycle_member *members, size_t count) {
    if (!has_lasted(members, count))
        rk__mark_wait(rk__term(members->row.pid));
    else if (is_new(members, count))
        rk__log_cycle(members, count);
}

/* Adds a process to the probe. Returns whether the probe is to go on. */
static bool pass(probe *state, const rk__snapshot_row *row) {
    size_t before = 0;
    while (before < state->count &&
           (state->members[before].pe != rk__own_pe || state->members[before].row.pid != row->pid))
        before++;
    bool closes = before < state->count;
    if (closes && state->members[before].row.wait_id != row->wait_id)
        return false;
    if (closes && starts_with_least(state->members + before, state->count - before)) {
        judge(state->members + before, state->count - before);
        return false;
    }
    size_t dropped = closes ? before + 1 : state->count == MOST_MEMBERS;
    state->count -= (uint32_t)dropped;
    memmove(state->members, state->members + dropped, state->count * sizeof *state->members);
    state->members[state->count++] = (rk__cycle_member){rk__own_pe, *row};
    return state->steps++ < MOST_STEPS;
}

void rk__probe_follow(void *data, size_t size) {
    probe state;
    rk__part_read(&state, sizeof state, data, size);
    state.count = (uint32_t)rk__min(state.count, MOST_MEMBERS);
    for (size_t i = 0; i < state.count; i++)
        state.members[i].row.label[sizeof state.members[i].row.label - 1] = '\0';
    rk_term at = rk__process_asked_for(state.pid, state.name, sizeof state.name);
    rk__observation seen;
    while (!rk__is_none(at) && rk__observe_process(at, &seen) && seen.row.wait_id &&
           seen.row.awaited.pe >= 0) {
        rk__observation_label(&seen);
        if (!pass(&state, &seen.row))
            return;
        if (!rk__is_local_pid(at = seen.awaited)) {
            state.pid = seen.row.awaited.bits;
            rk__observation_awaited_name(&seen, state.name, sizeof state.name);
            rk__inspect_relay_send((rk_pe)seen.row.awaited.pe, RK_RELAY_PROBE, &state,
                                   offsetof(probe, members) + state.count * sizeof *state.members);
            return;
        }
    }
}

void rk__probe_start(rk_term pid) {
    rk__errand_add(rk__probe_follow, &pid.bits, sizeof pid.bits);
}
