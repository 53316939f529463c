/* walk.c: walks, and the sweep for rows that have expired.
 *
 * A walk takes a few rows in each section, and holds nothing in between but its position: a hash,
 * or in an ordered table the last key. Positions only advance, and a key's position never changes,
 * which gives a walk its guarantees.
 */
#include "table/table.h"

#include "term/core/check.h"
#include "term/core/compare.h"
#include "term/core/data.h"
#include "term/core/options.h"

/* The terms of a cursor. */
enum {
    TABLE,
    POSITION, /* a hash; or a key, or RK_NONE before the first */
    START,    /* an rk__scan_start: how the next scan of an ordered table starts from POSITION */
    BOUND,    /* the key at which an ordered walk stops, or RK_NONE */
    MOST,     /* rows in the next scan of an ordered table; zero once any walk has none left */
    BATCH,    /* a tuple of keys and values, or RK_NONE */
    TAKEN     /* how many of the batch's elements */
};

enum {
    COST_OF_A_SCAN = 40,
    COST_OF_A_SWEPT_ROW = 4,
    /* A sweep is followed by a rest, so that sweeping takes a small part of one core. */
    LEAST_REST_NS = 10000000,
    REST_NS_PER_ROW = 500
};

static const rk_table_range whole;

static size_t number_in(const rk_table_cursor *cursor, size_t field) {
    return (size_t)rk__small_value(cursor->opaque[field]);
}

static void set_number(rk_table_cursor *cursor, size_t field, size_t number) {
    cursor->opaque[field] = rk__small((int64_t)number);
}

static rk_table_cursor cursor_for(rk_term table, bool is_ordered, const rk_table_range *range) {
    rk_table_cursor cursor = {.opaque[TABLE] = table};
    cursor.opaque[POSITION] = !is_ordered      ? rk__small(0)
                              : range->reverse ? range->high
                                               : range->low;
    cursor.opaque[BOUND] = range->reverse ? range->low : range->high;
    set_number(&cursor, START, range->reverse ? RK_SCAN_BELOW : RK_SCAN_FROM);
    set_number(&cursor, MOST, 1); /* many walks of an ordered table want only its first key */
    return cursor;
}

rk_table_cursor rk_table_begin(rk_proc *self, rk_term table, const rk_table_range *range) {
    RK_CHECK_RESERVED(rk_table_range, range);
    rk__access access = rk__access_begin(__func__, table);
    bool is_ordered = access.table->is_ordered;
    table = rk__access_end_with_table(self, &access);
    if (!range)
        range = &whole;
    if (!is_ordered && (!rk__is_none(range->low) || !rk__is_none(range->high) || range->reverse))
        rk__bad_argument(__func__, "an ordered table to take a range of", table);
    return cursor_for(table, is_ordered, range);
}

static bool is_past_bound(const rk_table_cursor *cursor, const rk__row *row) {
    if (rk__is_none(cursor->opaque[BOUND]))
        return false;
    bool is_before = rk__order(rk__row_key(row), cursor->opaque[BOUND], RK_BY_VALUE) < 0;
    return is_before == rk__scan_goes_down((rk__scan_start)number_in(cursor, START));
}

/* Stores the next rows, and returns how many. It leaves an ordered walk's position to the caller,
 * who must copy the last key out of the table. */
static size_t scan(rk__index *index, rk_table_cursor *cursor, rk__row *rows[RK_SCAN_ROWS]) {
    if (!index->is_ordered) {
        uint64_t position = number_in(cursor, POSITION);
        size_t count = rk__hashed_scan(index, &position, rows);
        set_number(cursor, POSITION, position);
        set_number(cursor, MOST, position < RK_HASH_END);
        return count;
    }
    rk__scan_start start = (rk__scan_start)number_in(cursor, START);
    size_t most = number_in(cursor, MOST), count = 0;
    size_t found = rk__ordered_scan(index, start, cursor->opaque[POSITION], rows, most);
    while (count < found && !is_past_bound(cursor, rows[count]))
        count++;
    set_number(cursor, START, rk__scan_goes_down(start) ? RK_SCAN_BEFORE : RK_SCAN_AFTER);
    set_number(cursor, MOST, count == 0 || count < found ? 0 : rk__min(4 * most, RK_SCAN_ROWS));
    return count;
}

