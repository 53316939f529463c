/* type.h: telling terms apart. */
#ifndef RK_TERM_CORE_TYPE_H
#define RK_TERM_CORE_TYPE_H

#include "term/core/data.h"

/* Every term has a form: its rk__immediate_kind, its rk__box_kind, or one of these. */
enum {
    RK_FORM_NONE = 0,
    RK_FORM_SMALL = RK_TAG_SMALL,
    RK_FORM_CONS = RK_TAG_CONS
};

static inline unsigned rk__form(rk_term term) {
    switch (term.bits & 3) {
    case 0:
        return rk__is_none(term) ? RK_FORM_NONE : (unsigned)rk__kind(term);
    case RK_TAG_SMALL:
        return RK_FORM_SMALL;
    case RK_TAG_CONS:
        return RK_FORM_CONS;
    default:
        return (uint8_t)term.bits;
    }
}

#endif
