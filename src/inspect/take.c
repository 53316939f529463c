/* take.c: the walk through the processes that makes a snapshot.
 *
 * The program goes on meanwhile, so one look cannot tell a lasting state from a passing one. Waits
 * for other processes, and backlogs, therefore get a second look after the walk. Waits that are the
 * same at both looks were all under way at one moment, so a cycle among them is real.
 */
#include "inspect/writer.h"
#include "memory/pages.h"
#include "platform/capture.h"
#include "rookery/term.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "table/table.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

enum {
    SMALLEST_BACKLOG = 10, /* messages */
    SECOND_LOOK_NS = 200000000,
    CAPTURE_NS = 500000000, /* for each batch of threads */
    TRIES_FOR_A_TRACE = 20
};

/* What the first look found. */
typedef struct {
    uint64_t pid, wait_id, queued;
    int64_t seen_at;
    uint32_t group, flags;
    bool needs_row;
} first_look;

typedef struct {
    rk__snapshot_writer out;
    uint32_t flags;
    rk__snapshot_totals totals;
    rk__unwind_cache *cache; /* null unless backtraces are wanted */
    rk__vector first_looks;
    rk__table awaited; /* these, and tables' owners, get rows so that they have names */

    size_t on_threads; /* how many of these wait for their backtraces */
    rk__observation seen[RK_MOST_CAPTURES];
    rk__trace traces[RK_MOST_CAPTURES];
} walk;

static void require(walk *state, bool had_memory) {
    if (!had_memory && state->out.status == RK_OK)
        state->out.status = RK_NO_MEMORY;
}

static void put_row(walk *state, rk__observation *seen) {
    const rk__global_pid *awaited = &seen->row.awaited;
    rk__snapshot_put_row(&state->out, seen);
    if (!(state->flags & RK_SNAPSHOT_EVERY_ROW) && awaited->bits && awaited->pe == rk__own_pe)
        require(state, rk__table_insert(&state->awaited, awaited->bits));
}

/* The first look */

static void add_to_totals(rk__snapshot_totals *totals, const rk__snapshot_row *row) {
    totals->processes++;
    totals->activities[row->activity]++;
    totals->queued += row->queued;
    totals->longest_queue = rk__max(totals->longest_queue, row->queued);
}

static void record(walk *state, rk__observation *seen, const rk__trace *trace) {
    const rk__snapshot_row *row = &seen->row;
    bool is_grouped = state->flags & RK_SNAPSHOT_GROUPS;
    bool is_in_tree = row->supervisor || row->flags & RK_ROW_SUPERVISOR;
    bool is_example = is_grouped && rk__snapshot_count(&state->out, seen, trace);
    bool needs_row = is_example || state->flags & RK_SNAPSHOT_EVERY_ROW ||
                     (state->flags & RK_SNAPSHOT_TREE && is_in_tree) ||
                     (is_grouped && row->activity == RK_IS_RUNNING);
    bool may_be_trouble = is_grouped && (row->wait_id || row->queued >= SMALLEST_BACKLOG);
    add_to_totals(&state->totals, row);
    if (state->flags & RK_SNAPSHOT_TREE && row->flags & RK_ROW_SUPERVISOR)
        rk__snapshot_put_children(&state->out, rk__term(row->pid));
    if (may_be_trouble && state->flags & RK_SNAPSHOT_GROWTH) {
        first_look *look = rk__vector_push(&state->first_looks, sizeof *look);
        require(state, look);
        if (look)
            *look = (first_look){row->pid,     row->wait_id, row->queued,
                                 rk__os_now(), row->group,   row->flags & RK_ROW_ASLEEP,
                                 needs_row};
    } else if (needs_row || may_be_trouble) {
        put_row(state, seen);
    }
}

static void record_those_on_threads(walk *state) {
    rk__observe_threads(state->seen, state->traces, state->on_threads, state->cache,
                        rk__os_now() + CAPTURE_NS);
    for (size_t i = 0; i < state->on_threads; i++)
        record(state, &state->seen[i], &state->traces[i]);
    state->on_threads = 0;
}

static void look_at_all(walk *state) {
    for (rk_term pid = RK_NONE;
         state->out.status == RK_OK && !rk__is_none(pid = rk__next_pid(pid));) {
        rk__observation *seen = &state->seen[state->on_threads];
        rk__trace *trace = &state->traces[state->on_threads];
        if (!rk__observe_with_trace(pid, state->cache, seen, trace))
            continue;
        if (!state->cache || !seen->thread.thread)
            record(state, seen, trace);
        else if (++state->on_threads == RK_MOST_CAPTURES)
            record_those_on_threads(state);
    }
    record_those_on_threads(state);
}

/* The second look */

static void pause_for(int64_t ns) {
    _Atomic uint32_t never = 0;
    /* While a process of a seeded run takes a snapshot, no other runs. */
    for (int64_t end = rk__os_now() + ns;
         rk__os_now() < end && !(rk__is_seeded && rk__running_task());)
        rk__os_wait(&never, 0, end);
}

static void look_again(walk *state) {
    if (state->first_looks.used > 0)
        pause_for(SECOND_LOOK_NS);
    RK_FOR_EACH_IN(first_look, first, &state->first_looks) {
        rk__snapshot_row *row = &state->seen->row;
        if (state->out.status != RK_OK || !rk__observe_process(rk__term(first->pid), state->seen))
            continue;
        bool lasts = row->wait_id && row->wait_id == first->wait_id;
        double gained = (double)row->queued - (double)first->queued;
        row->group = first->group;
        row->flags |=
            (lasts ? RK_ROW_LASTS : 0) | (row->activity == RK_IS_RUNNING ? first->flags : 0);
        row->growth = (int64_t)(gained * 1e9 / (double)(rk__os_now() - first->seen_at + 1));
        if (lasts || row->queued >= SMALLEST_BACKLOG || first->needs_row)
            put_row(state, state->seen);
    }
}

