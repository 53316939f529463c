/* write.c: the calls that change one key.
 *
 * Each finds the key's row, decides from its value, makes a new row, and commits that only if the
 * old one is still in place; otherwise it starts again. Everything that can fail comes before the
 * commit, and nothing yields in between, so a write happens wholly or not at all.
 *
 * A row that has expired is removed before anyone acts on its absence. Otherwise a write that read
 * the clock earlier could still commit, and bring back an entry that had been seen to be gone.
 */
#include "table/table.h"

#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/core/status.h"

#define KEEP_DEADLINE ((int64_t)-1)

enum {
    HASHED_OVERHEAD = 16, /* bytes of an index for each row, on average */
    ORDERED_OVERHEAD = 40,
    WRITES_PER_ASSIST = 64,
    WRITES_PER_EVENT = 4096
};

typedef struct {
    enum {
        STORE, /* `value`; RK_NONE removes the entry */
        ADD,   /* `amount` */
        RETIME
    } action;
    bool if_absent, if_present;
    rk_term key, value;
    rk_term expected; /* unless it is RK_NONE, the value that the key must have */
    int64_t deadline;
    int64_t deadline_if_new; /* of an ADD, which keeps that of an entry that exists */
    int64_t amount, sum;
    bool overflowed;
    rk__word big[2]; /* a sum that is no small integer */
} change;

/* Accounts */

static size_t charge_for(const rk__index *index, rk__row *row) {
    return row ? rk__row_weight(row) + (index->is_ordered ? ORDERED_OVERHEAD : HASHED_OVERHEAD) : 0;
}

