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

RK_API uint64_t rk__hash_bytes(uint64_t hash, const void *bytes, size_t size);

/* A secret, for hashing what comes from outside. Each word is random. */
typedef struct {
    uint64_t words[5];
} rk__hash_key;

static inline uint64_t rk__folded_product(uint64_t a, uint64_t b) {
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* SipHash-1-3, with the first two words of `key`. */
uint64_t rk__siphash(const rk__hash_key *key, const void *bytes, size_t size);

/* The keyed forms of rk__hash_word and rk__hash_bytes. */
static inline uint64_t rk__keyed_word(const rk__hash_key *key, uint64_t hash, uint64_t word) {
    uint64_t mixed = rk__folded_product(hash ^ key->words[2], word ^ key->words[3]);
    return rk__folded_product(mixed, 0x9E3779B97F4A7C15);
}

static inline uint64_t rk__keyed_bytes(const rk__hash_key *key, uint64_t hash, const void *bytes,
                                       size_t size) {
    return rk__keyed_word(key, hash, rk__siphash(key, bytes, size));
}

#endif
