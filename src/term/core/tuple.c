/* tuple.c: making and reading tuples. */
#include "rookery/heap.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/text/print.h"

#define CHECK_TUPLE(term) RK_CHECK_ARGUMENT(rk__boxed_is(term, RK_BOX_TUPLE), "a tuple", term)

static RK_ALWAYS_INLINE rk_term make_tuple(rk_proc *self, size_t count, const rk_term *items) {
    rk__word *tuple = rk__alloc_boxed(self, RK_BOX_TUPLE, count, 0);
    for (size_t i = 0; i < count; i++)
        tuple[1 + i] = items[i].bits;
    return rk__boxed_at(tuple);
}

rk_term rk_tuple(rk_proc *self, size_t count, const rk_term *items) {
    rk__check_terms(__func__, count, items);
    return make_tuple(self, count, items);
}

static RK_NOINLINE rk_term short_tuple_slowly(rk_proc *self, rk_term a, rk_term b, rk_term c,
                                              rk_term d, size_t count) {
    static const char *const callers[] = {[2] = "rk_tuple2", "rk_tuple3", "rk_tuple4"};
    const rk_term items[] = {a, b, c, d};
    rk__check_terms(callers[count], count, items);
    return make_tuple(self, count, items);
}

/* A tuple of the first `count` of four terms. The caller passes RK_NIL for the others. */
static RK_ALWAYS_INLINE rk_term short_tuple(rk_proc *self, rk_term a, rk_term b, rk_term c,
                                            rk_term d, size_t count) {
    if (RK_UNLIKELY(rk__is_none(a) || rk__is_none(b) || rk__is_none(c) || rk__is_none(d) ||
                    !rk__has_room(self, 1 + count)))
        return short_tuple_slowly(self, a, b, c, d, count);
    rk__word *tuple = rk__alloc_boxed(self, RK_BOX_TUPLE, count, 0);
    tuple[1] = a.bits;
    tuple[2] = b.bits;
    if (count > 2)
        tuple[3] = c.bits;
    if (count > 3)
        tuple[4] = d.bits;
    return rk__boxed_at(tuple);
}

rk_term rk_tuple2(rk_proc *self, rk_term a, rk_term b) {
    return short_tuple(self, a, b, RK_NIL, RK_NIL, 2);
}

rk_term rk_tuple3(rk_proc *self, rk_term a, rk_term b, rk_term c) {
    return short_tuple(self, a, b, c, RK_NIL, 3);
}

rk_term rk_tuple4(rk_proc *self, rk_term a, rk_term b, rk_term c, rk_term d) {
    return short_tuple(self, a, b, c, d, 4);
}

size_t rk_arity(rk_term tuple) {
    CHECK_TUPLE(tuple);
    return rk__field_count(tuple);
}

static RK_NORETURN RK_COLD void refuse_index(rk_term tuple, size_t index, const char *function) {
    if (!rk__boxed_is(tuple, RK_BOX_TUPLE))
        rk__bad_argument(function, "a tuple", tuple);
    char text[RK_BRIEF_SIZE];
    rk__fail("badarg", "%s: expected an index below %zu, got %zu, for %s", function,
             rk__field_count(tuple), index, rk__brief(tuple, text));
}

static RK_ALWAYS_INLINE void check_index(rk_term tuple, size_t index, const char *function) {
    if (RK_UNLIKELY(!rk__boxed_is(tuple, RK_BOX_TUPLE) || index >= rk__field_count(tuple)))
        refuse_index(tuple, index, function);
}

rk_term rk_element(rk_term tuple, size_t index) {
    check_index(tuple, index, __func__);
    return rk__field(tuple, index);
}

rk_term rk_set_element(rk_proc *self, rk_term tuple, size_t index, rk_term value) {
    check_index(tuple, index, __func__);
    RK_CHECK_TERM(value);
    rk_term copy = make_tuple(self, rk__field_count(tuple), rk__fields(tuple));
    RK_KEEP_ALIVE(tuple);
    rk__address(copy)[1 + index] = value.bits;
    return copy;
}

rk_term rk_tuple_from_list(rk_proc *self, rk_term list) {
    rk__word *tuple =
        rk__alloc_boxed(self, RK_BOX_TUPLE, rk__length(__func__, "a proper list", list), 0);
    rk__copy_items(list, (rk_term *)(tuple + 1));
    return rk__boxed_at(tuple);
}

rk_term rk_tuple_to_list(rk_proc *self, rk_term tuple) {
    CHECK_TUPLE(tuple);
    rk_term list = rk__list_onto(self, rk__field_count(tuple), rk__fields(tuple), RK_NIL);
    RK_KEEP_ALIVE(tuple);
    return list;
}