static void add_to(_Atomic int64_t *total, int64_t amount) {
    if (amount != 0)
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

/* Counts `bytes` in advance, unless that would pass the limit. */
static bool reserve_memory(_Atomic int64_t *memory, int64_t bytes, size_t limit) {
    int64_t used = atomic_load_explicit(memory, memory_order_relaxed);
    do
        if ((size_t)(used + bytes) > limit)
            return false;
    while (!atomic_compare_exchange_weak_explicit(memory, &used, used + bytes, memory_order_relaxed,
                                                  memory_order_relaxed));
    return true;
}

static rk__commit commit_to_index(const rk__access *access, rk__skip_node *node, rk__row *old,
                                  size_t weight, rk__row *fresh) {
    rk__index *index = access->index;
    if (!index->is_ordered)
        return old ? rk__hashed_replace(index, access->reader, old, weight, fresh)
                   : rk__hashed_insert(index, access->reader, fresh);
    if (old)
        return rk__ordered_replace(index, access->reader, node, old, weight, fresh);
    return rk__ordered_insert(
        index, fresh,
        rk__keyed_word(&access->table->secret, access->reader->writes, (uintptr_t)fresh));
}

/* Puts `fresh` in the place of `old`; one of them may be null. Returns RK_OK, RK_LIMIT,
 * RK_NO_MEMORY, or RK_EXISTS if another write came first. */
static rk_status commit(const rk__access *access, rk__skip_node *node, rk__row *old,
                        rk__row *fresh) {
    rk__index *index = access->index;
    rk__reader *reader = access->reader;
    size_t old_charge = charge_for(index, old), limit = access->table->max_memory;
    int64_t growth = (int64_t)charge_for(index, fresh) - (int64_t)old_charge;
    /* A limit needs one exact total, which all threads then write. */
    rk__tally *tally = &index->tallies[limit ? 0 : reader->number & (index->tally_count - 1)];
    int64_t reserved = limit && growth > 0 ? growth : 0;
    if (reserved && !reserve_memory(&tally->memory, reserved, limit))
        return RK_LIMIT;
    rk__commit outcome = commit_to_index(access, node, old, old_charge, fresh);
    if (outcome != RK_COMMITTED) {
        add_to(&tally->memory, -reserved);
        return outcome == RK_OVERTAKEN ? RK_EXISTS : RK_NO_MEMORY;
    }
    add_to(&tally->memory, growth - reserved);
    add_to(&tally->size, (fresh != NULL) - (old != NULL));
    reader->must_tidy |= ++reader->writes % WRITES_PER_ASSIST == 0;
    if (RK_TELEMETRY_ON(process) && reader->writes % WRITES_PER_EVENT == 0)
        reader->must_note_size = true;
    return RK_OK;
}

/* Stores the row of `key`, or null, having removed any that has expired. False if memory has run
 * out. */
static RK_ALWAYS_INLINE bool find_live(const rk__access *access, rk_term key, uint64_t hash,
                                       rk__row **row, rk__skip_node **node) {
    while ((*row = rk__index_find(access->index, key, hash, node)) &&
           rk__has_passed(rk__row_deadline(*row)))
        if (rk__row_freeze(*row, rk__row_value(*row)) &&
            commit(access, *node, *row, NULL) == RK_NO_MEMORY)
            return false;
    return true;
}

rk__row *rk__access_find_slow(const rk__access *access, rk_term key, uint64_t hash) {
    rk__row *row;
    rk__skip_node *node = NULL;
    if (!find_live(access, key, hash, &row, &node))
        rk__fail_bare("no_memory", "no memory to remove an entry that has expired");
    return row;
}

/* Deciding */

static rk_status add_amount(change *c, rk_term old) {
    int64_t count = 0;
    if (!rk__is_none(old) && !rk__to_int64(old, &count))
        return RK_INVALID;
    if ((c->overflowed = __builtin_add_overflow(count, c->amount, &c->sum)))
        return RK_INVALID;
    c->big[0] = rk__header(RK_BOX_BIG, 1, c->sum < 0);
    c->big[1] = c->sum < 0 ? -(uint64_t)c->sum : (uint64_t)c->sum;
    c->value = rk__fits_small(c->sum) ? rk__small(c->sum) : rk__boxed_at(c->big);
    return RK_OK;
}

/* Sets the value that is to replace `old`, which may be RK_NONE; or says why none is. */
static RK_ALWAYS_INLINE rk_status decide(change *c, rk_term old) {
    if (rk__is_none(old) ? c->if_present : c->if_absent)
        return rk__is_none(old) ? RK_NOT_FOUND : RK_EXISTS;
    if (!rk__is_none(c->expected) && !rk_equal(old, c->expected))
        return RK_EXISTS;
    if (c->action == RETIME)
        c->value = old;
    return c->action == ADD ? add_amount(c, old) : RK_OK;
}

/* Sees that the thread's draft is the row for `c`. A draft that another try has left is used again
 * where it can be, so that small writes cannot starve a large one. False if memory has run out. */
static bool make_draft(rk_proc *self, rk__reader *reader, const change *c, uint64_t hash,
                       int64_t deadline) {
    if (reader->draft && c->action == STORE && rk__row_deadline(reader->draft) == deadline)
        return true;
    rk__reader_discard_draft(reader);
    if (!(reader->draft = rk__row_make(c->key, hash, c->value, deadline)))
        return false;
    rk__task_charge(rk__task_of(self), rk__row_size(reader->draft) / RK_BYTES_PER_COST);
    return true;
}

static rk_status apply_in_section(rk_proc *self, const rk__access *access, change *c) {
    rk__reader *reader = access->reader;
    uint64_t hash = rk__shared_table_hash(access->table, c->key);
    for (;;) {
        rk__row *row;
        rk__skip_node *node = NULL;
        if (!find_live(access, c->key, hash, &row, &node))
            return RK_NO_MEMORY;
        rk_term old = row ? rk__row_value(row) : RK_NONE;
        rk_status status = decide(c, old);
        if (status != RK_OK || (!row && rk__is_none(c->value)))
            return status;
        if (c->action == ADD)
            c->deadline = row ? KEEP_DEADLINE : c->deadline_if_new;
        int64_t old_deadline = row ? rk__row_deadline(row) : RK_NEVER;
        int64_t deadline = c->deadline == KEEP_DEADLINE ? old_deadline : c->deadline;
        if (row && row->is_counter && rk__is_small(c->value) && deadline == old_deadline &&
            rk__row_update(row, old, c->value))
            return RK_OK;
        if (row && !rk__row_freeze(row, old))
            continue;
        if (!rk__is_none(c->value) && !make_draft(self, reader, c, hash, deadline))
            return RK_NO_MEMORY;
        if ((status = commit(access, node, row, reader->draft)) == RK_EXISTS)
            continue;
        if (status == RK_OK)
            reader->draft = NULL;
        return status;
    }
}

/* Applying */

/* What a write owes to others: a sweep for its deadline, and events. These can take locks of any
 * rank, or wait for a file, so they are done outside the section. */
static RK_NOINLINE void follow_up(rk_proc *self, const rk__access *access, rk_status status,
                                  int64_t deadline) {
    rk__shared_table *table = access->table;
    bool notes_size = access->reader->must_note_size;
    access->reader->must_note_size = false;
    rk__totals totals = rk__index_totals(access->index);
    rk_resource_retain(table);
    rk__access_end(self, access);
    if (status == RK_OK && deadline != KEEP_DEADLINE)
        rk__chore_request(self, &table->sweeper, deadline);
    if (!atomic_load(&table->index)) /* it was dropped meanwhile, and its sweeper should end */
        rk__chore_hurry(&table->sweeper);
    if (notes_size)
        RK_EMIT(process_table_size, rk__pid_of(self).bits, rk__shared_table_serial(table),
                totals.size, totals.memory);
    if (status == RK_LIMIT &&
        !atomic_exchange_explicit(&table->was_full, true, memory_order_relaxed))
        RK_EMIT(runtime_table_full, rk__pid_of(self).bits, rk__shared_table_serial(table),
                table->max_memory);
    rk_resource_release(table);
}

static rk_status apply(rk_proc *self, const char *function, rk_term table, change *c) {
    if (RK_UNLIKELY(rk__is_none(c->key)))
        rk__bad_argument(function, "a key", RK_NONE);
    rk__access access = rk__access_begin(function, table);
    rk_status status = apply_in_section(self, &access, c);
    rk__reader_discard_draft(access.reader);
    bool needs_sweep = status == RK_OK && c->deadline != KEEP_DEADLINE && c->deadline != RK_NEVER &&
                       c->deadline < atomic_load(&access.table->sweeper.due);
    bool newly_full =
        status == RK_LIMIT && !atomic_load_explicit(&access.table->was_full, memory_order_relaxed);
    if (RK_UNLIKELY(needs_sweep || newly_full || access.reader->must_note_size))
        follow_up(self, &access, status, c->deadline);
    else
        rk__access_end(self, &access);
    return status;
}

/* For the calls that return a status. */
static rk_status attempt(rk_proc *self, const char *function, rk_term table, change *c) {
    rk__yield_point(self, RK_COST_TABLE);
    rk_status status = apply(self, function, table, c);
    if (status == RK_OK)
        return RK_OK;
    if (status == RK_LIMIT)
        return rk__explain(self, status, RK_ATOM(max_memory));
    return c->overflowed ? rk__explain(self, status, RK_ATOM(overflow)) : rk__refuse(self, status);
}

/* For the calls that return none. Returns whether the change was made. */
static bool insist(rk_proc *self, const char *function, rk_term table, change *c) {
    rk_status status = apply(self, function, table, c);
    if (status == RK_NO_MEMORY)
        rk__fail_bare("no_memory", "%s: the system has no memory left for it", function);
    if (status == RK_LIMIT)
        rk__fail("system_limit", "%s: the table would pass its max_memory", function);
    return status == RK_OK;
}

/* Never zero, which a chore takes to mean "at once, even if it is resting". */
static int64_t deadline_for(const char *what, rk_time expiry) {
    if (rk__is_bare_number(expiry))
        rk__fail("badarg", "%s must be a time, such as RK_SECONDS(5), and not a bare number", what);
    int64_t deadline = rk__deadline_of(expiry);
    return deadline == 0 ? 1 : deadline;
}

void rk_table_put(rk_proc *self, rk_term table, rk_term key, rk_term value) {
    RK_CHECK_TERM(value);
    rk__yield_point(self, RK_COST_TABLE);
    insist(self, __func__, table, &(change){.key = key, .value = value, .deadline = RK_NEVER});
}

rk_status rk_table_try_put(rk_proc *self, rk_term table, rk_term key, rk_term value,
                           const rk_table_put_options *options) {
    RK_CHECK_TERM(value);
    RK_CHECK_RESERVED(rk_table_put_options, options);
    change c = {.key = key, .value = value, .deadline = RK_NEVER};
    if (options) {
        if (options->if_absent && options->if_present)
            rk__fail("badarg", "rk_table_put_options: if_absent and if_present are both set");
        c.if_absent = options->if_absent;
        c.if_present = options->if_present;
        c.deadline = deadline_for("rk_table_put_options.expiry", options->expiry);
    }
    return attempt(self, __func__, table, &c);
}

static change swap(rk_term key, rk_term expected, rk_term value) {
    return (change){.if_absent = rk__is_none(expected),
                    .if_present = !rk__is_none(expected),
                    .key = key,
                    .value = value,
                    .expected = expected,
                    .deadline = KEEP_DEADLINE};
}

rk_status rk_table_compare_and_swap(rk_proc *self, rk_term table, rk_term key, rk_term expected,
                                    rk_term value) {
    change c = swap(key, expected, value);
    return attempt(self, __func__, table, &c);
}

rk_status rk_table_add(rk_proc *self, rk_term table, rk_term key, int64_t amount, rk_time expiry,
                       int64_t *sum) {
    change c = {.action = ADD,
                .key = key,
                .deadline = KEEP_DEADLINE,
                .deadline_if_new = deadline_for("rk_table_add: the expiry", expiry),
                .amount = amount};
    rk_status status = attempt(self, __func__, table, &c);
    if (status == RK_OK && sum)
        *sum = c.sum;
    return status;
}

rk_status rk_table_set_expiry(rk_proc *self, rk_term table, rk_term key, rk_time expiry) {
    change c = {.action = RETIME,
                .if_present = true,
                .key = key,
                .deadline = deadline_for("rk_table_set_expiry: the expiry", expiry)};
    return attempt(self, __func__, table, &c);
}

bool rk_table_delete(rk_proc *self, rk_term table, rk_term key) {
    rk__yield_point(self, RK_COST_TABLE);
    return insist(self, __func__, table,
                  &(change){.if_present = true, .key = key, .deadline = KEEP_DEADLINE});
}

/* The value is in the heap before its entry goes, so a lack of memory cannot lose it. */
rk_term rk_table_take(rk_proc *self, rk_term table, rk_term key) {
    for (;;) {
        rk_term value = rk__shared_table_get(self, __func__, table, key);
        change c = swap(key, value, RK_NONE);
        if (rk__is_none(value) || insist(self, __func__, table, &c))
            return value;
    }
}
