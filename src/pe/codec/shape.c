/* shape.c: the invariants of each kind of object, as term/ states them. */
#include "pe/codec/shape.h"

#include "term/core/compare.h"
#include "term/core/foreign.h"
#include "term/map/map.h"

static bool is_big(rk_term big) {
    size_t count = rk__field_count(big);
    if (count == 0 || rk__aux(big) > 1 || rk__big_limbs(big)[count - 1] == 0)
        return false;
    return count > 1 || rk__big_limbs(big)[0] > (uint64_t)RK_SMALL_MAX + rk__aux(big);
}

static bool is_bytes(rk_term bytes) {
    size_t room = rk__field_count(bytes) * sizeof(rk__word);
    return room <= RK_INLINE_BINARY_MAX && rk__aux(bytes) < sizeof(rk__word) &&
           rk__aux(bytes) <= room;
}

static bool is_alias(rk_term alias) {
    return rk__field_count(alias) == 2 && rk_is_pid(rk__field(alias, 1)) &&
           (rk__immediate_is(rk__field(alias, 0), RK_IMM_REF) ||
            rk__immediate_is(rk__field(alias, 0), RK_IMM_PE_REF));
}

static bool is_channel(rk_term channel) {
    return rk__field_count(channel) == 3 &&
           rk__is_port_name(rk__field(channel, 0), rk__field(channel, 1)) &&
           rk__is_small_within(rk__field(channel, 2), 1, RK_MAX_WINDOW);
}

/* Two keys that both have parts are taken on trust: to order them takes a walk, for which there may
 * be no memory and no process to end. A map that is out of order is wrong, but safe to use. */
static bool may_precede(rk_term a, rk_term b) {
    return (!rk__is_immediate(a) && !rk__is_immediate(b)) || rk__order(a, b, RK_AS_KEYS) < 0;
}

static bool is_map(rk_term map) {
    size_t width = rk__map_width(map), size = 0;
    unsigned height = rk__map_height(map);
    const rk_term *pairs = rk__fields(map);
    if (width > RK_MAP_WIDTH || height >= RK_MAP_MAX_HEIGHT ||
        rk__field_count(map) % 2 != (height > 0))
        return false;
    for (size_t i = 1; i < width; i++)
        if (!may_precede(pairs[2 * i - 2], pairs[2 * i]))
            return false;
    if (height == 0)
        return true;
    for (size_t i = 0; i < width; i++) {
        rk_term child = pairs[2 * i + 1];
        if (!rk__is_map(child) || rk__map_height(child) != height - 1 ||
            rk__map_width(child) < RK_MAP_WIDTH / 4)
            return false;
        size += rk__map_size(child);
    }
    return width >= 2 && size <= RK_MAX_OBJECT_BYTES &&
           rk__same(pairs[2 * width], rk__small((int64_t)size));
}

/* `types` has a letter for each field: atom, binary, integer, pid or tuple. */
static bool has_fields(rk_term boxed, const char *types) {
    if (rk__field_count(boxed) != strlen(types))
        return false;
    for (const rk_term *field = rk__fields(boxed); *types; types++, field++)
        if (!(*types == 'a'   ? rk__is_atom(*field)
              : *types == 'b' ? rk__is_binary(*field)
              : *types == 'i' ? rk__is_small(*field)
              : *types == 'p' ? rk_is_pid(*field)
                              : rk_is_tuple(*field)))
            return false;
    return true;
}

static bool is_bit_string(rk_term bits) {
    return has_fields(bits, "bi") && rk__bytes_of(rk__field(bits, RK_BITS_BYTES)).size > 0 &&
           rk__is_small_within(rk__field(bits, RK_BITS_IN_LAST), 1, 7);
}

static bool is_fun(rk_term fun) {
    const size_t digest_size = 16;
    if (rk__aux(fun) == RK_FUN_EXPORT)
        return has_fields(fun, "aai");
    return rk__aux(fun) == RK_FUN_CLOSURE && has_fields(fun, "aiitibip") &&
           rk__bytes_of(rk__field(fun, RK_CLOSURE_DIGEST)).size == digest_size;
}

static bool is_record(rk_term record) {
    if (!has_fields(record, "aaitt"))
        return false;
    rk_term names = rk__field(record, RK_RECORD_NAMES);
    for (size_t i = 0; i < rk__field_count(names); i++)
        if (!rk__is_atom(rk__field(names, i)))
            return false;
    return rk__is_tuple_of(rk__field(record, RK_RECORD_VALUES), rk__field_count(names));
}

bool rk__is_well_shaped(rk_term boxed) {
    switch (rk__kind(boxed)) {
    case RK_BOX_TUPLE:
        return rk__aux(boxed) == 0;
    case RK_BOX_MAP:
        return is_map(boxed);
    case RK_BOX_ALIAS:
        return is_alias(boxed);
    case RK_BOX_CHANNEL:
        return is_channel(boxed);
    case RK_BOX_FLOAT:
        return rk__field_count(boxed) == 1;
    case RK_BOX_BIG:
        return is_big(boxed);
    case RK_BOX_BYTES:
        return is_bytes(boxed);
    case RK_BOX_BIT_STRING:
        return is_bit_string(boxed);
    case RK_BOX_FUN:
        return is_fun(boxed);
    case RK_BOX_PORT:
        return has_fields(boxed, "aiii");
    case RK_BOX_REMOTE_REF:
        return has_fields(boxed, "aiiiiiii") &&
               rk__is_small_within(rk__field(boxed, RK_REF_PIECES_SENT), 0, RK_REF_MAX_PIECES);
    case RK_BOX_RECORD:
        return is_record(boxed);
    default:
        return false;
    }
}
