/* shape.h: whether an object from another PE is one that the rest of the runtime can rely on. */
#ifndef RK_PE_CODEC_SHAPE_H
#define RK_PE_CODEC_SHAPE_H

#include "pe/port/directory.h"
#include "pe/routing/peer.h"
#include "term/core/data.h"

/* Checks one boxed object that is no handle. All that it refers to has been checked. */
bool rk__is_well_shaped(rk_term boxed);

static inline bool rk__is_small_within(rk_term term, int64_t low, int64_t high) {
    return rk__is_small(term) && rk__small_value(term) >= low && rk__small_value(term) <= high;
}

static inline bool rk__is_port_name(rk_term pe, rk_term id) {
    return rk__is_small_within(pe, 0, RK_MAX_PES - 1) && rk__is_small_within(id, 0, RK_MAX_PORT_ID);
}

static inline rk__port_name rk__port_named(rk_term pe, rk_term id) {
    return (rk__port_name){(rk_pe)rk__small_value(pe), (uint64_t)rk__small_value(id)};
}

#define RK_MAX_WINDOW ((uint32_t)1 << 30)

static inline bool rk__is_window(uint64_t window) {
    return window > 0 && window <= RK_MAX_WINDOW;
}

#endif
