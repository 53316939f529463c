/* term.h: building, reading and comparing terms.
 *
 * A call that may allocate takes `self`, and is made by that process; it ends the process with
 * `no_memory` or `max_heap_size` if it cannot allocate. Nothing here yields. A term of the wrong
 * type, an index out of range, or RK_NONE put inside a term ends the caller with `badarg`.
 * Indexes start at 0. An array of terms must be a local variable or a root (see rk_root_add).
 */
#ifndef ROOKERY_TERM_H
#define ROOKERY_TERM_H

#include "base.h"

RK_BEGIN_DECLS

/* Types. These take any term, and RK_NONE. */

/** Later releases may add values. Their order is not the order of terms. */
typedef enum rk_type {
    RK_TYPE_NONE,
    RK_TYPE_INT,
    RK_TYPE_FLOAT,
    RK_TYPE_ATOM,
    RK_TYPE_REF,
    RK_TYPE_RESOURCE,
    RK_TYPE_PID,
    RK_TYPE_TUPLE,
    RK_TYPE_MAP,
    RK_TYPE_LIST, /**< `[]` or a list cell */
    RK_TYPE_BINARY,
    RK_TYPE_BIT_STRING, /**< one that is not a whole number of bytes */
    RK_TYPE_FUN,
    RK_TYPE_ERLANG_PORT,
    RK_TYPE_RECORD,
    RK_TYPE_PLACEHOLDER,
    RK_TYPE_CHANNEL
} rk_type;

/** The type of `term`. */
RK_API rk_type rk_type_of(rk_term term);

/** Whether `term` is of that type. A bool is the atom `true` or `false`, and nil is `[]`. */
RK_API bool rk_is_none(rk_term term);
RK_API bool rk_is_int(rk_term term);
RK_API bool rk_is_float(rk_term term);
RK_API bool rk_is_atom(rk_term term);
RK_API bool rk_is_bool(rk_term term);
RK_API bool rk_is_ref(rk_term term);
RK_API bool rk_is_resource(rk_term term);
RK_API bool rk_is_pid(rk_term term);
RK_API bool rk_is_tuple(rk_term term);
RK_API bool rk_is_map(rk_term term);
RK_API bool rk_is_nil(rk_term term);
RK_API bool rk_is_cons(rk_term term);
RK_API bool rk_is_list(rk_term term); /**< `[]` or a list cell, whatever the list ends in */
RK_API bool rk_is_binary(rk_term term);
RK_API bool rk_is_bit_string(rk_term term); /**< a binary too */
RK_API bool rk_is_fun(rk_term term);
RK_API bool rk_is_erlang_port(rk_term term);
RK_API bool rk_is_record(rk_term term); /**< a native record of OTP 29 */

/* Comparing. These work at any depth, and walk a shared part of a term only a few times. */

/** Erlang's `=:=`: 1 differs from 1.0, and 0.0 from -0.0. RK_NONE equals only itself. */
RK_API bool rk_equal(rk_term a, rk_term b);

/** Returns -1, 0 or 1 by Erlang's order: number < atom < reference < resource < fun < port < pid <
 * tuple < record < map < list < bit string. Integers and floats compare by exact value, so 1
 * and 1.0 give 0. NaN is above every other number, and equal to itself. */
RK_API int rk_compare(rk_term a, rk_term b);

/** A hash that agrees with rk_equal. For a term without pids, references and resources it is the
 * same in every OS process that runs this release. It does not resist chosen collisions. */
RK_API uint64_t rk_hash(rk_term term);

/* Atoms. Any thread may call these, with or without a runtime. An atom is never freed. */

/** The atom with the UTF-8 `name`. Ends the caller with `badarg` if that is not UTF-8, and with
 * `system_limit` if it has over 255 characters or the table is full. */
RK_API rk_term rk_atom(const char *name);

/** As rk_atom, for a name of `size` bytes, but returns RK_INVALID for a bad or long name, RK_LIMIT
 * for a full table, or RK_NO_MEMORY. It does not set rk_reason. */
RK_API RK_NODISCARD rk_status rk_try_atom(const char *name, size_t size, rk_term *atom);

/** The atom with this name if it exists, or RK_NONE. Use it on names that come from outside. An
 * atom in a pattern exists only once that has run, so first make those you expect with rk_atom. */
RK_API rk_term rk_existing_atom(const char *name, size_t size);

/** The name, which ends in a NUL and stays valid for ever. */
RK_API const char *rk_atom_name(rk_term atom);

/** The bytes in the name, which may hold NULs of its own. */
RK_API size_t rk_atom_size(rk_term atom);

/** The atom `true` or `false`, and back. */
RK_API rk_term rk_bool(bool value);
RK_API bool rk_bool_value(rk_term boolean);

/* Numbers */

/** The integer with this value. */
RK_API rk_term rk_int(rk_proc *self, int64_t value);
RK_API rk_term rk_uint(rk_proc *self, uint64_t value);

/** The value of an integer. One that does not fit is a `badarg`; a match tests without failing. */
RK_API int64_t rk_int_value(rk_term integer);
RK_API uint64_t rk_uint_value(rk_term integer);

/** Any double, NaN and the infinities too. */
RK_API rk_term rk_float(rk_proc *self, double value);
RK_API double rk_float_value(rk_term number);

/* Tuples */

/** A tuple of `count` items, or of the arguments. */
RK_API rk_term rk_tuple(rk_proc *self, size_t count, const rk_term *items);
RK_API rk_term rk_tuple2(rk_proc *self, rk_term a, rk_term b);
RK_API rk_term rk_tuple3(rk_proc *self, rk_term a, rk_term b, rk_term c);
RK_API rk_term rk_tuple4(rk_proc *self, rk_term a, rk_term b, rk_term c, rk_term d);

