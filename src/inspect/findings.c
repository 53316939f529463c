/* findings.c: see findings.h. Each process waits for at most one other, so the cycles of all PEs
 * are found in one pass over the rows. */
#include "inspect/findings.h"

#include "platform/os.h"
#include "telemetry/events.h"
#include "util/hash.h"

#include <stdlib.h>

enum {
    LONG_NS = RK_NS_PER_SECOND, /* for a wait, or for a stretch */
    LONG_MAILBOX = 1000,
    EXAMPLES = 3
};

typedef struct {
    rk__findings *found;
    rk__table visits; /* from each row that a walk has met to that walk's number, or IN_CYCLE */
    rk__table shared; /* from a key to the finding that processes with that key share, plus one */
    bool is_short;    /* of memory */
} search;

#define IN_CYCLE UINT64_MAX

/* Looking up */

static uint64_t name_key(int64_t pe, const char *name) {
    return rk__hash_bytes((uint64_t)pe, name, strlen(name)) | 1;
}

static bool make_indexes(rk__findings *found) {
    for (size_t i = 0; i < found->snapshot_count; i++) {
        const rk__snapshot *snapshot = &found->snapshots[i];
        int64_t pe = snapshot->totals.pe;
        if (pe >= 0 && !rk__table_set(&found->by_pe, (uint64_t)pe + 1, (uintptr_t)snapshot))
            return false;
        RK_FOR_EACH_IN(rk__snapshot_row, row, &snapshot->rows)
            if (row->flags & RK_ROW_NAMED &&
                !rk__table_set(&found->by_name, name_key(pe, row->label), (uintptr_t)row))
                return false;
    }
    return true;
}

rk__member rk__findings_awaited(const rk__findings *found, rk__member waiter) {
    rk__global_pid pid = waiter.row->awaited;
    bool is_of_a_pe = waiter.row->wait_id && pid.pe >= 0;
    const rk__snapshot *home =
        is_of_a_pe ? (const void *)rk__table_value(&found->by_pe, (uint64_t)pid.pe + 1) : NULL;
    if (!home || pid.bits)
        return (rk__member){home, home ? rk__snapshot_row_of(home, pid.bits) : NULL};
    const char *name = rk__snapshot_text(waiter.snapshot, waiter.row->awaited_name);
    return (rk__member){home,
                        (const void *)rk__table_value(&found->by_name, name_key(pid.pe, name))};
}

/* Adding */

/* Adds one with room for members. Null if memory has run out. */
static rk__finding *add_finding(search *state, rk__finding_kind kind, size_t room) {
    rk__findings *found = state->found;
    size_t first = found->members.used / sizeof(rk__member);
    void *members = rk__vector_push(&found->members, room * sizeof(rk__member));
    rk__finding *finding = members ? rk__vector_push(&found->findings, sizeof *finding) : NULL;
    state->is_short |= !finding;
    if (finding)
        *finding = (rk__finding){.kind = kind, .first_member = first};
    return finding;
}

static void add_member(search *state, rk__finding *finding, rk__member member) {
    ((rk__member *)state->found->members.items)[finding->first_member + finding->member_count++] =
        member;
}

/* Counts `member` in the one finding of this kind and key. */
static void add_to_shared(search *state, rk__finding_kind kind, uint64_t key, rk__member member) {
    rk__vector *findings = &state->found->findings;
    rk__entry *entry = rk__table_insert(&state->shared, rk__hash_word(key, kind) | 1);
    state->is_short |= !entry;
    if (!entry || (entry->value == 0 && !add_finding(state, kind, EXAMPLES)))
        return;
    if (entry->value == 0)
        entry->value = findings->used / sizeof(rk__finding);
    rk__finding *finding = (rk__finding *)findings->items + entry->value - 1;
    if (finding->count++ < EXAMPLES)
        add_member(state, finding, member);
    if (member.row->age > finding->age)
        finding->age = member.row->age;
}

/* Cycles */

static bool lasts(rk__member member) {
    const rk__snapshot_row *row = member.row;
    return row && row->wait_id && (row->flags & RK_ROW_LASTS || row->age >= LONG_NS);
}

static void add_cycle(search *state, rk__member first) {
    size_t length = 1;
    for (rk__member at = first; (at = rk__findings_awaited(state->found, at)).row != first.row;)
        length++;
    rk__finding *finding = add_finding(state, RK_FOUND_CYCLE, length);
    if (!finding)
        return;
    finding->age = INT64_MAX;
    for (rk__member at = first; finding->count < length; finding->count++) {
        add_member(state, finding, at);
        rk__table_find(&state->visits, (uintptr_t)at.row)->value = IN_CYCLE;
        if (at.row->activity == RK_IS_WAITING && at.row->age < finding->age)
            finding->age = at.row->age;
        at = rk__findings_awaited(state->found, at);
    }
    if (finding->age == INT64_MAX)
        finding->age = 0;
}

static void follow(search *state, rk__member at) {
    for (uint64_t walk = (uintptr_t)at.row; lasts(at);
         at = rk__findings_awaited(state->found, at)) {
        rk__entry *visit = rk__table_insert(&state->visits, (uintptr_t)at.row);
        state->is_short |= !visit;
        if (visit && visit->value == walk)
            add_cycle(state, at);
        if (!visit || visit->value != 0)
            return;
        visit->value = walk;
    }
}

/* Single processes */

/* A thread of the host's may do anything, and a process asks for its own thread in order to block.
 */
