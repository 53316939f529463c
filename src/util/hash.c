/* hash.c: the hashes of a string of bytes. */
#include "util/hash.h"

#include <string.h>

uint64_t rk__hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const uint8_t *next = bytes;
    uint64_t word;
    hash += size;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = rk__hash_word(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | next[size - 1];
    return rk__hash_word(hash, word);
}

/* SipHash-1-3, from Aumasson and Bernstein, "SipHash: a fast short-input PRF" (2012). */

static RK_ALWAYS_INLINE uint64_t rotate(uint64_t word, unsigned bits) {
    return word << bits | word >> (64 - bits);
}

static RK_ALWAYS_INLINE void sip_round(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static RK_ALWAYS_INLINE void sip_absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

uint64_t rk__siphash(const rk__hash_key *key, const void *bytes, size_t size) {
    uint64_t v[4] = {key->words[0] ^ 0x736F6D6570736575, key->words[1] ^ 0x646F72616E646F6D,
                     key->words[0] ^ 0x6C7967656E657261, key->words[1] ^ 0x7465646279746573};
    const uint8_t *next = bytes;
    uint64_t word, last = (uint64_t)size << 56;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        sip_absorb(v, word);
    }
    for (size_t i = 0; i < size; i++)
        last |= (uint64_t)next[i] << 8 * i;
    sip_absorb(v, last);
    v[2] ^= 0xFF;
    sip_round(v);
    sip_round(v);
    sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
