/* inline.h: shortcuts for the few calls in term.h that cost less than a call does.
 *
 * Each handles the commonest case and leaves every other, errors too, to the function of the same
 * name. Nothing here is for direct use. Define RK_NO_INLINE to do without it.
 */
#ifndef ROOKERY_INLINE_H
#define ROOKERY_INLINE_H

#include "term.h"

#if !defined(RK_NO_INLINE) && defined(__OPTIMIZE__)

/* What every rk_proc starts with: the free part of its heap. */
typedef struct __attribute__((may_alias)) rk__free_space {
    uint64_t *top, *limit;
} rk__free_space;

#define RK__SHORTCUT static inline __attribute__((always_inline))
#define RK__USUALLY(condition) __builtin_expect(!!(condition), 1)

RK__SHORTCUT const uint64_t *rk__quick_words(rk_term term) {
    return (const uint64_t *)(term.bits & ~(uint64_t)7);
}

/* The collector looks for terms, so the compiler must not keep just some address near one. */
RK__SHORTCUT rk_term rk__quick_word(rk_term term, size_t index) {
    rk_term word = {rk__quick_words(term)[index]};
    __asm__ volatile("" : : "r"(term.bits));
    return word;
}

RK__SHORTCUT bool rk__quick_has_room(rk_proc *self, size_t words) {
    const rk__free_space *space = (const rk__free_space *)self;
    return (uintptr_t)space->limit - (uintptr_t)space->top >= words * sizeof(uint64_t);
}

/* Allocates two words, or three if `last` is set. */
RK__SHORTCUT rk_term rk__quick_object(rk_proc *self, uint64_t tag, uint64_t first, uint64_t second,
                                      const rk_term *last) {
    rk__free_space *space = (rk__free_space *)self;
    uint64_t *words = space->top;
    space->top = words + (last ? 3 : 2);
    words[0] = first;
    words[1] = second;
    if (last)
        words[2] = last->bits;
    rk_term term = {(uintptr_t)words + tag};
    __asm__("" : "+r"(term.bits));
    return term;
}

RK__SHORTCUT bool rk__quick_is_none(rk_term term) {
    return term.bits == 0;
}

RK__SHORTCUT bool rk__quick_is_nil(rk_term term) {
    return term.bits == RK_NIL.bits;
}

RK__SHORTCUT bool rk__quick_is_cons(rk_term term) {
    return (term.bits & 3) == 2;
}

RK__SHORTCUT bool rk__quick_is_tuple(rk_term term) {
    if (term.bits & 3)
        return false;
    return RK__USUALLY(term.bits) && (uint8_t)*rk__quick_words(term) == 3;
}

RK__SHORTCUT int64_t rk__quick_int_value(rk_term term) {
    return RK__USUALLY((term.bits & 3) == 1) ? (int64_t)term.bits >> 2 : rk_int_value(term);
}

RK__SHORTCUT rk_term rk__quick_int(rk_proc *self, int64_t value) {
    rk_term term = {(uint64_t)value << 2 | 1};
    return RK__USUALLY((int64_t)term.bits >> 2 == value) ? term : rk_int(self, value);
}

/* For a call that the function is known to refuse. */
#define RK__REFUSED(call) ((void)(call), __builtin_unreachable())

RK__SHORTCUT rk_term rk__quick_element(rk_term tuple, size_t index) {
    if (!RK__USUALLY(rk__quick_is_tuple(tuple)) ||
        !RK__USUALLY(index < *rk__quick_words(tuple) >> 16))
        RK__REFUSED(rk_element(tuple, index));
    return rk__quick_word(tuple, 1 + index);
}

RK__SHORTCUT rk_term rk__quick_head(rk_term cell) {
    if (!RK__USUALLY(rk__quick_is_cons(cell)))
        RK__REFUSED(rk_head(cell));
    return rk__quick_word(cell, 0);
}

RK__SHORTCUT rk_term rk__quick_tail(rk_term cell) {
    if (!RK__USUALLY(rk__quick_is_cons(cell)))
        RK__REFUSED(rk_tail(cell));
    return rk__quick_word(cell, 1);
}

RK__SHORTCUT bool rk__quick_list_next(rk_term *list, rk_term *item) {
    rk_term cell = *list;
    if (!RK__USUALLY(rk__quick_is_cons(cell))) {
        rk_term end = cell; /* a copy, so that the others can stay in registers */
        if (!rk__quick_is_nil(end))
            RK__REFUSED(rk_list_next(&end, &end));
        return false;
    }
    *item = rk__quick_word(cell, 0);
    *list = rk__quick_word(cell, 1);
    return true;
}

RK__SHORTCUT rk_term rk__quick_cons(rk_proc *self, rk_term head, rk_term tail) {
    return RK__USUALLY(head.bits && tail.bits && rk__quick_has_room(self, 2))
               ? rk__quick_object(self, 2, head.bits, tail.bits, NULL)
               : rk_cons(self, head, tail);
}

RK__SHORTCUT rk_term rk__quick_tuple2(rk_proc *self, rk_term a, rk_term b) {
    return RK__USUALLY(a.bits && b.bits && rk__quick_has_room(self, 3))
               ? rk__quick_object(self, 0, 2 << 16 | 3, a.bits, &b)
               : rk_tuple2(self, a, b);
}

#define rk_is_none(...) rk__quick_is_none(__VA_ARGS__)
#define rk_is_nil(...) rk__quick_is_nil(__VA_ARGS__)
#define rk_is_cons(...) rk__quick_is_cons(__VA_ARGS__)
#define rk_is_tuple(...) rk__quick_is_tuple(__VA_ARGS__)
#define rk_int_value(...) rk__quick_int_value(__VA_ARGS__)
#define rk_int(...) rk__quick_int(__VA_ARGS__)
#define rk_element(...) rk__quick_element(__VA_ARGS__)
#define rk_head(...) rk__quick_head(__VA_ARGS__)
#define rk_tail(...) rk__quick_tail(__VA_ARGS__)
#define rk_list_next(...) rk__quick_list_next(__VA_ARGS__)
#define rk_cons(...) rk__quick_cons(__VA_ARGS__)
#define rk_tuple2(...) rk__quick_tuple2(__VA_ARGS__)

#endif

#endif