static bool is_stuck(const rk__snapshot_row *row) {
    const uint32_t blocked_by_design = RK_ROW_OWN_THREAD | RK_ROW_ASLEEP;
    return row->activity == RK_IS_RUNNING && row->age >= LONG_NS &&
           !(row->flags & RK_ROW_ATTACHED) && (row->flags & blocked_by_design) != blocked_by_design;
}

static bool is_growing(const rk__snapshot_row *row) {
    bool takes_none = row->age >= LONG_NS;
    return row->growth > 0 && (row->queued >= LONG_MAILBOX || takes_none);
}

static bool has_backlog(const rk__snapshot_row *row) {
    return row->queued >= LONG_MAILBOX || is_growing(row);
}

static void judge_row(search *state, rk__member member) {
    const rk__snapshot_row *row = member.row;
    if (is_stuck(row))
        add_to_shared(state, RK_FOUND_STUCK_IN_C,
                      (uintptr_t)rk__snapshot_group_at(member.snapshot, row->group), member);
    if (has_backlog(row))
        add_to_shared(state, is_growing(row) ? RK_FOUND_GROWING_MAILBOX : RK_FOUND_LONG_MAILBOX,
                      (uintptr_t)row, member);
    if (row->wait_id && row->activity == RK_IS_WAITING && row->age >= LONG_NS &&
        rk__table_value(&state->visits, (uintptr_t)row) != IN_CYCLE) {
        const char *name = rk__snapshot_text(member.snapshot, row->awaited_name);
        uint64_t awaited = rk__hash_word(name_key(row->awaited.pe, name), row->awaited.bits);
        add_to_shared(state, RK_FOUND_LONG_WAIT, rk__hash_word(awaited, row->cause), member);
    }
}

/* Groups */

static void add_group(search *state, rk__finding_kind kind, const rk__snapshot *snapshot,
                      const rk__snapshot_group *group) {
    rk__finding *finding = add_finding(state, kind, RK_GROUP_EXAMPLES);
    if (!finding)
        return;
    finding->count = group->count;
    finding->age = group->longest;
    for (size_t i = 0; i < RK_GROUP_EXAMPLES; i++) {
        const rk__snapshot_row *row = rk__snapshot_row_of(snapshot, group->examples[i]);
        if (row)
            add_member(state, finding, (rk__member){snapshot, row});
    }
}

static void judge_group(search *state, const rk__snapshot *snapshot,
                        const rk__snapshot_group *group) {
    const rk__snapshot_row *first = rk__snapshot_row_of(snapshot, group->examples[0]);
    if (!first || first->activity != RK_IS_WAITING || first->cause != group->cause ||
        group->activity != RK_IS_WAITING || group->longest < LONG_NS)
        return;
    bool waits_for_another = group->cause == RK_BLOCK_CALL || group->cause == RK_BLOCK_MAILBOX_FULL;
    if (group->cause == RK_BLOCK_OFFLOAD || (waits_for_another && !first->wait_id))
        add_group(state, RK_FOUND_LONG_WAIT, snapshot, group);
    else if (group->pattern && group->queued > 0 && !(group->count == 1 && has_backlog(first)))
        add_group(state, RK_FOUND_SKIPPED, snapshot, group);
}

/* All together */

static int by_gravity(const void *left, const void *right) {
    const rk__finding *a = left, *b = right;
    if (a->kind != b->kind)
        return RK_ORDER_OF(a->kind, b->kind);
    if (a->weight != b->weight)
        return RK_ORDER_OF(b->weight, a->weight);
    return RK_ORDER_OF(a->first_member, b->first_member);
}

static void sort(rk__findings *found) {
    rk__finding *findings = found->findings.items;
    size_t count = found->findings.used / sizeof *findings;
    for (rk__finding *finding = findings; count > 0 && finding < findings + count; finding++) {
        bool is_mailbox =
            finding->kind == RK_FOUND_GROWING_MAILBOX || finding->kind == RK_FOUND_LONG_MAILBOX;
        finding->weight =
            is_mailbox ? rk__finding_members(found, finding)->row->queued : finding->count;
    }
    if (count > 0)
        qsort(findings, count, sizeof *findings, by_gravity);
}

static void each_row(search *state, void (*visit)(search *state, rk__member member)) {
    for (size_t i = 0; i < state->found->snapshot_count; i++) {
        const rk__snapshot *snapshot = &state->found->snapshots[i];
        RK_FOR_EACH_IN(rk__snapshot_row, row, &snapshot->rows)
            visit(state, (rk__member){snapshot, row});
    }
}

static void follow_if_new(search *state, rk__member member) {
    if (!rk__table_find(&state->visits, (uintptr_t)member.row))
        follow(state, member);
}

bool rk__findings_make(const rk__snapshot *snapshots, size_t count, rk__findings *found) {
    *found = (rk__findings){.snapshots = snapshots, .snapshot_count = count};
    search state = {.found = found, .is_short = !make_indexes(found)};
    each_row(&state, follow_if_new);
    each_row(&state, judge_row);
    for (size_t i = 0; i < count; i++)
        RK_FOR_EACH_IN(rk__snapshot_group, group, &snapshots[i].groups)
            judge_group(&state, &snapshots[i], group);
    sort(found);
    rk__table_clear(&state.visits);
    rk__table_clear(&state.shared);
    return !state.is_short;
}

void rk__findings_free(rk__findings *found) {
    rk__vector_free(&found->findings);
    rk__vector_free(&found->members);
    rk__table_clear(&found->by_pe);
    rk__table_clear(&found->by_name);
}
