/* type.c: the public type of each form of term. */
#include "term/core/type.h"

#include "term/core/atom.h"
#include "term/map/map.h"

_Static_assert(RK_IMM_NIL == 7, "RK_NIL spells out this word");

static const uint8_t types[256] = {
    [RK_FORM_SMALL] = RK_TYPE_INT,
    [RK_BOX_BIG] = RK_TYPE_INT,
    [RK_BOX_FLOAT] = RK_TYPE_FLOAT,
    [RK_IMM_ATOM] = RK_TYPE_ATOM,
    [RK_IMM_REF] = RK_TYPE_REF,
    [RK_IMM_TIMER] = RK_TYPE_REF,
    [RK_BOX_ALIAS] = RK_TYPE_REF,
    [RK_BOX_REMOTE_REF] = RK_TYPE_REF,
    [RK_BOX_RESOURCE] = RK_TYPE_RESOURCE,
    [RK_IMM_PID] = RK_TYPE_PID,
    [RK_IMM_REMOTE_PID] = RK_TYPE_PID,
    [RK_BOX_TUPLE] = RK_TYPE_TUPLE,
    [RK_BOX_MAP] = RK_TYPE_MAP,
    [RK_IMM_NIL] = RK_TYPE_LIST,
    [RK_FORM_CONS] = RK_TYPE_LIST,
    [RK_BOX_BYTES] = RK_TYPE_BINARY,
    [RK_BOX_BINARY] = RK_TYPE_BINARY,
    [RK_BOX_BIT_STRING] = RK_TYPE_BIT_STRING,
    [RK_BOX_FUN] = RK_TYPE_FUN,
    [RK_BOX_PORT] = RK_TYPE_ERLANG_PORT,
    [RK_BOX_RECORD] = RK_TYPE_RECORD,
    [RK_IMM_PE_REF] = RK_TYPE_REF,
    [RK_BOX_PLACEHOLDER] = RK_TYPE_PLACEHOLDER,
    [RK_BOX_CHANNEL] = RK_TYPE_CHANNEL,
};

rk_type rk_type_of(rk_term term) {
    return (rk_type)types[rk__form(term)];
}

bool rk_is_none(rk_term term) {
    return rk__is_none(term);
}

bool rk_is_int(rk_term term) {
    return rk__is_small(term) || rk__boxed_is(term, RK_BOX_BIG);
}

bool rk_is_float(rk_term term) {
    return rk__boxed_is(term, RK_BOX_FLOAT);
}

bool rk_is_atom(rk_term term) {
    return rk__is_atom(term);
}

bool rk_is_ref(rk_term term) {
    return rk_type_of(term) == RK_TYPE_REF;
}

bool rk_is_resource(rk_term term) {
    return rk__boxed_is(term, RK_BOX_RESOURCE);
}

bool rk_is_pid(rk_term term) {
    return rk__immediate_is(term, RK_IMM_PID) || rk__immediate_is(term, RK_IMM_REMOTE_PID);
}

bool rk_is_tuple(rk_term term) {
    return rk__boxed_is(term, RK_BOX_TUPLE);
}

bool rk_is_map(rk_term term) {
    return rk__is_map(term);
}

bool rk_is_nil(rk_term term) {
    return rk__is_nil(term);
}

bool rk_is_cons(rk_term term) {
    return rk__is_cons(term);
}

bool rk_is_list(rk_term term) {
    return rk__is_cons(term) || rk__is_nil(term);
}

bool rk_is_binary(rk_term term) {
    return rk__is_binary(term);
}

bool rk_is_bit_string(rk_term term) {
    return rk__is_binary(term) || rk__boxed_is(term, RK_BOX_BIT_STRING);
}

bool rk_is_fun(rk_term term) {
    return rk__boxed_is(term, RK_BOX_FUN);
}

bool rk_is_erlang_port(rk_term term) {
    return rk__boxed_is(term, RK_BOX_PORT);
}

bool rk_is_record(rk_term term) {
    return rk__boxed_is(term, RK_BOX_RECORD);
}
