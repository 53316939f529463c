/* zero_keys.c: finding map keys that are distinct here, and equal where 0.0 is -0.0.
 *
 * Each key is encoded without the signs of its zeros, and the hashes of those bytes are compared.
 */
#include "term/core/measure.h"
#include "term/etf/external.h"
#include "term/map/map.h"
#include "util/hash.h"

/* Without the memory to tell, the answer is yes: that fails one sender, and no connection. */
static bool has_colliding_keys(rk_term map) {
    uint8_t first[256];
    rk__encoder encoder = {
        .bytes = RK_VECTOR_IN(first), .max_size = SIZE_MAX, .unsigned_zeros = true};
    rk__table seen = {0};
    bool collides = false;
    for (size_t i = 0, count; i < rk__map_size(map) && !collides; i++) {
        rk_term key = *rk__map_run(map, i, &count);
        if (rk__is_immediate(key) || rk__is_binary(key))
            continue;
        encoder.bytes.used = 0;
        rk__entry *entry =
            rk__encode(&encoder, key) == RK_OK
                ? rk__table_insert(&seen,
                                   rk__hash_bytes(0, encoder.bytes.items, encoder.bytes.used) | 1)
                : NULL;
        collides = !entry || entry->value++ > 0;
    }
    rk__table_clear(&seen);
    rk__encoder_free(&encoder);
    return collides;
}

static rk__portion judge(rk_term term) {
    bool has_parts =
        rk__is_cons(term) || (rk__is_boxed(term) && !rk__header_is_raw(*rk__address(term)));
    return (rk__portion){1, has_parts, .is_wrong = rk__is_map(term) && has_colliding_keys(term)};
}

rk_status rk__check_zero_keys(rk_term term) {
    return rk__check_size(term, judge, PTRDIFF_MAX);
}
