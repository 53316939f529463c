/* read.c: the calls that read one key. */
#include "table/table.h"

#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"
#include "term/pattern/pattern.h"

rk_term rk__access_end_with_copy(rk_proc *self, const rk__access *access, rk_term term) {
    rk_term copy;
    if (rk__copy_in_quickly(self, term, &copy)) {
        rk__access_end(self, access);
        return copy;
    }
    /* Making room in the heap may collect, and so run destructors, which no section may wait for.
     */
    rk__message *message = rk__message_pack(term);
    rk__access_end(self, access);
    if (!message)
        rk__fail_bare("no_memory", "no memory to copy an entry out of a table");
    rk__task_charge(rk__task_of(self), rk__message_bytes(message) / RK_BYTES_PER_COST);
    return rk__message_open(self, message);
}

/* Enters a section, and returns the row of `key` or null. */
static RK_ALWAYS_INLINE rk__row *look_up(rk_proc *self, const char *function, rk_term table,
                                         rk_term key, rk__access *access) {
    if (RK_UNLIKELY(rk__is_none(key)))
        rk__bad_argument(function, "a key", key);
    rk__yield_point(self, RK_COST_TABLE);
    *access = rk__access_begin(function, table);
    uint64_t hash = rk__shared_table_hash(access->table, key);
    rk__skip_node *node;
    rk__row *row = rk__index_find(access->index, key, hash, &node);
    if (RK_UNLIKELY(row && row->expires) && rk__has_passed(rk__row_deadline(row))) {
        rk__access copy = *access; /* so that the original can stay in registers */
        return rk__access_find_slow(&copy, key, hash);
    }
    return row;
}

rk_term rk_table_get(rk_proc *self, rk_term table, rk_term key) {
    rk__access access;
    rk__row *row = look_up(self, __func__, table, key, &access);
    rk_term value = row ? rk__row_value(row) : RK_NONE;
    if (row && rk__is_movable(value.bits))
        return rk__access_end_with_copy(self, &(rk__access){.reader = access.reader}, value);
    rk__access_end(self, &access);
    return value;
}

/* As look_up, but out of line, for the calls that are made less often. */
static RK_NOINLINE rk__row *find_row(rk_proc *self, const char *function, rk_term table,
                                     rk_term key, rk__access *access) {
    return look_up(self, function, table, key, access);
}

rk_term rk__shared_table_get(rk_proc *self, const char *function, rk_term table, rk_term key) {
    rk__access access;
    rk__row *row = find_row(self, function, table, key, &access);
    return rk__access_end_with_copy(self, &access, row ? rk__row_value(row) : RK_NONE);
}

bool rk_table_has(rk_proc *self, rk_term table, rk_term key) {
    rk__access access;
    bool found = find_row(self, __func__, table, key, &access) != NULL;
    rk__access_end(self, &access);
    return found;
}

rk_status rk_table_expiry(rk_proc *self, rk_term table, rk_term key, rk_time *expiry) {
    rk__check_pointer(__func__, expiry, "a place for the expiry");
    rk__access access;
    const rk__row *row = find_row(self, __func__, table, key, &access);
    if (row)
        *expiry = (rk_time){rk__row_deadline(row), RK_TIME_DEADLINE};
    rk__access_end(self, &access);
    return row ? RK_OK : rk__refuse(self, RK_NOT_FOUND);
}

bool rk_table_pattern_match(rk_proc *self, rk_term table, rk_term key, rk_pattern *pattern,
                            const rk_arg *args) {
    rk__check_pointer(__func__, pattern, "a pattern");
    const rk_case wanted = {pattern, args};
    rk__case_prepare(&wanted);
    rk__access access;
    rk__row *row = find_row(self, "rk_table_match", table, key, &access);
    rk_term parts[1 + RK_PATTERN_MAX_ARGS]; /* a tuple */
    if (!row || !rk__case_find_parts(&wanted, rk__row_value(row), parts + 1)) {
        rk__access_end(self, &access);
        return false;
    }
    parts[0].bits = rk__header(RK_BOX_TUPLE, rk__case_arg_count(&wanted), 0);
    rk_term copies = rk__access_end_with_copy(self, &access, rk__boxed_at(parts));
    rk__case_bind_parts(&wanted, rk__fields(copies));
    return true;
}

size_t rk_table_size(rk_proc *self, rk_term table) {
    rk__yield_point(self, RK_COST_TABLE);
    rk__access access = rk__access_begin(__func__, table);
    size_t size = rk__index_totals(access.index).size;
    rk__access_end(self, &access);
    return size;
}