/** The number of elements. */
RK_API size_t rk_arity(rk_term tuple);

/** The element at `index`, from 0. */
RK_API rk_term rk_element(rk_term tuple, size_t index);

/** A copy of `tuple` with `value` at `index`. */
RK_API rk_term rk_set_element(rk_proc *self, rk_term tuple, size_t index, rk_term value);

/** The same items, in the other form. */
RK_API rk_term rk_tuple_from_list(rk_proc *self, rk_term list);
RK_API rk_term rk_tuple_to_list(rk_proc *self, rk_term tuple);

/* Lists. An argument named `list` must be proper: it ends in `[]`. */

/** The empty list, `[]`. */
#define RK_NIL RK__STRUCT(rk_term, 7)

/** `[Head | Tail]`. The tail may be any term. */
RK_API rk_term rk_cons(rk_proc *self, rk_term head, rk_term tail);

/** The two parts of a list cell. */
RK_API rk_term rk_head(rk_term cell);
RK_API rk_term rk_tail(rk_term cell);

/** A list of `count` items. */
RK_API rk_term rk_list(rk_proc *self, size_t count, const rk_term *items);

/** The number of items, in linear time. */
RK_API size_t rk_length(rk_term list);

/** The items, last first. */
RK_API rk_term rk_reverse(rk_proc *self, rk_term list);

/** `List ++ Tail`. It copies the cells of `list`; the tail may be any term. */
RK_API rk_term rk_append(rk_proc *self, rk_term list, rk_term tail);

/** The items in the order of rk_compare. Those that compare equal keep their order. */
RK_API rk_term rk_sort(rk_proc *self, rk_term list);

/** Moves the first item of `*list` to `*item`, leaving the rest. Returns false at `[]`. */
RK_API bool rk_list_next(rk_term *list, rk_term *item);

/** Runs the next statement with a new variable `item` set to each item of `list` in turn. */
#define RK_FOR_EACH(item, list)                                                                    \
    for (rk_term rk__rest_##item = (list), item = RK_NONE; rk_list_next(&rk__rest_##item, &(item));)

/* Any number of items */

/** Terms that are gathered one at a time for a list or a map, with no array to size or to root.
 * Zeroed, it is empty. Keep it in a local variable. The heap owns its memory, so it needs no
 * freeing, and it stays valid across any call. */
typedef struct rk_items {
    size_t count; /**< how many have been added; do not change it */
    rk_term rk__chunks, rk__latest[16];
    uint64_t reserved[2];
} rk_items;

/** Adds `item` after the others, in constant time. */
RK_API void rk_items_add(rk_proc *self, rk_items *items, rk_term item);

/** A list of the items, in the order in which they were added; or a map of them, taken as rk_map
 * takes its array: a key, its value, the next key and so on. Each empties `items`. */
RK_API rk_term rk_items_list(rk_proc *self, rk_items *items);
RK_API rk_term rk_items_map(rk_proc *self, rk_items *items);

/* Maps. Keys are told apart by rk_equal, and kept in the order of rk_compare, except that every
 * integer comes before every float. An update takes logarithmic time, and leaves the old map as it
 * was. */

/** The empty map. */
RK_API rk_term rk_map_new(rk_proc *self);

/** A map from `count` pairs: `pairs` holds a key, its value, the next key and so on. Of equal keys
 * the last wins. Linear time if the keys are in order. */
RK_API rk_term rk_map(rk_proc *self, size_t count, const rk_term *pairs);

/** As rk_map, from a list of `{Key, Value}`; and back, in key order. */
RK_API rk_term rk_map_from_list(rk_proc *self, rk_term list);
RK_API rk_term rk_map_to_list(rk_proc *self, rk_term map);

/** The number of pairs, in constant time. */
RK_API size_t rk_map_size(rk_term map);

/** The value of `key`, or RK_NONE. */
RK_API rk_term rk_map_get(rk_term map, rk_term key);

/** `map` with `value` for `key`, which may be new. */
RK_API rk_term rk_map_put(rk_proc *self, rk_term map, rk_term key, rk_term value);

/** `map` without `key`, which need not be in it. */
RK_API rk_term rk_map_remove(rk_proc *self, rk_term map, rk_term key);

/** The pairs of both. Where they share a key, `overrides` wins. */
RK_API rk_term rk_map_merge(rk_proc *self, rk_term map, rk_term overrides);

/** A place in a map. Keep it in a local variable, and leave its fields alone. It needs no freeing,
 * and stays valid across any call. */
typedef struct rk_map_cursor {
    rk_term opaque[4];
} rk_map_cursor;

/** A cursor before the first key of `map`. */
RK_API rk_map_cursor rk_map_begin(rk_term map);

/** Stores the next pair in key order, or returns false. `key` and `value` may be null. */
RK_API bool rk_map_next(rk_map_cursor *cursor, rk_term *key, rk_term *value);

/** Runs the next statement with new variables `key` and `value` set to each pair in turn. */
#define RK_FOR_EACH_PAIR(key, value, map)                                                          \
    for (rk_term rk__map_##key = (map), key = RK_NONE, value = RK_NONE, *rk__once_##key = &(key);  \
         rk__once_##key; rk__once_##key = NULL)                                                    \
        for (rk_map_cursor rk__cursor_##key = rk_map_begin(rk__map_##key);                         \
             rk_map_next(&rk__cursor_##key, &(key), &(value));)

RK_END_DECLS

#endif