/* Nobody has noted the groups of these, nor whether they have rows already. */
static void name_the_awaited(walk *state) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&state->awaited, entry));) {
        if (rk__observe_process(rk__term(entry->key), state->seen))
            rk__snapshot_put_row(&state->out, state->seen);
    }
}

/* The rest of a PE */

typedef struct {
    rk__snapshot_table part;
    rk_term name;
} found_table;

typedef struct {
    rk__vector tables;
    bool is_short;
} table_list;

static void note_table(uint64_t serial, const rk_table_stats *stats, void *context) {
    table_list *list = context;
    found_table *found = rk__vector_push(&list->tables, sizeof *found);
    list->is_short |= !found;
    if (found)
        *found = (found_table){{serial, stats->owner.bits, stats->size, stats->memory,
                                stats->max_memory, .is_ordered = stats->ordered},
                               stats->name};
}

static void put_tables(walk *state) {
    table_list list = {0};
    rk__tables_visit(note_table, &list);
    require(state, !list.is_short);
    RK_FOR_EACH_IN(found_table, found, &list.tables) {
        rk__snapshot_table part = found->part;
        if (!rk__is_none(found->name))
            part.name = rk__snapshot_intern(&state->out, rk_atom_name(found->name));
        rk__snapshot_put(&state->out, RK_PART_TABLE, &part, sizeof part);
        if (!(state->flags & RK_SNAPSHOT_EVERY_ROW))
            require(state, rk__table_insert(&state->awaited, part.owner));
    }
    rk__vector_free(&list.tables);
}

static void add_the_runtime(rk__snapshot_totals *totals) {
    rk__sched_totals sched = rk__sched_count();
    totals->memory = rk__pages_in_use() + totals->processes * sizeof(rk_proc);
    totals->runnable = sched.runnable;
    totals->schedulers = sched.schedulers;
    totals->threads = sched.threads;
    totals->stacks = sched.stacks;
    totals->max_stacks = sched.max_stacks;
    totals->atoms = rk__atom_count();
    totals->steals = sched.steals;
    totals->hand_offs = sched.hand_offs;
    totals->evictions = sched.evictions;
}

static void take_all(walk *state) {
    look_at_all(state);
    add_the_runtime(&state->totals);
    look_again(state);
    if (state->flags & RK_SNAPSHOT_TABLES)
        put_tables(state);
    name_the_awaited(state);
}

/* One process */

/* A busy process may have moved on by the time that its thread is caught. */
static bool observe_until_traced(walk *state, rk_term pid) {
    rk__observation *seen = state->seen;
    int64_t deadline = rk__os_now() + CAPTURE_NS;
    for (int tries = 1; rk__observe_with_trace(pid, state->cache, seen, state->traces); tries++) {
        if (state->cache && seen->thread.thread)
            rk__observe_threads(seen, state->traces, 1, state->cache, deadline);
        if (!state->cache || state->traces->depth > 0 || seen->row.activity > RK_IS_READY ||
            tries == TRIES_FOR_A_TRACE)
            return true;
    }
    return false;
}

static rk_term first_with_label(walk *state, const char *label) {
    rk_term first = RK_NONE;
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));)
        if (rk__observe_process(pid, state->seen) &&
            strncmp(rk__observation_label(state->seen), label, RK_LABEL_SIZE) == 0 &&
            state->totals.processes++ == 0)
            first = pid;
    return first;
}

static bool take_one(walk *state, const rk__snapshot_request *request) {
    rk_term pid = rk__process_asked_for(request->pid, request->name, sizeof request->name);
    if (rk__is_none(pid) && !request->pid && request->flags & RK_SNAPSHOT_BY_LABEL)
        pid = first_with_label(state, request->name);
    if (rk__is_none(pid) || !observe_until_traced(state, pid))
        return false;
    rk__snapshot_count(&state->out, state->seen, state->traces);
    state->flags &= ~(uint32_t)RK_SNAPSHOT_EVERY_ROW;
    put_row(state, state->seen);
    name_the_awaited(state);
    if (request->most_details > 0)
        rk__snapshot_put_details(&state->out, pid, request->most_details);
    return true;
}

rk_status rk__snapshot_take(const rk__snapshot_request *request, rk__part_sink *sink) {
    int64_t began = rk__os_now();
    walk *state = rk__os_map(sizeof *state, 0); /* too large for the smallest stacks */
    if (!state)
        return RK_NO_MEMORY;
    state->out.sink = sink;
    state->flags = request->flags;
    if (request->flags & RK_SNAPSHOT_BACKTRACES)
        require(state, (state->cache = rk__unwind_cache_new()) != NULL);
    bool found = true;
    if (request->pid || request->name[0])
        found = take_one(state, request);
    else
        take_all(state);
    state->totals.pe = rk__own_pe;
    state->totals.took = rk__os_now() - began;
    rk__snapshot_put(&state->out, RK_PART_TOTALS, &state->totals, sizeof state->totals);
    rk_status status = rk__snapshot_finish(&state->out);
    rk__vector_free(&state->first_looks);
    rk__table_clear(&state->awaited);
    rk__unwind_cache_free(state->cache);
    rk__os_unmap(state, sizeof *state);
    return status == RK_OK && !found ? RK_NOPROC : status;
}
