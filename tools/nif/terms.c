/* terms.c: types, comparison, numbers, references, tuples and lists.
 *
 * The constructors do not check their items. A library may go on building with what
 * enif_make_badarg returned, since the result of such a call is never read.
 */
#include "env.h"
#include "term/core/foreign.h"

#include <limits.h>

/* The runtime's own references count up from 1, and so never have this bit. */
#define REF_OF_LIBRARY ((uint64_t)1 << 55)

/* Types */

#define PREDICATE(name, test)                                                                      \
    int name(ErlNifEnv *env, ERL_NIF_TERM term) {                                                  \
        return test(rk__term(term));                                                               \
    }

static bool is_number(rk_term term) {
    return rk_is_int(term) || rk_is_float(term);
}

static bool is_reference(rk_term term) {
    return rk_is_ref(term) || rk_is_resource(term);
}

PREDICATE(enif_is_atom, rk__is_atom)
PREDICATE(enif_is_binary, rk__is_binary)
PREDICATE(enif_is_empty_list, rk__is_nil)
PREDICATE(enif_is_fun, rk_is_fun)
PREDICATE(enif_is_list, rk_is_list)
PREDICATE(enif_is_map, rk_is_map)
PREDICATE(enif_is_number, is_number)
PREDICATE(enif_is_pid, rk_is_pid)
PREDICATE(enif_is_port, rk_is_erlang_port)
PREDICATE(enif_is_ref, is_reference)
PREDICATE(enif_is_tuple, rk_is_tuple)

ErlNifTermType enif_term_type(ErlNifEnv *env, ERL_NIF_TERM term) {
    static const ErlNifTermType types[] = {[RK_TYPE_INT] = ERL_NIF_TERM_TYPE_INTEGER,
                                           [RK_TYPE_FLOAT] = ERL_NIF_TERM_TYPE_FLOAT,
                                           [RK_TYPE_ATOM] = ERL_NIF_TERM_TYPE_ATOM,
                                           [RK_TYPE_REF] = ERL_NIF_TERM_TYPE_REFERENCE,
                                           [RK_TYPE_RESOURCE] = ERL_NIF_TERM_TYPE_REFERENCE,
                                           [RK_TYPE_PID] = ERL_NIF_TERM_TYPE_PID,
                                           [RK_TYPE_TUPLE] = ERL_NIF_TERM_TYPE_TUPLE,
                                           [RK_TYPE_MAP] = ERL_NIF_TERM_TYPE_MAP,
                                           [RK_TYPE_LIST] = ERL_NIF_TERM_TYPE_LIST,
                                           [RK_TYPE_BINARY] = ERL_NIF_TERM_TYPE_BITSTRING,
                                           [RK_TYPE_BIT_STRING] = ERL_NIF_TERM_TYPE_BITSTRING,
                                           [RK_TYPE_FUN] = ERL_NIF_TERM_TYPE_FUN,
                                           [RK_TYPE_ERLANG_PORT] = ERL_NIF_TERM_TYPE_PORT};
    size_t type = rk_type_of(rk__term(term));
    return type < RK_COUNT_OF(types) ? types[type]
                                     : ERL_NIF_TERM_TYPE__MISSING_DEFAULT_CASE__READ_THE_MANUAL;
}

int enif_is_identical(ERL_NIF_TERM lhs, ERL_NIF_TERM rhs) {
    return rk_equal(rk__term(lhs), rk__term(rhs));
}

int enif_compare(ERL_NIF_TERM lhs, ERL_NIF_TERM rhs) {
    if (lhs == RK_NIF_NO_VALUE || rhs == RK_NIF_NO_VALUE)
        return RK_ORDER_OF(lhs, rhs);
    return rk_compare(rk__term(lhs), rk__term(rhs));
}

/* Numbers */

int enif_get_long(ErlNifEnv *env, ERL_NIF_TERM term, long *ip) {
    return rk__to_int64(rk__term(term), ip);
}

int enif_get_ulong(ErlNifEnv *env, ERL_NIF_TERM term, unsigned long *ip) {
    return rk__to_uint64(rk__term(term), ip);
}

int enif_get_int(ErlNifEnv *env, ERL_NIF_TERM term, int *ip) {
    long value;
    if (!enif_get_long(env, term, &value) || value < INT_MIN || value > INT_MAX)
        return false;
    *ip = (int)value;
    return true;
}

int enif_get_uint(ErlNifEnv *env, ERL_NIF_TERM term, unsigned *ip) {
    unsigned long value;
    if (!enif_get_ulong(env, term, &value) || value > UINT_MAX)
        return false;
    *ip = (unsigned)value;
    return true;
}

int enif_get_double(ErlNifEnv *env, ERL_NIF_TERM term, double *dp) {
    if (!rk__boxed_is(rk__term(term), RK_BOX_FLOAT))
        return false;
    *dp = rk__float_value(rk__term(term));
    return true;
}

