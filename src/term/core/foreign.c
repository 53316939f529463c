/* foreign.c: making and reading bit strings, funs and native records. */
#include "term/core/foreign.h"

#include "rookery/binary.h"
#include "rookery/foreign.h"
#include "term/core/atom.h"
#include "term/core/check.h"

#define CHECK_BIT_STRING(term) RK_CHECK_ARGUMENT(rk_is_bit_string(term), "a bit string", term)
#define CHECK_FUN(term) RK_CHECK_ARGUMENT(rk_is_fun(term), "a fun", term)
#define CHECK_RECORD(term) RK_CHECK_ARGUMENT(rk_is_record(term), "a native record", term)

rk_term rk__object(rk_proc *self, rk__box_kind kind, unsigned aux, size_t count,
                   const rk_term *fields) {
    rk__word *object = rk__alloc_boxed(self, kind, count, aux);
    memcpy(object + 1, fields, count * sizeof *fields);
    return rk__boxed_at(object);
}

rk_term rk_bit_string(rk_proc *self, const void *bytes, size_t bits) {
    size_t whole = bits / 8;
    unsigned rest = bits % 8;
    if (bits > 0)
        rk__check_pointer(__func__, bytes, "bytes");
    if (rest == 0)
        return rk_binary(self, bytes, whole);
    uint8_t *copy;
    rk_term fields[] = {rk__binary_new(self, whole + 1, &copy), rk__small(rest)};
    memcpy(copy, bytes, whole + 1);
    copy[whole] &= (uint8_t)(0xFF00U >> rest);
    return rk__object(self, RK_BOX_BIT_STRING, 0, RK_BITS_FIELDS, fields);
}

size_t rk_bit_size(rk_term bit_string) {
    CHECK_BIT_STRING(bit_string);
    return rk__bytes_of(rk__padded(bit_string)).size * 8 - (8 - rk__bits_in_last_byte(bit_string));
}

rk_term rk_bit_string_padded(rk_term bit_string) {
    CHECK_BIT_STRING(bit_string);
    return rk__padded(bit_string);
}

rk_term rk_fun(rk_proc *self, rk_term module, rk_term name, unsigned arity) {
    RK_CHECK_ARGUMENT(rk__is_atom(module), "an atom", module);
    RK_CHECK_ARGUMENT(rk__is_atom(name), "an atom", name);
    RK_CHECK_ARGUMENT(arity <= UINT8_MAX, "an arity of up to 255", rk__small(arity));
    rk_term fields[] = {module, name, rk__small(arity)};
    return rk__object(self, RK_BOX_FUN, RK_FUN_EXPORT, RK_EXPORT_FIELDS, fields);
}

rk_term rk_fun_module(rk_term fun) {
    CHECK_FUN(fun);
    return rk__field(fun, RK_FUN_MODULE);
}

rk_term rk_fun_name(rk_term fun) {
    CHECK_FUN(fun);
    return rk__aux(fun) == RK_FUN_EXPORT ? rk__field(fun, RK_EXPORT_NAME) : RK_NONE;
}

unsigned rk_fun_arity(rk_term fun) {
    CHECK_FUN(fun);
    return rk__aux(fun) == RK_FUN_EXPORT ? rk__field_number(fun, RK_EXPORT_ARITY)
                                         : rk__field_number(fun, RK_CLOSURE_ARITY);
}

rk_term rk_record_module(rk_term record) {
    CHECK_RECORD(record);
    return rk__field(record, RK_RECORD_MODULE);
}

rk_term rk_record_name(rk_term record) {
    CHECK_RECORD(record);
    return rk__field(record, RK_RECORD_NAME);
}

rk_term rk_record_fields(rk_term record) {
    CHECK_RECORD(record);
    return rk__field(record, RK_RECORD_NAMES);
}

static bool find_field(rk_term record, rk_term field, size_t *index) {
    rk_term names = rk__field(record, RK_RECORD_NAMES);
    for (*index = 0; *index < rk__field_count(names); ++*index)
        if (rk__same(rk__field(names, *index), field))
            return true;
    return false;
}

rk_term rk_record_get(rk_term record, rk_term field) {
    CHECK_RECORD(record);
    size_t index;
    return find_field(record, field, &index) ? rk__field(rk__field(record, RK_RECORD_VALUES), index)
                                             : RK_NONE;
}

rk_term rk_record_set(rk_proc *self, rk_term record, rk_term field, rk_term value) {
    CHECK_RECORD(record);
    RK_CHECK_TERM(value);
    size_t index;
    RK_CHECK_ARGUMENT(find_field(record, field, &index), "a field of the record", field);
    rk_term fields[RK_RECORD_FIELDS];
    memcpy(fields, rk__fields(record), sizeof fields);
    fields[RK_RECORD_VALUES] = rk_set_element(self, fields[RK_RECORD_VALUES], index, value);
    return rk__object(self, RK_BOX_RECORD, 0, RK_RECORD_FIELDS, fields);
}
