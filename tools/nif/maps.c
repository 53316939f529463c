/* maps.c: maps, and iterators over them. */
#include "env.h"
#include "term/map/map.h"

ERL_NIF_TERM enif_make_new_map(ErlNifEnv *env) {
    return rk_map_new(rk__nif_heap(env)).bits;
}

int enif_get_map_size(ErlNifEnv *env, ERL_NIF_TERM term, size_t *size) {
    if (!rk__is_map(rk__term(term)))
        return false;
    *size = rk__map_size(rk__term(term));
    return true;
}

int enif_get_map_value(ErlNifEnv *env, ERL_NIF_TERM map, ERL_NIF_TERM key, ERL_NIF_TERM *value) {
    if (!rk__is_map(rk__term(map)) || key == RK_NIF_NO_VALUE)
        return false;
    rk_term found = rk__map_get(rk__term(map), rk__term(key));
    if (rk__is_none(found))
        return false;
    *value = found.bits;
    return true;
}

/* A key or value that is no term comes of an exception, so the map will not be read. */
int enif_make_map_put(ErlNifEnv *env, ERL_NIF_TERM map_in, ERL_NIF_TERM key, ERL_NIF_TERM value,
                      ERL_NIF_TERM *map_out) {
    rk_term map = rk__term(map_in);
    if (!rk__is_map(map))
        return false;
    if (key != RK_NIF_NO_VALUE && value != RK_NIF_NO_VALUE)
        map = rk_map_put(rk__nif_heap(env), map, rk__term(key), rk__term(value));
    *map_out = map.bits;
    return true;
}

int enif_make_map_update(ErlNifEnv *env, ERL_NIF_TERM map_in, ERL_NIF_TERM key, ERL_NIF_TERM value,
                         ERL_NIF_TERM *map_out) {
    ERL_NIF_TERM old;
    return enif_get_map_value(env, map_in, key, &old) &&
           enif_make_map_put(env, map_in, key, value, map_out);
}

int enif_make_map_remove(ErlNifEnv *env, ERL_NIF_TERM map_in, ERL_NIF_TERM key,
                         ERL_NIF_TERM *map_out) {
    if (!rk__is_map(rk__term(map_in)) || key == RK_NIF_NO_VALUE)
        return false;
    *map_out = rk_map_remove(rk__nif_heap(env), rk__term(map_in), rk__term(key)).bits;
    return true;
}

int enif_make_map_from_arrays(ErlNifEnv *env, ERL_NIF_TERM keys[], ERL_NIF_TERM values[],
                              size_t cnt, ERL_NIF_TERM *map_out) {
    rk_term few[2 * RK_MAP_WIDTH];
    rk_term *pairs = cnt <= RK_MAP_WIDTH ? few : rk__nif_surely(calloc(cnt, 2 * sizeof *pairs));
    for (size_t i = 0; i < cnt; i++) {
        pairs[2 * i] = keys[i] == RK_NIF_NO_VALUE ? RK_NIL : rk__term(keys[i]);
        pairs[2 * i + 1] = rk__term(values[i]);
    }
    rk_term map =
        cnt ? rk__map_from_pairs(rk__nif_heap(env), cnt, pairs) : rk_map_new(rk__nif_heap(env));
    if (pairs != few)
        free(pairs);
    if (rk__map_size(map) < cnt)
        return false;
    *map_out = map.bits;
    return true;
}

/* An iterator's `idx` counts the pairs from 1: zero is the head, and `size + 1` the tail. */

int enif_map_iterator_create(ErlNifEnv *env, ERL_NIF_TERM map, ErlNifMapIterator *iter,
                             ErlNifMapIteratorEntry entry) {
    size_t size;
    if (!enif_get_map_size(env, map, &size) ||
        (entry != ERL_NIF_MAP_ITERATOR_FIRST && entry != ERL_NIF_MAP_ITERATOR_LAST))
        return false;
    *iter = (ErlNifMapIterator){
        .map = map, .size = size, .idx = entry == ERL_NIF_MAP_ITERATOR_FIRST ? 1 : size};
    return true;
}

void enif_map_iterator_destroy(ErlNifEnv *env, ErlNifMapIterator *iter) {
    iter->size = 0;
}

int enif_map_iterator_is_head(ErlNifEnv *env, ErlNifMapIterator *iter) {
    return iter->size == 0 || iter->idx == 0;
}

int enif_map_iterator_is_tail(ErlNifEnv *env, ErlNifMapIterator *iter) {
    return iter->size == 0 || iter->idx > iter->size;
}

int enif_map_iterator_next(ErlNifEnv *env, ErlNifMapIterator *iter) {
    iter->idx += iter->idx <= iter->size;
    return iter->idx <= iter->size;
}

int enif_map_iterator_prev(ErlNifEnv *env, ErlNifMapIterator *iter) {
    iter->idx -= iter->idx > 0;
    return iter->idx > 0;
}

int enif_map_iterator_get_pair(ErlNifEnv *env, ErlNifMapIterator *iter, ERL_NIF_TERM *key,
                               ERL_NIF_TERM *value) {
    if (iter->idx == 0 || iter->idx > iter->size)
        return false;
    size_t in_a_row;
    const rk_term *pair = rk__map_run(rk__term(iter->map), iter->idx - 1, &in_a_row);
    *key = pair[0].bits;
    *value = pair[1].bits;
    return true;
}
