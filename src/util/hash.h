/* hash.h: the mixing functions under rk_hash and the string tables. */
#ifndef RK_UTIL_HASH_H
#define RK_UTIL_HASH_H

#include "platform/compiler.h"

/* Adds `word` to `hash`. With either fixed, it is a permutation of the other. */
static inline uint64_t rk__hash_word(uint64_t hash, uint64_t word) {
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    hash = (hash * golden_ratio + word + 1) * golden_ratio;
    hash = (hash ^ hash >> 32) * golden_ratio;
    return hash ^ hash >> 29;
}

uint64_t rk__hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