ERL_NIF_TERM enif_make_int(ErlNifEnv *env, int i) {
    return rk__small(i).bits;
}

ERL_NIF_TERM enif_make_uint(ErlNifEnv *env, unsigned i) {
    return rk__small(i).bits;
}

ERL_NIF_TERM enif_make_long(ErlNifEnv *env, long i) {
    return rk_int(rk__nif_heap(env), i).bits;
}

ERL_NIF_TERM enif_make_ulong(ErlNifEnv *env, unsigned long i) {
    return rk_uint(rk__nif_heap(env), i).bits;
}

ERL_NIF_TERM enif_make_double(ErlNifEnv *env, double d) {
    return __builtin_isfinite(d) ? rk_float(rk__nif_heap(env), d).bits : enif_make_badarg(env);
}

/* What is new each time */

static uint64_t next_serial(void) {
    static _Atomic uint64_t last; /* relaxed: the counter's own order is all that matters */
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

ERL_NIF_TERM enif_make_unique_integer(ErlNifEnv *env, ErlNifUniqueInteger properties) {
    return rk__small((int64_t)next_serial()).bits;
}

ERL_NIF_TERM enif_make_ref(ErlNifEnv *env) {
    return rk__immediate(RK_IMM_REF, REF_OF_LIBRARY | next_serial()).bits;
}

/* Tuples */

int enif_get_tuple(ErlNifEnv *env, ERL_NIF_TERM tpl, int *arity, const ERL_NIF_TERM **array) {
    rk_term tuple = rk__term(tpl);
    if (!rk__boxed_is(tuple, RK_BOX_TUPLE))
        return false;
    *arity = (int)rk__field_count(tuple);
    *array = rk__address(tuple) + 1;
    return true;
}

ERL_NIF_TERM enif_make_tuple_from_array(ErlNifEnv *env, const ERL_NIF_TERM arr[], unsigned cnt) {
    rk__word *tuple = rk__alloc_boxed(rk__nif_heap(env), RK_BOX_TUPLE, cnt, 0);
    for (size_t i = 0; i < cnt; i++)
        tuple[1 + i] = arr[i];
    return rk__boxed_at(tuple).bits;
}

ERL_NIF_TERM enif_make_tuple(ErlNifEnv *env, unsigned cnt, ...) {
    rk__word *tuple = rk__alloc_boxed(rk__nif_heap(env), RK_BOX_TUPLE, cnt, 0);
    va_list items;
    va_start(items, cnt);
    for (size_t i = 0; i < cnt; i++)
        tuple[1 + i] = va_arg(items, ERL_NIF_TERM);
    va_end(items);
    return rk__boxed_at(tuple).bits;
}

/* Lists */

int enif_get_list_cell(ErlNifEnv *env, ERL_NIF_TERM term, ERL_NIF_TERM *head, ERL_NIF_TERM *tail) {
    rk_term cell = rk__term(term);
    if (!rk__is_cons(cell))
        return false;
    *head = rk__head(cell).bits;
    *tail = rk__tail(cell).bits;
    return true;
}

int enif_get_list_length(ErlNifEnv *env, ERL_NIF_TERM term, unsigned *len) {
    size_t length = 0;
    rk_term rest = rk__term(term);
    for (; rk__is_cons(rest); rest = rk__tail(rest))
        length++;
    if (!rk__is_nil(rest) || length > UINT_MAX)
        return false;
    *len = (unsigned)length;
    return true;
}

ERL_NIF_TERM enif_make_list_cell(ErlNifEnv *env, ERL_NIF_TERM car, ERL_NIF_TERM cdr) {
    rk__word *cell = rk__alloc(rk__nif_heap(env), 2);
    cell[0] = car;
    cell[1] = cdr;
    return rk__cons_at(cell).bits;
}

ERL_NIF_TERM enif_make_list_from_array(ErlNifEnv *env, const ERL_NIF_TERM arr[], unsigned cnt) {
    ERL_NIF_TERM list = RK_NIL.bits;
    while (cnt > 0)
        list = enif_make_list_cell(env, arr[--cnt], list);
    return list;
}

ERL_NIF_TERM enif_make_list(ErlNifEnv *env, unsigned cnt, ...) {
    ERL_NIF_TERM list = RK_NIL.bits, *end = &list;
    va_list items;
    va_start(items, cnt);
    for (; cnt > 0; cnt--) {
        *end = enif_make_list_cell(env, va_arg(items, ERL_NIF_TERM), RK_NIL.bits);
        end = rk__address(rk__term(*end)) + 1;
    }
    va_end(items);
    return list;
}

int enif_make_reverse_list(ErlNifEnv *env, ERL_NIF_TERM term, ERL_NIF_TERM *list) {
    ERL_NIF_TERM reversed = RK_NIL.bits, head;
    while (enif_get_list_cell(env, term, &head, &term))
        reversed = enif_make_list_cell(env, head, reversed);
    if (term != RK_NIL.bits)
        return false;
    *list = reversed;
    return true;
}