/* The batch has the entries that had not expired, and then an ordered walk's next position. */
static RK_NOINLINE void fetch_batch(rk_proc *self, rk_table_cursor *cursor) {
    int64_t now = rk_now(); /* first, so that a row that is renewed meanwhile is not left out */
    rk__access access = rk__access_begin("rk_table_next", cursor->opaque[TABLE]);
    bool is_ordered = access.index->is_ordered;
    rk__row *rows[RK_SCAN_ROWS];
    rk_term batch[2 * RK_SCAN_ROWS + 2], *next = batch + 1;
    size_t count = scan(access.index, cursor, rows);
    for (size_t i = 0; i < count; i++) {
        if (rk__row_deadline(rows[i]) > now) {
            *next++ = rk__row_key(rows[i]);
            *next++ = rk__row_value(rows[i]);
        }
    }
    *next = is_ordered && count > 0 ? rk__row_key(rows[count - 1]) : RK_NIL;
    size_t last = (size_t)(next - batch) - 1;
    batch[0].bits = rk__header(RK_BOX_TUPLE, last + 1, 0);
    cursor->opaque[BATCH] = rk__access_end_with_copy(self, &access, rk__boxed_at(batch));
    set_number(cursor, TAKEN, 0);
    if (is_ordered)
        cursor->opaque[POSITION] = rk__field(cursor->opaque[BATCH], last);
}

static bool batch_is_used_up(const rk_table_cursor *cursor) {
    return rk__is_none(cursor->opaque[BATCH]) ||
           number_in(cursor, TAKEN) + 1 == rk__field_count(cursor->opaque[BATCH]);
}

bool rk_table_next(rk_proc *self, rk_table_cursor *cursor, rk_term *key, rk_term *value) {
    rk__check_pointer(__func__, cursor, "a cursor");
    RK_CHECK_ARGUMENT(rk_is_table(cursor->opaque[TABLE]), "a cursor from rk_table_begin", RK_NONE);
    rk__yield_point(self, RK_COST_TABLE);
    while (batch_is_used_up(cursor)) {
        if (number_in(cursor, MOST) == 0)
            return false;
        rk__yield_point(self, COST_OF_A_SCAN);
        fetch_batch(self, cursor);
    }
    size_t taken = number_in(cursor, TAKEN);
    if (key)
        *key = rk__field(cursor->opaque[BATCH], taken);
    if (value)
        *value = rk__field(cursor->opaque[BATCH], taken + 1);
    set_number(cursor, TAKEN, taken + 2);
    return true;
}

typedef struct {
    rk_table_cursor cursor;
    size_t kept;     /* rows */
    int64_t soonest; /* of their deadlines */
} sweep;

/* Removes the next few rows that have expired. False if the table has been dropped. */
static RK_NOINLINE bool sweep_batch(rk_proc *self, sweep *s) {
    rk__access access = rk__access_try(__func__, s->cursor.opaque[TABLE]);
    if (!access.index) {
        rk__access_end(self, &access);
        return false;
    }
    int64_t now = rk_now();
    rk__row *rows[RK_SCAN_ROWS];
    size_t count = scan(access.index, &s->cursor, rows);
    for (size_t i = 0; i < count; i++) {
        rk__row *row = rows[i];
        if (rk__row_deadline(row) <= now &&
            !(row = rk__access_find_slow(&access, rk__row_key(row), row->hash)))
            continue;
        s->kept++;
        if (rk__row_deadline(row) < s->soonest)
            s->soonest = rk__row_deadline(row);
    }
    rk_term last = access.index->is_ordered && count > 0 ? rk__row_key(rows[count - 1]) : RK_NONE;
    last = rk__access_end_with_copy(self, &access, last);
    if (!rk__is_none(last))
        s->cursor.opaque[POSITION] = last;
    rk__yield_point(self, COST_OF_A_SCAN + count * COST_OF_A_SWEPT_ROW);
    return true;
}

int64_t rk__shared_table_sweep(rk_proc *self, rk__chore *sweeper) {
    rk__shared_table *table = RK_CONTAINER_OF(sweeper, rk__shared_table, sweeper);
    sweep s = {.cursor = cursor_for(rk_resource_term(self, table), table->is_ordered, &whole),
               .soonest = RK_NEVER};
    while (number_in(&s.cursor, MOST) > 0)
        if (!sweep_batch(self, &s))
            return 0;
    rk__chore_request(self, sweeper, s.soonest);
    return rk_now() + LEAST_REST_NS + (int64_t)s.kept * REST_NS_PER_ROW;
}
