/* hash.c: the hash of a string of bytes. */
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
